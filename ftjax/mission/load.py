"""`load_plan` and `load_flight`: a plan, or a flight in progress, from its file."""

from collections.abc import Iterable

import numpy as np

from ftjax.core.constants import DOCK_DISTANCE
from ftjax.core.files import PathLike, reading
from ftjax.core.schema import checked, parse_json, require_format, require_version
from ftjax.core.vectors import norm
from ftjax.forces.force import Force
from ftjax.mission.flight import PlannedFlight, flight_along, fly
from ftjax.mission.plan import Plan
from ftjax.plans.load import READERS, read_plan
from ftjax.plans.plan_file import FLIGHT_FORMAT, FLIGHT_VERSION
from ftjax.plans.schema import FlightEntry
from ftjax.replay.legs import Replay


def load_plan(path: PathLike, *, forces: Iterable[Force] | Force = ()) -> Plan:
    """The plan that `Plan.save` wrote, to the last bit.

    `forces` are your own `Force` plug-ins, in order, if it was planned with any.
    """
    with reading(path) as content:
        return read_plan(Plan, parse_json(content), forces)


def load_flight(path: PathLike, *, forces: Iterable[Force] | Force = ()) -> PlannedFlight:
    """The flight that was saved, at the time that it had reached. `forces` is `load_plan`'s."""
    with reading(path) as content:
        document = parse_json(content)
        require_format(document, FLIGHT_FORMAT, READERS)
        require_version(document, FLIGHT_FORMAT, FLIGHT_VERSION)
        saved = checked(document, FlightEntry)
        plan = read_plan(Plan, saved.plan, forces, "plan")
        # Before version 3, a ship whose tank was too small flew with all that the plan needs.
        loaded = plan.legs and (saved.plan["version"] < 3 or saved.loaded)
        flight = (flight_along(Replay(plan)) if loaded else fly(plan)).at(saved.now)
        apart = norm(np.subtract(flight.state.r, saved.state.r))
        if not apart <= DOCK_DISTANCE:
            raise ValueError(
                f"its state is {apart:.1f} km from where its plan has the ship at that time, so "
                "one of them was changed. Save the flight again."
            )
        return flight
