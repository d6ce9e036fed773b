"""`optimise_design`: an optax optimiser over a design whose cost goes through plans."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import as_count
from ftjax.core.time import Date
from ftjax.core.types import Scalar
from ftjax.mission.plan import Plan
from ftjax.mission.planner import plan
from ftjax.places.given import AnyPlace
from ftjax.planning.costs import BURN
from ftjax.sensitivity.gradients import differentiable
from ftjax.sensitivity.optimum import Optimum

_FOLLOWED = {"ship", "model", "via", "min_coast", "keep_out", "max_flight", "arrive_by"}
_MOST_STEPS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Descent:
    """Every step's design, stacked in `designs`, and its cost.

    `plans` are the latest, one for each call of `solve`. They were made at the steps in `planned`.
    """

    designs: Any
    costs: np.ndarray
    plans: tuple[Plan, ...]
    planned: tuple[int, ...]

    @property
    def best(self) -> Any:
        """The design of the least cost."""
        return jax.tree.map(lambda rows: rows[self.costs.argmin()], self.designs)


def optimise_design(
    cost: Callable[[Any, Callable[..., Optimum]], Scalar],
    design: Any,
    optimiser: Any,
    steps: int,
    *,
    replan_every: int | None = None,
) -> Descent:
    """Move `design`, a pytree of floats, down `cost(design, solve)` by an optax `optimiser`.

    `solve` takes the arguments of `plan`, and gives an `Optimum`. The places, `ship`, `model`,
    `via`, `min_coast`, `keep_out`, `max_flight` and `arrive_by` may depend on the design. `cost`
    may call it several times, in one order. It plans again when an optimum is lost or a burn
    vanishes, and every `replan_every` steps, in case another route has become the cheaper.
    """
    import optax  # which takes a third of a second

    steps = as_count("steps", steps, 1, _MOST_STEPS)
    every = as_count(
        "replan_every", steps if replan_every is None else replan_every, 1, _MOST_STEPS
    )
    if not callable(cost) or not hasattr(optimiser, "update"):
        raise ValueError("cost or optimiser is amiss. Give a function, and one as from optax.adam.")
    design = jax.tree.map(jnp.float64, design)
    plans = _Plans(cost)
    state = optimiser.init(design)
    history = []
    planned = []
    for step in range(steps):
        found = None if step % every == 0 else plans.slope(design)
        if found is None or not found[2]:
            plans.renew(design)
            planned.append(step)
            found = plans.slope(design)
        value, slope, _ = found
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((value, slope))):
            raise ValueError(
                f"cost or its slope is not finite at step {step}, for the design {design}. "
                "Take smaller steps, or bound the design."
            )
        history.append((design, value))
        change, state = optimiser.update(slope, state, design)
        design = optax.apply_updates(design, change)
    designs, costs = jax.tree.map(lambda *rows: np.array(rows), *history)
    return Descent(designs, costs, tuple(plans.latest), tuple(planned))


class _Plans:
    """The plans that a `cost` goes through."""

    def __init__(self, cost: Callable[..., Scalar]) -> None:
        self._cost = cost
        self._again = list[Callable[..., Optimum]]()
        self.latest: list[Plan] = []

    def renew(self, design: Any) -> None:
        """Plan each afresh."""
        self.latest, self._again = [], []

        def solve(origin: AnyPlace, target: AnyPlace, date: Date, **options: Any) -> Optimum:
            if not (found := plan(origin, target, date, **options)).ok:
                raise ValueError(f"The design {design} has no plan. {found.reason}")
            self.latest.append(found)
            self._again.append(differentiable(found))
            return self._again[-1]()

        self._cost(design, solve)

    def slope(self, design: Any) -> tuple[Scalar, Any, bool]:
        """The cost, its gradient, and whether each plan still has its optimum and all its burns."""

        def cost(design: Any) -> tuple[Scalar, list[Optimum]]:
            calls = itertools.count()
            found = []

            def solve(origin: AnyPlace, target: AnyPlace, date: Date, **options: Any) -> Optimum:
                changes = {name: options[name] for name in _FOLLOWED & options.keys()}
                found.append(self._again[next(calls)](origin=origin, target=target, **changes))
                return found[-1]

            return self._cost(design, solve), found

        # Without jit the gradient runs on the solver that the plans have compiled already.
        (value, found), slope = jax.value_and_grad(cost, has_aux=True)(design)
        return value, slope, all(own.ok and own.burn_dv.min() > BURN * own.dv for own in found)
