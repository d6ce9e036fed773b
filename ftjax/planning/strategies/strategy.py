"""What a route strategy is, and the cost of a dip under the floor that they all charge."""

import abc
import math
from collections.abc import Iterator

import jax.numpy as jnp

from ftjax.core.constants import MOON_DISTANCE, MOON_SPHERE, RADIUS
from ftjax.core.types import Scalar
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request

REACH = {"earth": math.inf, "moon": 1.3 * MOON_SPHERE}  # km within which a body's conics will do
FARTHEST = {"earth": 0.75 * MOON_DISTANCE, "moon": 0.5 * MOON_SPHERE}  # km, for a revolution


class Strategy(abc.ABC):
    """A family of impulsive routes.

    The planner solves its cheapest `tries`, of those costed within the share `slack` of the
    cheapest route of all. So `slack` is about how wrong its costs can be.
    """

    tries: int
    slack: float

    @abc.abstractmethod
    def propose(self, request: Request, thorough: bool) -> Iterator[Impulses]:
        """Batches of costed routes, or nothing where the family does not apply.

        `thorough` is a second look, after the first found nothing that docks.
        """

    def room(self, request: Request) -> int:
        """`tries`, for this request."""
        return self.tries

    def spacing(self, request: Request) -> tuple[float, float]:
        """Seconds of departure and of flight within which two routes lead to one optimum."""
        radian = min(request.origin.period, request.target.period, 1e6) / 6
        return radian, radian


def on_ellipses(request: Request, body: str) -> bool:
    """Whether both ends go round `body`, near enough to it to keep to their ellipses."""
    ends = request.origin, request.target
    apsides = [end.radius * (1 + side * end.eccentricity) for end in ends for side in (-1, 1)]
    closed = all(end.body == body and end.period < math.inf for end in ends)
    return closed and RADIUS[body] <= min(apsides) <= max(apsides) < FARTHEST[body]


def floor_radius(request: Request, body: str) -> float:
    """km from the body's centre."""
    return RADIUS[body] + float(getattr(request.floors, body))


def dip_cost(lowest: Scalar, floor: Scalar) -> Scalar:
    """km/s for passing `lowest` km from the centre. The solver can lift a shallow dip."""
    depth = 1 - lowest / floor
    return jnp.where(depth > 0.15, jnp.inf, 8 * jnp.maximum(depth, 0.0))
