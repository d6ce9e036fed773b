"""A spiral between two orbits of one body: averaged, then osculating, then on its tables."""

import contextlib
import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterator

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.status import Status
from ftjax.places.endpoint import Endpoint
from ftjax.planning.low_thrust.docking import Tables, tabulated
from ftjax.planning.low_thrust.indirect.averaged import in_phase, least_propellant, least_time
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.guess import equations_for, first_guesses
from ftjax.planning.low_thrust.indirect.mean_elements import between_mean_ends
from ftjax.planning.low_thrust.indirect.newton import continued_to
from ftjax.planning.low_thrust.indirect.osculating import osculating
from ftjax.planning.low_thrust.limits import broken_limit
from ftjax.planning.low_thrust.refusal import (
    BrokenError,
    NoSpiralError,
    UnsolvedError,
    exceeds_propellant,
    time_allowed,
    too_slow,
    unsolved,
)
from ftjax.planning.low_thrust.rests import LONG, NEARLY
from ftjax.planning.low_thrust.verify import flown
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import DockedLeg
from ftjax.twobody.slow_elements import axis_of, eccentricity_of

log = logging.getLogger("ftjax")

# Flights, in least times: with no limit given, at the most, and the least that leaves a coast.
_TIME_RATIO, MOST_TIME_RATIO, LEAST_TIME_RATIO = 1.25, 5.0, 1.03
_WITH_COASTS = 1.006, 1.02, 1.06, 1.2  # the same, tried in turn if the quickest is lost
_HOPELESS = 3.0  # times the time allowed, by the first guess
_SHORTER = 0.98, 0.9  # of the time allowed, tried in turn if the cheapest is lost
_DOUBT = 0.94  # the averaged figures are never this far over the true ones
_LEAST_SAVING = 0.998  # of the propellant: coasts that save less are not worth their time
_PHASING = 1.01  # of the cost: under that, the phase is only a ripple
_CAUTIONS = 1.0, 6.0
_HALVINGS = 4  # of the flight times between one that breaks a constraint and one that keeps it
_STIFFNESSES = 3.0 * 4.0 ** np.arange(8)
_STEEPEST = np.radians(160)  # equinoctial elements are singular at 180°
_EVEN_THROTTLE = 1.5  # the switch's width, if rests are too long to follow its dips
_CLEARANCE = 5.0  # km over the floor
_KEPT = 0.3  # of a constraint's headroom


