"""Keeping a geostationary craft in its box of longitude and latitude.

Near its slot the motion is linear, and north-south is apart from east-west. Before each cycle, a
linear programme for each finds the least burns of the months ahead. Those of that cycle are flown.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.records import Burn
from ftjax.core.vectors import dot, norm
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import SURFACE
from ftjax.frames.fixed import to_fixed
from ftjax.frames.theories import SPIN
from ftjax.mission.plan import Plan
from ftjax.operations.cycles import Channel, Slots, least_sizes
from ftjax.operations.keeper import CannotKeepError, Keeper
from ftjax.places.orbits.slot import GeoSlot
from ftjax.replay.legs import Replay
from ftjax.replay.survey import Survey

_RATE = SPIN["earth"]
_CYCLES = 28, 14, 7, 4, 2, 1  # days
_SLOTS, _SAMPLES = 24, 8  # in a day
_AHEAD = 8, 27  # cycles, east-west and north-south
_INSIDE = 0.95  # of the box, which leaves the rest for what is not linear
_BETWEEN_KNOTS = (
    0.98  # of the peak of a daily swing, at the least, is seen at the knots of a survey
)
_SLIGHT = 0.005  # of the box: a smaller excess is none, and a burn that does less is left out
_LOSS = 0.01  # of the Δv, by burns that are long, from which a shorter cycle is better
_POLYGON = np.exp(2j * np.pi * np.arange(16) / 16)
_LOOKS = 12  # in each slot, for whether the engine may fire


class Elements(NamedTuple):
    """From a slot, in radians or radii: the semi-major axis, the mean longitude, and the complex
    amplitudes of the daily swings in radius and in latitude."""

    a: np.ndarray
    longitude: np.ndarray
    e: np.ndarray
    i: np.ndarray


def from_the_slot(slot: GeoSlot, t: np.ndarray, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Radians east and north of it."""
    x, y, z = np.moveaxis(to_fixed("itrf", t, r, r)[0], -1, 0)
    return np.angle((x + 1j * y) * np.exp(-1j * slot.longitude)), np.arctan2(z, np.hypot(x, y))


def in_the_box(slot: GeoSlot, box: float, new_keeper: Callable[[], Keeper]) -> Plan:
    """On the longest cycle that stays inside and loses little to long burns."""
    drift = _Drift(slot, box, new_keeper())
    for days in _CYCLES:
        keeper = new_keeper()
        if _kept(keeper, drift, days):
            plan = keeper.plan()
            t, r, *_ = Survey(Replay(plan).legs[0]).knots
            if np.abs(from_the_slot(slot, t, r)).max() <= _BETWEEN_KNOTS * box:
                return plan
    raise CannotKeepError(
        f"The box of ±{np.degrees(box):.3g}° is too small for this ship, even with burns every day "
        "that its limits allow. Give a larger box, a stronger engine or looser limits."
    )


