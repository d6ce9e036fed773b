"""One periodic orbit: its states, its stability and its manifolds."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ftjax.core.inputs import as_choice, as_count, as_number, as_scalar
from ftjax.cr3bp.flow import flow
from ftjax.cr3bp.potential import hill_radius, local_jacobi, origin

_MIRROR = np.array([1.0, -1, 1, -1, 1, -1])  # in the xz plane, with time reversed
_HYPERBOLIC = 1 + 1e-6  # an eigenvalue that rounding cannot have taken off the unit circle
_STEP_OFF = 1e-3  # Hill radii: 60 km at the Moon
_LONGEST = 1000.0
_MOST_STATES = 10_000_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PeriodicOrbit:
    """A member of a `family`, with its `period`, for the mass ratio `mu`."""

    family: str
    mu: float
    period: float
    _crossings: np.ndarray  # of the xz plane, from the smaller body

    def __repr__(self) -> str:
        return f"<{self.family} orbit: period {self.period:.6g}, Jacobi constant {self.jacobi:.6g}>"

    @property
    def state(self) -> np.ndarray:
        """x, y, z, vx, vy and vz where it crosses the xz plane, at time zero.

        For a halo that is the crossing farther from the smaller body, and else the one of less x.
        """
        return self._crossings[0] + origin(self.mu)

    @property
    def jacobi(self) -> float:
        """Its Jacobi constant."""
        return float(local_jacobi(self.mu, self._slower))

    @property
    def amplitude(self) -> float:
        """A halo's |z| at `state`, or half the distance between a planar orbit's crossings."""
        (x0, _, z0), (x1, _, _) = self._crossings[:, :3]
        return float(abs(z0) if "halo" in self.family else 0.5 * (x1 - x0))

    @property
    def monodromy(self) -> np.ndarray:
        """The state transition matrix over one period from `state`."""
        return self._monodromy_from(self._crossings[0])

    @functools.cached_property
    def stability(self) -> float:
        """(|λ| + 1/|λ|) / 2 of the monodromy matrix's largest eigenvalue. It is 1 if stable."""
        largest = abs(self._multiplier)
        return float(0.5 * (largest + 1 / largest))

    def states(self, t: Any) -> np.ndarray:
        """Its states at times of any shape, on a last axis of six. It repeats for ever."""
        times = as_number("t", t)
        if not times.size:
            return np.zeros((*times.shape, 6))
        # From the nearer crossing, so that an unstable orbit has no time to drift.
        halves = np.rint(2 * np.ravel(times) / self.period)
        starts = self._crossings[(halves % 2).astype(int)]
        found = flow(self.mu, starts, np.ravel(times) - 0.5 * self.period * halves)[0]
        return (found + origin(self.mu)).reshape(*times.shape, 6)

    def manifold(
        self,
        kind: str,
        duration: float,
        *,
        count: int = 20,
        samples: int = 200,
        offset: float | None = None,
    ) -> np.ndarray:
        """Paths on its "stable" or its "unstable" manifold, of shape (2, count, samples, 6).

        They start an `offset` from `count` points that are evenly spaced in time, and run for a
        `duration`: backward on the stable manifold. The first axis is the side of the orbit, and
        at `state` the first side is that of less x. The offset is a length, by default a
        thousandth of the Hill radius.
        """
        stable = as_choice("kind", kind, ("stable", "unstable")) == "stable"
        duration = as_scalar("duration", duration, least="positive", most=_LONGEST)
        count = as_count("count", count, 1, 10_000)
        samples = as_count("samples", samples, 2, _MOST_STATES // (2 * count))
        offset = _STEP_OFF * hill_radius(self.mu) if offset is None else offset
        offset = as_scalar("offset", offset, least="positive", most=0.1)
        sense = -1.0 if stable else 1.0

        # Each direction is propagated the way in which it grows, so that rounding errors decay.
        t = sense * self.period * np.arange(count) / count
        on_orbit, matrices = flow(self.mu, np.tile(self._crossings[0], (count, 1)), t)
        away = matrices @ (self._unstable_direction() * (_MIRROR if stable else 1.0))
        away *= offset / np.linalg.norm(away[:, :3], axis=1, keepdims=True)
        path = [np.concatenate([on_orbit - away, on_orbit + away])]
        for _ in range(samples - 1):
            path.append(flow(self.mu, path[-1], sense * duration / (samples - 1))[0])
        return np.stack(path, axis=1).reshape(2, count, samples, 6) + origin(self.mu)

    @property
    def _slower(self) -> np.ndarray:
        """The slower crossing. At the other, a close pass, the digits would cancel."""
        return self._crossings[np.abs(self._crossings[:, 4]).argmin()]

    def _monodromy_from(self, state: np.ndarray) -> np.ndarray:
        return flow(self.mu, state[None], self.period)[1][0]

    @functools.cached_property
    def _multiplier(self) -> complex:
        """The largest eigenvalue, from traces (Broucke, AIAA Journal 7, 1969).

        An eigensolver would split the two that are 1 by the square root of the matrix's error.
        """
        matrix = self._monodromy_from(self._slower)
        total = np.trace(matrix) - 2
        squares = np.trace(matrix @ matrix) + 2
        sums = 0.5 * (total + np.array([1, -1]) * np.sqrt(complex(2 * squares - total**2)))
        roots = 0.5 * (sums + np.array([[1], [-1]]) * np.sqrt(sums**2 - 4))
        return complex(max(roots.flat, key=abs))

    def _unstable_direction(self) -> np.ndarray:
        if abs(self._multiplier) < _HYPERBOLIC:
            raise ValueError(
                "This orbit is stable, so no path leaves it or winds onto it. Choose one whose "
                "stability is above 1."
            )
        values, vectors = np.linalg.eig(self.monodromy)
        direction = vectors[:, np.abs(values - self._multiplier).argmin()].real
        return direction * np.copysign(1.0, direction[0])
