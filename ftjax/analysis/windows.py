"""`search_windows`: every departure window in a span, each solved as a finite-burn plan."""

import functools
import itertools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ftjax.analysis.table import PlanTable
from ftjax.core.constants import DAY
from ftjax.core.inputs import as_scalar
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.tabular import utc_column
from ftjax.core.time import Date, one_time, to_iso
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.mission.plan import Plan
from ftjax.places.given import AnyPlace
from ftjax.places.launch import Launch
from ftjax.places.station import require_covered
from ftjax.places.via import Via
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.planner import flights_of
from ftjax.planning.wording import no_route
from ftjax.replay.burn_sheet import burn_sheet_of
from ftjax.replay.legs import Replay
from ftjax.replay.sight.limits import longest_eclipse
from ftjax.runtime.devices import on_host

MAX_SPAN = 3660 * DAY

_LISTED = 6  # burns of a row that are printed
_SAME = 60.0  # seconds within which two rows are one plan


class _Details(NamedTuple):
    burn_dv: tuple[float, ...] = ()
    c3: float = np.nan
    longest_eclipse: float = np.nan
    chosen: Mapping[str, float] = types.MappingProxyType({})
    launch: tuple[float, ...] = (np.nan,) * 4

    @classmethod
    @on_host()
    def of(cls, plan: Plan) -> "_Details":
        replay = Replay(plan)
        sheet = burn_sheet_of(replay)
        leaving = (sheet.body == sheet.body[:1]) & (sheet.ignition < plan.legs[0].end)
        chosen = {
            f"{role} {name}".replace(" ", "_"): value
            for role, values in plan.chosen.items()
            for name, value in values.items()
        }
        c3 = np.fmax.reduce(sheet.c3[leaving], initial=np.nan)
        found = cls(tuple(sheet.dv), c3, longest_eclipse(replay), chosen)
        if plan.launch is None:
            return found
        return found._replace(launch=(*plan.launch, *(plan.launch_window or ())))


class Launches(NamedTuple):
    """Each row's lift-off `t` and `azimuth` (radians), and when its window `opens` and `closes`."""

    t: np.ndarray
    azimuth: np.ndarray
    opens: np.ndarray
    closes: np.ndarray


def _in_table_units(name: str, value: Any) -> tuple[str, Any]:
    """A free element's heading and its value, in degrees if it is an angle."""
    if name.endswith(("_a", "_e")):
        return name + "_km" * name.endswith("_a"), value
    return f"{name}_deg", np.degrees(value)


class Windows(PlanTable):
    """The departure windows of a route, in order of departure.

    `burn_dv`, `c3`, `chosen`, `launch` and `longest_eclipse` fly each row again, when they are
    first read.
    """

    @property
    def burn_dv(self) -> np.ndarray:
        """km/s of each row's burns, padded with NaN to the most that any has."""
        rows = [self._details(i).burn_dv for i in range(len(self))]
        columns = list(itertools.zip_longest(*rows, fillvalue=np.nan))
        return np.reshape(columns, (len(columns), len(self))).T

    @property
    def c3(self) -> np.ndarray:
        """km²/s² of each row's most energetic orbit about the body that it leaves, on its first
        leg."""
        return np.array([self._details(i).c3 for i in range(len(self))])

    @property
    def longest_eclipse(self) -> np.ndarray:
        """Seconds, on each row's flight."""
        return np.array([self._details(i).longest_eclipse for i in range(len(self))])

    @property
    def chosen(self) -> dict[str, np.ndarray]:
        """Each free element as each row chose it, by names such as "origin_raan"."""
        rows = [self._details(i).chosen for i in range(len(self))]
        names = dict.fromkeys(itertools.chain(*rows))
        return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}

    @property
    def launch(self) -> Launches | None:
        """The launch period, if the origin is a `Launch`."""
        if not isinstance(self.origin, Launch):
            return None
        return Launches(*np.reshape([self._details(i).launch for i in range(len(self))], (-1, 4)).T)

    @functools.cached_property
    def _details(self) -> Callable[[int], _Details]:
        return functools.cache(lambda i: _Details.of(self.plan(i)) if self.ok[i] else _Details())

    def _columns(self) -> dict[str, list[Any]]:
        more = {"c3_km2_s2": self.c3, "longest_eclipse_s": self.longest_eclipse}
        more |= dict(itertools.starmap(_in_table_units, self.chosen.items()))
        more |= {f"burn_{k}_km_s": sizes for k, sizes in enumerate(self.burn_dv.T)}
        columns = super()._columns() | {name: column.tolist() for name, column in more.items()}
        if launch := self.launch:
            times = {"lift_off": launch.t, "opens": launch.opens, "closes": launch.closes}
            columns |= {f"{name}_utc": utc_column(t) for name, t in times.items()}
            columns["azimuth_deg"] = np.degrees(launch.azimuth).tolist()
        return columns

    def _cells(self, i: int) -> dict[str, str]:
        sizes, c3, eclipse, chosen, (t, azimuth, *window) = self._details(i)
        more = {"C3 (km2/s2)": f"{c3:.3f}", "eclipse (min)": f"{eclipse / 60:.1f}"}
        more |= {
            name: f"{value:.5g}"
            for name, value in itertools.starmap(_in_table_units, chosen.items())
        }
        if np.isfinite(t):
            more["lift-off"], more["azimuth"] = to_iso(t)[11:16], f"{np.degrees(azimuth):.1f}"
            more["window     "] = "-".join(to_iso(end)[11:16] for end in window)
        listed = " ".join(f"{size:.3f}" for size in sizes[:_LISTED]) + " ..." * (
            len(sizes) > _LISTED
        )
        return super()._cells(i) | more | {"burns (km/s)": listed}

    @property
    def left_out(self) -> dict[str, int]:
        """How many slots of the span have no row, by the reason.

        A slot is `too_costly` if it has no route within the margin, a `detour` if its route only
        waits for a later window, and a `duplicate` if its plan is the one in the row before.
        """
        return {reason: count for reason, count in self._journey.options.left_out.items() if count}

    def __str__(self) -> str:
        margin = f"{100 * (self._journey.options.windows or 0):g}%"
        reasons = {
            "too_costly": f"with no route within {margin} of the cheapest",
            "detour": "whose route only waits for a later window",
            "duplicate": "whose plan is another row's",
        }
        counts = "; ".join(f"{count:,} {reasons[name]}" for name, count in self.left_out.items())
        return super().__str__() + f"\n\nSlots left out: {counts}." * bool(counts)

    def _reason_of(self, i: int) -> str:
        if self._flights.fault[i]:
            return super()._reason_of(i)
        window = to_iso(self.depart[i])[:16]
        return f"{no_route(self._journey)} docked in the window of {window}. Take another row."

    def front(self) -> np.ndarray:
        """The rows that no other beats on both arrival and Δv, in order of arrival."""
        rows = np.flatnonzero(self.ok)
        rows = rows[np.lexsort((self.dv[rows], self.arrive[rows]))]
        cheapest_before = np.minimum.accumulate(np.append(np.inf, self.dv[rows]))[:-1]
        return rows[self.dv[rows] < cheapest_before]


