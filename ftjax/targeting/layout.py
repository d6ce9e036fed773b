"""What problems of one shape share: where their numbers go in a vector, and their terms' rows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Rows
from ftjax.numerics.optimise.program import Terms
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import Packing, pack
from ftjax.targeting.links import Shape
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Evaluation, LeastDv, Trajectory, terms_of


class Given(NamedTuple):
    """Every number that an evaluation may be differentiated in. `forces` are a world's."""

    problem: Problem
    gms: Rows
    forces: Rows


class Part(NamedTuple):
    """Some of the given numbers: their `packing` as a record, and their `slots` among all."""

    packing: Packing
    slots: np.ndarray


class Layout:
    """That of the `Given` numbers of this `packing`.

    An evaluation gives the cost, the equalities (defects first), the slacks and the trajectory.
    The parts that its compiled code reads are kept small, so that more layouts share that code.
    """

    def __init__(self, packing: Packing[Given]) -> None:
        self.packing, self.problem = packing, packing.slots.problem
        self._blank = packing.unpack(np.zeros(packing.size))
        unknowns = list(filter(is_unknown, jax.tree.leaves(self.problem, is_unknown)))
        self.unknowns, self.scales = map(pack, zip(*unknowns, strict=True))
        self.shape = Shape.of(self.problem)
        self.trajectory = Packing.of(
            blank_trajectory(self.shape.burns, len(self.problem.cuts.coast))
        )
        self.flight = self._part(lambda given: given._replace(problem=_bare(given.problem)))
        self.judging = self._part(lambda given: _as_terms_see_it(given.problem))

    @functools.cached_property
    def terms(self) -> Terms:
        """How many there are of each kind. The lengths are the trajectory's first rows."""
        defects, problem = np.zeros(3 * len(self.shape.leads)), self._blank.problem
        whole = Evaluation(self.trajectory.unpack(np.zeros(self.trajectory.size)), problem, defects)
        _, equalities, slacks = jax.eval_shape(terms_of, _as_terms_see_it(problem), whole)
        summed = isinstance(problem.objective, LeastDv)  # and so given to the solver as norms
        return Terms(equalities.size, slacks.size, 0 if summed else self.shape.burns)

    @property
    def rows(self) -> int:
        """How many numbers an evaluation gives."""
        return self.terms.slack.stop + self.trajectory.size

    def problem_of(self, numbers: np.ndarray) -> Problem:
        """The problem with these given `numbers`."""
        return self.packing.unpack(numbers).problem

    def _part(self, select: Callable[[Given], Any]) -> Part:
        return Part(Packing.of(select(self._blank)), pack(select(self.packing.slots)))


layout_of = functools.lru_cache(maxsize=256)(Layout)


def trajectory_in(packing: Packing[Trajectory], values: Rows) -> Trajectory:
    """The trajectory in the `values` of one evaluation, which end with it."""
    trajectory = packing.unpack(values[-packing.size :])
    # The solver's last step is taken on trust, and may carry a vanishing burn past zero.
    sign = arrays_for(values).where(trajectory.dv < 0, -1.0, 1.0)
    return trajectory._replace(
        dv=sign * trajectory.dv,
        duration=sign * trajectory.duration,
        direction=sign[:, None] * trajectory.direction,
    )


def blank_trajectory(burns: int, cuts: int) -> Trajectory:
    """A trajectory of zeros, of the shapes that so many `burns` and `cuts` give."""
    return Trajectory._make(
        map(np.zeros, (*[burns] * 5, *[(burns, 3)] * 3, 2 * burns + cuts - 1, ()))
    )


def is_unknown(node: Any) -> bool:
    """For `is_leaf`."""
    return isinstance(node, Unknown)


def _bare(problem: Any) -> Problem:
    return problem._replace(objective=None, constraints=())


def _as_terms_see_it(problem: Any) -> Problem:
    if any(term.reads_all for term in (problem.objective, *problem.constraints)):
        return problem
    unread = dict.fromkeys(("origin", "target", "burns", "departure", "floors", "lowered"))
    return problem._replace(cuts=problem.cuts._replace(nodes=None), **unread)
