"""An end of a spiral: a place's elements, as a function of whatever may be chosen there."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.places.endpoint import Endpoint
from ftjax.places.path import Path
from ftjax.planning.low_thrust.indirect.hamiltonian import Parameters
from ftjax.twobody.slow_elements import (
    elements_of,
    mean_longitude,
    true_longitude,
    wrapped,
)

# A terminus's values are a, e, i, raan and argp, and then these.
SECONDS, LONGITUDE = 5, 6

_LONGEST = 0.95  # eccentricity


class Terminus(NamedTuple):
    """A `endpoint` with these `values`, of which the solver chooses the `free`.

    If it is `tied`, the longitude is the endpoint's own at that time, and not the last value. Its
    `path` gives its elements, but for a `bias`, which holds its whole revolutions too.
    """

    endpoint: Any
    values: np.ndarray
    free: np.ndarray
    tied: bool
    path: Path
    bias: np.ndarray

    @classmethod
    def at(cls, endpoint: Any, dynamics: Parameters, seconds: float) -> "Terminus":
        """`endpoint` so long after the epoch, with its phase and any free elements to be chosen."""
        values, free = np.zeros(7), np.arange(7) == LONGITUDE
        if endpoint.free_elements:
            values[:5], free[:5] = endpoint.given[:5], endpoint.free[:5]
        values[SECONDS] = seconds
        end = cls(endpoint, values, free, False, endpoint.orbit(dynamics.epoch), np.zeros(7))
        return end.tracking(dynamics)

    def but(self, index: int, value: float | None = None, free: bool | None = None) -> "Terminus":
        """This end with one value changed, or freed or held."""
        values, flags = self.values.copy(), self.free.copy()
        values[index] = values[index] if value is None else value
        flags[index] = flags[index] if free is None else free
        return self._replace(values=values, free=flags)

    def elements(self, dynamics: Parameters, values: np.ndarray | None = None) -> np.ndarray:
        """Five elements, the time and the longitude, for each row of `values` or for its own."""
        values = self.values if values is None else values
        slow, mean = self._orbit(dynamics, values)
        longitude = values[..., LONGITUDE]
        if self.tied:
            longitude = mean if dynamics.averaging else true_longitude(slow, mean)
        rest = np.stack([values[..., SECONDS] / dynamics.seconds, longitude], -1)
        return np.concatenate([slow, rest], -1) + self.bias

    def tied_near(self, dynamics: Parameters, longitude: float) -> "Terminus":
        """This end at the endpoint's own phase, in the revolution nearest to that `longitude`."""
        end = self.but(LONGITUDE, free=False)._replace(tied=True)
        apart = longitude - end.elements(dynamics)[LONGITUDE]
        return end.shifted(apart - wrapped(apart))

    def untied(self, dynamics: Parameters) -> "Terminus":
        """This end held at its longitude, wherever the endpoint then is."""
        end = self.but(LONGITUDE, self.elements(dynamics)[LONGITUDE])._replace(tied=False)
        return end.shifted(-end.bias[LONGITUDE])

    def shifted(self, angle: float) -> "Terminus":
        """This end, further round its orbit."""
        return self._replace(bias=self.bias + angle * (np.arange(7) == LONGITUDE))

    def tracking(self, dynamics: Parameters) -> "Terminus":
        """This end with the path that the endpoint has at its time, which for a craft changes."""
        end = self._replace(path=self.chosen(dynamics).orbit(self.time(dynamics)))
        return end.tied_near(dynamics, self.elements(dynamics)[LONGITUDE]) if self.tied else end

    def exact(self, dynamics: Parameters) -> "Terminus":
        """This end with the bias that puts it on the endpoint's osculating orbit."""
        end, t = self.tracking(dynamics), self.time(dynamics)
        endpoint = end.chosen(dynamics)
        exact = elements_of(
            dynamics, np.concatenate(endpoint.state(t)) - centre_of(endpoint, dynamics, t)
        )
        bias, now = end.bias.copy(), end.elements(dynamics)
        bias[:5] += exact[:5] - now[:5]
        if self.tied:
            bias[LONGITUDE] += wrapped(exact[5] - now[LONGITUDE])
        return end._replace(bias=bias)

    def time(self, dynamics: Parameters) -> float:
        """Its `t`."""
        return float(dynamics.epoch + self.values[SECONDS])

    def chosen(self, dynamics: Parameters, lead: float = 0.0) -> Endpoint:
        """The endpoint, with nothing left to choose. A free phase is `lead` seconds ahead."""
        endpoint = self.endpoint
        t = self.time(dynamics)
        if not endpoint.free_elements:
            return endpoint.settled(t)
        choice = np.append(self.values[:5], endpoint.given[5])
        if endpoint.free_phase:
            path = endpoint.path_of(choice)
            periapsis = path.raan + path.argp + (path.node_rate + path.argp_rate) * (t - path.epoch)
            mean = mean_longitude(self._orbit(dynamics, self.values)[0], self.values[LONGITUDE])
            choice = endpoint.phased(choice, t, mean - periapsis + lead * path.mean_rate)[0]
        return endpoint.chosen(choice)

    def limits(self) -> np.ndarray:
        """The least and the greatest of each value."""
        low, high = np.full(7, -np.inf), np.full(7, np.inf)
        low[0], high[1] = RADIUS[self.endpoint.body or "earth"], _LONGEST
        # With a free angle, a negative eccentricity or inclination is the other, half a turn round.
        low[1:3] = np.where(self.free[[4, 3]] & self.free[4], [-_LONGEST, -np.inf], 0.0)
        return np.array([low, high])

    def _orbit(self, dynamics: Parameters, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The five slow elements, and the endpoint's own mean longitude."""
        path = self.path
        if self.endpoint.free_elements:
            path = self.endpoint.path_of(
                [*np.moveaxis(values[..., :5], -1, 0), self.endpoint.given[5]]
            )
        return slow_on(np, path, dynamics, values[..., SECONDS])


def slow_on(xp: Any, path: Path, dynamics: Parameters, seconds: Any) -> tuple[Any, Any]:
    """The five slow elements of a `path` and its mean longitude, `seconds` after the epoch."""
    elapsed = (dynamics.epoch - path.epoch) + seconds
    node = path.raan + path.node_rate * elapsed
    periapsis = node + path.argp + path.argp_rate * elapsed
    tilt = xp.tan(0.5 * path.i)
    size = xp.sqrt(dynamics.length / (path.a * (1 - path.e**2))) + 0 * elapsed
    shape = path.e * xp.cos(periapsis), path.e * xp.sin(periapsis)
    slow = xp.stack([size, *shape, tilt * xp.cos(node), tilt * xp.sin(node)], -1)
    return slow, periapsis + path.mean_anomaly + path.mean_rate * elapsed


def centre_of(endpoint: Endpoint, dynamics: Parameters, t: np.ndarray | float) -> np.ndarray:
    """The km and km/s of the spiral's central body from the Earth."""
    if not dynamics.lunar:
        return np.zeros((*np.shape(t), 6))
    return np.concatenate(endpoint.moon(np.asarray(t)), -1)
