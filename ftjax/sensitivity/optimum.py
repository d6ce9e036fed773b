"""`Optimum`: what a plan that is solved again gives."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ftjax.core.records import Burn
from ftjax.core.status import Result, Status
from ftjax.core.types import Count, Flag, Scalar


class Optimum(Result):
    """A plan solved again: `dv` (km/s), `propellant` (kg), its times (`t`) and its `burns`.

    `burn_dv` is each burn's km/s. Unless `ok`, the numbers and their derivatives are NaN.
    """

    dv: Scalar
    propellant: Scalar
    enough: Flag
    depart: Scalar
    arrive: Scalar
    burns: tuple[Burn, ...]
    burn_dv: Array
    status: Count


def as_optimum(numbers: dict[str, Any], enough: Flag, status: Count) -> Optimum:
    """The record of these `numbers`, which are NaN unless the `status` is OK."""
    ok = status == Status.OK.value
    # A product, so that the derivatives are NaN too.
    numbers = jax.tree.map(lambda leaf: jnp.where(ok, 1.0, jnp.nan) * leaf, numbers)
    return Optimum(**numbers, enough=enough & ok, status=status)
