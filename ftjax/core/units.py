"""Numbers that carry a unit of their own: astropy's and pint's quantities, and durations."""

import datetime as dt
from typing import Any

import numpy as np

_ASCII = str.maketrans({"²": "**2", "³": "**3", "·": "*"})


def in_unit(name: str, value: Any, unit: str) -> Any:
    """`value` as bare numbers of `unit`. One that carries no unit is taken to be in it."""
    if isinstance(value, list | tuple) or _dtype_kind(value) == "O":
        if isinstance(value, np.ndarray):
            return in_unit(name, value.tolist(), unit)
        return [item if type(item) is float else in_unit(name, item, unit) for item in value]
    try:
        return _converted(value, unit)
    except (TypeError, ValueError, AttributeError):
        wanted = f"in {unit}, or in a unit that converts to that" if unit else "with no unit"
        raise ValueError(f"{name} is {value!r:.80}. Give it {wanted}.") from None


def _converted(value: Any, unit: str) -> Any:
    if isinstance(value, dt.timedelta) or _dtype_kind(value) == "m":
        if unit != "s":
            raise TypeError(unit)
        if isinstance(value, dt.timedelta):
            return value.total_seconds()
        if np.datetime_data(np.asarray(value).dtype)[0] == "generic":
            raise TypeError(unit)
        return np.asarray(value) / np.timedelta64(1, "s")
    if hasattr(value, "m_as"):
        return value.m_as(unit.translate(_ASCII))
    if getattr(value, "unit", None) is not None or hasattr(value, "to_value"):
        bare = getattr(value, "quantity", value).to_value(unit.translate(_ASCII))
        return np.where(value.mask, np.nan, bare) if hasattr(value, "mask") else bare
    if getattr(value, "units", None) is not None:
        raise TypeError(unit)  # another library's, whose unit NumPy would drop
    return value


def _dtype_kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "")
