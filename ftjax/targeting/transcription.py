"""Problems of one shape as a nonlinear program: from the unknowns to every term's exact jets."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.inputs import is_traced
from ftjax.core.types import Rows
from ftjax.forces.world import World
from ftjax.numerics.optimise.norms import Norms
from ftjax.numerics.optimise.program import Terms
from ftjax.numerics.packing import pack_rows, with_columns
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

    def numbers(self, problems: Problem) -> tuple[Layout, np.ndarray]:
        """The layout of `problems`, whose leaves have a leading axis, and each one's numbers."""
        packing, numbers = pack_rows(Given(problems, np.array([self.world.gms]), np.zeros((1, 0))))
        return layout_of(packing), numbers


class Transcription:
    """A `Program` of the problems with these rows of `numbers`, which may be traced.

    x is the change in the unknowns that are free, in units of their scales. The jets are as
    `Layout` has them.
    """

    def __init__(self, work: Linearising, world: World, numbers: Rows) -> None:
        layout = work.layout
        free = list(work.free)
        self._numbers, self._scales = numbers, numbers[:, layout.scales[free]]
        self._unknowns = layout.unknowns[free]
        self._layout = layout
        self.size = len(free)
        self._evaluate = Evaluator(work, world, traced=is_traced(numbers))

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
        objective = self._layout.problem.objective
        slots = np.concatenate([leg.burns.dv.value for leg in self._layout.problem.legs])
        if not isinstance(objective, LeastDv):
            return None
        slots = slots[objective.first :]
        scale = self._numbers[:, objective.scale]
        moves = slots.reshape(-1, 1) == self._unknowns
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
