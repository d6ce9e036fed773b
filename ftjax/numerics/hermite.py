"""The cubic between two positions and their velocities."""

import numpy as np


def hermite_points(states: np.ndarray, seconds: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For rows of r, v, r and v that are so many `seconds` apart: the points at those `shares`."""
    s = shares
    weights = 1 + s * s * (2 * s - 3), s * (1 - s) ** 2, s * s * (3 - 2 * s), s * s * (s - 1)
    knots = states.reshape(-1, 4, 3).copy()
    knots[:, 1::2] *= seconds[:, None, None]
    return np.stack(weights, -1) @ knots
