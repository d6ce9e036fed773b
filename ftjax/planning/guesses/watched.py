"""A parking orbit whose burn must be in view: it is left only in one of its contacts.

If those are too short for the burn, it is made in two firings a sidereal day apart. The first
leads to an orbit that comes back by then, so the same site sees both.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.vectors import norm, unit
from ftjax.frames.theories import SIDEREAL_DAY
from ftjax.places.endpoint import Endpoint
from ftjax.planning.request import CASE, Request
from ftjax.planning.routes import Routes
from ftjax.planning.sight import contacts_of

_HASTE = 1.3  # by which a ship near the escape speed crosses the sky sooner than a parked one
_LAPS = np.arange(1, 13)  # in the day between two firings
_LEAST_FLIGHT = 1.2 * DAY  # that leaves time for that day
_A_RADIAN = 2 * DAY  # of a change in date, which strains a start as much as one in its line
_TOO_SHORT = 6.0  # radians of the same, for a contact that has no time for the burn


class Watched(NamedTuple):
    """The `middles` and the `lengths` of an orbit's contacts, of which its burn `needs` so much.

    All are in seconds. The burn has a first firing if there are `laps` after that.
    """

    parking: Endpoint
    middles: np.ndarray
    lengths: np.ndarray
    needs: float
    laps: int

    @classmethod
    def of(
        cls, request: Request, parking: Endpoint, sense: int, dv: float = np.inf
    ) -> "Watched | None":
        """For a burn of `dv` km/s, or at most an escape. It is None if nothing need be seen, or if
        the engine's own limit will choose the passes."""
        earliest, latest, max_flight, arrive_by = request.limits
        last = latest if sense > 0 else min(latest + max_flight, arrive_by)
        contacts = contacts_of(request, parking, earliest, last)
        if contacts is None or not contacts.size:
            return None
        low = parking.radius * (1 - parking.eccentricity)
        axes = np.array([parking.radius, *_axis(parking, _LAPS), np.inf])
        speeds = np.sqrt(parking.gm("earth") * (2 / low - 1 / axes.clip(parking.radius)))
        speeds = speeds.clip(max=speeds[0] + dv)
        sizes = np.column_stack([speeds[1:] - speeds[0], speeds[-1] - speeds[1:]])[:, ::sense]
        seconds = CASE.of_rows(request.cases).burn_times(sizes)[0][:, ::sense]
        if seconds[-1, 0] > request.case.max_burn_time:
            return None
        lengths = np.diff(contacts)[:, 0]
        needs, laps = _HASTE * seconds[-1, 0], 0
        may_split = request.max_impulses > 2 and max_flight > _LEAST_FLIGHT
        if may_split and request.ship.booster is None and needs > lengths.max():
            in_two = _HASTE * seconds[:-1].max(axis=1)
            needs, laps = in_two.min(), _LAPS[in_two.argmin()]
        return cls(parking, contacts.mean(axis=1), lengths, needs, laps)

    @property
    def delay(self) -> float:
        """Seconds from the parking orbit to the last firing of its burn."""
        return SIDEREAL_DAY * bool(self.laps)

    def chosen(self, t: np.ndarray, line: np.ndarray, window: np.ndarray) -> np.ndarray:
        """For burns near the times `t` and on a `line`, the span in which each is best seen.

        It is NaN if none is inside its `window`.
        """
        room = 0.5 * (self.lengths - self.needs).clip(0.0)
        spans = self.middles - room, self.middles + room
        moved = t[:, None].clip(*spans)
        askew = np.arccos((unit(line) @ unit(self.parking.states(self.middles)[0]).T).clip(-1, 1))
        strain = (askew - 2 * np.pi * room / self.parking.period).clip(0.0)
        strain += np.abs(moved - t[:, None]) / _A_RADIAN
        strain += _TOO_SHORT * (1 - self.lengths / self.needs).clip(0.0)
        strain[moved != moved.clip(window[:, :1], window[:, 1:])] = np.inf
        best = np.column_stack(spans)[strain.argmin(axis=1)]
        return np.where(strain.min(axis=1, keepdims=True) < np.inf, best, np.nan)

    def in_two(self, routes: Routes, first: np.ndarray) -> Routes:
        """Outward `routes` whose impulse at the index `first` has a firing a day before it."""
        at = np.arange(len(routes)), first
        r, before, after = routes.r[at], routes.before[at], routes.after[at]
        speed = np.sqrt(
            self.parking.gm("earth") * (2 / norm(r) - 1 / _axis(self.parking, self.laps))
        )
        share = ((speed - norm(before)) / (norm(after) - norm(before))).clip(0.0, 1.0)
        between = speed[:, None] * unit(before + share[:, None] * (after - before))
        extra = norm(between - before) + norm(after - between) - norm(after - before)
        t, r, before, middle = (own[:, None] for own in (routes.t[at], r, before, between))
        early = Routes.of(t - self.delay, r, before, middle, False, extra, routes.phase_offsets)
        later = routes.replace(before=routes.before.copy())
        later.before[at] = between
        return early.then(later).replace(kind=routes.kind)


def _axis(parking: Endpoint, laps: np.ndarray | int) -> np.ndarray:
    """km of the semi-major axis of an orbit with so many `laps` in a sidereal day."""
    return np.cbrt(parking.gm("earth") * (SIDEREAL_DAY / laps / (2 * np.pi)) ** 2)
