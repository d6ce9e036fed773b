"""The optima of many problems, each from its own guess."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.status import Status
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
    """Jobs of which only the cheapest is wanted, and any within a `margin` of it.

    That, and the `best` cost that any has reached, are in the units of their objective.
    """

    def __init__(self, margin: float, best: float = np.inf) -> None:
        self.margin, self.best = margin, best


class Job(NamedTuple):
    """A `problem` to solve from its guess. It is given up if it falls behind its `rivals`."""

    problem: Problem
    effort: Effort
    rivals: Rivals | None = None


class Solution:
    """Where the solver left a problem. `status` and `optimal` are as for `Minimum`."""

    def __init__(self, layout: Layout, numbers: np.ndarray, found: Minimum) -> None:
        self.layout, self.numbers, self.found = layout, numbers, found
        self.status, self.optimal = Status(found.status), bool(found.optimal)

    @functools.cached_property
    def problem(self) -> Problem:
        """The problem, with the values that were found for its unknowns."""
        return self.layout.problem_of(self.numbers)

    def value(self, field: Callable[[Problem], Any]) -> Any:
        """One `field` of `problem`, as floats, without making the whole of that."""
        return self.numbers[field(self.layout.problem)]

    def part(self, field: Callable[[Problem], Any]) -> Any:
        """The same for a field that is a record."""
        return jax.tree.map(self.numbers.__getitem__, field(self.layout.problem))

    @property
    def slack(self) -> np.ndarray:
        """That of every inequality, in the order of the constraints."""
        return self.found.jets[self.layout.terms.slack, 0]

    @functools.cached_property
    def trajectory(self) -> Trajectory:
        """The burns that those give."""
        return trajectory_in(self.layout.trajectory, self.found.jets[:, 0])

    @property
    def cut_times(self) -> np.ndarray:
        """Seconds from the epoch to each match point and node in turn."""
        cuts, trajectory = self.problem.cuts, self.trajectory
        anchors = (trajectory.ignition + trajectory.delay)[[0, -1]]
        if nodes := cuts.nodes:
            tied = trajectory.ignition[cuts.coast[1::2] + 1]
            anchors = np.insert(anchors, 1, np.where(nodes.tied, tied, nodes.time.value))
        return np.stack([anchors[:-1] + cuts.share * np.diff(anchors), anchors[1:]], 1).ravel()[:-1]

    @property
    def multipliers(self) -> tuple[np.ndarray, np.ndarray]:
        """The cost of one more of each equality's residual, and of one less of each slack."""
        equal, slack, jets = self.layout.terms.equal, self.layout.terms.slack, self.found.jets
        binds = jets[slack, 0] < _BINDS * np.linalg.norm(jets[slack, 1:], axis=1)
        # Taking out the equalities leaves a least-squares fit whose weights may not be negative.
        inverse = np.linalg.pinv(jets[equal, 1:])
        along, normals = np.eye(len(inverse)) - inverse @ jets[equal, 1:], jets[slack, 1:]
        limits = np.zeros(binds.size)
        while binds.any():
            limits[binds] = np.linalg.lstsq(along @ normals[binds].T, along @ jets[0, 1:], 1e-7)[0]
            if limits.min() >= 0:
                break
            binds[limits.argmin()], limits[:] = False, 0.0
        return (limits @ normals - jets[0, 1:]) @ inverse, limits


def solve(setting: Propagator, jobs: Sequence[Job]) -> list[Solution]:
    """Each job's solution. Those of one shape are solved together."""
    groups = defaultdict(list)
    for index, job in enumerate(jobs):
        layout, numbers = setting.numbers(job.problem)
        groups[layout, (numbers[layout.scales] != 0).tobytes()].append((index, numbers))
    solutions = {}
    for (layout, _), members in groups.items():
        indices, rows = zip(*members, strict=True)
        own, numbers = [jobs[index] for index in indices], np.array(rows)
        cuts = layout.problem.cuts
        require_in_order(layout.shape.burns, cuts.node_count, numbers[:, cuts.coast])
        work = Linearising(layout, setting.solver, free_in(layout, numbers[0]))
        effort, race = Effort._make(np.array([job.effort for job in own]).T), _race(own)
        given = work, setting.world.common()
        if can_spread() and worth_spreading(len(own)):
            numbers, found = share_out(functools.partial(_share, *given), (numbers, effort, race))
        else:
            with on_host():
                numbers, found = minima(*given, numbers, effort, race)
        for job, index, solved, *minimum in zip(own, indices, numbers, *found, strict=True):
            solutions[index] = Solution(layout, solved, Minimum(*minimum))
            if job.rivals:
                reached = solutions[index].found.lowest * job.problem.objective.unit
                job.rivals.best = min(job.rivals.best, reached)
    return [solutions[index] for index in range(len(jobs))]


def minima(
    work: Linearising, world: World, numbers: Rows, effort: Effort, race: Race
) -> tuple[Rows, Minimum]:
    """Each row's minimum, and its numbers there. It is traced if they and the `effort` are."""
    program = Transcription(work, world, numbers)
    found = minimise(program, effort, race)
    return program.at(found.x), found


def _share(work: Linearising, world: World, rows: tuple[Rows, Effort, Race]) -> Any:
    """`minima` of one device's rows. A GPU's are one compiled call, from guesses to optima."""
    (numbers, effort, race), count = rows, len(rows[0])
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


def _race(jobs: Sequence[Job]) -> Race:
    groups: dict[Rivals, int] = {}
    rows = []
    for k, job in enumerate(jobs):
        rivals = job.rivals or Rivals(np.inf)
        rows.append(
            (groups.setdefault(rivals, k), rivals.margin, rivals.best, job.problem.objective.unit)
        )
    return Race._make(map(np.array, zip(*rows, strict=True)))
