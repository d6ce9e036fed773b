"""`RouteFamily`: the protocol of every source of first guesses."""

import abc
import math
from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE, MOON_SPHERE, RADIUS
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

FARTHEST = {"earth": 0.75 * MOON_DISTANCE, "moon": 0.5 * MOON_SPHERE}  # km, for a revolution

_REVOLUTIONS_AT_ONCE = 400  # of the faster end, in one search


class RouteFamily(abc.ABC):
    """A family of routes. The planner solves its cheapest `tries` that might win.

    A route might cost less than its estimate by the share `tolerance`, and by an `allowance` of
    km/s. Two routes of like dates differ if their first or last impulses are `apart` by so many
    km/s. A family may make a `flyby`, or follow `tables` of directions. A `slow` one flies
    thousands of real flights, so it is not asked twice. Only one that `escapes`, or is `grounded`,
    is asked for such an end.
    """

    tries = 4
    tolerance = allowance = 0.0
    apart = math.inf
    flyby = tables = slow = escapes = grounded = False

    @abc.abstractmethod
    def fits(self, request: Request) -> bool:
        """Whether it has routes between these ends, and inside these limits."""

    @abc.abstractmethod
    def propose(self, request: Request) -> Iterator[Routes]:
        """Tables of routes with their costs, for a request of one row."""

    def least_dv(self, request: Request) -> float:
        """km/s that none of its routes is under. It is not asked if another's is cheaper."""
        return 0.0

    def promise(self, routes: Routes) -> np.ndarray:
        """The least km/s that each of its routes might come to."""
        return routes.cost / (1 + self.tolerance) - self.allowance

    def span(self, request: Request) -> float:
        """Seconds of departures that it searches at once."""
        faster = min(request.origin.period, request.target.period)
        return max(_REVOLUTIONS_AT_ONCE * faster, 31 * DAY)

    def spacing(self, request: Request) -> tuple[float, float]:
        """Seconds of departure and of flight within which two routes lead to one optimum."""
        radian = min(request.origin.period, request.target.period, 1e6) / 6
        return radian, radian

    def room(self, request: Request) -> int:
        """`tries`, for this request."""
        return self.tries


def ellipse_body(request: Request) -> str | None:
    """The body that both ends go round, if they are near enough to it to keep to ellipses."""
    ends, body = (request.origin, request.target), request.origin.body
    if body is None or not all(end.body == body and end.period < math.inf for end in ends):
        return None
    apsides = [end.radius * (1 + side * end.eccentricity) for end in ends for side in (-1, 1)]
    return body if RADIUS[body] <= min(apsides) <= max(apsides) < FARTHEST[body] else None
