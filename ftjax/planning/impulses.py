"""Impulsive routes: what a strategy proposes, before any finite burn is flown."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.vectors import cross, norm
from ftjax.planning.request import Request

_WIDEST = {"inertial": 4.5, "orbit": 9.0}  # radians that a burn can sweep and still do its job


class Impulses(NamedTuple):
    """A route's impulses along the last axis of `t`. Axes before that hold many routes.

    `r` (km) and the velocities `before` and `after` (km/s) are from the Moon where `lunar`, and
    else from the Earth. `phase_offsets` are the seconds by which the origin's and the target's
    phases are ahead of the true ones: NaN at an end that the route meets as it is. `cost` is
    about the total Δv, or infinite for no route.

    One route may have `flybys`: a row of t, r and v from the Moon for each, before any burn then.
    """

    t: Any
    r: Any
    before: Any
    after: Any
    lunar: Any
    phase_offsets: Any
    cost: Any
    flybys: Any = None

    def take(self, index: Any) -> "Impulses":
        """The routes at `index`."""
        return Impulses(*(field[index] for field in self[:-1]))

    def reversed(self) -> "Impulses":
        """Many routes, as they are when time runs backward."""
        t, r, before, after, lunar, phase_offsets = (field[:, ::-1] for field in self[:6])
        return Impulses(-t, r, -after, -before, lunar, phase_offsets, self.cost)

    @property
    def dv(self) -> np.ndarray:
        """km/s of the impulses themselves."""
        return norm(self.after - self.before).sum(-1)

    @property
    def at_flybys(self) -> np.ndarray:
        """Which impulses of one route are made in passing the Moon."""
        return np.isin(self.t, () if self.flybys is None else self.flybys[:, 0])

    def durations(self, request: Request) -> np.ndarray:
        """Seconds that each would take as a finite burn."""
        ship = request.ship
        spent = np.minimum(norm(self.after - self.before) / ship.exhaust_speed, 50.0)
        first = np.maximum(request.mass, request.reserve * np.exp(spent.sum(-1, keepdims=True)))
        return first * np.exp(-spent.cumsum(-1)) * np.expm1(spent) / ship.mass_flow

    def sweeps(self, request: Request) -> np.ndarray:
        """Radians of its orbit that each finite burn would take, at the slower side's rate."""
        momentum = np.minimum(norm(cross(self.r, self.before)), norm(cross(self.r, self.after)))
        return self.durations(request) * momentum / norm(self.r) ** 2

    def passes(self, request: Request) -> np.ndarray:
        """The fewest finite burns that could stand for each."""
        widest = _WIDEST[request.options.steering]
        return np.maximum(np.ceil(self.sweeps(request) / widest), self.firings(request))

    def firings(self, request: Request) -> np.ndarray:
        """The fewest that the ship's longest burn allows, with a little kept for their losses."""
        if (longest := request.ship.max_burn_time) is None:
            return np.ones(self.before.shape[:-1])
        return np.maximum(np.ceil(1.01 * self.durations(request) / longest), 1)

    def losses(self, request: Request) -> np.ndarray:
        """km/s that each would lose by its length: about Δv·sweep²/24."""
        return norm(self.after - self.before) * self.sweeps(request) ** 2 / 24
