"""What the optimiser is given, and what it gives back. Arrays have a row for each candidate."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ftjax.numerics.optimise.norms import Norms

PATIENCE = 60  # evaluations allowed to meet the equalities from a guess, or at the end


class Terms(NamedTuple):
    """How many jets of each kind follow the first, which is the cost.

    The `equalities` must be zero, and the `slacks` may not be negative. The `lengths` are of
    vectors at whose zero some term has a kink. Any other jets are carried along for the caller.
    """

    equalities: int
    slacks: int = 0
    lengths: int = 0

    @property
    def equal(self) -> slice:
        """The equalities' rows."""
        return slice(1, 1 + self.equalities)

    @property
    def slack(self) -> slice:
        """The slacks' rows."""
        return slice(1 + self.equalities, 1 + self.equalities + self.slacks)

    @property
    def rows(self) -> int:
        """How many rows the optimiser reads."""
        return 1 + self.equalities + self.slacks + self.lengths


class Program(Protocol):
    """Many candidates' nonlinear programs, each with `size` unknowns and `outputs` jets.

    If the cost is a sum of the lengths of vectors that are linear in x, those are its `norms`.
    """

    @property
    def norms(self) -> Norms | None: ...

    @property
    def size(self) -> int: ...

    @property
    def outputs(self) -> int: ...

    @property
    def terms(self) -> Terms: ...

    def __call__(self, candidates: np.ndarray, x: Any, wanted: Any = None) -> Any:
        """Those candidates' jets at their x: each term's value, and then its derivatives.

        Traced code cannot leave rows out, so it says which are `wanted`. The rest may be anything.
        """


class Effort(NamedTuple):
    """When to stop: the equalities' `residual`, the predicted `gain`, and the `iterations`.

    With zero iterations the equalities are only met, and with a negative count the candidate is
    skipped. A first residual under `leeway` is removed by a step that is not evaluated, if short.
    A guess that has not met the equalities in `patience` evaluations is given up. Curvature is a
    difference of gradients over a `probe`, which must be wide if those are differences too.
    """

    residual: Any
    gain: Any
    iterations: Any
    leeway: Any = 0.0
    patience: Any = PATIENCE
    probe: Any = 1e-6


class Race(NamedTuple):
    """Candidates of one `group` give up when they will not come within `margin` of its cheapest.

    That margin and the group's `best` earlier cost are in common units: a cost times its `unit`.
    """

    group: Any = 0
    margin: Any = np.inf
    best: Any = np.inf
    unit: Any = 1.0


class Minimum(NamedTuple):
    """The last `x` that met the equalities, with its `jets` and its slacks' `multipliers`.

    It is `optimal` if it converged. The `status` is OK if it keeps the inequalities too,
    NO_SOLUTION if it does not, and NOT_CONVERGED if no point met the equalities. If it gave up
    its race, `promise` is the cost that it was predicted to reach. `lowest` is the least cost of
    any feasible iterate.
    """

    x: Any
    jets: Any
    multipliers: Any
    optimal: Any
    promise: Any
    lowest: Any
    iterations: Any
    evaluations: Any
    status: Any
