"""`avoid`: the least burn that brings the probability of a collision under a limit."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.inputs import as_items, as_scalar, one_record
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship, State
from ftjax.core.tabular import aligned, csv_text, utc_column
from ftjax.core.time import Date, as_date, one_time, to_iso
from ftjax.core.vectors import norm
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.operations.conjunction import Conjunction, too_slow
from ftjax.operations.dodging import Dodger, Threats, least_burns
from ftjax.operations.outcome import as_ship, plan_between, refused
from ftjax.places.station import require_covered
from ftjax.runtime.devices import on_host, to_host
from ftjax.twobody.rocket import propellant_for

MAX_LEAD = 30 * DAY
MAX_CONJUNCTIONS = 20  # of one craft
MAX_CASES = 100_000

_ONE_CRAFT = 0.05  # of its radius: messages for one craft agree on where it is to within this
_SHOWN = 40  # rows that are printed


@on_host()
def avoid(
    conjunction: Conjunction | Sequence[Conjunction],
    date: Date,
    *,
    probability: float = 1e-6,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
) -> Plan:
    """The least burn from `date` on that leaves each `conjunction` under that `probability`.

    Several must be of one craft. The plan runs from `date` to the last of them, and has no burn
    if none is needed. An encounter that is not `brief` is refused.
    """
    cases = _cases(conjunction, one_time("date", date))
    if cases.date.size > 1:
        raise ValueError("conjunction has a leading axis. Give one, or use ftjax.sweep_avoidance.")
    return Avoidances(cases, probability, ship, model).plan(0)


@on_host()
def sweep_avoidance(
    conjunction: Conjunction | Sequence[Conjunction],
    dates: Any,
    *,
    probability: float = 1e-6,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
) -> "Avoidances":
    """`avoid` for each of many `dates`, or of the conjunctions along a leading axis, or both."""
    return Avoidances(_cases(conjunction, as_date("dates", dates)), probability, ship, model)


class _Cases(NamedTuple):
    """Each one's `threats` and `date`, and the seconds of any encounter that is too `slow`."""

    threats: Threats
    date: np.ndarray
    slow: np.ndarray


