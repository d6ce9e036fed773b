"""Many plans of one route, as a table of arrays."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.files import PathLike, write_text
from ftjax.core.progress import progress_bar
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.mission.plan import Plan
from ftjax.mission.planner import plan_of
from ftjax.places.place import name_of
from ftjax.planning.journey import Journey
from ftjax.planning.tasks import Task, run, together
from ftjax.planning.travel import Legs
from ftjax.planning.verify import Docked
from ftjax.planning.worth import TIE
from ftjax.runtime.batching import rows_at_once
from ftjax.twobody.rocket import holds

_SHOWN = 20  # rows that are printed
_HEADER = "  row  depart (UTC)      arrive (UTC)      flight (d)  dv (km/s)  propellant (kg)  fits"


class Row(NamedTuple):
    """A journey's docked `legs`, or the `reason` for none and the `times` that were tried."""

    journey: Journey
    legs: Legs
    reason: str | None = None
    times: tuple[float, float] = (np.nan, np.nan)

    def numbers(self) -> tuple[float, float, float, float]:
        """Departure, arrival, Δv and propellant."""
        if not self.legs:
            return (*self.times, np.nan, np.nan)
        dv, propellant = sum(leg.dv for leg in self.legs), sum(leg.propellant for leg in self.legs)
        return self.legs[0].depart, self.legs[-1].end, dv, propellant


class PlanTable:
    """One plan to a row, in the arrays `depart`, `arrive` (`t`), `dv` (km/s) and `propellant` (kg).

    `ok` says that a row docked when it was flown, and `enough` that the tank holds it. In a row
    that is not `ok`, `status` is NO_SOLUTION and the costs are NaN.
    """

    def __init__(self, journey: Journey, rows: Sequence[Row], reason: str) -> None:
        self._journey, self._rows, self._reason = journey, rows, reason
        self.origin, self.target = journey.stops[0].place, journey.stops[-1].place
        columns = np.array([row.numbers() for row in rows]).reshape(-1, 4).T
        self.depart, self.arrive, self.dv, self.propellant = columns
        self.ok = np.isfinite(self.dv)
        self.status = np.where(self.ok, Status.OK.value, Status.NO_SOLUTION.value)
        tanks = np.array([row.journey.ship.propellant for row in rows])
        self.enough = holds(tanks, self.propellant)

    def __len__(self) -> int:
        return len(self._rows)

    def plan(self, i: int) -> Plan:
        """Row `i` as a whole plan."""
        if not isinstance(i, int | np.integer | jax.Array):
            raise ValueError(f"i is {i!r:.80}. Give the index of a row.")
        if not -len(self) <= i < len(self):
            raise IndexError(f"i is {i}, and there are {len(self)} rows.")
        return plan_of(*self._rows[i][:3])

    def best(self) -> Plan:
        """The least Δv: of rows within 1 m/s, the first to arrive. Not `ok` if no row is.

        With another objective, it is the least of that.
        """
        if not self.ok.any():
            return plan_of(self._journey, [], self._reason)
        if (objective := self._journey.options.goal.objective) != "dv":
            last = [row.legs[-1] if row.legs else None for row in self._rows]
            costs = [each.found.cost if isinstance(each, Docked) else 0.0 for each in last]
            return self.plan(
                int(
                    np.where(
                        self.ok, self.arrive if objective == "time" else costs, np.inf
                    ).argmin()
                )
            )
        tied = self.dv <= np.nanmin(self.dv) + TIE
        return self.plan(int(np.where(tied, self.arrive, np.inf).argmin()))

    def to_csv(self) -> str:
        """The table as CSV, with UTC dates and units in the header. A missing number is blank."""
        text, columns = io.StringIO(), self._columns()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            writer.writerow("" if value != value else value for value in row)
        return text.getvalue()

    def write_csv(self, path: PathLike) -> None:
        """Write `to_csv`, atomically."""
        write_text(path, self.to_csv())

    def __repr__(self) -> str:
        route = f"{name_of(self.origin)} to {name_of(self.target)}"
        return f"<{type(self).__name__} from {route}: {self.ok.sum()} of {len(self)} dock>"

    def __str__(self) -> str:
        shown = np.sort(np.argsort(self.dv)[: min(_SHOWN, self.ok.sum())])
        model = f"Model: {self._journey.stops[0].model}"
        if not shown.size:
            return f"{self._reason}\n{model}"
        lines = [
            f"{i:5d}  {to_iso(self.depart[i])[:16]}  {to_iso(self.arrive[i])[:16]}  "
            f"{(self.arrive[i] - self.depart[i]) / DAY:10.2f}  {self.dv[i]:9.4f}  "
            f"{self.propellant[i]:15,.0f}  {'yes' if self.enough[i] else 'no':>4}"
            for i in shown
        ]
        title = repr(self)[1:-1]
        if self.ok.sum() > _SHOWN:
            title += f", and these {_SHOWN} are cheapest"
        return "\n".join([title, model, "", _HEADER, *lines])

    def _columns(self) -> dict[str, list[Any]]:
        def dates(times: np.ndarray) -> list[str]:
            return [to_iso(t) if np.isfinite(t) else "" for t in times]

        return {
            "depart_utc": dates(self.depart),
            "arrive_utc": dates(self.arrive),
            "flight_days": ((self.arrive - self.depart) / DAY).tolist(),
            "dv_km_s": self.dv.tolist(),
            "propellant_kg": self.propellant.tolist(),
            "enough": self.enough.tolist(),
            "ok": self.ok.tolist(),
            "status": [Status(code).name.lower() for code in self.status],
        }


def solve_rows(
    solve: Callable[[Any], Task[Row]],
    items: Sequence[Any],
    journey: Journey,
    label: str,
    progress: bool,
) -> Iterable[Row]:
    """`solve` for each item, a batch at a time, on every device."""
    width = rows_at_once()
    with progress_bar(label, len(items), progress) as advance:
        for start in range(0, len(items), width):
            batch = together(map(solve, items[start : start + width]))
            rows, _ = run(batch, journey.setting())
            advance(len(rows))
            yield from rows
