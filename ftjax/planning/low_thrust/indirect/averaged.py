"""The optimum of the equations averaged over a revolution, which converges from a crude guess."""

import numpy as np

from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.guess import with_enough_steps
from ftjax.planning.low_thrust.indirect.hamiltonian import FIRED, STATES, TIME
from ftjax.planning.low_thrust.indirect.newton import continuation, continued_to, solve
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS
from ftjax.twobody.slow_elements import TURN

_TURN_WIDTH, _SWITCH_WIDTHS = 0.1, (0.5, 0.1)
_BUSY = 0.8  # duty cycle from which a longer flight is reached by continuation


def least_time(guess: Extremal) -> Extremal | None:
    """The minimum-time extremal, with the target's phase left free unless that is all the task."""
    found = solve(guess) or _by_forcing_homotopy(guess)
    return continued_to(found, turn_width=_TURN_WIDTH)


def least_propellant(soonest: Extremal, duration: float) -> Extremal | None:
    """The minimum-propellant extremal of `duration` seconds, from the minimum-time one."""
    found = solve(_propellant_guess(soonest, duration))
    if found is None and (shorter := soonest.duration / _BUSY) < duration:

        def guess_at(last: Extremal, share: float) -> Extremal:
            return stretched(last, shorter * (duration / shorter) ** share)

        found = solve(_propellant_guess(soonest, shorter))
        found = found and continuation(found, guess_at, 0.3)
    return continued_to(found, switch_width=_SWITCH_WIDTHS[1])


def in_phase(free: Extremal) -> Extremal | None:
    """The rendezvous next to an extremal whose target has a free phase: behind it, or ahead."""
    if free.ends[1].tied:
        return free
    dynamics = free.dynamics
    nearest = free.ends[1].tracking(dynamics).tied_near(dynamics, free.longitudes[-1])
    gap = free.longitudes[-1] - nearest.elements(dynamics)[LONGITUDE]

    def meeting(turn: float) -> Extremal | None:
        def guess_at(last: Extremal, share: float) -> Extremal:
            target = nearest._replace(values=last.ends[1].values)
            return last.ending(target.shifted(gap + share * (turn - gap)))

        return continuation(free, guess_at)

    found = meeting(0.0)
    if found is None or found.cost > 1.001 * free.cost:
        other = meeting(TURN * np.sign(gap))
        return min(filter(None, (found, other)), key=lambda extremal: extremal.cost, default=None)
    return found


def _by_forcing_homotopy(guess: Extremal) -> Extremal | None:
    """Solve under a forcing that cancels the guess's defects, then continue it to zero."""
    reached = guess.equations(guess.points[:-1], guess.longitudes[:-1], guess.longitudes[1:]).point
    forcing = (guess.points[1:] - reached)[:, :STATES]
    found = solve(guess._replace(forcing=forcing))
    found = found and continuation(
        found, lambda last, share: last._replace(forcing=(1 - share) * forcing), 0.3
    )
    return found and found._replace(forcing=0.0)


def _propellant_guess(soonest: Extremal, duration: float) -> Extremal:
    """A guess with the same path, and costates for which the engine runs as long as it did."""
    width = _SWITCH_WIDTHS[0]
    lean = np.clip(1.9 * soonest.duration / duration - 1, -0.7, 0.9)
    gain = width * lean / np.sqrt(1 - lean**2)
    points = soonest.points.copy()
    duty = (
        soonest.fired / soonest.duration if soonest.equations.surroundings.restraints.views else 1
    )
    # What a rendezvous adds to the time's costate stays with the others.
    points[:, STATES + TIME] = (points[:, STATES + TIME] - 0.5) * soonest.ends[1].tied
    points[:, STATES:] *= (1 + gain) * duty * (1 + soonest.ends[1].tied)
    points[:, STATES + TIME] += 0.5 * duty * (gain + np.hypot(gain, width))
    points[:, STATES + FIRED] = 1.0
    ends = soonest.ends[0], soonest.ends[1].but(SECONDS, free=False)
    guess = soonest.but(switch_width=width)._replace(points=points, ends=ends, soonest=False)
    return stretched(guess, duration)


def stretched(extremal: Extremal, duration: float) -> Extremal:
    """A guess with the same path, flown in `duration` seconds."""
    ratio = duration / extremal.duration
    points = extremal.points.copy()
    points[:, TIME] *= ratio
    last = extremal.longitudes[0] + ratio * TURN * extremal.revolutions
    if extremal.ends[1].tied:  # it drifts more slowly, and the phase is worth less
        points[:, STATES + TIME] /= ratio
        straight = np.linspace(points[0, 0], points[-1, 0], len(points))
        points[:, 0] = straight + (points[:, 0] - straight) / ratio
    target = extremal.ends[1].but(SECONDS, duration).but(LONGITUDE, last)
    guess = extremal._replace(points=points).ending(target.tracking(extremal.dynamics))
    return with_enough_steps(guess)
