"""Keeping a geostationary craft in its box of longitude and latitude.

Near its slot the motion is linear, and north-south is apart from east-west. Before each cycle, a
linear programme for each finds the least burns of the months ahead. Those of that cycle are flown.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.records import Burn
from ftjax.core.vectors import norm
from ftjax.mission.plan import Plan
from ftjax.operations.cycles import Channel, Slots, least_sizes
from ftjax.operations.keeper import CannotKeepError, Keeper
from ftjax.operations.slot_drift import AHEAD, INSIDE, RATE, SLOTS, SlotDrift, from_the_slot
from ftjax.places.orbits.slot import GeoSlot
from ftjax.replay.legs import Replay
from ftjax.replay.survey import Survey

_CYCLES = 28, 14, 7, 4, 2, 1  # days
_MIDDLES = HOUR * (np.arange(SLOTS) + 0.5)  # of the slots, from the start of a cycle
_BETWEEN_KNOTS = 0.98  # of a daily swing's peak is seen at a survey's knots, at the least
_SLIGHT = 0.005  # of the box: a smaller excess is none, and a burn that does less is left out
_LOSS = 0.01  # of the Δv, by burns that are long, from which a shorter cycle is better


def in_the_box(slot: GeoSlot, box: float, new_keeper: Callable[[], Keeper]) -> Plan:
    """On the longest cycle that stays inside and loses little to long burns."""
    drift = SlotDrift(slot, box, new_keeper())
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


def _kept(keeper: Keeper, drift: SlotDrift, days: int) -> bool:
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
            if excess[0] > 1 / INSIDE - 1:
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
        self, keeper: Keeper, drift: SlotDrift, day: int, days: int, way: int, taken: list[Burn]
    ) -> None:
        self.keeper, self.drift, self.way, self.days = keeper, drift, way, days
        self.firsts = np.arange(day, drift.days, days)[: AHEAD[way]]
        self.dawn, self.rest = drift.start + DAY * day, keeper.goal.min_coast
        self.unit = RATE * drift.radius * drift.unit  # km/s
        self.longest = float(keeper.ship.max_burn_time or np.inf)
        self.rate = keeper.acceleration / self.unit
        begins = HOUR * np.arange(SLOTS)
        self.allowed = drift.allowed.reshape(-1, SLOTS)[self.firsts]
        self.allowed[0] &= self.dawn + begins >= keeper.rested
        for burn in taken:
            self.allowed[0] &= _apart(self.dawn + begins, HOUR, burn.t0, burn.dt, self.rest)

    def slots(self) -> Slots:
        """An hour each."""
        most = self.rate * min(HOUR, self.longest) * self.allowed
        lag = np.subtract.outer(np.arange(SLOTS), np.arange(SLOTS))
        shared = (lag <= 0) & (HOUR * (-lag - 1) < self.longest + self.rest)
        shared = shared[: SLOTS * np.isfinite(self.longest)] / (self.rate * self.longest)
        return Slots(
            self._gains(_MIDDLES, np.minimum(most / self.rate, HOUR)),
            most,
            _before(_MIDDLES),
            shared,
        )

    def loss(self, sizes: np.ndarray) -> float:
        """The share of north-south burns that is lost by their length."""
        gains = self._gains(_MIDDLES, 0.0)
        net = norm((gains * sizes[..., None]).sum(axis=1))
        return self.way * float(1 - (net.sum() + 1e-9) / (np.abs(sizes).sum() + 1e-9))

    def burns(self, channel: Channel, planned: np.ndarray) -> list[Burn]:
        """Each run of the first cycle's slots as one burn, with the sizes solved again for that."""
        sizes = planned[0]
        signs = np.sign(sizes) * (np.abs(sizes) > 1e-9)
        edges = np.flatnonzero(np.diff(signs, prepend=0, append=0))
        runs = [np.arange(*ends) for ends in itertools.pairwise(edges) if signs[ends[0]]]
        effect = 1.0 if self.way else 3 * RATE * DAY * self.days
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
        turned = np.exp(-1j * RATE * (DAY * self.firsts[:, None] + middles))
        turned *= np.sinc(RATE * seconds / (2 * np.pi))
        if self.way:
            return np.stack([turned.imag, -turned.real], -1)
        steady = np.ones(turned.shape)
        return np.stack(
            [2 * steady, 3 * RATE * middles * steady, -2 * turned.real, -2 * turned.imag], -1
        )


def _before(middles: np.ndarray) -> np.ndarray:
    return middles < HOUR * np.arange(SLOTS + 1)[:, None]


def _apart(t0: Any, dt: float, other_t0: float, other_dt: float, rest: float) -> Any:
    return (t0 >= other_t0 + other_dt + rest) | (t0 + dt + rest <= other_t0)
