"""Terms that are a user's own functions of a trial."""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any, ClassVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.records import State
from ftjax.core.types import Rows, Scalar
from ftjax.targeting.probes import Collector, Probes
from ftjax.targeting.terms import Constraint, Evaluation, Objective
from ftjax.targeting.trial import Dynamics, Frames, trial_of

_MARGIN = 1e-7  # of a scaled constraint, so that rounding never breaks it
_MOST_VALUES = 1000


class View(eqx.Module):
    """How a term makes its trial."""

    dynamics: Dynamics
    frames: Frames = eqx.field(static=True)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class OwnFunction:
    """A user's `function` of a trial, which gives so many `values`.

    Two are equal if they trace alike. So a new lambda compiles nothing, and a function whose
    globals have changed is not mistaken for its old self. It may fly `probes`, unless one depends
    on where another ends.
    """

    function: Callable[..., Any] = dataclasses.field(compare=False)
    trace: bytes
    values: int
    probes: bool

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], view: View, blank: Evaluation
    ) -> "OwnFunction":
        """`function`, for trials of the shape of a `blank` leg. `name` is its argument's."""

        def values(nudge: Scalar, view: View, leg: Evaluation) -> tuple[Rows, list[Probes]]:
            collector = Collector()

            def fly(probes: Probes) -> tuple[Rows, Rows]:
                r, v = collector(probes)
                return r + nudge, v + nudge

            trial = trial_of(view.frames, view.dynamics, leg._replace(index=blank.index, fly=fly))
            return _flat(function(trial)), collector.asked

        # Tracing the flights of `state_at` would take longer than the whole plan.
        view = View(_Still(**vars(view.dynamics)), view.frames)
        try:
            traced = jax.make_jaxpr(values)(0.0, view, blank._replace(index=cast(int, None)))
        except Exception as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise ValueError(
                f"{name} fails on a trial of {len(view.frames)} burns: {cause}. "
                "Write it with jax.numpy, with no `if` on its numbers, for any count of burns."
            ) from error
        (count,) = traced.out_avals[0].shape
        if not 0 < count <= (1 if name == "objective" else _MOST_VALUES):
            raise ValueError(
                f"{name} gives {count} numbers. An objective gives one, and a constraint from one "
                f"to {_MOST_VALUES:,}."
            )
        digest = hashlib.sha256(str(traced.jaxpr).encode())
        for constant in _constants(traced):
            digest.update(np.asarray(constant).tobytes())
        return cls(function, digest.digest(), count, not any(_from_first(traced.jaxpr)[1:]))

    def __call__(self, view: View, leg: Evaluation) -> Rows:
        leg = leg if self.probes else leg._replace(fly=None)
        return _flat(self.function(trial_of(view.frames, view.dynamics, leg)))


class _Still(Dynamics):
    """Dynamics that only have the shape of a flight."""

    def table(self, body: str) -> Any:
        return self

    def state(self, t: Scalar, offset: Scalar = 0.0) -> tuple[Rows, Rows]:
        vector = jnp.stack([t + offset] * 3)
        return vector, vector

    def fly(self, start: State, t: Scalar, *_: Any) -> State:
        return State(t, t * start.r, t * start.v, start.mass)


def _flat(result: Any) -> Rows:
    leaves = list(map(jnp.asarray, jax.tree.leaves(result)))
    if not all(jnp.issubdtype(leaf.dtype, jnp.number) for leaf in leaves):
        raise TypeError("it gives true or false, and must give a number that says by how much")
    return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, leaves)])


def _from_first(jaxpr: Any) -> list[bool]:
    """Which of its results may depend on its first argument."""
    reached = {id(jaxpr.invars[0])}
    for operation in jaxpr.eqns:
        if reached.intersection(map(id, operation.invars)):
            reached.update(map(id, operation.outvars))
    return [id(result) in reached for result in jaxpr.outvars]


def _constants(traced: Any) -> list[Any]:
    """The arrays in a closed jaxpr and in those inside it, which its text leaves out."""
    found = list(getattr(traced, "consts", ()))
    for operation in getattr(traced, "jaxpr", traced).eqns:
        found += [given.val for given in operation.invars if hasattr(given, "val")]
        inner = jax.tree.leaves(list(operation.params.values()))
        found += [x for part in inner if hasattr(part, "eqns") for x in _constants(part)]
    return found


class OwnObjective(Objective):
    """A user's function, in units of `scale`."""

    reads_all: ClassVar[bool] = True

    function: OwnFunction
    view: View
    scale: Rows

    def value(self, cost: Scalar) -> Scalar:
        return cost * self.scale[..., 0]

    def cost(self, leg: Evaluation) -> Scalar:
        return (self.function(self.view, leg) / self.scale)[0]


class OwnConstraint(Constraint):
    """A user's function, none of whose values may be negative, each in units of its `scale`."""

    reads_all: ClassVar[bool] = True

    function: OwnFunction
    view: View
    scale: Rows

    def slack(self, leg: Evaluation) -> Rows:
        return self.function(self.view, leg) / self.scale - _MARGIN
