"""What a dispersed flight must keep to besides its floors: a deadline, a keep-out and a rest."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.vectors import norm
from ftjax.dispersion.ports import Ports
from ftjax.dispersion.stages import CLOCK, Y, differences
from ftjax.mission.plan import Plan
from ftjax.numerics.hermite import hermite_points

PAUSE = 120.0  # seconds: the least room that is left round a correction

_IN_A_REVOLUTION = 16  # arcs, on each of which the path about a craft is taken as a cubic
_SHARES = np.linspace(0.0, 1.0, 65)
_RESERVE = 0.01, 420.0  # for a closing approach: a share of the flight, capped at these seconds
_STAND_OFF = 0.03  # of the keep-out radius: room for the errors that no correction can follow
_KEEP_OUT_RADII = 10.0  # of margin, that weigh as much as one body radius over a floor


@dataclasses.dataclass(frozen=True)
class FlightLimits:
    """Those of a leg of `flight` seconds. Times are by its clock.

    Guidance aims to arrive `reserve` seconds before the `deadline`. The ship stays `keep_out` km
    from a `craft` of that `period`, for which it will `aim` a little farther. Its engine waits
    `rest` seconds between burns. `sight` has any limits on what it sees.
    """

    flight: float = np.inf
    deadline: float = np.inf
    reserve: float = 0.0
    keep_out: float = 0.0
    aim: float = 0.0
    craft: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    period: float = np.inf
    rest: float = 0.0
    sight: Any = None

    @classmethod
    def of(cls, plan: Plan, ports: Ports, arrive_by: float | None, sight: Any) -> "FlightLimits":
        """The plan's own, but for any other `arrive_by`. A default time limit is no deadline."""
        leg, last = ports.leg, plan.legs[-1]
        if arrive_by is None:
            asked = min(float(last.limits.arrive_by), plan.depart + (plan.max_flight or np.inf))
            arrive_by = max(asked, plan.arrive)  # an edited plan may be late already
        flight = max(leg.end - ports.epoch, PAUSE)
        keep_out = min(plan.goal.keep_out, ports.target.hold_distance)
        return cls(
            flight,
            deadline=arrive_by - ports.epoch if leg is last else np.inf,
            # A spiral's engine is too weak to gain that time, or to make an approach in it.
            reserve=0.0 if leg.steered else min(_RESERVE[0] * flight, _RESERVE[1]),
            keep_out=keep_out,
            aim=min((1 + _STAND_OFF) * keep_out, 0.5 * (keep_out + ports.target.hold_distance)),
            craft=ports.craft_states,
            period=ports.target.period,
            rest=plan.goal.min_coast,
            sight=sight,
        )

    @property
    def longest_arc(self) -> float:
        """The most seconds for which `least_range` holds."""
        return self.period / _IN_A_REVOLUTION if self.keep_out else np.inf

    def least_range(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """km from the craft, between each pair of states."""
        first, last = (x[:, Y] - self.craft(x[:, CLOCK]) for x in (start, end))
        return _least_length(np.hstack([first, last]), (end - start)[:, CLOCK])

    def margins(
        self, start: np.ndarray, end: np.ndarray, arrives: np.ndarray, seen: np.ndarray
    ) -> np.ndarray:
        """Each stage's room, scaled like a clearance: to the deadline if it `arrives` under one,
        to the edge of the view if it must be `seen`, and else to the keep-out sphere."""
        room = np.full(len(start), np.inf)
        if self.keep_out:
            room = (self.least_range(start, end) - self.aim) / (self.keep_out * _KEEP_OUT_RADII)
        if seen.any():
            room[seen] = self.sight.room(np.hstack([start, end])[seen])
        if np.isfinite(self.deadline):
            room[arrives] = (self.deadline - self.reserve - end[arrives, CLOCK]) / self.flight
        return room

    def slopes(
        self, start: np.ndarray, end: np.ndarray, arrives: np.ndarray, seen: np.ndarray
    ) -> np.ndarray:
        """The derivatives of the `margins` in each `start`, and then in each `end`."""
        slopes = np.zeros((2, *start.shape))
        if self.keep_out:
            seconds = (end - start)[:, CLOCK]
            apart = np.hstack([x[:, Y] - self.craft(x[:, CLOCK]) for x in (start, end)])
            nudges = 1e-4 * self.keep_out * np.tile(np.repeat([1.0, 1 / self.period], 3), 2)
            jets = differences(lambda y: _least_length(y, seconds)[:, None], apart, nudges)
            for own, x, part in zip(
                slopes, (start, end), np.hsplit(jets[:, 0, 1:], 2), strict=True
            ):
                own[:, Y] = part / (self.keep_out * _KEEP_OUT_RADII)
                rate = (self.craft(x[:, CLOCK] + 0.25) - self.craft(x[:, CLOCK] - 0.25)) / 0.5
                own[:, CLOCK] = -(own[:, Y] * rate).sum(axis=1)
        if seen.any():
            jets = differences(
                lambda x: self.sight.room(x)[:, None], np.hstack([start, end])[seen], np.array(0.1)
            )
            slopes[:, seen] = np.hsplit(jets[:, 0, 1:], 2)
        if np.isfinite(self.deadline):
            slopes[:, arrives] = 0.0
            slopes[1, arrives, CLOCK] = -1 / self.flight
        return slopes


UNLIMITED = FlightLimits()


def _least_length(states: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """That of the cubic path from each row's first position and velocity to its second."""
    path = hermite_points(states, seconds, _SHARES)
    # Each chord's nearest point, since a quick pass may fall between two samples.
    chords = np.diff(path, axis=1)
    along = -(path[:, :-1] * chords).sum(-1) / ((chords * chords).sum(-1) + 1e-300)
    return norm(path[:, :-1] + along.clip(0.0, 1.0)[..., None] * chords).min(axis=1)
