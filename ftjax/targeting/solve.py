"""The optima of many problems, each from its own guess."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from ftjax.core.table import rows_alike
from ftjax.core.types import Rows
from ftjax.forces.world import World
from ftjax.numerics.optimise.minimise import minimise
from ftjax.numerics.optimise.program import Effort, Minimum, Race
from ftjax.runtime.batching import worth_spreading
from ftjax.runtime.compiled import compiled
from ftjax.runtime.devices import can_spread, on_host, resident, share_out
from ftjax.runtime.kernel import on_cpu
from ftjax.targeting.layout import Layout, trajectory_in
from ftjax.targeting.linearise import Linearising
from ftjax.targeting.links import require_in_order
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Trajectory
from ftjax.targeting.transcription import Propagator, Transcription, free_in

_BINDS = 1e-3  # of the unknowns' scales: a limit this near to an optimum holds it
_GPU_ROWS = 4096  # rows are padded to a multiple of this, since each count compiles anew


class Rivals:
    """Groups of problems, of which only each group's cheapest is wanted, and any within a `margin`.

    That, and the `best` cost that each group has reached so far, are in km/s.
    """

    def __init__(self, margin: float, best: np.ndarray) -> None:
        self.margin = margin
        self.best = np.array(best, float)


@dataclasses.dataclass(frozen=True)
class Solutions:
    """Where the solver left some problems of one `layout`. Index it for one of them."""

    layout: Layout
    numbers: np.ndarray
    found: Minimum

    def __getitem__(self, index: Any) -> "Solutions":
        found = Minimum._make(field[index] for field in self.found)
        return Solutions(self.layout, self.numbers[index], found)

    @functools.cached_property
    def problem(self) -> Problem:
        """The problems, with the values that were found for their unknowns."""
        return self.layout.packing.unpack(self.numbers).problem

    def part(self, slots: Any) -> Any:
        """Those numbers of `problem`, as floats, that are at a part of the layout's."""
        return jax.tree.map(lambda own: self.numbers[..., own], slots)

    def slack(self, name: str, leg: int = 0) -> np.ndarray:
        """That of a leg's constraint of this `name`."""
        return self.found.jets[..., self.layout.values.slacks[leg][name], 0]

    @functools.cached_property
    def trajectory(self) -> Trajectory:
        """The burns of all the legs."""
        return trajectory_in(self.layout.trajectory, self.found.jets[..., 0])

    @property
    def multipliers(self) -> np.ndarray:
        """Of one problem, by row: the cost of one more of a residual, or of one less of a slack."""
        equal, slack, jets = self.layout.terms.equal, self.layout.terms.slack, self.found.jets
        binds = jets[slack, 0] < _BINDS * np.linalg.norm(jets[slack, 1:], axis=1)
        # Taking out the equalities leaves a least-squares fit whose weights may not be negative.
        inverse = np.linalg.pinv(jets[equal, 1:])
        along = np.eye(len(inverse)) - inverse @ jets[equal, 1:]
        normals = jets[slack, 1:]
        limits = np.zeros(binds.size)
        while binds.any():
            limits[binds] = np.linalg.lstsq(along @ normals[binds].T, along @ jets[0, 1:], 1e-7)[0]
            if limits.min() >= 0:
                break
            binds[limits.argmin()], limits[:] = False, 0.0
        return np.r_[1.0, (limits @ normals - jets[0, 1:]) @ inverse, limits]


def solve(
    propagator: Propagator,
    problems: Problem,
    effort: Effort,
    rivals: Rivals | None = None,
    groups: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, Solutions]]:
    """The solutions of `problems`, in batches that have the same free unknowns, with their rows.

    Every leaf has a leading axis. A problem is given up if it falls behind the `rivals` of its
    entry in `groups`.
    """
    layout, numbers = propagator.numbers(problems)
    for shape, leg in zip(layout.shape.legs, layout.problem.legs, strict=True):
        require_in_order(shape.burns, leg.cuts.node_count, numbers[:, leg.cuts.coast])
    *fields, unit, _ = np.broadcast_arrays(*effort, problems.objective.unit, numbers[:, 0])
    if rivals is None or groups is None:
        rivals = Rivals(np.inf, np.full(len(numbers), np.inf))
        groups = np.arange(len(numbers))
    for rows in rows_alike(numbers[:, layout.scales] != 0):
        group = np.unique(groups[rows], return_inverse=True)[1]
        race = Race(group, np.full(rows.size, rivals.margin), rivals.best[groups[rows]], unit[rows])
        batch = numbers[rows], Effort._make(field[rows] for field in fields), race
        work = Linearising(layout, propagator.solver, free_in(layout, numbers[rows[0]]))
        world = propagator.world.common()
        if can_spread() and worth_spreading(rows.size):
            solved, found = share_out(functools.partial(_share, work, world), batch)
        else:
            with on_host():
                solved, found = minima(work, world, *batch)
        np.fmin.at(rivals.best, groups[rows], found.lowest * unit[rows])
        yield rows, Solutions(layout, solved, found)


def minima(
    work: Linearising, world: World, numbers: Rows, effort: Effort, race: Race
) -> tuple[Rows, Minimum]:
    """Each row's minimum, and its numbers there. It is traced if they and the `effort` are."""
    program = Transcription(work, world, numbers)
    found = minimise(program, effort, race)
    return program.at(found.x), found


def _share(work: Linearising, world: World, rows: tuple[Rows, Effort, Race]) -> Any:
    """`minima` of one device's rows. A GPU's are one compiled call, from guesses to optima."""
    numbers, effort, race = rows
    count = len(rows[0])
    race = race._replace(group=np.unique(race.group, return_inverse=True)[1])
    if on_cpu():
        with on_host():
            return minima(work, world, numbers, effort, race)
    taken = np.arange(_GPU_ROWS * -(-count // _GPU_ROWS))
    numbers, effort, race = jax.tree.map(
        lambda leaf: leaf.take(taken, 0, mode="clip"), (numbers, effort, race)
    )
    effort = effort._replace(iterations=np.where(taken < count, effort.iterations, -1))
    found = compiled(minima, work)(resident(world), numbers, effort, race)
    return jax.tree.map(lambda leaf: leaf[:count], found)
