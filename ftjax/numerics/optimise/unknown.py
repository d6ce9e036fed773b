"""A marker for a number in a record that the solver is to choose."""

from typing import Any, NamedTuple


class Unknown(NamedTuple):
    """An array's `value`, and the `scale` of a large change in each number. Zero holds it fixed."""

    value: Any
    scale: Any