def search_windows(
    origin: AnyPlace,
    target: AnyPlace,
    start: Date,
    stop: Date,
    *,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    max_wait: float | None = None,
    max_flight: float | None = None,
    arrive_by: Date | None = None,
    max_burns: int | None = None,
    steering: str | None = None,
    via: Via = (),
    floors: Floors = DEFAULT_FLOORS,
    solver: str = "dopri8",
    objective: str | Callable[[Any], Any] = "dv",
    constraints: Sequence[Any] = (),
    min_coast: float | None = None,
    keep_out: float = 0.0,
    margin: float = 0.1,
    progress: bool = True,
) -> Windows:
    """The best plan in each departure window from `start` to `stop`, at most ten years apart.

    The span is cut into slots: half a revolution of the origin between orbits of one body, and
    else, or if the origin's phase is free, a day. A slot is a window if its best impulsive cost is
    within the share `margin` of the span's best. `progress` allows a bar on a terminal, and the
    rest is as for `plan`.
    """
    given = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
    options = Options.checked(*given, objective, constraints, min_coast, keep_out)
    journey = Journey.checked(origin, target, via, start, ship, model, options)
    span = one_time("stop", stop) - journey.date
    margin = as_scalar("margin", margin, least="zero")
    if not 0 <= span <= MAX_SPAN:
        raise ValueError(
            f"stop is {span / DAY:.6g} days after start. Give from 0 to {MAX_SPAN / DAY:g} days."
        )
    require_covered(journey.stops[0].world.moon, journey.date + span)
    wait = span if options.max_wait is None else min(span, options.max_wait)
    journey = journey.with_options(max_wait=wait, windows=margin, progress=progress)
    flights = flights_of(journey)
    if len(flights) == 1 and isinstance(flights.fault[0], str) and np.isnan(flights.depart[0]):
        return Windows(journey, flights[:0], flights.fault[0])
    if len(flights) == 1 and flights.fault[0]:
        return Windows(journey, flights, None)
    limits = journey.first_leg().limits()
    reason = (
        f"{no_route(journey)} was found that leaves from {to_iso(journey.date)[:16]} to "
        f"{to_iso(limits.latest)[:16]} and flies for at most "
        f"{limits.max_flight / DAY:.3g} days. Widen the span, or raise max_flight."
    )
    flights = flights[np.isfinite(flights.depart)]
    distinct = _distinct(journey, flights)
    journey.options.left_out["duplicate"] = len(flights) - len(distinct)
    return Windows(journey, distinct, reason)


def _distinct(journey: Journey, flights: Flights) -> Flights:
    """The rows in order of departure. Neighbouring slots may find one plan, which is kept once."""
    flights = flights[np.argsort(flights.depart, kind="stable")]
    apart = np.abs(np.diff([flights.depart, flights.arrive], prepend=-np.inf)).max(axis=0)
    # An origin that leaves each day has a row on each side of a midnight.
    return flights[journey.stops[0].free_phase | (apart > _SAME)]
