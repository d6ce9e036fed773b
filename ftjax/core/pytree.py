"""Bases for records that the planner makes, or reads, thousands of times."""

import abc
import dataclasses
from typing import dataclass_transform

import equinox as eqx
import jax


class Fields(eqx.Module):
    """An Equinox module whose fields are quicker to read. Its methods cannot be given to `jit`."""

    __getattribute__ = object.__getattribute__


@dataclass_transform(frozen_default=True)
class Pytree(abc.ABC):  # noqa: B024
    """Each subclass is a frozen dataclass, whose fields are a pytree's children.

    It is made, and its fields are read, in a twentieth of an Equinox module's time.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))
