"""A record's fields as the columns of one array, since each array passed to a kernel costs time."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

R = TypeVar("R", bound=NamedTuple)


class Columns(Generic[R]):
    """The layout of a named tuple of `kind`. Fields are numbers, or vectors of the given `sizes`.

    `at` is such a tuple, of each field's index or slice.
    """

    def __init__(self, kind: type[R], **sizes: int) -> None:
        self.size = 0
        places = list[Any]()
        for name in kind._fields:
            size = sizes.get(name)
            places.append(self.size if size is None else slice(self.size, self.size + size))
            self.size += size or 1
        self.at = kind._make(places)

    def of_lanes(self, array: Any) -> R:
        """The record whose fields are the rows of `array`."""
        return self.at._make(array[place] for place in self.at)

    def to_lanes(self, xp: Any, record: R) -> Any:
        """The inverse of `of_lanes`, in NumPy or in `jax.numpy`."""
        fields = zip(self.at, record, strict=True)
        parts = [field if isinstance(place, slice) else field[None] for place, field in fields]
        return xp.concatenate(parts, dtype=float)

    def of_rows(self, array: np.ndarray) -> R:
        """The record whose fields are the columns of `array`, which is its second axis."""
        return self.at._make(array[:, place] for place in self.at)

    def to_rows(self, record: R, shape: tuple[int, ...]) -> np.ndarray:
        """An array of that `shape` and one more axis, with the fields broadcast into it."""
        array = np.empty((*shape, self.size))
        for place, field in zip(self.at, record, strict=True):
            array[..., place] = field
        return array

    def broadcast(self, xp: Any, record: R, count: int) -> R:
        """`record` in floats, with a leading axis of `count` on every field."""
        shapes = ((count, *np.empty(self.size)[place].shape) for place in self.at)
        fields = zip(record, shapes, strict=True)
        return self.at._make(xp.broadcast_to(xp.float64(field), shape) for field, shape in fields)
