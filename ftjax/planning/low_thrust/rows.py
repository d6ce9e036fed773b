"""A spiral as the rows of its steering tables, with the ship's state at each, and their arcs."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.status import Status
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.flight.arc import ARC, ARC_END, Arc, Steering
from ftjax.flight.chain import PROGRESS, Progress, chain_flyer, fly_chains
from ftjax.flight.linear import LinearArcs
from ftjax.flight.schedule import NO_BURNS, Propagation, arcs_of
from ftjax.forces.model import SURFACE
from ftjax.planning.low_thrust.firing import Firing
from ftjax.planning.low_thrust.indirect.extremal import DenseOutput
from ftjax.planning.low_thrust.indirect.hamiltonian import FIRED, STATES, TIME, Parameters
from ftjax.planning.low_thrust.indirect.terminus import centre_of
from ftjax.planning.request import Request
from ftjax.plans.records import SETTINGS
from ftjax.twobody.slow_elements import (
    TURN,
    eccentricity_of,
    elements_of,
    mean_longitude,
    motion_of,
    state_of,
    wrapped,
)

# A row's state is km and km/s from the central body, then these.
CLOCK, MASS, STATE = 6, 7, 8

_IN_A_TURN, _FEWEST = (12, 24), 200  # rows on a circle and on a long ellipse; and in all
_LONGEST_COAST = 1.5  # radians
_BY_A_GATE = 0.15  # radians from a closed span, within which a burn's end may not slide
_SHARPEST = np.cos(0.6)  # of the turn from one row to the next
_AT_ONCE = 4096  # arcs
_Y, _END = (slice(columns.at.r.start, columns.at.v.stop) for columns in (ARC, ARC_END))


class Rows(NamedTuple):
    """Each row's state, its RTN direction, and whether it `slides`: starts or ends a burn at will.

    The engine `runs`, or not, from each to the next.
    """

    request: Request
    dynamics: Parameters
    longitudes: np.ndarray
    states: np.ndarray
    directions: np.ndarray
    slides: np.ndarray
    runs: np.ndarray

    @classmethod
    def of(cls, request: Request, dense: DenseOutput, firing: Firing) -> "Rows":
        """Along an extremal."""
        dynamics = dense.dynamics
        burns, dark, _ = firing
        longitudes = _longitudes(dense, burns)
        for turn in range(3):
            flown = dense.at(longitudes)
            directions = unit(flown.primer)
            middles = 0.5 * (longitudes[:-1] + longitudes[1:])
            runs = np.searchsorted(burns.ravel(), middles) % 2 == 1
            sharp = runs & (dot(directions[:-1], directions[1:]) < _SHARPEST)
            if turn == 2 or not sharp.any():
                break
            longitudes = np.union1d(longitudes, middles[sharp])
        seconds, fired = flown.point[:, [TIME, FIRED]].T * dynamics.seconds
        mass = request.mass - request.ship.mass_flow * fired
        states = np.column_stack([state_of(dynamics, flown.point, longitudes), seconds, mass])
        near = np.searchsorted(dark.ravel(), longitudes + np.c_[-_BY_A_GATE, _BY_A_GATE].T)
        slides = np.isin(longitudes, burns) & (near[0] == near[1])
        slides[[0, -1]] = False, True
        return cls(request, dynamics, longitudes, states, directions, slides, runs)

    @property
    def durations(self) -> np.ndarray:
        """Seconds from each row to the next."""
        return np.diff(self.states[:, CLOCK])

    def centre(self, seconds: np.ndarray) -> np.ndarray:
        """The central body's km and km/s from the Earth."""
        return centre_of(self.request.origin, self.dynamics, self.dynamics.epoch + seconds)

    def defects(self) -> np.ndarray:
        """Where each row's arc ends, less the next row's state. NaN if it fails."""
        defects = self._reached(*self._own_arcs) - self.states[1:]
        defects[:, CLOCK] *= 0.0  # but for rounding
        return defects

    def slid(self, angles: np.ndarray) -> "Rows":
        """With each row flown on by so many radians, as the arc before it is flown."""
        r, v = self.states[:, :3], self.states[:, 3:6]
        seconds = angles * dot(r, r) / norm(cross(r, v))
        if not (moving := np.flatnonzero(seconds)).size:
            return self
        longitudes = self.longitudes + angles
        turned = [np.interp(longitudes, self.longitudes, own) for own in self.directions.T]
        # A burn's ends keep their directions, since a coast's rows have none.
        inside = np.r_[False, self.runs[:-1] & self.runs[1:], False][:, None]
        directions = np.where(inside, unit(np.transpose(turned)), self.directions)
        swings = (directions - self.directions)[moving]
        states = self.states.copy()
        states[moving] = self._reached(moving, seconds[moving], self.runs[moving - 1], swings)
        return self._replace(longitudes=longitudes, states=states, directions=directions)

    def _reached(self, rows: np.ndarray, seconds: np.ndarray, *steering: Any) -> np.ndarray:
        """The states of some `rows` after these `seconds`. NaN for a flight that fails."""
        arcs, request = self._arcs(rows, seconds, *steering), self.request
        first = ARC.of_rows(arcs)
        start = PROGRESS.to_rows(Progress(first.start, first.r, first.v, 0, 0, 0), (len(arcs),))
        flyer = chain_flyer(request.options.solver, request.world, steered=True)
        parts = (slice(k, k + _AT_ONCE) for k in range(0, len(arcs), _AT_ONCE))
        flown = [fly_chains(flyer, start[part], arcs[part, None])[:, 0] for part in parts]
        end = PROGRESS.of_rows(np.concatenate(flown))
        clock = self.states[rows, CLOCK] + seconds
        y = np.hstack([end.r, end.v]) - self.centre(clock)
        reached = np.column_stack([y, clock, end.mass])
        return np.where((end.status == Status.OK)[:, None], reached, np.nan)

    def matrices(self) -> np.ndarray:
        """The derivatives of each arc's last state: in its first, its two rows and its duration."""
        request = self.request
        arcs = self._arcs(*self._own_arcs)
        seconds = self.states[:, CLOCK]
        linear = LinearArcs(request.options.solver, request.world, steered=True)
        drift = self.centre(seconds + 0.5) - self.centre(seconds - 0.5)
        matrices = np.zeros((len(arcs), STATE, STATE + 7))
        for k in range(0, len(arcs), _AT_ONCE):
            some = slice(k, k + _AT_ONCE)
            jets = np.zeros((*arcs[some].shape, STATE + 8))
            each_second = 1 / self.durations[some, None]
            seeds = jets[..., 1:]
            jets[..., 0] = arcs[some]
            jets[:, ARC.at.rtol, 0] = 1e-9
            seeds[:, _Y, :6] = np.eye(6)
            seeds[:, _Y, CLOCK] = drift[:-1][some]
            seeds[:, ARC.at.start, CLOCK] = seeds[:, ARC.at.mass, MASS] = seeds[
                :, ARC.at.duration, -1
            ] = 1
            seeds[:, ARC.at.direction, STATE : STATE + 3] = np.eye(3)
            seeds[:, ARC.at.swing, STATE:-1] = np.c_[-np.eye(3), np.eye(3)] * each_second[..., None]
            seeds[:, ARC.at.swing, -1] = -arcs[some, ARC.at.swing] * each_second
            matrices[some, :6] = linear(jets)[:, _END, 1:]
        matrices[:, :6, [CLOCK, -1]] -= drift[1:, :, None]
        matrices[:, CLOCK, [CLOCK, -1]] = matrices[:, MASS, MASS] = 1.0
        matrices[:, MASS, -1] = -request.ship.mass_flow * self.runs
        return matrices

    def forcing(
        self, defects: np.ndarray, transitions: np.ndarray, nodes: np.ndarray
    ) -> np.ndarray:
        """What these arcs' `defects` add to an extremal's states, between each two of its
        `nodes`."""
        dynamics, y = self.dynamics, self.states[1:, :6]
        # By the elements, since an arc may end too far along its orbit for a straight line.
        reached, own = elements_of(dynamics, y + defects[:, :6]), elements_of(dynamics, y)
        beyond = mean_longitude(reached, reached[:, 5]) - mean_longitude(reached, own[:, 5])
        late = -wrapped(beyond) / motion_of(dynamics, reached)
        burnt = defects[:, MASS] - self.request.ship.mass_flow * late * self.runs
        added = np.column_stack([state_of(dynamics, reached, own[:, 5]) - y, late, burnt])

        middles = 0.5 * (self.longitudes[:-1] + self.longitudes[1:])
        marks = np.unique(np.searchsorted(middles, nodes))
        off = np.zeros((marks.size - 1, STATE))
        for k in range(np.diff(marks).max()):
            arcs = marks[going := np.flatnonzero(np.diff(marks) > k)] + k
            off[going] = (transitions[arcs] @ off[going, :, None])[..., 0] + added[arcs]

        change = elements_of(dynamics, y[marks[1:] - 1] + off[:, :6]) - own[marks[1:] - 1]
        seconds = np.column_stack([off[:, CLOCK], -off[:, MASS] / self.request.ship.mass_flow])
        changes = np.hstack([change[:, :5], seconds / dynamics.seconds])
        sums = np.vstack([np.zeros(STATES), np.cumsum(changes, axis=0)])
        return np.diff([np.interp(nodes, self.longitudes[marks], total) for total in sums.T]).T

    @property
    def _own_arcs(self) -> tuple[np.ndarray, ...]:
        return (
            np.arange(self.runs.size),
            self.durations,
            self.runs,
            np.diff(self.directions, axis=0),
        )

    def _arcs(
        self, rows: np.ndarray, durations: np.ndarray, runs: np.ndarray, swings: np.ndarray
    ) -> np.ndarray:
        request, first = self.request, self.states[rows]
        y = first[:, :6] + self.centre(first[:, CLOCK])
        ship = request.ship
        still = Propagation(
            self.dynamics.epoch, 0.0, 0.0, 0.0, 0.0, NO_BURNS, ship, SURFACE, SETTINGS["rtol"]
        )
        arcs: Arc = arcs_of(np, request.world, still)._replace(
            start=first[:, CLOCK],
            r=y[:, :3],
            v=y[:, 3:],
            duration=durations,
            mass=first[:, MASS],
            direction=self.directions[rows],
            swing=swings / durations[:, None],
            thrust=1e-3 * ship.thrust * runs,
            mass_flow=ship.mass_flow * runs,
            steering=Steering.RTN.value * runs,
            lunar=self.dynamics.lunar * runs,
            solid=0.0,
        )
        return ARC.to_rows(arcs, durations.shape)


def _longitudes(dense: DenseOutput, burns: np.ndarray) -> np.ndarray:
    """Every ignition and cut-off, with rows between them."""
    edges = np.union1d(dense.longitudes[[0, -1]], burns)
    lengths = np.diff(edges)
    middles = 0.5 * (edges[:-1] + edges[1:])
    in_a_turn = np.interp(eccentricity_of(dense.points).max(), [0.05, 0.5], _IN_A_TURN)
    spacing = TURN / max(in_a_turn, _FEWEST / dense.extremal.revolutions)
    runs = np.searchsorted(burns.ravel(), middles) % 2 == 1
    counts = np.ceil(lengths / np.where(runs, spacing, _LONGEST_COAST))
    return np.interp(np.arange(counts.sum() + 1), np.append(0, counts.cumsum()), edges)
