"""The errors of a Monte Carlo run: their sizes, and each ship's draws."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.inputs import as_choice, as_scalar

CUTOFFS = "time", "dv"

_STREAM = 16_384  # ships that share a random stream
_THRUST, _UNDOCKING, _BURN, _NAVIGATION = range(4)
_LARGEST = {
    "thrust": (0.2, ""),
    "pointing": (0.2, "rad"),
    "timing": (3600.0, "s"),
    "position": (1000.0, "km"),
    "velocity": (1.0, "km/s"),
}


class Sigmas(NamedTuple):
    """Standard deviations: relative, radians, seconds, km and km/s.

    Those of `navigation` are km and km/s. The `cutoff` says what a thrust error does.
    """

    thrust: float
    pointing: float
    timing: float
    position: float
    velocity: float
    navigation: tuple[float, float] = 0.0, 0.0
    cutoff: str = "time"

    @classmethod
    def checked(cls, given: tuple[Any, ...], navigation: Any, cutoff: Any) -> "Sigmas":
        """From a user's arguments. The first five are `given` in order."""
        thrust, pointing, timing, position, velocity = (
            _sigma(f"{kind}_sigma", kind, value)
            for kind, value in zip(_LARGEST, given, strict=True)
        )
        try:
            km, km_s = navigation
        except (TypeError, ValueError):
            raise ValueError(
                f"navigation_sigma is {navigation!r:.80}. Give a pair, of km and km/s."
            ) from None
        known = (
            _sigma("navigation_sigma[0]", "position", km),
            _sigma("navigation_sigma[1]", "velocity", km_s),
        )
        return cls(
            thrust,
            pointing,
            timing,
            position,
            velocity,
            known,
            as_choice("cutoff", cutoff, CUTOFFS),
        )

    @property
    def undocking(self) -> np.ndarray:
        """Those of the six numbers of a state, at undocking."""
        return np.repeat([self.position, self.velocity], 3)

    @property
    def estimate(self) -> np.ndarray:
        """Those of the six numbers of an estimated state."""
        return np.repeat(self.navigation, 3)


class Draws(NamedTuple):
    """The errors of `size` ships from the `first`, which do not depend on how many there are."""

    sigmas: Sigmas
    seed: int
    first: int
    size: int

    @classmethod
    def in_blocks(cls, sigmas: Sigmas, seed: int, samples: int, block: int) -> list["Draws"]:
        """All the ships, at most a `block` at a time. That is a power of two."""
        starts = range(0, samples, min(block, _STREAM))
        return [cls(sigmas, seed, first, min(starts.step, samples - first)) for first in starts]

    def thrust(self) -> np.ndarray:
        """The share by which each engine is too strong."""
        return self.sigmas.thrust * self._normal(1, _THRUST, 0, 0)[:, 0]

    def undocking(self, leg: int) -> np.ndarray:
        """km and km/s from the origin."""
        return self.sigmas.undocking * self._normal(6, _UNDOCKING, leg, 0)

    def burn(self, leg: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rotation vector (rad) of that burn, and the seconds by which it is late."""
        normal = self._normal(4, _BURN, leg, number)
        return self.sigmas.pointing * normal[:, :3], self.sigmas.timing * normal[:, 3]

    def navigation(self, leg: int, number: int) -> np.ndarray:
        """km and km/s by which that estimate is wrong."""
        return self.sigmas.estimate * self._normal(6, _NAVIGATION, leg, number)

    def _normal(self, count: int, *stream: int) -> np.ndarray:
        before = self.first % _STREAM
        random = np.random.default_rng([*stream, self.first - before, self.seed])
        return random.standard_normal((before + self.size, count))[before:]


def _sigma(name: str, kind: str, value: Any) -> float:
    largest, unit = _LARGEST[kind]
    sigma = as_scalar(name, value, unit, least="zero")
    if sigma > largest:
        meaning = unit or "a share of the thrust (0.001 is 0.1%)"
        raise ValueError(f"{name} is {sigma:g}. Give at most {largest:g}, as {meaning}.")
    return sigma
