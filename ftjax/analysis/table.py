"""Many plans of one route, as a table of arrays."""

import functools
from typing import Any

import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.files import PathLike, write_text
from ftjax.core.status import Status
from ftjax.core.tabular import aligned, csv_text, utc_column
from ftjax.core.time import to_iso
from ftjax.mission.plan import Plan
from ftjax.places.given import name_of
from ftjax.planning.costs import preferred
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.planner import plan_of, reason_for
from ftjax.runtime.devices import on_host
from ftjax.twobody.rocket import holds

_SHOWN = 20  # rows that are printed


class PlanTable:
    """One plan to a row, in the arrays `depart`, `arrive` (`t`), `dv` (km/s) and `propellant` (kg).

    `ok` says that a row docked when it was flown, and `enough` that the tank holds it. In a row
    that is not `ok`, `status` is NO_SOLUTION and the costs are NaN.
    """

    def __init__(self, journey: Journey, rows: Flights, reason: str | None) -> None:
        self._journey, self._flights, self._given_reason = journey, rows, reason
        self.origin, self.target = journey.stops[0].place, journey.stops[-1].place
        self.depart, self.arrive = rows.depart, rows.arrive
        self.dv, self.propellant, self.ok = rows.dv, rows.propellant, rows.ok
        self.status = np.where(self.ok, Status.OK.value, Status.NO_SOLUTION.value)
        self.enough = holds(self._journey_of(rows.row).ship.propellant, self.propellant)

    def _journey_of(self, rows: Any) -> Journey:
        return self._journey.only(rows)

    def _reason_of(self, i: int) -> str:
        """Why row `i` failed. It takes a search, so it waits until it is asked for."""
        return reason_for(self._journey_of(self._flights.row[i]), self._flights.fault[i])

    @functools.cached_property
    def _reason(self) -> str:
        """Why no row docks."""
        return self._given_reason or self._reason_of(0)

    def __len__(self) -> int:
        return len(self._flights)

    def plan(self, i: int) -> Plan:
        """Row `i` as a whole plan."""
        if not isinstance(i, int | np.integer | jax.Array):
            raise ValueError(f"i is {i!r:.80}. Give the index of a row.")
        if not -len(self) <= i < len(self):
            raise IndexError(f"i is {i}, and there are {len(self)} rows.")
        i = int(i) % len(self)
        legs = self._flights.legs(i)
        journey = self._journey_of(self._flights.row[i])
        with on_host():
            return plan_of(Plan, journey, legs, None if legs else self._reason_of(i))

    def best(self) -> Plan:
        """The ship's own least Δv: of rows within 1 m/s, the first to arrive. Not `ok` if no row
        is.

        With another objective, it is the least of that.
        """
        if not self.ok.any():
            return plan_of(Plan, self._journey_of(0), [], self._reason)
        if (objective := self._journey.options.goal.objective) != "dv":
            costs = self.arrive if objective == "time" else self._flights.objective
            return self.plan(int(np.where(self.ok, costs, np.inf).argmin()))
        own = self.dv if self._journey.ship.booster is None else self._flights.cost
        costs = np.where(self.ok, own, np.inf)
        return self.plan(preferred(np.zeros(len(self), int), costs, self.arrive)[0])

    def to_csv(self) -> str:
        """The table as CSV, with UTC dates and units in the header. A missing number is blank."""
        return csv_text(self._columns())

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
        rows = list(map(self._cells, shown.tolist()))
        table = aligned([list(rows[0]), *(list(row.values()) for row in rows)], words=0)
        title = repr(self)[1:-1]
        if self.ok.sum() > _SHOWN:
            title += f", and these {_SHOWN} are cheapest"
        return "\n".join([title, model, "", table])

    def _cells(self, i: int) -> dict[str, str]:
        return {
            "  row": str(i),
            "depart (UTC)    ": to_iso(self.depart[i])[:16],
            "arrive (UTC)    ": to_iso(self.arrive[i])[:16],
            "flight (d)": f"{(self.arrive[i] - self.depart[i]) / DAY:.2f}",
            "dv (km/s)": f"{self.dv[i]:.4f}",
            "propellant (kg)": f"{self.propellant[i]:,.0f}",
            "fits": "yes" if self.enough[i] else "no",
        }

    def _columns(self) -> dict[str, list[Any]]:
        return {
            "depart_utc": utc_column(self.depart),
            "arrive_utc": utc_column(self.arrive),
            "flight_days": ((self.arrive - self.depart) / DAY).tolist(),
            "dv_km_s": self.dv.tolist(),
            "propellant_kg": self.propellant.tolist(),
            "enough": self.enough.tolist(),
            "ok": self.ok.tolist(),
            "status": [Status(code).name.lower() for code in self.status],
        }
