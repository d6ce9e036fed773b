"""Places on ellipses: orbits, with or without free elements, and geostationary slots."""
