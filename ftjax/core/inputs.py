"""Converting user input to float64 leaves, with errors that name the bad argument."""

import contextlib
import difflib
import importlib
import math
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.process import require_working_jax
from ftjax.core.units import in_unit

R = TypeVar("R")


def is_traced(value: Any) -> bool:
    """Whether `value` holds a JAX tracer, whose numbers cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def arrays_for(value: Any) -> Any:
    """The array library that suits `value`: `jax.numpy` if it is traced, and else NumPy."""
    return jnp if is_traced(value) else np


def as_float(name: str, value: Any, unit: str = "") -> Any:
    """`value` in `unit`, as float64 and never weakly typed, so that 5 and 5.0 compile once."""
    if isinstance(value, float):
        return np.float64(value)
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value[()]
    bare = value if isinstance(value, int | jax.Array) else in_unit(name, value, unit)
    if traced := is_traced(bare):
        require_working_jax()
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        array = jnp.asarray(bare) if traced else np.asanyarray(bare)
        if bare is not None and array.dtype.kind not in "cM":
            if traced:
                return jnp.asarray(array, dtype=jnp.float64)
            return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))[()]
    raise ValueError(f"{name} is {value!r:.80}. Give a number, or an array of numbers.")


def as_vector(name: str, value: Any, unit: str = "") -> Any:
    """`as_float`, with a last axis of three."""
    vector = as_float(name, value, unit)
    if vector.shape[-1:] != (3,):
        raise ValueError(f"{name} has shape {vector.shape}. Give three components.")
    return vector


def as_direction(name: str, value: Any) -> Any:
    """`as_vector` for a direction. Its length does not matter, so any unit is accepted."""
    own = getattr(value, "unit", None) or getattr(value, "units", "")
    return as_vector(name, value, str(own))


def as_number(name: str, value: Any, unit: str = "", *, least: str = "any") -> Any:
    """`as_float`, refusing a concrete value that is not finite or is under `least`.

    `least` is "any", "zero" or "positive".
    """
    number = as_float(name, value, unit)
    if isinstance(number, jax.core.Tracer):
        return number
    allowed = {"any": True, "zero": number >= 0, "positive": number > 0}[least]
    good = np.isfinite(number) & allowed
    if not good.all():
        wanted = {"any": "", "zero": ", zero or more", "positive": " above zero"}[least]
        given = f"{np.ravel(number)[~np.ravel(good)][0]:g} {unit}".strip()
        raise ValueError(f"{name} is {given}. Give a finite number{wanted}.")
    return number


def as_angle(name: str, value: Any) -> Any:
    """`as_number` in radians. A concrete angle of over two turns was meant in degrees."""
    angle = as_number(name, value, "rad")
    if not isinstance(angle, jax.core.Tracer) and (abs(angle) > 4 * np.pi).any():
        given = np.ravel(angle)[np.abs(angle).argmax()]
        raise ValueError(
            f"{name} is {given:g} rad, which is over two turns. Give radians, as in "
            f"np.radians({given:g})."
        )
    return angle


def angle_within(name: str, value: Any, most: float) -> Any:
    """`as_number` in radians, which if concrete is at most `most` either way."""
    angle = as_number(name, value, "rad")
    if not is_traced(angle) and (far := np.extract(abs(angle) > most + 1e-12, angle)).size:
        raise ValueError(f"{name} is {far[0]:g} rad. Give radians, within ±{most / np.pi:g}π.")
    return angle


def angle_range(name: str, value: Any, most: float) -> Any:
    """Two of `angle_within`, the lower first."""
    angles = angle_within(name, value, most)
    if angles.shape != (2,) or (not is_traced(angles) and angles[0] > angles[1]):
        raise ValueError(
            f"{name} is {value!r:.80}, which is no range. Give (low, high) in radians, with the "
            "lower first."
        )
    return angles


def printable(text: str) -> str:
    """Text may come from a file, and a terminal would obey its control characters."""
    return "".join(c if c.isprintable() else " " for c in text)


def as_scalar(
    name: str, value: Any, unit: str = "", *, least: str = "any", most: float = math.inf
) -> float:
    """`as_number`, for one concrete number whose magnitude is at most `most`."""
    number = as_number(name, value, unit, least=least)
    if is_traced(number) or number.ndim:
        raise ValueError(f"{name} is {value!r:.80}. Give one number, outside jit and grad.")
    if abs(number) > most:
        given, limit = (f"{amount:g} {unit}".strip() for amount in (number, most))
        raise ValueError(f"{name} is {given}. Give one number of at most {limit}.")
    return float(number)


def as_flag(name: str, value: Any) -> bool:
    """True or False. Text is refused, since "no" would count as true."""
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise ValueError(f"{name} is {value!r:.80}. Give True or False.")
    return bool(value)


def as_items(name: str, value: Any, kind: Any, wanted: str) -> tuple[Any, ...]:
    """One item of this `kind` or several, as a tuple. `wanted` names the kind in an error."""
    several = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    items = tuple(value) if several and not isinstance(value, kind | str) else (value,)
    for item in items:
        if not isinstance(item, kind):
            raise ValueError(f"{name} holds {item!r:.80}. Give only {wanted}.")
    return items


def as_count(name: str, value: Any, least: int, most: int) -> int:
    """`value` as a whole number from `least` to `most`. A float such as 1e4 will do."""
    try:
        if not isinstance(value, bool) and int(value) == value and least <= value <= most:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name} is {value!r:.80}. Give a whole number from {least:,} to {most:,}.")


def as_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """The one of `choices` that `value` spells, in any letter case; else suggest the nearest."""
    spelled = {choice.lower(): choice for choice in choices}
    typed = str(value).strip().lower()
    if typed in spelled:
        return spelled[typed]

    def similarity(choice: str) -> tuple[float, float]:
        # Break a tie in favour of the choice that has the same letters in another order.
        matcher = difflib.SequenceMatcher(None, choice, typed)
        return matcher.ratio(), matcher.quick_ratio()

    near = difflib.get_close_matches(typed, spelled, cutoff=0.5)
    hint = f" Did you mean {spelled[max(near, key=similarity)]!r}?" if near else ""
    raise ValueError(f"Unknown {name} {value!r:.80}.{hint} Choose from {', '.join(choices)}.")


def as_record(name: str, record: Any, kind: type[R]) -> R:
    """`record`, if it is a `kind`."""
    if not isinstance(record, kind):
        raise ValueError(f"{name} is {record!r:.80}. Give an ftjax.{kind.__name__}.")
    return record


def one_record(name: str, record: Any, kind: type, *, arrays: bool = False) -> Any:
    """`record` with NumPy leaves, if it is one concrete `kind`, whose fields may be `arrays`."""
    as_record(name, record, kind)
    leaves = jax.tree.leaves(record)
    if all(isinstance(leaf, np.float64) for leaf in leaves):
        return record
    if is_traced(leaves):
        raise ValueError(f"{name} is traced. Plan outside jit and grad, then use differentiable.")
    if not arrays and any(map(np.ndim, leaves)):
        raise ValueError(f"{name} holds arrays. Give one value each, or use sweep_ships.")
    return jax.tree.map(lambda x: np.asarray(x)[()] if isinstance(x, jax.Array) else x, record)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with ftjax's '{extra}' extra. "
            f"Run: pip install 'ftjax[{extra}]'"
        ) from error
