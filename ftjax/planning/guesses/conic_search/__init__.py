"""The machinery of the conic family: a pool of routes, their descent and their dates."""
