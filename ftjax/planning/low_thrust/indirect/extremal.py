"""A path that obeys Pontryagin's equations between two ends, as the nodes of multiple shooting."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.planning.low_thrust.indirect.hamiltonian import (
    FIRED,
    STATES,
    TIME,
    Equations,
    Parameters,
    Reached,
)
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS, Terminus
from ftjax.twobody.slow_elements import TURN

_PUNCTUALITY = 15.0  # a greater one costs propellant, and a smaller one may not converge


class Extremal(NamedTuple):
    """`points` at `longitudes`. It seeks the least time if it is `soonest`, or else propellant.

    `forcing` is what a finer model adds to each segment's last states, if that is known. With
    a `timetable`, it pays for being early or late at each node.
    """

    equations: Equations
    ends: tuple[Terminus, Terminus]
    longitudes: np.ndarray
    points: np.ndarray
    soonest: bool
    forcing: np.ndarray | float = 0.0
    timetable: np.ndarray | None = None

    @property
    def dynamics(self) -> Parameters:
        return self.equations.dynamics

    @property
    def revolutions(self) -> float:
        return float(self.longitudes[-1] - self.longitudes[0]) / TURN

    @property
    def duration(self) -> float:
        """Seconds."""
        return float(self.ends[1].values[SECONDS])

    @property
    def fired(self) -> float:
        """Seconds of thrust."""
        return float(self.points[-1, FIRED] * self.dynamics.seconds)

    @property
    def cost(self) -> float:
        return float(self.points[-1, TIME if self.soonest else FIRED])

    @property
    def punctuality(self) -> np.ndarray:
        """The cost's curvature in the time of each later node.

        It holds the path wherever its thrust could shift it by a turn of the Earth.
        """
        if self.timetable is None:
            return np.zeros(len(self.points) - 1)
        weights = _PUNCTUALITY * np.diff(self.timetable) * (self.dynamics.seconds / DAY) ** 2
        return np.append(weights[:-1], 0.0)

    @property
    def margin(self) -> float:
        """The least of `Reached.margin`, all round the orbit of each node."""
        angles = np.tile(np.arange(0.0, TURN, 0.1), len(self.points))
        points = self.points.repeat(angles.size // len(self.points), axis=0)
        return float(
            self.equations.but(averaging=0.0, steps=1.0)(points, angles, angles).margin.min()
        )

    def but(self, **changes: float) -> "Extremal":
        """This extremal as a guess, with some of its parameters changed."""
        return self._replace(equations=self.equations.but(**changes))

    def between(self, origin: Terminus, target: Terminus) -> "Extremal":
        """This extremal as a guess, with its nodes moved to suit other ends."""
        first, last = (end.elements(self.dynamics)[LONGITUDE] for end in (origin, target))
        moves = np.array([first, last]) - self.longitudes[[0, -1]]
        return self._replace(
            ends=(origin, target), longitudes=self.longitudes + moves @ self.pulls()
        )

    def ending(self, target: Terminus) -> "Extremal":
        """`between`, for another target."""
        return self.between(self.ends[0], target)

    def pulls(self) -> np.ndarray:
        """How far each node moves for a radian of the first longitude, and for one of the last.

        On the true equations only the nearest revolution moves, so the others keep their phase.
        """
        span = self.revolutions * TURN
        reach = span if self.dynamics.averaging == 1 else min(span, 1.5 * TURN)
        return np.maximum(1 - np.abs(self.longitudes - self.longitudes[[0, -1], None]) / reach, 0.0)

    def stepped(self) -> tuple[np.ndarray, np.ndarray]:
        """The longitude and the point at the start of every step, and at the end."""
        steps = int(self.dynamics.steps)
        equations = self.equations.but(steps=1.0)
        grid = np.linspace(self.longitudes[:-1], self.longitudes[1:], steps + 1)
        points = [self.points[:-1]]
        for k in range(steps):
            points.append(equations(points[-1], grid[k], grid[k + 1]).point)
        # What is left of each segment's defect, or its forcing, is spread over its time.
        seconds = (points - points[0])[..., TIME, None]
        shares = seconds / seconds[-1]
        spread = (points + shares * (self.points[1:] - points[-1]))[:-1].swapaxes(0, 1)
        longitudes = np.append(grid[:-1].T, self.longitudes[-1])
        return longitudes, np.vstack([*spread, self.points[-1]])


class DenseOutput:
    """An extremal at any longitude."""

    def __init__(self, extremal: Extremal) -> None:
        self.extremal, self.dynamics = extremal, extremal.dynamics
        self.longitudes, self.points = extremal.stepped()

    def at(self, longitudes: np.ndarray) -> Reached:
        """The extremal at these `longitudes`, integrated from the nearest step."""
        middles = 0.5 * (self.longitudes[:-1] + self.longitudes[1:])
        near = np.searchsorted(middles, longitudes)
        return self.extremal.equations.but(steps=1.0)(
            self.points[near], self.longitudes[near], longitudes
        )

    def regridded(self, longitudes: np.ndarray, steps: int) -> Extremal:
        """The extremal with nodes at these `longitudes`, and `steps` steps between two."""
        points = self.at(longitudes).point
        forcing = self.extremal.forcing
        if np.ndim(forcing):
            sums = np.vstack([np.zeros(STATES), np.cumsum(forcing, axis=0)]).T
            spread = [np.interp(longitudes, self.extremal.longitudes, total) for total in sums]
            forcing = np.diff(spread).T
        if (timetable := self.extremal.timetable) is not None:
            late = self.extremal.points[:, TIME] - timetable
            timetable = points[:, TIME] - np.interp(longitudes, self.extremal.longitudes, late)
        return self.extremal.but(steps=steps)._replace(
            longitudes=longitudes, points=points, forcing=forcing, timetable=timetable
        )