class Avoidances:
    """A row for each case: its `lead` (s) from its `date` to the first encounter, and the
    `ignition` and the `dv` (km/s) of its burn, which are NaN unless it is `ok`.

    `before` and `after` have a column for the probability of each conjunction, in order of time.
    """

    def __init__(self, cases: _Cases, probability: float, ship: Ship, model: Model) -> None:
        self.limit = as_scalar("probability", probability, least="positive", most=0.1)
        self.ship, self.model = as_ship(ship), one_record("model", model, Model, arrays=True)
        threats, self.date, self._slow = cases
        self.lead, world = threats.t[:, 0] - self.date, World.of(self.model)
        if not np.all((self.lead > 0) & (threats.t[:, -1] - self.date <= MAX_LEAD)):
            k = self.lead.argmin() if self.lead.min() <= 0 else self.lead.argmax()
            raise ValueError(
                f"date is {to_iso(self.date[k])}, and the encounter is at "
                f"{to_iso(threats.t[k, 0])}. Give a date in the {MAX_LEAD / DAY:g} days before it."
            )
        require_covered(world.moon, np.append(self.date, threats.t))
        self._dodger = dodger = Dodger(threats, self.date, self.ship, world)
        if np.any(norm(dodger.left_alone[0] - threats.r) > _ONE_CRAFT * norm(threats.r)):
            raise ValueError("The conjunctions are not of one craft. Give yours first in each.")
        t0, self._vectors = least_burns(dodger, self.limit)
        self.ok = np.isfinite(self._vectors[:, 0] + dodger.r[:, 0]) & np.isnan(self._slow)
        self.ignition = np.where(self.ok, t0, np.nan)
        self.dv = np.where(self.ok, norm(self._vectors), np.nan)
        true = np.isnan(self._slow)[:, None]
        self.before = np.where(true, np.exp(threats.encounters().log_probability()), np.nan)

    @functools.cached_property
    def after(self) -> np.ndarray:
        """It takes another flight, so it waits until it is asked for."""
        logs = np.full(self.before.shape, np.nan)
        if (rows := np.flatnonzero(self.ok)).size:
            with on_host():
                burns = self.ignition[rows], self._vectors[rows]
                logs[rows] = self._dodger.log_probabilities(rows, *burns)
        return np.exp(logs)

    def __len__(self) -> int:
        return self.date.size

    @on_host()
    def plan(self, i: int) -> Plan:
        """Row `i` as a whole plan, which is also held to the ship's own limits."""
        dodger, ship = self._dodger, self.ship
        threats = dodger.threats.take(i)
        craft = State(threats.t[0], threats.r[0], threats.v[0])
        if not self.ok[i]:
            return refused(craft, self.date[i], ship, self.model, self._reason(i))
        if (needed := propellant_for(self.dv[i], ship.full_mass, ship)) > ship.propellant:
            reason = f"The burn takes {needed:.4g} kg, and the tank holds {ship.propellant:g} kg."
            return refused(craft, self.date[i], ship, self.model, reason)
        dv = self._vectors[i]
        burns = [Burn(self.ignition[i], dodger.seconds(dv), dv, "rtn")] if dv.any() else []
        start = State(self.date[i], dodger.r[i], dodger.v[i])
        return plan_between(start, burns, float(threats.t[-1]), ship, self.model)

    def _reason(self, i: int) -> str:
        if np.isfinite(self._slow[i]):
            return too_slow(self._slow[i])
        if np.isnan(self._dodger.r[i, 0]):
            return f"The craft's orbit meets the ground after {to_iso(self.date[i])}."
        return (
            f"No burn in the {self.lead[i]:,.0f} s before the encounter was found that brings the "
            f"probability under {self.limit:g}. Give an earlier date, or a stronger engine."
        )

    def to_csv(self) -> str:
        """The table as CSV, with UTC dates and units in the header. A missing number is blank."""
        numbers = {"lead_s": self.lead, "dv_km_s": self.dv, "ok": self.ok}
        numbers |= {
            "probability_before": self.before.max(1),
            "probability_after": self.after.max(1),
        }
        dates = {"date_utc": utc_column(self.date), "ignition_utc": utc_column(self.ignition)}
        return csv_text(dates | {name: own.tolist() for name, own in numbers.items()})

    def __repr__(self) -> str:
        return f"<Avoidances: {self.ok.sum():,} of {len(self):,} come under {self.limit:g}>"

    def __str__(self) -> str:
        rows = [["row", "lead (h)", "ignition (UTC)", "dv (m/s)", "probability", "after"]]
        for i in range(min(len(self), _SHOWN)):
            when = to_iso(self.ignition[i], decimals=0) if self.dv[i] > 0 else "-"
            numbers = 1e3 * self.dv[i], self.before[i].max(), self.after[i].max()
            cells = (f"{own:.4g}" if math.isfinite(own) else "-" for own in numbers)
            rows.append([str(i), f"{self.lead[i] / HOUR:.2f}", when, *cells])
        why = (
            []
            if self.ok.all()
            else [f"Row {self.ok.argmin()}: {self._reason(int(self.ok.argmin()))}"]
        )
        return "\n".join(
            [repr(self)[1:-1], f"Model: {self.model}", "", aligned(rows, words=0), *why]
        )


def _cases(given: Any, date: Any) -> _Cases:
    several = to_host(as_items("conjunction", given, Conjunction, "ftjax.Conjunction records"))
    if not 0 < len(several) <= MAX_CONJUNCTIONS:
        raise ValueError(f"There are {len(several)} conjunctions. Give 1 to {MAX_CONJUNCTIONS}.")
    shape = np.broadcast_shapes(
        (1,), np.shape(date), *(np.shape(own.t + own.duration) for own in several)
    )
    if len(shape) > 1 or not 0 < shape[0] <= MAX_CASES:
        raise ValueError(f"The cases have the shape {shape}. Give one axis of 1 to {MAX_CASES:,}.")

    def fields(own: Conjunction) -> list[np.ndarray]:
        craft, other = own.craft, own.other
        found = (
            own.t,
            craft.r,
            craft.v,
            other.r - craft.r,
            other.v - craft.v,
            own.combined,
            own.radius,
        )
        tails = (), (3,), (3,), (3,), (3,), (3, 3), (), ()
        slow = np.where(own.brief, np.nan, own.duration)
        return [
            np.broadcast_to(x, shape + tail) for x, tail in zip((*found, slow), tails, strict=True)
        ]

    *columns, slow = (np.stack(own, 1) for own in zip(*map(fields, several), strict=True))
    in_order = np.arange(shape[0])[:, None], columns[0].argsort(axis=1)
    return _Cases(
        Threats(*columns).take(in_order), date + np.zeros(shape), np.fmax.reduce(slow, axis=1)
    )
