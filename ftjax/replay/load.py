"""`load_flight`: a flight in progress, from its file."""

from collections.abc import Iterable

import numpy as np

from ftjax.core.constants import DOCK_DISTANCE
from ftjax.core.files import PathLike, reading
from ftjax.core.schema import checked, parse_json, require_format, require_version
from ftjax.forces.force import Force
from ftjax.plans.load import READERS, read_plan
from ftjax.plans.plan_file import FLIGHT_FORMAT, FLIGHT_VERSION
from ftjax.plans.schema import FlightEntry
from ftjax.replay.fly import PlannedFlight, flight_along, fly
from ftjax.replay.trajectory import Trajectory
from ftjax.twobody.geometry import norm


def load_flight(path: PathLike, *, forces: Iterable[Force] | Force = ()) -> PlannedFlight:
    """The flight that was saved, at the time that it had reached. `forces` is `load_plan`'s."""
    with reading(path) as content:
        document = parse_json(content)
        require_format(document, FLIGHT_FORMAT, READERS)
        require_version(document, FLIGHT_FORMAT, FLIGHT_VERSION)
        saved = checked(document, FlightEntry)
        plan = read_plan(saved.plan, forces, "plan")
        # Before version 3, a ship whose tank was too small flew with all that the plan needs.
        loaded = plan.legs and (saved.plan["version"] < 3 or saved.loaded)
        flight = (flight_along(Trajectory(plan)) if loaded else fly(plan)).at(saved.now)
        apart = norm(np.subtract(flight.state.r, saved.state.r))
        if not apart <= DOCK_DISTANCE:
            raise ValueError(
                f"its state is {apart:.1f} km from where its plan has the ship at that time, so "
                "one of them was changed. Save the flight again."
            )
        return flight
