"""`Place`: everything that the rest of ftjax may ask of an origin, a stop or a target."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

import jax
import numpy as np
from msgspec.structs import asdict

from ftjax.core.pytree import Printable
from ftjax.core.records import State
from ftjax.core.schema import checked, fields_of, within
from ftjax.core.time import Date
from ftjax.core.types import Scalar
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.boundary import Boundary, Coasting
from ftjax.places.endpoint import Endpoint
from ftjax.places.path import Path

Reader: TypeAlias = Callable[[str, Any], Any]  # of the place at a key of a file


class Outline(NamedTuple):
    """What patched conics can take a place for: one of a `path`, a `craft` that coasts, or an
    `interface`, which is a radius (km) and a flight-path angle (radians) about the Earth. Or it is
    the `excess` km/s of an escape."""

    path: Path | None = None
    craft: State | None = None
    interface: tuple[float, float] | None = None
    excess: float | None = None


class Place(Printable):
    """A kind of place. A subclass needs `state` and `locate`, and the rest have defaults.

    A plan file holds its fields under its `file_key`, checked by its `file_schema`. With no key
    it is saved as a track. A scenario file may give it as a `table_schema`. A `terminal` place is
    a target that has no state of its own, and that no ship leaves. A `grounded` one is at rest on a
    body.
    """

    file_key: ClassVar[str | None] = None
    file_schema: ClassVar[Any] = None
    table_schema: ClassVar[Any] = None
    terminal: ClassVar[bool] = False
    grounded: ClassVar[bool] = False

    @abc.abstractmethod
    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`."""

    @abc.abstractmethod
    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        """This place in a `model`, for the planner to use `near` a time."""

    def outline(self) -> Outline:
        """What `estimate` takes it for: by default, a craft in its state at J2000."""
        return Outline(craft=self.state(0.0))

    def in_orbit(self) -> tuple["Place", float]:
        """The place that stands for it in an estimate, and the km/s from there to it."""
        return self, 0.0

    @property
    def label(self) -> str:
        """Its name in a few words."""
        return f"the {type(self).__name__}"

    def catalogue_row(self, model: Model) -> tuple[str, ...]:
        """What it orbits, its altitudes (km), its inclination (°) and its period (h), as text."""
        return self.label, "-", "-", "-"

    def is_station(self, model: Model) -> bool:
        """Whether it has one position on every date in `model`."""
        return False

    @property
    def free_elements(self) -> tuple[str, ...]:
        """The orbital elements that the planner chooses."""
        return ()

    @property
    def unsettled(self) -> bool:
        """Whether a finished plan holds the planner's choice in its stead."""
        return bool(self.free_elements)

    @property
    def craft(self) -> State | None:
        """The one state that it is given by, if it is a craft that coasts from there."""
        return None

    @property
    def listed(self) -> State | None:
        """The rows of states that it is given by, if it is a track."""
        return None

    def require_one(self, name: str) -> None:
        """Refuse fields that describe many places. Its numbers may be traced."""
        if any(map(np.ndim, jax.tree.leaves(self))):
            raise many_places(name)

    def require_valid(self, name: str) -> None:
        """Refuse concrete numbers that its constructor does not check."""

    @property
    def unknowns(self) -> str:
        """What it leaves to the solver, in words. A derivative swaps only like for like."""
        return "a fixed place"

    def boundary(self, planned: Boundary, model: Model, t: Scalar) -> Boundary:
        """Its boundary condition near `t`, with the `planned` one's unknowns. It may be traced."""
        there = self.state(t, model)
        return Coasting(t, there.r, there.v)

    def traceable(self, model: Model, first: float, last: float) -> "Place":
        """A place like this one between these times, whose `state` can be traced."""
        return self

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        """km over each body whose floor follows this place as its numbers change."""
        return {}

    def for_file(self, model: Model, times: np.ndarray) -> "Place":
        """This place with whatever a file must keep of it, to fly a plan at these `times`."""
        return self

    def to_file(self, times: np.ndarray) -> Any:
        """What `from_file` needs to make it again, near the `times` if there are any."""
        names = [field.name for field in dataclasses.fields(self)]
        return {self.file_key: fields_of(self, *names)} if self.file_key else {}

    @classmethod
    def from_file(cls, key: str, document: dict[str, Any], read: Reader) -> Any:
        """The place in the `document` at `key`, which has its `file_key`."""
        key = f"{key}.{cls.file_key}"
        entry = checked(document[cls.file_key or ""], cls.file_schema, key)
        fields = asdict(entry)
        if fields.get("site") is not None:
            fields["site"] = read(key, {"site": fields["site"]})
        with within(key):
            return cls(**fields)

    @classmethod
    def from_table(cls, table: Any) -> "Place":
        """The place that a scenario's `table_schema` gives."""
        return cls(**asdict(table))


def many_places(name: str) -> ValueError:
    """The error for an argument that holds many."""
    return ValueError(f"{name} holds many orbits or states. Give one, as in states[0].")
