"""The path through the slow elements that takes the least squared thrust, found by descent.

Newton's method for an extremal needs a good guess. This cost only falls, so a descent on it finds
the detours: climbing to turn the plane, or changing height so that J2 turns it. The elements are
in axes that J2 turns with the orbit.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import EARTH_RADIUS, MOON_DISTANCE, MOON_SPHERE
from ftjax.planning.low_thrust.indirect.hamiltonian import Parameters
from ftjax.planning.low_thrust.indirect.terminus import SECONDS, Terminus
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.slow_elements import TURN, axis_of, eccentricity_of, motion_of

SEGMENTS = 12

_ANGLES = TURN * (np.arange(16) + 0.5) / 16
_LONGEST = 0.93  # eccentricity
_PENALTY = 3.0  # the weight of a step past the floor, or too far out
_DELTA, _EVALUATIONS = 1e-7, 25


class Geodesic(NamedTuple):
    """The orbits of a `path` between two `ends`, and the `seconds` at which each is passed."""

    dynamics: Parameters
    ends: tuple[Terminus, Terminus]
    path: np.ndarray
    seconds: np.ndarray

    @classmethod
    def straight(cls, dynamics: Parameters, ends: tuple[Terminus, Terminus]) -> "Geodesic":
        """In equal steps of the circular speed at the semi-major axis, and in no time."""
        both = np.array([end.elements(dynamics)[:5] for end in ends])
        both[:, 0] *= np.sqrt(1 - eccentricity_of(both) ** 2)
        line = np.linspace(both[0], both[1], SEGMENTS + 1)
        line[:, 0] /= np.sqrt(1 - eccentricity_of(line) ** 2)
        return cls(dynamics, ends, line, np.zeros(SEGMENTS + 1))

    @property
    def length(self) -> float:
        """The root mean square of its thrust, times its time, in the unit of speed."""
        return float(np.linalg.norm(_efforts(self.path)))

    @property
    def drifts(self) -> np.ndarray:
        """Radians by which J2 has turned the periapsis and the node, at each orbit."""
        return summed(drift_of(self.dynamics, self.path), self.seconds)

    def costates(self) -> np.ndarray:
        """The costates at its orbits, scaled for a primer of about unit length."""
        heading = SEGMENTS * np.gradient(self.path, axis=0, edge_order=2) + 1e-12
        found = -np.linalg.solve(_reach(self.path), heading[..., None])[..., 0]
        return found / np.sqrt(-(found * heading).sum(axis=1).mean())

    def lasting(self, dv: float) -> "Geodesic":
        """The path, timed for a ship that gains `dv` under continuous thrust."""
        dynamics, (origin, target) = self.dynamics, self.ends
        burnt = -np.expm1(-np.linspace(0, dv, SEGMENTS + 1) * dynamics.depletion)
        seconds = burnt / dynamics.depletion * dynamics.seconds
        target = target.but(SECONDS, seconds[-1]).tracking(dynamics)
        return self._replace(ends=(origin, target), seconds=seconds)

    def stretched_out(self, e: float) -> "Geodesic":
        """With up to `e` more eccentricity mid-way, along the line about which its plane turns."""
        line = (self.path[-1, 3:] - self.path[0, 3:]) + 1e-12
        bump = e * np.sin(np.linspace(0, np.pi, SEGMENTS + 1))
        path = self.path.copy()
        path[:, 1:3] += (bump * (1 - eccentricity_of(path)))[:, None] * line / np.hypot(*line)
        return self._replace(path=path)

    @np.errstate(all="ignore")
    def shortened(self) -> "Geodesic":
        """The nearest path of least length, with the ends' free elements optimised too."""
        from scipy.optimize import least_squares

        free = np.array([end.free & (np.arange(7) < SECONDS) for end in self.ends])
        values = np.array([end.values for end in self.ends])
        inner = self.path[1:-1].size
        units = np.where(np.arange(7) == 0, values, 1.0)[free]
        size = max(self.length, 1e-6)

        def unpacked(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chosen = np.tile(values, (len(x), 1, 1))
            chosen[:, free] = x[:, inner:] * units
            first, last = (
                end.elements(self.dynamics, chosen[:, k])[:, None, :5]
                for k, end in enumerate(self.ends)
            )
            path = np.hstack([first, x[:, :inner].reshape(len(x), -1, 5), last])
            drifts = summed(drift_of(self.dynamics, path), self.seconds)
            path[:, -1] = turned(path[:, -1], -drifts[:, -1])
            return chosen, path

        def residuals(x: np.ndarray) -> np.ndarray:
            path = unpacked(x)[1]
            return np.hstack([_efforts(path) / size, _PENALTY * _violations(self.dynamics, path)])

        def jacobian(x: np.ndarray) -> np.ndarray:
            rows = residuals(x + _DELTA * np.eye(x.size + 1, x.size, -1))
            return np.nan_to_num((rows[1:] - rows[0]).T / _DELTA)

        limits = np.array([end.limits() for end in self.ends]).swapaxes(0, 1)[:, free] / units
        bounds = np.hstack([np.outer([-np.inf, np.inf], np.ones(inner)), limits])
        start = np.append(self.path[1:-1], values[free] / units).clip(*bounds)
        if not np.isfinite(residuals(start[None])).all():
            return self
        scales = np.append(np.full(inner, min(size, 0.3)), np.full(units.size, 0.3))
        given = {"bounds": bounds, "x_scale": scales, "ftol": 3e-4, "max_nfev": _EVALUATIONS}
        found = least_squares(lambda x: residuals(x[None])[0], start, jacobian, **given).x
        (chosen,), (path,) = unpacked(found[None])
        origin, target = (
            end._replace(values=own) for end, own in zip(self.ends, chosen, strict=True)
        )
        return self._replace(ends=(origin, target), path=path)


def drift_of(dynamics: Parameters, slow: np.ndarray) -> np.ndarray:
    """rad/s of the periapsis's longitude and of the node."""
    tilt = slow[..., 3] ** 2 + slow[..., 4] ** 2
    size = motion_of(dynamics, slow), axis_of(dynamics, slow), eccentricity_of(slow)
    _, node, argp = secular_rates(dynamics.j2 * EARTH_RADIUS**2, *size, (1 - tilt) / (1 + tilt))
    return np.stack([node + argp, node], -1)


def turned(slow: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Elements or their costates, with the periapsis and the node turned by these two `angles`."""
    pairs = (slow[..., [1, 3]] + 1j * slow[..., [2, 4]]) * np.exp(1j * angles)
    return np.concatenate([slow[..., :1], np.ascontiguousarray(pairs).view(float)], -1)


def summed(rates: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The integral of each column up to each row."""
    areas = 0.5 * (rates[..., :-1, :] + rates[..., 1:, :]) * np.diff(times)[:, None]
    return np.concatenate([0 * rates[..., :1, :], np.cumsum(areas, axis=-2)], axis=-2)


def _reach(slow: np.ndarray) -> np.ndarray:
    """Gauss's matrix times its transpose, averaged over the time of a revolution."""
    v, f, g, h, k = (slow[..., index, None] for index in range(5))
    cos, sin = np.cos(_ANGLES), np.sin(_ANGLES)
    w, height, tilt = 1 + f * cos + g * sin, h * sin - k * cos, 0.5 * (1 + h * h + k * k)
    gauss = np.zeros((*slow.shape, 3, _ANGLES.size))
    gauss[..., 1, 0, :], gauss[..., 2, 0, :], gauss[..., 0, 1, :] = w * sin, -w * cos, -v
    gauss[..., 1, 1, :], gauss[..., 2, 1, :] = (w + 1) * cos + f, (w + 1) * sin + g
    gauss[..., 1, 2, :], gauss[..., 2, 2, :] = -height * g, height * f
    gauss[..., 3, 2, :], gauss[..., 4, 2, :] = tilt * cos, tilt * sin
    gauss /= (v * w * w * np.sqrt((w**-2).sum(-1, keepdims=True)))[..., None, None, :]
    gauss = gauss.reshape(*slow.shape, -1)
    return gauss @ gauss.swapaxes(-1, -2)


def _efforts(path: np.ndarray) -> np.ndarray:
    """Each step's change of the elements, in axes in which its length is its Δv."""
    middles = 0.5 * (path[..., 1:, :] + path[..., :-1, :])
    steps = np.diff(path, axis=-2)
    if not (eccentricity_of(path).max() < 0.99 and path[..., 0].min() > 0):
        return np.full((*steps.shape[:-2], 5 * SEGMENTS), np.nan)
    whitened = np.linalg.solve(np.linalg.cholesky(_reach(middles)), steps[..., None])
    return np.sqrt(SEGMENTS) * whitened.reshape(*steps.shape[:-2], -1)


def _violations(dynamics: Parameters, path: np.ndarray) -> np.ndarray:
    """The shares by which orbits are lower, wider or more eccentric than a limit and both ends."""
    axis, e = axis_of(dynamics, path), eccentricity_of(path)
    widest = 0.4 * (MOON_SPHERE if dynamics.lunar else MOON_DISTANCE)
    depth = 10 * (1 - axis * (1 - e) / (dynamics.floor * dynamics.length))
    excess = np.stack([depth, np.log(axis * (1 + e) / widest), 10 * (e - _LONGEST)], -1)
    allowed = np.maximum(excess[:, [0, -1]].max(axis=1, keepdims=True), 0.0)
    return np.maximum(excess[:, 1:-1] - allowed, 0.0).reshape(len(path), -1)
