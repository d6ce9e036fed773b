"""Array aliases, with their shapes.

A leaf may be a JAX array, a tracer, a NumPy value or a Python number, and no static type covers
what those share. So the type checker sees `Any`, and the reader sees the shape.
"""

from typing import Annotated, Any, TypeAlias

from jaxtyping import Array, Bool, Float, Int, Shaped

Scalar: TypeAlias = Annotated[Any, Float[Array, ""]]
Vector: TypeAlias = Annotated[Any, Float[Array, "3"]]
Phase: TypeAlias = Annotated[Any, Float[Array, "6"]]  # position (km), then velocity (km/s)
Flag: TypeAlias = Annotated[Any, Bool[Array, ""]]
Count: TypeAlias = Annotated[Any, Int[Array, ""]]
Rows: TypeAlias = Annotated[Any, Shaped[Array, "rows ..."]]
