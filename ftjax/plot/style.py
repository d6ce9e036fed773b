"""What every picture shares: its colours, its new axes and its words."""

from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.inputs import import_extra
from ftjax.core.time import to_iso
from ftjax.places.given import AnyPlace, name_of

Axes: TypeAlias = Any  # matplotlib's, which may not be installed

PATH = "#1f4e9c"
BURN = "#e8590c"
GUIDE = "#868e96"
INK = "#212529"
BODY = {"earth": "#2f9e8f", "moon": "#6c6f7a"}


def matplotlib(module: str) -> ModuleType:
    """One of matplotlib's modules."""
    return import_extra(f"matplotlib.{module}", "plot")


def axes(ax: Axes | None, solid: bool = False) -> Axes:
    """`ax`, or axes on a new figure. They are three-dimensional if `solid`."""
    if ax is None:
        figure = matplotlib("pyplot").figure(figsize=(7.2, 5.4), layout="constrained")
        return figure.add_subplot(projection="3d" if solid else None)
    if not isinstance(ax, matplotlib("axes").Axes) or (ax.name == "3d") != solid:
        wanted = "projection='3d'" if solid else "no projection"
        raise ValueError(f"ax is {ax!r}. Give one matplotlib Axes, made with {wanted}.")
    return ax


def require(name: str, value: Any, kind: type, source: str) -> None:
    """Refuse a `value` that is not a `kind`, which the function `source` makes."""
    if not isinstance(value, kind):
        raise ValueError(f"{name} is a {type(value).__name__}. Give the result of ftjax.{source}.")


def route(*places: AnyPlace) -> str:
    """A route in words."""
    return " to ".join(map(name_of, places))


def time_unit(span: float) -> tuple[float, str]:
    """The seconds in the unit that suits a `span`, and its name."""
    if span > 2 * DAY:
        return DAY, "days"
    return (HOUR, "hours") if span > 2 * HOUR else (60.0, "minutes")


def as_datetime(t: float) -> np.datetime64:
    """UTC, for an axis of dates."""
    if not np.isfinite(t):
        return np.datetime64("NaT", "s")
    minute, seconds = to_iso(t, decimals=0).rsplit(":", 1)  # the 60th second is not a datetime64
    return np.datetime64(minute) + np.timedelta64(int(seconds), "s")


def with_dates(ax: Axes) -> None:
    """Label the x axis with concise dates."""
    locator = matplotlib("dates").AutoDateLocator()
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(matplotlib("dates").ConciseDateFormatter(locator))
