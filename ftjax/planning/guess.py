"""A route in the solver's unknowns, and the shooting problem that starts from it."""

from typing import NamedTuple

import numpy as np

from ftjax.flight.arcs import tolerance_for
from ftjax.planning.geometry import angle_between, dot, norm, orbit_axes, period, unit
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.targeting.problem import WIDTH, Limits, Problem, Scales, Unknowns
from ftjax.targeting.solve import Solution

_MAX_STEPS = 60_000  # in one arc
_LEAST_SCALE = 0.002  # km/s
RADIAL = 0.05  # radians between r and v, under which the orbit frame is too touchy to aim by


class Guess(NamedTuple):
    """Burns as `Problem` has them, with absolute times. `r` and `v` only set the scales."""

    t: np.ndarray
    dv: np.ndarray
    r: np.ndarray
    v: np.ndarray
    local: np.ndarray
    in_orbit_frame: np.ndarray
    lunar: np.ndarray
    slips: np.ndarray

    @classmethod
    def of(cls, request: Request, route: Impulses) -> "Guess":
        """The finite burns that stand for one impulsive route."""
        change, places = route.after - route.before, np.arange(route.t.size)
        ends = (places == 0) | (places == places[-1])
        # The last burn is flown backward, so it is entered on the target's orbit.
        v = np.where((places == places[-1])[:, None], route.after, route.before)
        framed = np.sin(angle_between(route.r, v)) > RADIAL
        dv = np.where(
            (ends & framed)[:, None], dot(orbit_axes(route.r, v), change[:, None]), change
        )
        turns = np.zeros(places.size, bool)
        if request.options.steering == "orbit":
            steered = _steered(route)
            # Following the orbit saves half of a long burn's loss, but turns the velocity along
            # an arc where a fixed direction takes the chord.
            pays = norm(steered) - norm(change) < 0.5 * route.losses(request) - 1e-5
            turns = framed & (ends | pays)
            dv = np.where(turns[:, None], steered, dv)
        return cls(
            route.t, dv, route.r, v, (ends & framed) | turns, turns, route.lunar, route.slips
        )

    @property
    def total(self) -> float:
        """km/s."""
        return float(norm(self.dv).sum())

    @property
    def forward(self) -> int:
        """How many burns come before the longest coast, where the two sides are matched."""
        return int(np.diff(self.t).argmax()) + 1

    def keeping(self, burns: np.ndarray) -> "Guess":
        """The guess with only these burns, by index or by mask."""
        return Guess(*(field[burns] for field in self[:-1]), self.slips)  # type: ignore[call-arg]

    def moved_to(self, problem: Problem, solution: Solution) -> "Guess":
        """The guess where the solver left it."""
        count, shot = self.t.size, solution.shot
        times = shot.timing.centroid[:count]
        slips = np.where(np.isnan(self.slips), np.nan, solution.unknowns.clocks - times[[0, -1]])
        dv, r, v = solution.unknowns.dv[:count], shot.r[:count], shot.v[:count]
        return self._replace(t=problem.epoch + times, dv=dv, r=r, v=v, slips=slips)


def width_for(count: int) -> int:
    """The rows that `count` burns are padded to."""
    return WIDTH * max(-(-count // WIDTH), 1)


def transcribe(request: Request, guess: Guess, rtol: float, smoothing: float) -> Problem:
    """The problem that starts from `guess`. `smoothing` is a share of its Δv."""
    count, epoch = guess.t.size, np.float64(guess.t[0])
    width, relaxed = width_for(count), ~np.isnan(guess.slips)
    limits = Limits._make(np.array(request.limits))
    pinned = limits.latest - limits.earliest < 1.0

    def padded(values: np.ndarray) -> np.ndarray:
        rows = np.zeros((width, *values.shape[1:]), values.dtype)
        rows[:count] = values
        return rows

    times = guess.t - epoch
    scales = _scales(request, guess, pinned)
    steps = scales.unknowns
    return Problem(
        origin=request.origin.end(guess.t[0], relaxed[0]),
        target=request.target.end(guess.t[-1], relaxed[1]),
        epoch=epoch,
        guess=Unknowns(
            padded(guess.dv), padded(times), times[[0, -1]] + np.where(relaxed, guess.slips, 0)
        ),
        scales=scales._replace(
            unknowns=Unknowns(padded(steps.dv), padded(steps.times), steps.clocks)
        ),
        count=np.int32(count),
        forward=np.int32(guess.forward),
        local=padded(guess.local),
        in_orbit_frame=padded(guess.in_orbit_frame),
        lunar=padded(guess.lunar),
        ship=request.ship,
        mass=np.float64(request.mass),
        reserve=np.float64(request.reserve),
        limits=limits,
        pinned=pinned,
        floors=request.options.floors,
        tolerance=tolerance_for(np.float64(rtol), _MAX_STEPS),
        smoothing=smoothing * scales.dv,
    )


def _scales(request: Request, guess: Guess, pinned: bool) -> Scales:
    flight, relaxed = max(guess.t[-1] - guess.t[0], 60.0), ~np.isnan(guess.slips)
    total = np.float64(max(guess.total, _LEAST_SCALE))
    turning = norm(guess.r) / norm(guess.v)
    times = np.minimum(turning, 0.25 * flight)
    times[[0, -1]] = np.where(relaxed, 0.25 * flight, times[[0, -1]])
    times[0] *= not pinned
    steps = Unknowns(np.full(guess.dv.shape, 0.25 * total), times, turning[[0, -1]] * relaxed)

    # An error in speed grows into one in position over the matched coast, or one radian of it.
    k = guess.forward - 1
    gm = request.origin.gm("moon" if guess.lunar[k] else "earth")
    change = guess.dv[k] @ orbit_axes(guess.r[k], guess.v[k]) if guess.local[k] else guess.dv[k]
    radian = period(gm, guess.r[k], guess.v[k] + change) / (2 * np.pi)
    reach = max(min(0.5 * (guess.t[k + 1] - guess.t[k]), radian), 30.0)
    return Scales(steps, total * reach, total, np.float64(flight), total)


def _steered(route: Impulses) -> np.ndarray:
    """The [prograde, radial, normal] Δv that, held in the turning frame, makes each impulse."""
    slow, fast = norm(route.before), norm(route.after)
    sideways = dot(orbit_axes(route.r, route.before), route.after[:, None]) * [0.0, 1.0, 1.0]
    growth = np.log(fast / slow) + 1e-300
    mean_speed = slow * np.expm1(growth) / growth
    steered = unit(sideways) * (angle_between(route.before, route.after) * mean_speed)[:, None]
    steered[:, 0] = fast - slow
    return steered
