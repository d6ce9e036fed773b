"""The state of one candidate's minimisation, in arrays that are padded to one of a few sizes."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.numerics.optimise.dense import times
from ftjax.numerics.optimise.descent import DampedDescent, Linearised
from ftjax.numerics.optimise.norms import Norms
from ftjax.numerics.optimise.program import Effort, Terms

FIRST_RADIUS = 0.3
PACE_SPAN = 4  # iterations over which the fall of the cost is measured


class Phase(enum.IntEnum):
    """Why a search has asked for its next points."""

    STARTING = 0  # to meet the equalities from the guess
    TRYING = 1  # to meet them again after a step
    HOLDING = 2  # to meet them in full at the end, with the limits that bind
    RETREATING = 3  # the same from the fallback point, after stalling at a kink of a limit
    CLOSING = 4  # the same without the limits, which conflict
    PROBING = 5  # to measure the curvature
    DONE = 6
    # These two begin and end within one step.
    MODELLING = 7
    STOPPING = 8


class Iterate(NamedTuple):
    """An `x` with its `jets`, and whether its residual's `size` has `met` the tolerance.

    A point is restored only as well as the next decision needs. Its jets are then carried along
    the `step` that would restore it further, which is right to first order.
    """

    x: Rows
    jets: Rows
    size: Scalar
    step: Rows
    met: Flag

    @property
    def values(self) -> Rows:
        """Each term's value after the `step`."""
        return self.jets[:, 0] + times(self.jets[:, 1:], self.step)


class Restoration(NamedTuple):
    """A `descent` onto the equalities, and the evaluations that it has `left`.

    A residual under `leeway` will do, if the next step would take nearly all of it out.
    """

    descent: DampedDescent
    left: Count
    leeway: Scalar


class Trust(NamedTuple):
    """The trust region, and the last `step` that was proposed in it from a point of this `merit`.

    `curvature` is the Lagrangian's Hessian, on the directions that keep the equalities. It was
    `probed` at this point, or else it is an older one that `predicted` the last gain well.
    `sensitivity` is the change of cost per unit of residual. The `duals` are those of the norms.
    """

    radius: Scalar
    curvature: Rows
    probed: Flag
    predicted: Flag
    sensitivity: Scalar
    multipliers: Rows
    duals: Rows
    penalties: Rows
    step: Rows
    merit: Scalar
    expected: Scalar


class Record(NamedTuple):
    """The search's results so far, as in `Minimum`, and its latest `costs`."""

    optimal: Flag
    promise: Scalar
    lowest: Scalar
    iterations: Count
    evaluations: Count
    costs: Rows


class Fallback(NamedTuple):
    """The latest `x` that was seen to keep the limits, if one `exists`, and which `bind` there."""

    exists: Flag
    x: Rows
    bind: Flag


class Ask(NamedTuple):
    """The `count` of `points` to evaluate next, and each term's weight in the Lagrangian.

    `better` is whether the last evaluation was the best of its restoration, and `moved` whether
    the search has accepted that restoration's best point.
    """

    count: Count
    points: Rows
    weights: Rows
    better: Flag
    moved: Flag


class Search(NamedTuple):
    """One candidate's state. It gives up if it is not predicted to come under `cost_bound`."""

    unknowns: Count
    terms: Terms
    norms: Norms
    effort: Effort
    cost_bound: Scalar
    phase: Count
    at: Iterate
    restoration: Restoration
    trust: Trust
    record: Record
    fallback: Fallback
    ask: Ask

    @classmethod
    def blank(cls, columns: int, rows: int) -> "Search":
        """A search that is about to start, with room for `columns` unknowns and `rows` terms."""
        x = np.zeros(columns)
        per_term = np.zeros(rows)
        square = np.zeros((columns, columns))
        jets = np.zeros((rows, 1 + columns))
        zero = np.float64(0)
        no = np.False_
        none = np.int32(0)
        descent = DampedDescent.begin(x, Linearised(jets, per_term > 0, per_term, none, x + 1))
        components = np.zeros(3 * -(-columns // 3))
        radius = np.float64(FIRST_RADIUS)
        infinite = np.float64(np.inf)
        return cls(
            unknowns=none,
            terms=Terms._make([none] * 3),
            norms=Norms(components, np.zeros((components.size, columns)), zero, none),
            effort=Effort(zero, zero, none, zero, none, zero),
            cost_bound=infinite,
            phase=np.int32(Phase.STARTING),
            at=Iterate(x, jets, infinite, x, no),
            restoration=Restoration(descent, none, zero),
            trust=Trust(
                radius=radius,
                curvature=square,
                probed=no,
                predicted=no,
                sensitivity=np.float64(1),
                multipliers=per_term,
                duals=components,
                penalties=per_term,
                step=x,
                merit=zero,
                expected=zero,
            ),
            record=Record(no, infinite, infinite, none, none, np.full(PACE_SPAN, np.nan)),
            fallback=Fallback(no, x, per_term > 0),
            ask=Ask(np.int32(1), square, per_term, no, no),
        )

    def is_in(self, phase: Phase) -> Flag:
        """Whether that is its phase."""
        return self.phase == phase.value

    @property
    def freedom(self) -> Count:
        """How many directions keep the equalities."""
        return jnp.maximum(self.unknowns - self.terms.equalities, 0)

    @property
    def equal(self) -> Flag:
        """Which rows are equalities."""
        return self._rows(1, self.terms.equalities)

    @property
    def slack(self) -> Flag:
        """Which rows are slacks."""
        return self._rows(1 + self.terms.equalities, self.terms.slacks)

    @property
    def lengths(self) -> Flag:
        """Which rows are lengths."""
        return self._rows(1 + self.terms.equalities + self.terms.slacks, self.terms.lengths)

    def _rows(self, first: Count, count: Count) -> Flag:
        rows = np.arange(len(self.at.jets), dtype=np.int32)
        return (rows >= first) & (rows < first + count)
