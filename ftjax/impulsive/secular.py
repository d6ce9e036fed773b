"""Mean orbits under J2's secular rates, and what an impulse does to them much later.

An orbit is 1/√p, f, g, h, k and the mean longitude, which counts its whole revolutions.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import rtn_axes
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.slow_elements import (
    axis_of,
    eccentricity_of,
    elements_of,
    mean_longitude,
    motion_of,
    state_of,
    true_longitude,
    wrapped,
)

LONGITUDE = 5

_NUDGE = 1e-7  # km/s, or of an element
_INCLINED = 0.05  # tan(i/2), from which a plane is turned round the pole and not across it
_FACETS = np.exp(2j * np.pi * np.arange(6) / 6)  # of the polygon that stands for a periapsis


class Secular(NamedTuple):
    """The theory about one body, with its `oblateness` (J2·R², km²), in these `Units`.

    The elements are singular for a retrograde equatorial orbit. J2 is the same upside down, so
    a retrograde one is described in axes that are turned over, by the signs in `flip`.
    """

    length: float
    speed: float
    oblateness: float
    flip: np.ndarray

    def orbit(self, r: np.ndarray, v: np.ndarray, near: np.ndarray | float = 0.0) -> np.ndarray:
        """That through mean km and km/s, in the revolution of the longitude that it is `near`."""
        orbit = elements_of(self, np.concatenate([r * self.flip, v * self.flip], -1))
        orbit[..., LONGITUDE] = near + wrapped(mean_longitude(orbit, orbit[..., LONGITUDE]) - near)
        return orbit

    def state(self, orbit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `orbit`."""
        state = state_of(self, orbit, true_longitude(orbit, orbit[..., LONGITUDE]))
        return state[..., :3] * self.flip, state[..., 3:] * self.flip

    def rates(self, orbit: np.ndarray) -> np.ndarray:
        """rad/s of the node, of the longitude of periapsis and of the mean longitude."""
        cos_i = 2 / (1 + orbit[..., 3] ** 2 + orbit[..., 4] ** 2) - 1
        shape = motion_of(self, orbit), axis_of(self, orbit), eccentricity_of(orbit)
        anomaly, node, apsis = secular_rates(self.oblateness, *shape, cos_i)
        return np.stack([node, node + apsis, node + apsis + anomaly], -1)

    def seconds_to(self, orbit: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """How long it coasts to reach that mean `longitude`."""
        return (longitude - orbit[..., LONGITUDE]) / self.rates(orbit)[..., 2]

    def coasted(self, orbit: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The orbit so many `seconds` later."""
        angles = self.rates(orbit) * seconds[..., None]
        later = precessed(orbit, angles)
        later[..., LONGITUDE] += angles[..., 2]
        return later

    def transitions(
        self, orbits: np.ndarray, longitudes: np.ndarray, impulses: np.ndarray, seconds: np.ndarray
    ) -> np.ndarray:
        """What a change in each of some `orbits` makes of it so many `seconds` later, past one of
        the RTN `impulses` at its mean longitude. A row is for one element's change."""
        nudged = orbits[..., None, :] + _NUDGE * np.eye(7, 6, -1)
        before = self.seconds_to(nudged, longitudes[..., None])
        there = self.coasted(nudged, before)
        r, v = self.state(there)
        v = v + (impulses[..., None, None, :] @ rtn_axes(r, v))[..., 0, :]
        later = self.coasted(self.orbit(r, v, there[..., LONGITUDE]), seconds[..., None] - before)
        return (later[..., 1:, :] - later[..., :1, :]) / _NUDGE

    def gauss(self, orbit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The changes in an orbit and in its rates, for 1 km/s along each of its RTN axes."""
        r, v = self.state(orbit)
        nudged = v[..., None, :] + _NUDGE * np.pad(
            rtn_axes(r, v), [(0, 0)] * (r.ndim - 1) + [(1, 0), (0, 0)]
        )
        orbits = self.orbit(
            np.broadcast_to(r[..., None, :], nudged.shape), nudged, orbit[..., None, LONGITUDE]
        )
        change, faster = (
            np.diff(own, axis=-2).cumsum(-2) / _NUDGE for own in (orbits, self.rates(orbits))
        )
        return change, faster


def precessed(orbit: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """An orbit, or a change in one, with its node and periapsis turned by the first `angles`."""
    shape, plane = _vectors(orbit)
    shape = shape * np.exp(1j * angles[..., 1])
    plane = plane * np.exp(1j * angles[..., 0])
    return _with_vectors(orbit, shape, plane)


def carried(
    change: np.ndarray, angles: np.ndarray, drift: np.ndarray, final: np.ndarray
) -> np.ndarray:
    """What a `change` makes of the `final` orbit of a coast, which precesses by `angles`.

    The change in the rates adds up to a `drift` of those three angles.
    """
    change = precessed(change, angles)
    shape, plane = _vectors(change)
    final_shape, final_plane = _vectors(final)
    shape = shape + 1j * drift[..., 1] * final_shape
    plane = plane + 1j * drift[..., 0] * final_plane
    effects = _with_vectors(change, shape, plane)
    effects[..., LONGITUDE] += drift[..., 2]
    return effects


def difference(goal: np.ndarray, orbit: np.ndarray) -> np.ndarray:
    """`goal − orbit`. Between inclined planes it follows the node's arc, as a drift does."""
    (_, wanted), (_, plane) = _vectors(goal), _vectors(orbit)
    inclined = np.minimum(abs(wanted), abs(plane)) > _INCLINED
    turn = np.where(
        inclined, plane * np.log(np.where(inclined, wanted / plane, 1.0)), wanted - plane
    )
    return _with_vectors(goal - orbit, _vectors(goal - orbit)[0], turn)


def clearances(
    orbit: np.ndarray, change: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Six linear bounds that keep an orbit's periapsis over a `floor`, in the units of its p.

    They are the margins, and what a `change` in the orbit adds to each, on a last axis.
    """
    shape = _vectors(orbit)[0][..., None]
    size = orbit[..., :1]
    toward = _FACETS * np.exp(-1j * np.angle(shape))
    margins = size**-2 - floor * (1 + (shape * toward).real)
    added = -2 * change[..., :1] / size**3 - floor * (_vectors(change)[0][..., None] * toward).real
    return margins, added


def _vectors(orbit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eccentricity vector f + ig, and the inclination vector h + ik."""
    return orbit[..., 1] + 1j * orbit[..., 2], orbit[..., 3] + 1j * orbit[..., 4]


def _with_vectors(orbit: np.ndarray, shape: np.ndarray, plane: np.ndarray) -> np.ndarray:
    parts = orbit[..., 0], shape.real, shape.imag, plane.real, plane.imag, orbit[..., LONGITUDE]
    return np.stack(np.broadcast_arrays(*parts), -1)
