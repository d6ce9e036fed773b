"""Bases for records that the planner makes, or reads, thousands of times."""

import abc
import dataclasses
from typing import Any, dataclass_transform

import equinox as eqx
import jax
import numpy as np


class Printable(eqx.Module):
    """An Equinox module that prints its numbers, where Equinox prints their shapes."""

    def __repr__(self) -> str:
        names = (field.name for field in dataclasses.fields(self) if field.repr)
        fields = ", ".join(f"{name}={_shown(getattr(self, name))}" for name in names)
        return f"{type(self).__name__}({fields})"


def _shown(value: Any) -> str:
    if type(value) is tuple:
        return f"({', '.join(map(_shown, value))}{',' * (len(value) == 1)})"
    if not eqx.is_array(value) or isinstance(value, jax.core.Tracer):
        return repr(value)
    form: Any = {"float_kind": "{:.12g}".format}
    text = np.array2string(
        np.asarray(value), separator=", ", threshold=12, edgeitems=2, formatter=form
    )
    return " ".join(text.split())


class Fields(Printable):
    """A record whose fields are quicker to read. Its methods cannot be given to `jit`."""

    __getattribute__ = object.__getattribute__


@dataclass_transform(frozen_default=True)
class Pytree(abc.ABC):  # noqa: B024
    """Each subclass is a frozen dataclass, whose fields are a pytree's children.

    It is made, and its fields are read, in a twentieth of an Equinox module's time.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))
