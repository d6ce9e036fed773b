"""From an extremal to steering tables that dock."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.records import Burn, State
from ftjax.places.endpoint import Endpoint
from ftjax.planning.low_thrust.closing import Aim, LinearisedTables, closed
from ftjax.planning.low_thrust.firing import Firing
from ftjax.planning.low_thrust.indirect.extremal import DenseOutput, Extremal
from ftjax.planning.low_thrust.indirect.newton import FINE, continuation, solve
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS, centre_of
from ftjax.planning.low_thrust.rows import CLOCK, MASS, Rows
from ftjax.planning.request import Request
from ftjax.twobody.slow_elements import TURN

log = logging.getLogger("ftjax")

_CORRECTIONS = 5  # of the extremal, for what its equations leave out
_NEAR = 1.5  # size of a change that is closed at once
_IN_REACH = 10.0, 60.0  # the same once it no longer falls, for the least propellant and time
_NODE_TURNS = 4  # revolutions from one node to the next, at most
_DIRECTION_DIGITS, _TIME_DIGITS = 9, 4


class Tables(NamedTuple):
    """Steered `burns` from the first of the `ends` at `start`, to the second at the time `end`."""

    ends: tuple[Endpoint, Endpoint]
    start: State
    end: float
    burns: list[Burn]
    nodes: list[State]


@np.errstate(all="ignore")
def tabulated(
    request: Request,
    extremal: Extremal,
    caution: float,
    target_for: Callable[[float], Endpoint] | None = None,
) -> Tables | None:
    """The tables that follow `extremal`, with the `caution` of `gates`. None if they fail.

    What the tables do that the extremal does not is given back to it as a forcing, until little
    is left to close. `target_for` gives a target that depends on the ship's mass there.
    """
    size, rests = np.inf, None
    for turn in range(_CORRECTIONS + 1):
        dense = DenseOutput(extremal)
        firing = Firing.of(request, dense, caution, rests)
        rows, rests = Rows.of(request, dense, firing), firing.rests
        dynamics = extremal.dynamics
        origin = extremal.ends[0].chosen(dynamics)
        start = State(dynamics.epoch, *origin.state(dynamics.epoch), request.mass)
        rows.states[0] = *(np.r_[start.r, start.v] - rows.centre(np.zeros(()))), 0.0, request.mass
        if not np.isfinite(defects := rows.defects()).all():
            return None
        aim = _aim(extremal, target_for)
        linear = LinearisedTables(rows, aim)
        before = size
        size = linear.change(rows, defects, 0.0).size
        log.debug("%d rows, which need a change of %.2g", len(rows.states), size)
        near = size < _NEAR or 0.5 * before < size < _IN_REACH[extremal.soonest]
        found = closed(rows, aim, defects, linear) if near else None
        if (
            not found
            and turn < _CORRECTIONS
            and (corrected := _corrected(extremal, rows, defects, linear, target_for))
        ):
            extremal = corrected
            continue
        if not (found := found or (None if near else closed(rows, aim, defects, linear))):
            return None
        rows, lead = found
        seconds = rows.states[-1, CLOCK] if aim.seconds is None else aim.seconds
        ends = origin, extremal.ends[1].chosen(dynamics, lead)
        return Tables(ends, start, float(dynamics.epoch + seconds), _burns(rows), _nodes(rows))
    return None


def _aim(extremal: Extremal, target_for: Callable[[float], Endpoint] | None) -> Aim:
    dynamics, target = extremal.dynamics, extremal.ends[1]
    chosen = target.chosen(dynamics)
    free = target.endpoint.free_phase

    def state(seconds: float, mass: float, lead: float) -> np.ndarray:
        endpoint = target_for(mass) if target_for else chosen
        t = dynamics.epoch + seconds
        if free:
            return np.concatenate(endpoint.orbit(t).local_state(t, lead, xp=np))
        y = np.concatenate(endpoint.state(t)) - centre_of(endpoint, dynamics, t)
        # What `t` lost to rounding would be noise to Newton's method.
        return y + np.r_[y[3:], 0, 0, 0] * (seconds - (t - dynamics.epoch))

    return Aim(state, free, None if extremal.soonest else extremal.duration)


def _corrected(
    extremal: Extremal,
    rows: Rows,
    defects: np.ndarray,
    linear: LinearisedTables,
    target_for: Callable[[float], Endpoint] | None,
) -> Extremal | None:
    old = extremal.forcing
    added = rows.forcing(defects, linear.transitions, extremal.longitudes)
    dynamics, (origin, target) = extremal.dynamics, extremal.ends
    if target_for:
        target = target._replace(
            endpoint=target_for(rows.states[-1, MASS] + defects[:, MASS].sum())
        )
    # What is chosen stays so, since another choice would need another forcing.
    # But the quickest spiral ends wherever its thrust runs out.
    moving = np.isin(np.arange(7), [SECONDS, LONGITUDE][: 1 + extremal.soonest])
    origin = origin.exact(dynamics)._replace(free=np.zeros(7, bool))
    target = target.exact(dynamics)._replace(free=target.free & moving)
    start = extremal.between(origin, target)
    found = continuation(start, lambda last, share: last._replace(forcing=old + share * added))
    return found and solve(found, FINE)


def _burns(rows: Rows) -> list[Burn]:
    seconds, body = rows.states[:, CLOCK], "moon" if rows.dynamics.lunar else "earth"
    directions = rows.directions.round(_DIRECTION_DIGITS) + 0.0
    burns = []
    for first, last in np.flatnonzero(np.diff(np.r_[False, rows.runs, False])).reshape(-1, 2):
        t0, cut_off = rows.dynamics.epoch + seconds[[first, last]]
        times = (seconds[first : last + 1] - seconds[first]).round(_TIME_DIGITS)
        times[-1] = cut_off - t0
        burns.append(Burn(t0, times[-1], directions[first : last + 1], "rtn", body, times))
    return burns


def _nodes(rows: Rows) -> list[State]:
    span = rows.longitudes[-1] - rows.longitudes[0]
    marks = np.arange(0, span, min(_NODE_TURNS * TURN, span / 32))[1:] + rows.longitudes[0]
    states = rows.states[np.setdiff1d(np.searchsorted(rows.longitudes, marks), [len(rows.runs)])]
    t = rows.dynamics.epoch + states[:, CLOCK]
    y = states[:, :6] + rows.centre(states[:, CLOCK])
    r = y[:, :3] + y[:, 3:] * ((t - rows.dynamics.epoch) - states[:, CLOCK])[:, None]
    return list(map(State, t, r, y[:, 3:]))