class _Drift:
    """How the elements change if the craft is left alone, from a day's flight on each day."""

    def __init__(self, slot: GeoSlot, box: float, keeper: Keeper) -> None:
        self.slot, self.unit, self.gm = slot, _INSIDE * box, float(keeper.world.gm_earth)
        self.start, self.span = float(keeper.start.t), keeper.end - float(keeper.start.t)
        self.radius = (self.gm / _RATE**2) ** (1 / 3)
        self.days = int(np.ceil(self.span / DAY))
        dawns = self.start + DAY * np.arange(self.days)
        at = slot.state(dawns, keeper.model)
        each = np.arange(self.days).repeat(_SAMPLES + 1)
        seconds = np.tile(np.linspace(0, DAY, _SAMPLES + 1), self.days)
        starts = (
            dawns[each],
            np.asarray(at.r)[each],
            np.asarray(at.v)[each],
            keeper.now.mass,
            seconds,
        )
        end = fly_all(
            "dopri8", keeper.world, Propagation(*starts, NO_BURNS, keeper.ship, SURFACE, 1e-11)
        )
        found = self.elements(dawns[each] + seconds, end.r, end.v)
        a, longitude, e, i = (np.diff(own.reshape(self.days, -1)) for own in found)
        # Each day's flight has drifted with its own semi-major axis, which the sum must not count.
        longitude += (
            1.5 * _RATE * DAY / _SAMPLES * (found.a.reshape(self.days, -1)[:, :-1] + 0.5 * a)
        )
        self.steps = Elements(*(own.ravel() for own in (a, longitude, e, i)))

        t = dawns[:, None] + np.linspace(0, DAY, _SLOTS * _LOOKS + 1)[:-1]
        self.allowed = np.ones(self.days * _SLOTS, bool)
        if keeper.goal.views or keeper.ship.needs_sunlight:
            fires = keeper.may_fire(t.ravel(), np.asarray(slot.state(t.ravel(), keeper.model).r))
            reach = 1 + int(
                max((view.margin for view in keeper.goal.views), default=0) / HOUR * _LOOKS
            )
            near = np.convolve(~fires, np.ones(2 * reach + 1))[reach:-reach]
            self.allowed = ~near.reshape(-1, _LOOKS).any(axis=1)
        self.allowed &= HOUR * np.arange(1, self.allowed.size + 1) <= self.span

    def elements(self, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> Elements:
        """Those of states, in units of the box."""
        east, north = from_the_slot(self.slot, t, r)
        radius, turned = norm(r), np.exp(-1j * _RATE * (t - self.start))
        a = 1 / (2 / radius - dot(v, v) / self.gm) / self.radius - 1
        speed = _RATE * self.radius
        out, up = dot(r, v) / radius / speed, to_fixed("itrf", t, r, v)[1][..., 2] / speed
        swings = (radius / self.radius - 1 - a - 1j * out) * turned, (north - 1j * up) * turned
        return Elements(*(own / self.unit for own in (a, east - 2 * out, *swings)))

    def channels(self, day: int, days: int, now: Elements) -> tuple[Channel, Channel]:
        """East-west and north-south, for cycles of so many `days` from that `day`."""
        firsts = np.arange(day, self.days, days)[: max(_AHEAD)]
        samples = _SAMPLES * firsts[:, None] + np.arange(_SAMPLES * (days + 1))
        a, longitude, e, i = (
            np.pad(own.take(samples, mode="clip").cumsum(axis=1), ((0, 0), (1, 0)))
            for own in self.steps
        )
        seconds = DAY / _SAMPLES * np.arange(a.shape[1])
        longitude -= 1.5 * _RATE * seconds[1] * (a.cumsum(axis=1) - 0.5 * a)
        turn = np.exp(1j * _RATE * (DAY * firsts[:, None] + seconds))
        east, north = longitude - 2 * (e * turn).imag, (i * turn).real
        ends = [own[:, _SAMPLES * days] for own in (a, longitude, e, i)]

        # From the end of the day of the burns, the swings are bounded by their daily means.
        def daily(values: np.ndarray) -> np.ndarray:
            return values[:, _SAMPLES + 1 :].reshape(len(firsts), days, _SAMPLES)

        over = DAY * firsts[:, None, None] + daily(seconds + 0 * a) > self.span + seconds[1]
        swing = daily(e).mean(axis=2, keepdims=True)
        rest = daily(east) + 2 * (swing * daily(turn)).imag
        drifts = -1.5 * _RATE * daily(seconds + 0 * a)[0, :, ::2].ravel()
        rest = np.where(over, np.nan, rest).reshape(len(firsts), -1, 2)
        sides = [1 - np.fmax.reduce(side * rest, axis=2) for side in (1, -1)]
        corner, ones, zeros = np.cos(np.pi / _POLYGON.size), np.ones_like(drifts), 0 * _POLYGON.real

        def polygon(amplitude: np.ndarray) -> np.ndarray:
            reach = (np.where(over[..., :1], np.nan, amplitude)[..., None] * _POLYGON.conj()).real
            return np.fmax.reduce(reach, axis=(1, 2))

        rows = [
            np.column_stack([side * drifts, side * ones, 0 * ones, 0 * ones, 2 * ones])
            for side in (1, -1)
        ]
        rows.append(np.column_stack([zeros, zeros, _POLYGON.real, _POLYGON.imag, zeros - corner]))
        transition = np.eye(4)
        transition[1, 0] = -1.5 * _RATE * DAY * days
        hours = HOUR * np.arange(_SLOTS + 1)
        looks = np.exp(1j * _RATE * (DAY * day + hours))
        east_west = Channel(
            np.array([now.a, now.longitude, now.e.real, now.e.imag]),
            transition,
            np.column_stack([ends[0], ends[1], ends[2].real, ends[2].imag]),
            np.vstack(rows),
            np.nan_to_num(np.hstack([*sides, -polygon(swing)]), nan=np.inf),
            np.column_stack(
                [-1.5 * _RATE * hours, 1 + 0 * hours, -2 * looks.imag, -2 * looks.real]
            ),
            np.interp(hours, seconds, east[0]),
        )
        north_south = Channel(
            np.array([now.i.real, now.i.imag]),
            np.eye(2),
            np.column_stack([ends[3].real, ends[3].imag]),
            np.column_stack([_POLYGON.real, _POLYGON.imag, zeros]) / corner,
            np.nan_to_num(1 - polygon(daily(i)) / corner, nan=np.inf),
            np.column_stack([looks.real, -looks.imag]),
            np.interp(hours, seconds, north[0]),
        )
        return east_west, north_south


def _kept(keeper: Keeper, drift: _Drift, days: int) -> bool:
    """Fly the `keeper` to its end on cycles of so many `days`, unless they will not do."""
    for day in range(0, drift.days, days):
        now = keeper.now
        channels = drift.channels(day, days, drift.elements(now.t, now.r, now.v))
        burns = list[Burn]()
        for way in (1, 0):  # the larger burns have the first choice of time
            cycle = _Cycle(keeper, drift, day, days, way, burns)
            sizes, excess = least_sizes(channels[way], cycle.slots())
            if (
                day == 0
                and days > _CYCLES[-1]
                and (excess.max() > _SLIGHT or cycle.loss(sizes) > _LOSS)
            ):
                return False
            if excess[0] > 1 / _INSIDE - 1:
                return False
            burns += cycle.burns(channels[way], sizes)
        keeper.fly(
            sorted(burns, key=lambda burn: burn.t0),
            min(drift.start + DAY * (day + days), keeper.end),
        )
    return True


class _Cycle:
    """The burns of one `way`, east (0) or north (1), from that `day`. Others have been `taken`."""

    def __init__(
        self, keeper: Keeper, drift: _Drift, day: int, days: int, way: int, taken: list[Burn]
    ) -> None:
        self.keeper, self.drift, self.way, self.days = keeper, drift, way, days
        self.firsts = np.arange(day, drift.days, days)[: _AHEAD[way]]
        self.dawn, self.rest = drift.start + DAY * day, keeper.goal.min_coast
        self.unit = _RATE * drift.radius * drift.unit  # km/s
        self.longest = float(keeper.ship.max_burn_time or np.inf)
        self.rate = keeper.acceleration / self.unit
        begins = HOUR * np.arange(_SLOTS)
        self.allowed = drift.allowed.reshape(-1, _SLOTS)[self.firsts]
        self.allowed[0] &= self.dawn + begins >= keeper.rested
        for burn in taken:
            self.allowed[0] &= _apart(self.dawn + begins, HOUR, burn.t0, burn.dt, self.rest)

    def slots(self) -> Slots:
        """An hour each."""
        middles = HOUR * (np.arange(_SLOTS) + 0.5)
        most = self.rate * min(HOUR, self.longest) * self.allowed
        lag = np.subtract.outer(np.arange(_SLOTS), np.arange(_SLOTS))
        shared = (lag <= 0) & (HOUR * (-lag - 1) < self.longest + self.rest)
        shared = shared[: _SLOTS * np.isfinite(self.longest)] / (self.rate * self.longest)
        return Slots(
            self._gains(middles, np.minimum(most / self.rate, HOUR)), most, _before(middles), shared
        )

    def loss(self, sizes: np.ndarray) -> float:
        """The share of north-south burns that is lost by their length."""
        net = norm(
            np.vecdot(self._gains(HOUR * (np.arange(_SLOTS) + 0.5), 0.0), sizes[..., None], axis=1)
        )
        return self.way * float(1 - (net.sum() + 1e-9) / (np.abs(sizes).sum() + 1e-9))

    def burns(self, channel: Channel, planned: np.ndarray) -> list[Burn]:
        """Each run of the first cycle's slots as one burn, with the sizes solved again for that."""
        sizes = planned[0]
        signs = np.sign(sizes) * (np.abs(sizes) > 1e-9)
        edges = np.flatnonzero(np.diff(signs, prepend=0, append=0))
        runs = [np.arange(*ends) for ends in itertools.pairwise(edges) if signs[ends[0]]]
        effect = 1.0 if self.way else 3 * _RATE * DAY * self.days
        kept = list[tuple[float, float, float]]()
        for run in sorted(runs, key=lambda run: -abs(sizes[run].sum())):
            size = abs(sizes[run].sum())
            middle = HOUR * np.average(run + 0.5, weights=sizes[run])
            room = min(
                2 * (middle - HOUR * run[0]), 2 * (HOUR * (run[-1] + 1) - middle), self.longest
            )
            room = min(room, 1.2 * size / self.rate + 60.0) if self.rest else room
            clear = all(
                _apart(middle - room / 2, room, t - own / 2, own, self.rest) for t, own, _ in kept
            )
            if clear and size * effect > _SLIGHT:
                kept.append((middle, room, min(size / self.rate, room)))
        for count in range(1, len(kept) + 1):  # the fewest that do as well
            middles, rooms, seconds = np.transpose(kept[:count])
            slots = self.slots()
            slots.gains[0, :count], slots.most[0] = self._gains(middles, seconds)[0], 0.0
            slots.most[0, :count], slots.before[:, :count] = self.rate * rooms, _before(middles)
            found, excess = least_sizes(channel, slots._replace(shared=slots.shared[:0]))
            if (
                excess.max() < _SLIGHT
                and np.abs(found).sum() < np.abs(planned).sum() + _LOSS * np.abs(sizes).sum()
            ):
                break
        if not kept:
            return []
        sizes = found[0, :count]
        lengths = np.minimum(
            [self.keeper.seconds(abs(size) * self.unit) for size in sizes], rooms - 1e-3
        )
        return [
            Burn(self.dawn + middle - dt / 2, dt, np.sign(size) * np.eye(3)[1 + self.way], "rtn")
            for middle, dt, size in zip(middles, lengths, sizes, strict=True)
            if abs(size) * effect > 0.2 * _SLIGHT
        ]

    def _gains(self, middles: np.ndarray, seconds: Any) -> np.ndarray:
        turned = np.exp(-1j * _RATE * (DAY * self.firsts[:, None] + middles))
        turned *= np.sinc(_RATE * seconds / (2 * np.pi))
        if self.way:
            return np.stack([turned.imag, -turned.real], -1)
        steady = np.ones(turned.shape)
        return np.stack(
            [2 * steady, 3 * _RATE * middles * steady, -2 * turned.real, -2 * turned.imag], -1
        )


def _before(middles: np.ndarray) -> np.ndarray:
    return middles < HOUR * np.arange(_SLOTS + 1)[:, None]


def _apart(t0: Any, dt: float, other_t0: float, other_dt: float, rest: float) -> Any:
    return (t0 >= other_t0 + other_dt + rest) | (t0 + dt + rest <= other_t0)
