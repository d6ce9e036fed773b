"""Problems of one shape as a nonlinear program: from the unknowns to every term's exact jets."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.inputs import is_traced
from ftjax.core.types import Rows
from ftjax.forces.world import World
from ftjax.numerics.optimise.norms import Norms
from ftjax.numerics.optimise.program import Terms
from ftjax.numerics.packing import Packing, with_columns
from ftjax.targeting.layout import Given, Layout, layout_of
from ftjax.targeting.linearise import Evaluator, Linearising
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import LeastDv


class Propagator(NamedTuple):
    """What a batch of problems is flown in."""

    world: World
    solver: str

    def without_fields(self) -> "Propagator":
        """The same in the cheap world."""
        return self._replace(world=self.world.without_fields())

    def numbers(self, problem: Problem) -> tuple[Layout, np.ndarray]:
        """The layout of `problem`, and its given numbers."""
        leaves, structure = jax.tree.flatten(Given(problem, np.array(self.world.gms), np.zeros(0)))
        leaves = list(map(np.asarray, leaves))
        kinds = tuple([(leaf.shape, leaf.dtype) for leaf in leaves])
        return layout_of(Packing(structure, kinds)), np.concatenate(leaves, axis=None)


class Transcription:
    """A `Program` of the problems with these rows of `numbers`, which may be traced.

    x is the change in the unknowns that are free, in units of their scales. The jets are as
    `Layout` has them.
    """

    def __init__(self, work: Linearising, world: World, numbers: Rows) -> None:
        layout, free = work.layout, list(work.free)
        self._numbers, self._scales = numbers, numbers[:, layout.scales[free]]
        self._unknowns, self._layout, self.size = layout.unknowns[free], layout, len(free)
        self._evaluate = Evaluator(work, world, traced=is_traced(numbers))

    @classmethod
    def of(cls, setting: Propagator, problem: Problem) -> "Transcription":
        """That of one problem."""
        layout, numbers = setting.numbers(problem)
        work = Linearising(layout, setting.solver, free_in(layout, numbers))
        return cls(work, setting.world.common(), numbers[None])

    @property
    def outputs(self) -> int:
        """How many jets an evaluation gives."""
        return self._layout.rows

    @property
    def terms(self) -> Terms:
        """The layout's."""
        return self._layout.terms

    @property
    def norms(self) -> Norms | None:
        """The burns' Δv vectors, if the cost is their total."""
        objective, slots = self._layout.problem.objective, self._layout.problem.burns.dv.value
        if not isinstance(objective, LeastDv):
            return None
        scale, moves = self._numbers[:, objective.scale], slots.reshape(-1, 1) == self._unknowns
        return Norms(
            values=self._numbers[:, slots.ravel()] / scale[:, None],
            slopes=moves[None] * (self._scales / scale[:, None])[:, None],
            smoothing=self._numbers[:, objective.smoothing] / scale,
            count=len(slots),
        )

    def at(self, x: Rows, candidates: Any = slice(None)) -> Rows:
        """Those candidates' numbers at their x."""
        numbers, change = self._numbers[candidates], self._scales[candidates] * x
        return with_columns(numbers, self._unknowns, numbers[:, self._unknowns] + change)

    def __call__(self, candidates: np.ndarray, x: Rows, wanted: Any = None) -> Rows:
        return self._evaluate(self.at(x, candidates)[:, None], wanted)[:, 0]


def free_in(layout: Layout, numbers: np.ndarray) -> tuple[int, ...]:
    """Which of the layout's unknowns are free."""
    return tuple(np.flatnonzero(numbers[layout.scales]).tolist())
