"""`InView` and `MaxEclipse`: limits on what a ship sees, which a plan keeps and a file holds."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.constants import DAY, MAX_FLIGHT
from ftjax.core.inputs import as_scalar
from ftjax.core.schema import Open, Size, Strict, checked, refusal, within
from ftjax.core.types import Scalar
from ftjax.places.kinds import read_place
from ftjax.places.site import Network, Site, as_sites


class _InViewEntry(Open):
    sites: list[dict[str, Any]]
    margin: Size


class _SightEntry(Strict):
    in_view: _InViewEntry | None = None
    max_eclipse: Size | None = None


@dataclasses.dataclass(frozen=True, init=False)
class InView:
    """In `constraints`: one of the `sites` sees the whole of each burn, and `margin` seconds on
    either side of it."""

    sites: tuple[Site, ...]
    margin: float

    def __init__(self, sites: Site | Sequence[Site], margin: Scalar = 0.0) -> None:
        seconds = as_scalar("margin", margin, "s", least="zero", most=DAY)
        vars(self).update(sites=as_sites("sites", sites), margin=seconds)

    @functools.cached_property
    def network(self) -> Network:
        """Its sites as arrays."""
        return Network.of(self.sites)

    def to_file(self) -> dict[str, Any]:
        """Its entry among a plan file's constraints."""
        sites = [site.to_file(np.zeros(0)) for site in self.sites]
        return {"in_view": {"sites": sites, "margin": self.margin}}

    def __str__(self) -> str:
        named = self.sites[0].label if len(self.sites) == 1 else f"{len(self.sites):,} sites"
        return f"InView of {named}" + f" with a margin of {self.margin:g} s" * bool(self.margin)


@dataclasses.dataclass(frozen=True, init=False)
class MaxEclipse:
    """In `constraints`: no eclipse from the departure to the arrival lasts more than `seconds`."""

    seconds: float

    def __init__(self, seconds: Scalar) -> None:
        vars(self).update(seconds=as_scalar("seconds", seconds, "s", least="zero", most=MAX_FLIGHT))

    def to_file(self) -> dict[str, Any]:
        """Its entry among a plan file's constraints."""
        return {"max_eclipse": self.seconds}

    def __str__(self) -> str:
        return f"MaxEclipse of {self.seconds:g} s"


SightLimit: TypeAlias = InView | MaxEclipse


def read_sight_limit(key: str, document: dict[str, Any]) -> SightLimit:
    """The limit at that `key` of a file."""
    entry = checked(document, _SightEntry, key)
    if (entry.in_view is None) == (entry.max_eclipse is None):
        raise refusal(key, document, 'an object with "in_view" or "max_eclipse"')
    if entry.in_view is None:
        return MaxEclipse(entry.max_eclipse)
    sites = [
        read_place(f"{key}.in_view.sites[{k}]", own) for k, own in enumerate(entry.in_view.sites)
    ]
    with within(key):
        return InView(sites, entry.in_view.margin)  # type: ignore[arg-type]
