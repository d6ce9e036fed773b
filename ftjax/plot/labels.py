"""Putting labels where they cover neither the path nor each other."""

from collections.abc import Sequence

import numpy as np

_ANGLES = np.radians(np.arange(30, 390, 30))
_LETTER = 0.016  # a letter's width, as a share of the view
_LINE = 0.045  # a line's height, likewise
_STEPS = (0.045, 0.09, 0.15)  # from the point to its label's edge, likewise


def label_offsets(
    points: np.ndarray, texts: Sequence[str], obstacles: np.ndarray, corners: np.ndarray
) -> np.ndarray:
    """From each of the plane's `points` to the middle of its text, in a view with `corners`."""
    size = np.ptp(corners, axis=0).max()
    middle = corners.mean(axis=0)
    room = np.maximum(np.ptp(corners, axis=0) / 2, 0.3 * size)
    directions = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
    taken = obstacles[np.isfinite(obstacles).all(axis=1)]
    offsets = []
    for point, text in zip(points, texts, strict=True):
        half = 0.5 * size * np.array([_LETTER * len(text), _LINE])
        tries = np.concatenate([directions * (half + step * size) for step in _STEPS])
        places = point + tries
        clear = (np.abs(places[:, None] - taken[None]) - half).max(axis=2).min(axis=1)
        outside = (np.abs(places - middle) + half - room).max(axis=1).clip(min=0)
        far = np.repeat(_STEPS, len(directions)) * size
        best = np.argmax(
            np.minimum(clear, 0.04 * size) - 0.3 * size * (clear < 0) - 2 * outside - 0.1 * far
        )
        offsets.append(tries[best])
        across = np.outer(np.linspace(-1, 1, 9), [half[0], 0.0])
        leader = np.linspace(point, places[best], 5)
        rows = [places[best] + across + [0.0, side * half[1]] for side in (-1, 1)]
        taken = np.concatenate([taken, leader, *rows])
    return np.array(offsets).reshape(-1, 2)
