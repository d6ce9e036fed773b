"""The first stage: the requests to try in turn, each for the rows that have no flight yet."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.need import SpiralNeed
from ftjax.planning.low_thrust.refusal import UnsolvedError
from ftjax.planning.request import CASE, Request
from ftjax.planning.sight import sees_both_ends
from ftjax.plans.sight import SightLimit

_STRETCHES = 1.0, 3.0, 10.0  # of the default limits


class Attempt(NamedTuple):
    """A search of the `journey` for its `rows`, and for those `if_unsolved` as a spiral.

    Its default limits are `stretch`ed, and it `may_ease` them by giving way to a later attempt. A
    `thorough` or a `varied` one is as `Request` says, and is also made for a row whose flight is
    suspect.
    """

    journey: Journey
    rows: np.ndarray
    if_unsolved: Any = False
    stretch: float = 1.0
    thorough: bool = False
    varied: bool = False
    may_ease: bool = False

    def request(self, flights: Flights) -> Request | None:
        """That of the rows which need it after these `flights`, if there are any."""
        wanted = self.rows.copy()
        windows = self.journey.options.windows is not None
        last = self.stretch == _STRETCHES[-1] and not self.thorough
        sighted = self.journey.options.goal.sighted
        if self.stretch > 1 and not (len(flights) or last or sighted):
            return None  # With no route even to try so far, only the widest limits may have one.
        if len(flights):
            best = flights.best()
            if windows and not best.fault[0]:
                return None
            if np.any(self.if_unsolved):
                unsolved = best.row[[isinstance(fault, UnsolvedError) for fault in best.fault]]
                wanted[unsolved] |= self.if_unsolved[unsolved]
            wanted[best.row[best.ok & ~(best.suspect & (self.thorough or self.varied))]] = False
        if not wanted.any():
            return None
        request = Request.of(self.journey, self.stretch)
        limits = CASE.of_rows(request.cases)
        wanted &= (limits.max_flight > 0) & (limits.latest >= limits.earliest)
        if self.stretch > 1:  # which may change nothing
            wanted &= self._differs(request, 1.0)
        may_ease = sighted and self.may_ease and self._differs(request, _STRETCHES[-1]).all()
        if may_ease and self.thorough and not len(flights):
            return None  # Its routes were too dear to try, and a harder look would find the same.
        request = request.replace(rows=request.rows[wanted], cases=request.cases[wanted])
        request = request.replace(thorough=self.thorough, varied=self.varied, may_ease=may_ease)
        in_burns = self.journey.options.steering != "free"  # a spiral finds its own views
        in_slots = self.varied or (in_burns and (windows or sighted))
        if not wanted.any() or (in_burns and not sees_both_ends(request)):
            return None
        return request.in_slots() if in_slots else request

    def _differs(self, request: Request, stretch: float) -> np.ndarray:
        """Whether each row would have other limits at that `stretch`."""
        return (request.cases != Request.of(self.journey, stretch).cases).any(axis=1)


def attempts(journey: Journey) -> Iterator[Attempt]:
    """A spiral first for a ship that needs one, and last for one that might. Between come
    separate burns: as asked, then with a harder look, and then with the default limits eased."""
    options = journey.options
    need = SpiralNeed.of(journey)
    if need.first.any():
        yield Attempt(journey.with_options(steering="free"), need.first)
    if options.steering != "free":
        yield from _of_separate_burns(Attempt(journey, ~need.first | need.then_inertial))
    if need.first.any():
        turning = journey.with_options(steering="orbit")
        yield from _of_separate_burns(Attempt(turning, need.then_turning, need.turning_if_unsolved))
    if need.last.any() and options.remedies and options.windows is None:
        yield Attempt(journey.with_options(steering="free"), need.last)


def _of_separate_burns(plain: Attempt) -> Iterator[Attempt]:
    options = plain.journey.options
    stretches = _STRETCHES if options.remedies and options.windows is None else (1.0,)
    for stretch in stretches:
        own = plain._replace(stretch=stretch, may_ease=stretch < stretches[-1])
        yield own
        if options.remedies:
            yield own._replace(thorough=True)
        unknown = not all(isinstance(own, SightLimit) for own in options.goal.constraints)
        if unknown and not options.rough and options.windows is None:
            # Re-solve from every window if a user constraint is active: the guesses ignore it.
            yield own._replace(varied=True)
