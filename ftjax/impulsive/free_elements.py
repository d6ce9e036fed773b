"""The free elements of some orbits that make a cost least, by a search along each in turn."""

from collections.abc import Callable, Sequence

import numpy as np

from ftjax.places.orbits.orbit import Orbit
from ftjax.places.path import ELEMENTS

_GRID = 12
_HALVINGS = 8
_HEADROOM = 1.0  # km of periapsis over the floor


def cheapest_elements(
    orbits: Sequence[Orbit],
    radii: Sequence[tuple[float, float]],
    cost: Callable[[list[np.ndarray]], float],
    hints: Sequence[np.ndarray] = (),
) -> list[np.ndarray]:
    """Each orbit's six elements. A free size or shape keeps between its `radii`, in km.

    The search starts from the best of their own values and of each of the `hints`.
    """

    def allowed_cost(choices: list[np.ndarray]) -> float:
        for orbit, (low, high), (a, e, i, *_) in zip(orbits, radii, choices, strict=True):
            sized = {"a", "e"} & set(orbit.free)
            if sized and not (e >= 0 and low + _HEADROOM <= a * (1 - e) and a * (1 + e) <= high):
                return np.inf
            if "i" in orbit.free and not 0 <= i <= np.pi:
                return np.inf
        return cost(choices)

    best = [np.array(orbit.elements) for orbit in orbits]
    least = allowed_cost(best)

    def consider(k: int, choice: np.ndarray) -> None:
        nonlocal best, least
        trial = [*best[:k], choice, *best[k + 1 :]]
        if (value := allowed_cost(trial)) < least - 1e-9:
            best, least = trial, value

    for k, hint in enumerate(hints):
        consider(k, hint)
    free = [(k, ELEMENTS.index(name)) for k, orbit in enumerate(orbits) for name in orbit.free]
    for level in range(_HALVINGS):
        for k, element in (pair for pair in free if pair[1] != ELEMENTS.index("nu")):
            span = (np.log(radii[k][1] / radii[k][0]), 1.0, np.pi, 2 * np.pi, 2 * np.pi)[element]
            shares = np.arange(-_GRID, _GRID) if level == 0 else np.array([-1, 1]) / 2**level
            centre = best[k]
            for step in shares[_GRID * (level == 0 and element > 2) :] * span / _GRID:
                choice = centre.copy()
                choice[element] = (
                    centre[0] * np.exp(step) if element == 0 else centre[element] + step
                )
                consider(k, choice)
    return best
