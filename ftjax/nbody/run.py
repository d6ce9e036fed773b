"""The record of a run: its samples and diagnostics, and the ways to go on from it."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ftjax.core.derivatives import differentiable_only_if
from ftjax.core.inputs import is_traced
from ftjax.core.process import require_working_jax
from ftjax.core.pytree import Printable
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.time import Date, as_time
from ftjax.core.types import Count, Flag, Scalar
from ftjax.nbody import dynamics, schedule
from ftjax.nbody.checks import check_memory, one_number
from ftjax.nbody.pairs import Pairs
from ftjax.nbody.state import Accuracy, Clock, Cursor, Mergers, Scheme, Snapshots
from ftjax.nbody.symplectic import WEIGHTS
from ftjax.nbody.system import System
from ftjax.twobody.elements import Elements, elements_from_state


class Approaches(Printable):
    """The least `distance` (km) between bodies i and j, and its time `t`, each at [i, j]."""

    distance: Float[Array, "bodies bodies"]
    t: Float[Array, "bodies bodies"]


class Run(Result):
    """Snapshots of `system` at the times `t` (s): positions `r` (km) and velocities `v` (km/s).

    A merged body moves with the one that absorbed it. Snapshots past a failure are NaN.
    `steps` counts every step tried.
    """

    t: Float[Array, " samples"]
    r: Float[Array, "samples bodies 3"]
    v: Float[Array, "samples bodies 3"]
    mergers: Mergers
    steps: Count
    status: Count
    system: System
    _closest: Approaches  # for each listed pair
    _owner: Array
    _step: Scalar
    _clock: Clock
    _accuracy: Accuracy
    _cursor: Cursor
    _scheme: Scheme = eqx.field(static=True)

    @property
    def names(self) -> tuple[str, ...]:
        """The bodies' names, in the order of the arrays."""
        return self.system.names

    @property
    def closest(self) -> Approaches:
        """Each pair's closest approach over every step, whether sampled or not."""
        return _tables(self._scheme.pairs, self._closest)

    @property
    def masses(self) -> Float[Array, "samples bodies"]:
        """kg at each sample. Only a merger changes them."""
        return _at_samples(_masses, self.system, self._owner, self.r, self.v)

    @property
    def energy(self) -> Float[Array, " samples"]:
        """kg·km²/s² (MJ) of motion, of Newton's potential and of oblateness."""
        return _at_samples(dynamics.energy, self.system, self._owner, self.r, self.v)

    @property
    def momentum(self) -> Float[Array, "samples 3"]:
        """kg·km/s."""
        return (self.masses[..., None] * self.v).sum(axis=-2)

    @property
    def angular_momentum(self) -> Float[Array, "samples 3"]:
        """kg·km²/s about the origin."""
        return (self.masses[..., None] * jnp.cross(self.r, self.v)).sum(axis=-2)

    def elements(self, body: str | int, about: str | int) -> Elements:
        """The osculating orbit of `body` about another at each sample."""
        own = self.system.index(body)
        centre = self.system.index(about)
        masses = self.masses
        mu = jnp.expand_dims(self.system.G, -1) * (masses[..., own] + masses[..., centre])
        r, v = (x[..., own, :] - x[..., centre, :] for x in (self.r, self.v))
        return elements_from_state(mu, r, v)

    @property
    def final(self) -> System:
        """The system at the end, without the bodies that were absorbed."""
        self._check_single("final")
        return self._sample(-1)

    def at(self, t: Date) -> System:
        """The system at any time inside the run, flown again from the sample before it."""
        self._check_single("at")
        t = one_number("t", as_time(t, calendar=False), "s")
        if is_traced((t, self.t)):
            raise ValueError(
                "`at` needs plain numbers. Under a trace, simulate to t and use .final."
            )
        times = np.asarray(self.t)
        sense = float(self._clock.sense)
        if not sense * times[0] <= sense * t <= sense * times[-1]:
            raise ValueError(
                f"t is {t:.15g} s. Give a time in the run, {times[0]:.15g} to {times[-1]:.15g} s."
            )
        system = self._sample(int(np.searchsorted(sense * times, sense * t, side="right")) - 1)
        if t == system.t:
            return system
        scheme = scheme_for(system, self._scheme.method, self._scheme.collisions, False, False)
        rest = launch(scheme, system, t - system.t, self._step, self._accuracy, 2, True)
        return rest.final.replace(t=t)

    def extend(
        self, duration: Scalar, *, samples: int | None = None, progress: bool = True
    ) -> "Run":
        """This run and `duration` seconds more of it, as if it had never stopped.

        `samples` counts both ends of the new part, as in `evolve`.
        """
        self._check_single("extend")
        duration = one_number("duration", duration, "s")
        if not is_traced((duration, self._clock)) and duration * self._clock.sense <= 0:
            raise ValueError(
                f"duration is {duration:g} s, which does not carry this run on. "
                "Give the sign that it had, or evolve its .final."
            )
        settings = self._step, self._accuracy, samples, progress
        more = launch(self._scheme, self.system, duration, *settings, earlier=self)

        def series(run: Run) -> tuple[Array, ...]:
            return run.t, run.r, run.v, run._owner

        joined = [
            jnp.concatenate([a, b[1:]]) for a, b in zip(series(self), series(more), strict=True)
        ]
        return eqx.tree_at(series, more, joined)

    def _sample(self, index: int) -> System:
        system = self.system
        r = self.r[index]
        v = self.v[index]
        if not is_traced((r, v)) and not (np.isfinite(r).all() and np.isfinite(v).all()):
            raise ValueError(f"The run failed before that time. {self.message}")
        moment = {"t": self.t[index], "r": r, "v": v}
        if not self._scheme.collisions:
            return system.replace(**moment)
        if is_traced(self._owner):
            raise ValueError(
                "Under a trace, mergers leave the count of bodies unknown. Use .r, .v and .masses."
            )
        owner = np.asarray(self._owner[index])
        alive = owner == np.arange(len(owner))
        holds = np.flatnonzero(alive)[:, None] == owner[None]
        grown = holds.sum(axis=1) > 1
        survivors = system.remove(*(self.names[k] for k in np.flatnonzero(~alive)))
        return survivors.replace(
            **moment | {"r": r[alive], "v": v[alive]},
            masses=holds @ system.masses,
            radii=jnp.where(grown, jnp.cbrt(holds @ system.radii**3), survivors.radii),
        )

    def _check_single(self, name: str) -> None:
        if self.t.ndim > 1:
            raise ValueError(
                f"This run is an ensemble of shape {self.t.shape[:-1]}. Use .{name} inside the "
                "function given to jax.vmap, or pick one run with jax.tree.map."
            )


