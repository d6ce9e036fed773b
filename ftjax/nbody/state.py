"""What the compiled loops work on. Vectors are (3, N), and `u` is the time since the start.

A run into the past flies forward in `u` with its velocities reversed.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ftjax.core.pytree import Printable
from ftjax.core.types import Count, Flag, Scalar
from ftjax.nbody.pairs import Pairs


@dataclasses.dataclass(frozen=True)
class Scheme:
    """The choices that a run is compiled for.

    `stride` is the steps from one sample to the next, where reverse mode needs it in advance.
    """

    method: str
    pairs: Pairs
    collisions: bool
    between_steps: bool
    stride: int | None = None


class Clock(NamedTuple):
    """`ticks` equal steps that cover `span` seconds from `origin`. `sense` is -1 into the past."""

    origin: Scalar
    span: Scalar
    ticks: Count
    sense: Scalar

    def at(self, tick: Count) -> Scalar:
        """`u` at a tick, exact at the last and wherever the steps are whole numbers."""
        inside = self.span * tick / self.ticks
        return self.origin + jnp.where(tick == self.ticks, self.span, inside)


class Accuracy(NamedTuple):
    """The settings of the adaptive methods."""

    eta: Scalar
    rtol: Scalar
    max_steps: Count


class PhaseState(NamedTuple):
    """Positions, velocities and accelerations."""

    r: Array
    v: Array
    a: Array


class Bodies(NamedTuple):
    """Masses and radii now. An absorbed body has neither, and its `owner` is what holds it."""

    masses: Array
    radii: Array
    owner: Array

    @property
    def alive(self) -> Array:
        return self.owner == jnp.arange(len(self.owner))


class Nearest(NamedTuple):
    """Each pair's greatest 1/d³ so far, and the `u` of it."""

    nearness: Array
    u: Array

    def updated(self, nearness: Array, u: Scalar) -> "Nearest":
        nearer = nearness > self.nearness
        return Nearest(jnp.where(nearer, nearness, self.nearness), jnp.where(nearer, u, self.u))


class Mergers(Printable):
    """For each body: the index of the body that it merged `into`, or -1, and the time `t`.

    `heat` is the kinetic energy that the merger took. `energy` is what the system's total fell
    by, which also counts the pair's binding energy. Both are kg·km²/s², which is MJ.
    """

    into: Array
    t: Array
    heat: Array
    energy: Array


class Cursor(NamedTuple):
    """Everything needed to go on with a run. `mergers.t` holds `u` here.

    `shown` is the motion at `tick`. Only the adaptive leapfrog's own `motion` lags behind it.
    """

    tick: Count
    u: Scalar
    motion: PhaseState
    shown: PhaseState
    nearest: Nearest
    bodies: Bodies
    mergers: Mergers
    fired: Array  # for each kick
    kick_due: Flag
    trial: Scalar  # Dopri8's next step
    to_contact: Scalar  # the step that should end on a collision, or infinity
    steps: Count
    status: Count


class Snapshots(NamedTuple):
    """The motion at each mark, as (marks, N, 3), each body's owner, and whether it was reached."""

    r: Array
    v: Array
    owner: Array
    reached: Flag