class LowThrustPlanner:
    """The spirals of one `request`. It calls `advance` with each share of the work that is done.

    `finish` flies the tables, with whatever goes before or after them. `target_for` gives a target
    that depends on the ship's mass there.
    """

    def __init__(
        self,
        request: Request,
        advance: Callable[[float], None] = lambda _: None,
        finish: Callable[[Tables], DockedLeg | Status] | None = None,
        target_for: Callable[[float], Endpoint] | None = None,
    ) -> None:
        self._finish = finish or functools.partial(flown, request)
        self._target_for = target_for
        self.request = request
        self.advance = advance
        self.allowed = time_allowed(request)
        self.equations = equations_for(request)
        self._restrained = self.equations.surroundings.restraints.any
        self.tank = float((request.mass - request.reserve) / request.ship.mass_flow)  # seconds
        for end in request.origin, request.target:
            path = end.orbit(np.clip(request.limits.earliest, *end.span))
            if path.i > _STEEPEST:
                raise UnsolvedError(
                    f"is a spiral, which takes inclinations of up to {np.degrees(_STEEPEST):.0f}°."
                )
        guess, *others = first_guesses(request, self.equations)
        if not guess.duration < _HOPELESS * self.allowed:
            raise too_slow(request, guess.duration, guess.fired)
        solved = (
            self._within_limits(least_time(start), floor_alone=True) for start in (guess, *others)
        )
        if not (free := next(filter(None, solved), None)):
            if guess.fired > self.tank:
                raise exceeds_propellant(request, guess.duration, guess.fired)
            raise unsolved(request, guess.fired)
        free = between_mean_ends(free)[0]
        if _DOUBT * free.duration > self.allowed:
            raise too_slow(request, free.duration, free.fired)
        self.free = free

    def best(self) -> DockedLeg:
        """The one that suits the request's objective."""
        request, options = self.request, self.request.options
        quickest = self._phased(self.free)
        least = (quickest or self.free).duration
        if _DOUBT * least > self.allowed:
            raise too_slow(request, least, (quickest or self.free).fired)
        longest = min(self.allowed, MOST_TIME_RATIO * least)
        error = unsolved(request, self.free.fired)
        if request.goal.objective == "time":
            slower = (ratio * least for ratio in _WITH_COASTS if ratio * least < self.allowed)
            tries: Iterator[Extremal | None] = itertools.chain([quickest], map(self.within, slower))
        else:
            limited = options.max_flight is not None or options.arrive_by is not None
            tries = self._by_propellant(
                quickest, longest if limited else min(_TIME_RATIO * least, longest)
            )
        breaks = 0.0
        for averaged in filter(None, tries):
            if _DOUBT * averaged.fired > self.tank:
                error = exceeds_propellant(request, averaged.duration, averaged.fired)
                break
            try:
                spiral = self.docked(averaged)
            except NoSpiralError as failure:
                if isinstance(failure, BrokenError) and failure.timed:
                    breaks = averaged.duration
                error = error if isinstance(error, BrokenError) else failure
                continue
            if breaks > averaged.duration:
                spiral = self._at_the_edge(spiral, averaged.duration, breaks)
            if quickest and request.case.min_coast and not averaged.soonest:
                spiral, averaged = self._or_without_rests(spiral, averaged, quickest)
            seconds = spiral.record.end - request.limits.earliest
            fired = self._fired(spiral)
            if seconds > self.allowed + 1e-3:
                raise too_slow(request, seconds, fired)
            if fired <= self.tank:
                return spiral if averaged.soonest else _with_its_limit(spiral)
            error = exceeds_propellant(request, seconds, fired)
            break
        else:
            if self.free.fired > self.tank:
                raise exceeds_propellant(request, self.free.duration, self.free.fired)
            raise error
        if averaged.duration < longest and longest > LEAST_TIME_RATIO * least:
            return self._on_the_tank(max(averaged.duration, LEAST_TIME_RATIO * least), longest)
        raise error

    def within(self, seconds: float) -> Extremal | None:
        """The averaged extremal of the least propellant."""
        found = least_propellant(self.free, seconds)
        a_lap = found and max(LONG * seconds, (seconds - found.fired) / NEARLY) / found.revolutions
        if a_lap and self.request.case.min_coast > a_lap:
            found = continued_to(found, 0.5, partly=True, switch_width=_EVEN_THROTTLE)
        return self._phased(self._within_limits(found))

    def phased_if_it_matters(self, free: Extremal | None) -> Extremal | None:
        """The averaged extremal that meets the target's phase, if that costs much more."""
        phased = self._phased(free)
        return phased if free and phased and phased.cost > _PHASING * free.cost else free

    def docked(self, averaged: Extremal) -> DockedLeg:
        """The leg that follows an `averaged` extremal."""
        self.advance(0.1)
        kept = self._within_limits(averaged) if averaged.soonest else averaged
        extremal = kept and self._within_limits(osculating(kept, self.equations.dynamics))
        error = unsolved(self.request, averaged.fired)
        self.advance(0.4)
        for caution in _CAUTIONS:
            tables = extremal and tabulated(self.request, extremal, caution, self._target_for)
            if not tables:
                break
            self.advance(0.4)
            found = self._finish(tables)
            if isinstance(found, Status):
                error = unsolved(self.request, averaged.fired, found)
            elif broken := broken_limit(found):
                log.debug("No spiral %s", error := broken)
            else:
                return found
            if found is not Status.THRUST_IN_SHADOW and not (
                isinstance(error, BrokenError) and error.gated
            ):
                break
        raise error

    def _or_without_rests(
        self, spiral: DockedLeg, averaged: Extremal, quickest: Extremal
    ) -> tuple[DockedLeg, Extremal]:
        """That `spiral` and its extremal, unless long rests leave it dearer than the `quickest`."""
        if self._fired(spiral) > _DOUBT * quickest.fired:
            with contextlib.suppress(NoSpiralError):
                if self._fired(other := self.docked(quickest)) < self._fired(spiral):
                    return other, quickest
        return spiral, averaged

    def _at_the_edge(self, spiral: DockedLeg, keeps: float, breaks: float) -> DockedLeg:
        """The cheapest between a `spiral` of the seconds that `keeps` and the longer that
        `breaks`."""
        for _ in range(_HALVINGS):
            if not (averaged := self.within(middle := 0.5 * (keeps + breaks))):
                break
            try:
                spiral, keeps = self.docked(averaged), middle
            except NoSpiralError:
                breaks = middle
        return spiral

    def _by_propellant(
        self, quickest: Extremal | None, seconds: float
    ) -> Iterator[Extremal | None]:
        """What to try for the least propellant in so many `seconds`, the best first."""
        if seconds <= LEAST_TIME_RATIO * self.free.duration:
            yield quickest
        elif slow := self.within(seconds):
            close = quickest and slow.fired > 0.95 * quickest.fired
            sharp = (close and continued_to(slow, switch_width=0.02)) or slow
            if quickest and sharp.fired > _LEAST_SAVING * quickest.fired:
                yield quickest
            yield slow
        least = self.free.duration
        if self.request.case.min_coast and seconds > LEAST_TIME_RATIO * least:
            yield quickest  # which needs no rest, where a shorter flight would need them as much
        shorter = [
            share * seconds for share in _SHORTER if share * seconds > _WITH_COASTS[2] * least
        ]
        shorter += [ratio * least for ratio in _WITH_COASTS[2::-1] if ratio * least < seconds]
        yield from map(self.within, shorter)
        if seconds > LEAST_TIME_RATIO * least and not self.request.case.min_coast:
            yield quickest

    def _on_the_tank(self, shortest: float, longest: float) -> DockedLeg:
        """The earliest arrival, where the quickest spiral would burn more than the ship holds."""
        if not (slowest := self.within(longest)):
            raise exceeds_propellant(self.request, self.free.duration, self.free.fired)
        # The true propellant is a nearly fixed share of the averaged, which each try measures.
        share, best, fired = _DOUBT, None, slowest.fired
        for _ in range(4):
            if share * slowest.fired > self.tank:
                break
            averaged, early, late = slowest, shortest, longest
            while late - early > 2e-3 * late:
                found = self.within(middle := 0.5 * (early + late))
                if found and share * found.fired < (1 - 1e-3) * self.tank:
                    averaged, late = found, middle
                else:
                    early = middle
            spiral = self.docked(averaged)
            burnt = self._fired(spiral)
            if burnt <= self.tank:
                best = min(best or spiral, spiral, key=lambda leg: leg.record.end)
                if burnt > (1 - 3e-3) * self.tank or early == shortest:
                    break
            share = burnt / averaged.fired
            fired = share * slowest.fired
        if best is None:
            raise exceeds_propellant(self.request, longest, fired)
        return best

    def _fired(self, spiral: DockedLeg) -> float:
        """Seconds of thrust, but for any before the request's own start."""
        return sum(
            burn.dt for burn in spiral.record.burns if burn.t0 >= self.request.limits.earliest
        )

    def _phased(self, free: Extremal | None) -> Extremal | None:
        return free if free is None or self.request.target.free_phase else in_phase(free)

    def _within_limits(
        self, extremal: Extremal | None, floor_alone: bool = False
    ) -> Extremal | None:
        """`extremal`, with a low periapsis or a broken constraint penalised ever more until it is
        kept."""
        body = self.request.origin.body or "earth"
        floor = RADIUS[body] + float(getattr(self.request.options.floors, body))
        for stiffness in _STIFFNESSES:
            if extremal is None:
                break
            points, dynamics = extremal.points, extremal.dynamics
            lows = axis_of(dynamics, points) * (1 - eccentricity_of(points))
            clear = lows.min() >= min(floor + _CLEARANCE, *lows[[0, -1]])
            if clear and (floor_alone or not (self._restrained and extremal.margin < _KEPT)):
                break
            if stiffness > dynamics.stiffness:
                steps = max(dynamics.steps, np.ceil(dynamics.averaging * stiffness**0.5 / 4))
                stiffer = continued_to(extremal.but(steps=steps), stiffness=stiffness)
                if stiffer is None and clear:
                    break  # its flight will show by how much it breaks the constraint
                extremal = stiffer
        return extremal


def _with_its_limit(spiral: DockedLeg) -> DockedLeg:
    """With the time that it was given as its limit, since that may be a default."""
    limits = spiral.record.limits._replace(
        max_flight=spiral.record.end - float(spiral.record.start.t)
    )
    return spiral._replace(record=dataclasses.replace(spiral.record, limits=limits))
