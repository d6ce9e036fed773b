"""Array aliases. A leaf may be a JAX array, a tracer or a NumPy value."""

from typing import Any, TypeAlias

from jaxtyping import Array, Bool, Float, Int

Scalar: TypeAlias = Float[Array, ""] | float | Any
Vector: TypeAlias = Float[Array, "3"] | Any
Phase: TypeAlias = Float[Array, "6"] | Any  # position (km), then velocity (km/s)
Flag: TypeAlias = Bool[Array, ""] | bool | Any
Count: TypeAlias = Int[Array, ""] | int | Any
