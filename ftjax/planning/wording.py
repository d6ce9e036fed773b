"""The words that refusals share."""

from typing import Any

from ftjax.core.constants import DAY, HOUR
from ftjax.core.time import to_iso
from ftjax.places.given import name_of
from ftjax.planning.journey import Journey
from ftjax.plans.sight import SightLimit


def no_route(journey: Journey) -> str:
    """The words that open a refusal."""
    origin, *via, target = (name_of(stop.place) for stop in journey.stops)
    via += ["a flyby of the Moon"] * any(journey.flybys[: len(journey.stops) - 1])
    return f"No route from {origin} to {target}" + (f" by way of {', '.join(via)}" if via else "")


def when(t: float) -> str:
    """A date, with its time unless that is midnight."""
    return to_iso(t, decimals=0)[:16].removesuffix("T00:00")


def span_of(seconds: float) -> str:
    """A duration in words."""
    if seconds >= 2 * DAY:
        return f"{seconds / DAY:.4g} days"
    return f"{seconds / HOUR:.4g} h" if seconds >= HOUR else f"{seconds:.4g} s"


def label_of(constraint: Any) -> str:
    """What follows its index in a refusal: its name in brackets, if it has one."""
    name = getattr(constraint, "__name__", type(constraint).__name__)
    name = str(constraint) if isinstance(constraint, SightLimit) else name
    return f" ({name})" * (name != "<lambda>")
