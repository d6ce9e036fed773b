"""A plan's closest approaches to the Moon and the Earth on its way."""

from ftjax.core.constants import HOUR, RADIUS
from ftjax.core.vectors import norm
from ftjax.plans.records import Periapsis, PlanRecord
from ftjax.replay.events import events_of
from ftjax.replay.legs import Replay
from ftjax.replay.survey import surveys_of
from ftjax.runtime.devices import on_host

_AT_AN_END = 0.25 * HOUR  # within which a periapsis belongs to a leg's first or last burn


def closest_approaches(plan: PlanRecord) -> tuple[Periapsis, ...]:
    """Each periapsis between a leg's first burn and its last."""
    if not plan.legs:
        return ()
    replay = Replay(plan)
    found = []
    with on_host():
        for event in events_of(surveys_of(replay)):
            leg = plan.legs[event.leg]
            if event.kind != "periapsis" or not leg.burns or event.body is None:
                continue
            first, last = leg.burns[0], leg.burns[-1]
            end = last.t0 if last.t0 + last.dt > leg.end - _AT_AN_END else leg.end
            if first.t0 + first.dt + _AT_AN_END < event.t < end - _AT_AN_END:
                r, v = event.state.r, event.state.v
                if event.body == "moon":
                    moon_r, moon_v = replay.legs[event.leg].endpoint.moon(event.state.t)
                    r, v = r - moon_r, v - moon_v
                altitude = float(norm(r)) - RADIUS[event.body]
                found.append(Periapsis(event.t, event.body, altitude, float(norm(v))))
    return tuple(found)
