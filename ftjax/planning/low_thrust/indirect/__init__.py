"""The indirect method: Pontryagin's equations, averaged and then osculating."""