def scheme_for(
    system: System, method: str, collisions: bool, between_steps: bool, particle_pairs: bool
) -> Scheme:
    """What to compile. A contact and an adaptive step both need the inside of a step searched."""
    every = particle_pairs or is_traced(system.masses)
    sources = range(len(system)) if every else np.flatnonzero(system.masses).tolist()
    check_memory(0, len(system), len(sources) * (2 * len(system) - len(sources) - 1) // 2)
    pairs = Pairs(len(system), tuple(sources))
    collisions = collisions and len(pairs) > 0
    return Scheme(method, pairs, collisions, between_steps or collisions or method not in WEIGHTS)


def launch(
    scheme: Scheme,
    system: System,
    duration: Scalar,
    step: Scalar,
    accuracy: Accuracy,
    samples: int | None,
    progress: bool,
    earlier: Run | None = None,
) -> Run:
    """Fly `system` from its start, or from where an `earlier` run of it ended."""
    require_working_jax()
    origin: Scalar = np.float64(0.0)
    cursor = None
    if earlier is not None:
        origin = earlier._clock.origin + earlier._clock.span
        cursor = earlier._cursor._replace(tick=np.int64(0))
    clock, marks = schedule.lay_out(scheme, origin, duration, step, samples)
    undoes_kick = _undoes_kick(system, clock)
    if not is_traced(undoes_kick) and undoes_kick:
        raise ValueError(
            f"duration is {duration:g} s, which runs back over a kick. Stop after the kick, or "
            "drop it with system.replace(kicks=())."
        )
    invalid = (
        undoes_kick if earlier is None else undoes_kick | (clock.sense != earlier._clock.sense)
    )
    cursor, states = schedule.fly(scheme, system, clock, accuracy, cursor, marks, progress)
    fixed = scheme.method in WEIGHTS
    results, status = _outcome(
        scheme.pairs,
        fixed,
        system.t,
        system.G * system.masses,
        clock,
        accuracy,
        marks,
        invalid,
        cursor,
        states,
    )
    return Run(
        **results,
        steps=cursor.steps,
        system=system,
        _owner=states.owner,
        _step=step,
        _clock=clock,
        _accuracy=accuracy,
        _cursor=cursor._replace(status=status),
        _scheme=scheme,
    )


def _undoes_kick(system: System, clock: Clock) -> Any:
    undoes: Flag = np.False_
    end = system.t - (clock.origin + clock.span)
    for kick in system.kicks:
        undoes |= (clock.sense < 0) & (kick.t >= end) & (kick.t < system.t)
    return undoes


@functools.partial(jax.jit, static_argnums=0)
def _outcome(
    pairs: Pairs,
    fixed_step: Flag,
    epoch: Scalar,
    gm: Array,
    clock: Clock,
    accuracy: Accuracy,
    marks: Array,
    invalid: Flag,
    cursor: Cursor,
    samples: Snapshots,
) -> tuple[dict[str, Any], Count]:
    """The fields of a `Run` in the user's time, and the status that a continuation starts with."""

    def time(u: Scalar) -> Any:
        return epoch + clock.sense * u

    settings_ok = jnp.isfinite(clock.span) & (accuracy.eta > 0) & (accuracy.rtol > 0)
    invalid |= ~settings_ok | (cursor.status == Status.INVALID_INPUT.value)
    # A pair that turns more than a radian in a fixed step comes out with meaningless velocities.
    too_near = (
        pairs.total(gm) * cursor.nearest.nearness * (clock.span / clock.ticks) ** 2 > 1
    ).any()
    status = first_failure(
        (invalid, Status.INVALID_INPUT),
        (cursor.status != Status.OK.value, cursor.status),
        (too_near & fixed_step, Status.STEP_TOO_LARGE),
        (~jnp.isfinite(samples.v[-1]).all(), Status.STEP_TOO_SMALL),
    )
    shown = jnp.expand_dims(samples.reached & ~invalid, (1, 2))
    distance = jnp.where(invalid, jnp.nan, 1 / jnp.cbrt(cursor.nearest.nearness))
    into, u, heat, energy = jax.tree.leaves(cursor.mergers)
    states = [
        jnp.where(shown, vectors, jnp.nan) for vectors in (samples.r, clock.sense * samples.v)
    ]
    r, v = differentiable_only_if(shown, states, (samples.r[0], samples.v[0], gm, clock.span))
    results = {
        "t": time(clock.at(marks)),
        "r": r,
        "v": v,
        "mergers": Mergers(into, jnp.where(into < 0, jnp.nan, time(u)), heat, energy),
        "status": status,
        "_closest": Approaches(distance, time(cursor.nearest.u)),
    }
    return results, jnp.where(invalid, status, cursor.status)


@functools.partial(jax.jit, static_argnums=0)
def _at_samples(quantity: Callable[..., Array], system: System, *series: Array) -> Array:
    """`quantity(system, masses, r, v)` at each sample of a run, or of each run of an ensemble."""
    if series[0].ndim > 2:
        return jax.vmap(functools.partial(_at_samples, quantity))(system, *series)

    def at_sample(owner: Array, r: Array, v: Array) -> Array:
        return quantity(system, jax.ops.segment_sum(system.masses, owner, len(owner)), r.T, v.T)

    return jax.vmap(at_sample)(*series)


@functools.partial(jax.jit, static_argnums=0)
def _tables(pairs: Pairs, approaches: Approaches) -> Approaches:
    return jax.tree.map(pairs.table, approaches)


def _masses(system: System, masses: Array, r: Array, v: Array) -> Array:
    return masses
