"""How traced code reports failure: a status code on the result, with a message for each code."""

import enum

import equinox as eqx
import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.pytree import Printable
from ftjax.core.types import Count, Flag


class Status(enum.IntEnum):
    """The outcome of a traced computation. Compare it with a result's `status`."""

    OK = 0
    INVALID_INPUT = 1
    NO_SOLUTION = 2
    NOT_CONVERGED = 3
    STEP_LIMIT = 4
    STEP_TOO_SMALL = 5
    HIT_EARTH = 6
    HIT_MOON = 7
    OUTSIDE_EPHEMERIS = 8
    BURNS_OVERLAP = 9
    MISSED_DOCK = 10
    DEGENERATE_PLANE = 11
    STEP_TOO_LARGE = 12
    JUMPS_TOO_LARGE = 13
    THRUST_IN_SHADOW = 14
    BURN_TOO_LONG = 15
    REST_TOO_SHORT = 16
    OUT_OF_PROPELLANT = 17
    MISSED_DEADLINE = 18
    INSIDE_KEEP_OUT = 19
    OUT_OF_VIEW = 20
    ECLIPSE_TOO_LONG = 21

    @property
    def message(self) -> str:
        """The outcome in a sentence."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.OK: "It succeeded.",
    Status.INVALID_INPUT: "An input is NaN, infinite or out of its range.",
    Status.NO_SOLUTION: "No solution exists for these inputs.",
    Status.NOT_CONVERGED: "The solver did not converge.",
    Status.STEP_LIMIT: "The integrator ran out of steps. Shorten the flight or loosen rtol.",
    Status.STEP_TOO_SMALL: "The integrator's step shrank to nothing: a force is not finite here.",
    Status.HIT_EARTH: "The ship is inside the Earth, or under its floor.",
    Status.HIT_MOON: "The ship is inside the Moon, or under its floor.",
    Status.OUTSIDE_EPHEMERIS: "A time is outside the span of the ephemeris.",
    Status.BURNS_OVERLAP: "Two burns overlap, and the ship has one engine.",
    Status.MISSED_DOCK: "The ship missed a dock, so no later leg was flown.",
    Status.DEGENERATE_PLANE: "The positions do not fix a plane or a direction. Give `normal`.",
    Status.STEP_TOO_LARGE: "Two bodies came too close for this step. Shorten it, or use dopri8.",
    Status.JUMPS_TOO_LARGE: "The burns do not lead from each of the plan's nodes to the next.",
    Status.THRUST_IN_SHADOW: "The engine needs sunlight, and a burn is in the Earth's shadow.",
    Status.BURN_TOO_LONG: "The engine runs for longer than the ship's max_burn_time.",
    Status.REST_TOO_SHORT: "The engine rests between two burns for less than min_coast.",
    Status.OUT_OF_PROPELLANT: "The tank runs dry.",
    Status.MISSED_DEADLINE: "The ship docks after its deadline.",
    Status.INSIDE_KEEP_OUT: "The ship is inside the keep-out sphere.",
    Status.OUT_OF_VIEW: "The engine runs while none of the plan's sites sees the ship.",
    Status.ECLIPSE_TOO_LONG: "An eclipse lasts longer than the plan allows.",
}


class Result(Printable):
    """A record with a `status`, one of `Status`, for each element of its batch."""

    status: eqx.AbstractVar[Count]

    @property
    def ok(self) -> Flag:
        """Whether the other fields hold an answer."""
        return self.status == Status.OK.value

    @property
    def message(self) -> str:
        """The status in words: of the first failure, in a batch. Not for use under `jit`."""
        codes = np.ravel(self.status)
        return Status(int(next(iter(codes[codes != 0]), 0))).message


def first_failure(*checks: tuple[Flag, Count]) -> Count:
    """The status of the first `(failed, status)` pair that failed, or `Status.OK`."""
    xp = arrays_for(checks)
    outcome = np.int32(Status.OK.value)
    for failed, status in reversed(checks):
        outcome = xp.where(failed, xp.int32(status), outcome)
    return outcome
