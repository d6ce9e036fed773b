"""A plan's closest approaches to the Moon and the Earth on its way."""

import numpy as np

from ftjax.core.constants import HOUR, RADIUS
from ftjax.core.vectors import norm
from ftjax.plans.records import Periapsis, PlanRecord
from ftjax.replay.events import events_of
from ftjax.replay.legs import Replay
from ftjax.replay.survey import surveys_of
from ftjax.runtime.devices import on_host

_AT_AN_END = 0.25 * HOUR  # within which a periapsis belongs to a leg's first or last burn
_ONE_POINT = 0.5  # of the radius, within which a burn is another pass of the one before


def closest_approaches(plan: PlanRecord) -> tuple[Periapsis, ...]:
    """Each periapsis between a leg's first burn, in all its passes, and its last."""
    if not plan.legs:
        return ()
    replay = Replay(plan)
    found = []
    with on_host():
        spans = [_on_the_way(plan, replay, k) for k in range(len(plan.legs))]
        for event in events_of(surveys_of(replay)):
            start, stop = spans[event.leg]
            if event.kind == "periapsis" and event.body and start < event.t < stop:
                r, v = event.state.r, event.state.v
                if event.body == "moon":
                    moon_r, moon_v = replay.legs[event.leg].endpoint.moon(event.state.t)
                    r, v = r - moon_r, v - moon_v
                altitude = float(norm(r)) - RADIUS[event.body]
                found.append(Periapsis(event.t, event.body, altitude, float(norm(v))))
    return tuple(found)


def _on_the_way(plan: PlanRecord, replay: Replay, k: int) -> tuple[float, float]:
    """The times between which leg `k` has left its origin, and is not yet at its target."""
    leg = plan.legs[k]
    if not leg.burns:
        return np.inf, np.inf
    passes = 0
    if len(leg.burns) > 2 and not leg.spiral:
        t = np.array([burn.t0 + 0.5 * burn.dt for burn in leg.burns[:-1]])
        flown = replay.legs[k]
        r = flown.states(t).r - (leg.burns[0].body == "moon") * flown.endpoint.moon(t)[0]
        passes = int(np.cumprod(norm(r[1:] - r[0]) < _ONE_POINT * norm(r[0])).sum())
    first, last = leg.burns[passes], leg.burns[-1]
    end = last.t0 if last.t0 + last.dt > leg.end - _AT_AN_END else leg.end
    return first.t0 + first.dt + _AT_AN_END, end - _AT_AN_END
