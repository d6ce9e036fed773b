"""What problems of one shape share: where their numbers go in a vector, and their terms' rows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Rows
from ftjax.numerics.optimise.program import Terms
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import Packing, pack
from ftjax.targeting.links import Shape
from ftjax.targeting.probes import Collector
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Evaluation, LeastDv, Trajectory, Values, values_of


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
        self.trajectory = Packing.of(self.shape.blank())
        self.flight = self._part(lambda given: given._replace(problem=_bare(given.problem)))
        self.whole = self._part(lambda given: given)
        self.judging = self._part(lambda given: _as_terms_see_it(given.problem))

    @property
    def values(self) -> Values:
        """The rows of an evaluation that each term has."""
        return self._evaluated[0]

    @property
    def probes(self) -> int:
        """How many its terms fly."""
        return self._evaluated[1]

    @functools.cached_property
    def _evaluated(self) -> tuple[Values, int]:
        collector = Collector()

        def evaluated(problem: Problem) -> Values:
            legs = blank_legs(problem, self.shape)
            return values_of(
                problem, self.shape.blank(), [leg._replace(fly=collector) for leg in legs]
            )

        shapes = jax.eval_shape(evaluated, _as_terms_see_it(self._blank.problem))
        return Packing.of(shapes).slots, collector.count

    @functools.cached_property
    def terms(self) -> Terms:
        """How many there are of each kind. The lengths are the trajectory's first rows."""
        equalities = pack([self.values.defects, self.values.equalities]).size
        slacks = pack([np.zeros(0), self.values.slacks]).size
        summed = isinstance(self.problem.objective, LeastDv)  # and so given to the solver as norms
        return Terms(equalities, slacks, 0 if summed else self.shape.burns)

    @property
    def rows(self) -> int:
        """How many numbers an evaluation gives."""
        return self.terms.slack.stop + self.trajectory.size

    def _part(self, select: Callable[[Given], Any]) -> Part:
        return Part(Packing.of(select(self._blank)), pack(select(self.packing.slots)))


layout_of = functools.lru_cache(maxsize=256)(Layout)


def trajectory_in(packing: Packing[Trajectory], values: Rows) -> Trajectory:
    """The trajectory in the `values` of an evaluation, which end with it."""
    trajectory = packing.unpack(values[..., -packing.size :])
    # The solver's last step is taken on trust, and may carry a vanishing burn past zero.
    sign = arrays_for(values).where(trajectory.dv < 0, -1.0, 1.0)
    return trajectory._replace(
        dv=sign * trajectory.dv,
        duration=sign * trajectory.duration,
        direction=sign[..., None] * trajectory.direction,
    )


def blank_legs(problem: Problem, shape: Shape) -> list[Evaluation]:
    """Evaluations of zeros, from which to learn how many numbers a term gives."""
    parts = zip(shape.parted(shape.blank()), problem.legs, shape.legs, strict=True)
    return [
        Evaluation(
            jax.tree.map(jnp.asarray, part), problem, leg, jnp.zeros(3 * len(own.leads)), 0.0, k
        )
        for k, (part, leg, own) in enumerate(parts)
    ]


def is_unknown(node: Any) -> bool:
    """For `is_leaf`."""
    return isinstance(node, Unknown)


def _bare(problem: Any) -> Problem:
    legs = tuple(leg._replace(constraints={}) for leg in problem.legs)
    return problem._replace(legs=legs, objective=None, constraints={})


def _as_terms_see_it(problem: Any) -> Problem:
    constraints = (term for leg in problem.legs for term in leg.constraints.values())
    if (
        any(term.reads_all for term in (problem.objective, *constraints))
        or Shape.of(problem).steered
    ):
        return problem
    unread = dict.fromkeys(("origin", "target", "burns", "lowered", "unload"))
    legs = tuple(leg._replace(cuts=leg.cuts._replace(nodes=None), **unread) for leg in problem.legs)
    return problem._replace(legs=legs, departure=None, floors=None)
