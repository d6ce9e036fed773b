"""Impulsive transfers between circular orbits, with a plane change shared among the burns."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ftjax.core.inputs import as_choice, as_number, is_traced
from ftjax.core.process import require_working_jax
from ftjax.core.pytree import Printable
from ftjax.core.types import Scalar
from ftjax.twobody.scalars import implicit_root, safe_sqrt

SPLITS = ("optimal", "apogee")

_BISECTIONS = 54

PerBurn = Float[Array, " burns"]


class ImpulsiveTransfer(Printable):
    """Each burn's `dv` (km/s) and share of the `plane_change` (radians), and the `tof` (s)."""

    dv: PerBurn
    plane_change: PerBurn
    tof: Scalar

    @property
    def total(self) -> Scalar:
        """km/s of all the burns."""
        return self.dv.sum(axis=-1)


def hohmann(
    mu: Scalar, r1: Scalar, r2: Scalar, plane_change: Scalar = 0.0, split: str = "optimal"
) -> ImpulsiveTransfer:
    """Two burns from the circle of radius `r1` to that of `r2` (km), about `mu` (km³/s²).

    The planes are `plane_change` radians apart. `split` is "optimal", to share the turn for the
    least Δv, or "apogee", to make all of it at the higher burn.
    """
    return _checked_transfer(mu, {"r1": r1, "r2": r2}, plane_change, split)


def bielliptic(
    mu: Scalar,
    r1: Scalar,
    rb: Scalar,
    r2: Scalar,
    plane_change: Scalar = 0.0,
    split: str = "optimal",
) -> ImpulsiveTransfer:
    """Three burns from the circle of radius `r1` to that of `r2`, by way of an apsis at `rb` (km).

    The other arguments are those of `hohmann`.
    """
    return _checked_transfer(mu, {"r1": r1, "rb": rb, "r2": r2}, plane_change, split)


def _checked_transfer(
    mu: Scalar, radii: dict[str, Scalar], plane_change: Scalar, split: str
) -> ImpulsiveTransfer:
    require_working_jax()
    turn = as_number("plane_change", plane_change, "rad")
    if not is_traced(turn) and np.any(np.abs(turn) > np.pi):
        raise ValueError(f"plane_change is {turn} rad. Give radians, from -π to π.")
    return _transfer(
        as_number("mu", mu, "km³/s²", least="positive"),
        turn,
        [as_number(name, radius, "km", least="positive") for name, radius in radii.items()],
        as_choice("split", split, SPLITS),
    )


@functools.partial(jax.jit, static_argnames="split")
def _transfer(mu: Scalar, turn: Scalar, radii: list[Scalar], split: str) -> ImpulsiveTransfer:
    mu, turn, *apsides = jnp.broadcast_arrays(mu, turn, *radii)
    solve = jnp.vectorize(
        functools.partial(_through_apsides, split=split), signature="(),(),(n)->(n),(n),()"
    )
    return ImpulsiveTransfer(*solve(mu, turn, jnp.stack(apsides, axis=-1)))


def _through_apsides(
    mu: Scalar, turn: Scalar, radii: PerBurn, split: str
) -> tuple[PerBurn, PerBurn, Scalar]:
    """Half an ellipse from each radius to the next, with a circle at both ends."""
    ends = jnp.concatenate([radii[:1], radii, radii[-1:]])
    a = 0.5 * (ends[:-1] + ends[1:])
    before = jnp.sqrt(mu * ends[:-2] / (radii * a[:-1]))
    after = jnp.sqrt(mu * ends[2:] / (radii * a[1:]))
    if split == "apogee":
        turns = jnp.where(jnp.arange(radii.size) == jnp.argmax(radii), turn, 0.0)
    else:
        sense = jnp.where(turn < 0, -1.0, 1.0)
        turns = sense * _cheapest_turns(before, after, sense * turn)
    return _impulse(before, after, turns), turns, jnp.pi * jnp.sqrt(a[1:-1] ** 3 / mu).sum()


def _impulse(before: Array, after: Array, turn: Scalar) -> Array:
    """The law of cosines, in a form that does not cancel for a small turn."""
    return safe_sqrt((after - before) ** 2 + 4 * before * after * jnp.sin(turn / 2) ** 2)


def _cheapest_turns(before: PerBurn, after: PerBurn, total: Scalar) -> PerBurn:
    """The shares of a turn at which one more radian costs the same at every burn.

    The slowest burn's share sets that marginal cost, which gives the other shares in closed form,
    so any number of burns needs one scalar root.
    """
    slow = jnp.minimum(before, after)
    fast = jnp.maximum(before, after)
    slowest = jnp.argmin(slow)
    leads = jnp.arange(slow.size) == slowest

    def shares(lead: Scalar) -> PerBurn:
        dv = _impulse(slow[slowest], fast[slowest], lead)
        marginal_cost = slow[slowest] * fast[slowest] * jnp.sin(lead) / jnp.where(dv == 0, 1.0, dv)
        angles = [
            jnp.arctan2(marginal_cost, safe_sqrt(speed**2 - marginal_cost**2))
            for speed in (slow, fast)
        ]
        return jnp.where(leads, lead, angles[0] - angles[1])

    def excess(lead: Scalar) -> Scalar:
        return shares(lead).sum() - total

    def bisect(_: int, bracket: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        low, high = bracket
        middle = 0.5 * (low + high)
        past = excess(middle) > 0
        return jnp.where(past, low, middle), jnp.where(past, middle, high)

    _, lead = lax.fori_loop(0, _BISECTIONS, bisect, (jnp.zeros_like(total), total))
    return shares(implicit_root(excess, lax.stop_gradient(lead)))
