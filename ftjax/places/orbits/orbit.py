"""`Orbit`: a station-kept ellipse about the Earth or the Moon."""

from collections.abc import Iterable
from typing import Any, ClassVar

import equinox as eqx
import numpy as np
from msgspec import field
from msgspec.structs import asdict

from ftjax.core.constants import BODIES, EARTH_OBLATENESS, EARTH_SPHERE, HOUR, RADIUS
from ftjax.core.inputs import (
    arrays_for,
    as_angle,
    as_choice,
    as_flag,
    as_items,
    as_number,
    as_record,
    is_traced,
)
from ftjax.core.records import State
from ftjax.core.schema import Number, Open, checked, fields_of, within
from ftjax.core.time import Date, to_seconds
from ftjax.core.types import Rows, Scalar
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import equator_axes
from ftjax.places.boundary import Boundary
from ftjax.places.endpoint import Endpoint
from ftjax.places.orbits.free import FreeOrbitEndpoint, OnEllipse, on_ellipse
from ftjax.places.path import ELEMENTS, J2Terms, Path, elements_through, ellipse_path
from ftjax.places.place import Reader
from ftjax.places.station import Station, StationEndpoint, body_state

AXES = "j2000", "equator"


class OrbitEntry(Open):
    body: str
    a: Number
    e: Number
    i: Number
    raan: Number
    argp: Number
    nu: Number
    epoch: Number
    drifts: bool = True
    free: list[str] = field(default_factory=list)


class Orbit(Station):
    """A station-kept ellipse, by its elements (km, radians) at `epoch`. `nu` is the true anomaly.

    In a model with J2 an Earth orbit's elements are Brouwer's mean ones: `state` adds the
    short-period terms, and `from_state` takes them off.

    Args:
        body: "earth" or "moon".
        axes: "j2000", or "equator" for the body's own equator at the epoch.
        free: The elements that the planner may choose. Their values here are only a hint.
        drifts: Whether, in a model with J2, an Earth orbit drifts at the first-order secular
            rates. One that does not is `held` on its Keplerian ellipse.
    """

    file_key: ClassVar[str] = "orbit"

    a: Scalar
    e: Scalar
    i: Scalar
    raan: Scalar
    argp: Scalar
    nu: Scalar
    epoch: Scalar
    body: str = eqx.field(static=True)
    axes: str = eqx.field(static=True)
    free: tuple[str, ...] = eqx.field(static=True)
    held: bool = eqx.field(static=True)

    def __init__(
        self,
        a: Scalar,
        e: Scalar = 0.0,
        i: Scalar = 0.0,
        raan: Scalar = 0.0,
        argp: Scalar = 0.0,
        nu: Scalar = 0.0,
        *,
        epoch: Date,
        body: str = "earth",
        axes: str = "j2000",
        free: Iterable[str] | str = (),
        drifts: bool = True,
        held: bool = False,
    ) -> None:
        self.a = as_number("a", a, "km", least="positive")
        self.e = as_number("e", e, least="zero")
        self.i = as_number("i", i, "rad")
        self.raan = as_angle("raan", raan)
        self.argp = as_angle("argp", argp)
        self.nu = as_angle("nu", nu)
        self.epoch = to_seconds(epoch)
        self.body = as_choice("body", body, BODIES)
        self.axes = as_choice("axes", axes, AXES)
        named = as_items("free", free, str, "names of elements")
        chosen = {as_choice("free element", name, ELEMENTS) for name in named}
        self.free = tuple(name for name in ELEMENTS if name in chosen)
        self.held = as_flag("held", held) or not as_flag("drifts", drifts)

    def __check_init__(self) -> None:
        if is_traced((self.a, self.e, self.i)):
            return
        if np.any(self.e >= 1):
            raise ValueError(f"e is {self.e}. An Orbit is an ellipse: give a State for a flyby.")
        if np.any(np.abs(self.i) > np.pi + 1e-9):
            raise ValueError(f"i is {self.i} rad. Give radians, from 0 to π.")
        if np.any(self.a > EARTH_SPHERE):
            raise ValueError(
                f"a is {np.max(self.a):,.0f} km, and nothing orbits the {self.body.title()} beyond "
                f"{EARTH_SPHERE:,.0f} km. Give km, not metres."
            )
        periapsis = np.min(self.a * (1 - self.e))
        if periapsis < RADIUS[self.body]:
            raise ValueError(
                f"a = {self.a} km and e = {self.e} put the periapsis {periapsis:.0f} km from the "
                f"centre, inside the {self.body.title()} (radius {RADIUS[self.body]} km). "
                "Give a as a distance from the centre, not as an altitude."
            )

    @classmethod
    def from_state(
        cls, state: State, model: Model = DEFAULT_MODEL, *, body: str = "earth"
    ) -> "Orbit":
        """The orbit about `body` that is at `state` in `model`, with that time for its epoch.

        The state may be traced, or have a leading axis. The angles are in [0, 2π).
        """
        as_record("state", state, State)
        as_record("model", model, Model)
        r, v, gm = state.r, state.v, model.gm_earth
        if (body := as_choice("body", body, BODIES)) == "moon":
            moon = body_state("moon", state.t, model)
            r, v, gm = r - moon.r, v - moon.v, model.gm_moon
        oblateness = EARTH_OBLATENESS * (model.j2 and body == "earth")
        xp = arrays_for((r, v, gm))
        with np.errstate(invalid="ignore"):
            a, e, i, *angles = elements_through(xp, gm, r, v, oblateness * model.mean_elements)
        if xp is np and not np.isfinite(a).all():
            raise ValueError(
                f"state is on no ellipse about the {body.title()}. Use it as it is, or give "
                "elements_from_state its r and v."
            )
        return cls(a, e, i, *(angle % (2 * np.pi) for angle in angles), epoch=state.t, body=body)

    def drifts(self, model: Model) -> bool:
        """Whether its plane and its periapsis turn in `model`."""
        return model.j2 and self.body == "earth" and not self.held

    def path(self, model: Model) -> Path:
        lunar = self.body == "moon"
        gm = model.gm_moon if lunar else model.gm_earth
        setting = self.epoch, self.own_axes, self.j2_terms(model), lunar
        return ellipse_path(arrays_for(self), gm, self.elements, *setting)

    @property
    def elements(self) -> tuple[Scalar, ...]:
        """a, e, i, raan, argp and nu."""
        return self.a, self.e, self.i, self.raan, self.argp, self.nu

    @property
    def own_axes(self) -> Rows | None:
        """The axes of its elements as rows, or None for J2000."""
        return equator_axes(self.body, self.epoch) if self.axes == "equator" else None

    def j2_terms(self, model: Model) -> J2Terms:
        """What J2 does to it in `model`."""
        oblateness = np.float64(EARTH_OBLATENESS * self.drifts(model))
        return J2Terms(oblateness, oblateness * model.mean_elements)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return (FreeOrbitEndpoint if self.free else StationEndpoint)(self, model, world)

    @property
    def label(self) -> str:
        low, high = self._apsis_altitudes()
        size = f"{low:z.0f} km" if round(low) == round(high) else f"{low:z.0f} × {high:.0f} km"
        known = [size] * ("a" not in self.free and "e" not in self.free)
        known += [f"{np.degrees(self.i):.1f}°"] * ("i" not in self.free)
        kind = "lunar" if self.body == "moon" else "Earth"
        words = ["any" if self.free else "the", ", ".join(known), kind, "orbit"]
        return " ".join(filter(None, words))

    def catalogue_row(self, model: Model) -> tuple[str, ...]:
        if self.free:
            return super().catalogue_row(model)
        altitudes = dict.fromkeys(f"{altitude:z,.0f}" for altitude in self._apsis_altitudes())
        hours = 2 * np.pi / self.path(model).mean_rate / HOUR
        return self.body.title(), " x ".join(altitudes), f"{np.degrees(self.i):.2f}", f"{hours:.2f}"

    def _apsis_altitudes(self) -> list[Scalar]:
        return [self.a * (1 + side * self.e) - RADIUS[self.body] for side in (-1, 1)]

    @property
    def free_elements(self) -> tuple[str, ...]:
        return self.free

    @property
    def unknowns(self) -> str:
        return f"an Orbit with {', '.join(self.free)} free" if self.free else super().unknowns

    def boundary(self, planned: Boundary, model: Model, t: Scalar) -> Boundary:
        if not isinstance(planned, OnEllipse):
            return super().boundary(planned, model, t)
        return on_ellipse(self, model, planned.elements.value, planned.anomaly, planned.relaxed)

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return {self.body: self.path(model).lowest - RADIUS[self.body]}

    def to_file(self, times: np.ndarray) -> Any:
        """Any reader finds the orbit in J2000. Elements in other axes stand beside it."""
        own = fields_of(self, "body", *ELEMENTS, "epoch")
        own |= {"drifts": False} if self.held else {}
        own |= {"free": list(self.free)} if self.free else {}
        if self.axes == "j2000":
            return {"orbit": own}
        in_j2000 = fields_of(self.path(DEFAULT_MODEL), "i", "raan", "argp")
        return {"orbit": own | in_j2000, "on_equator": own}

    @classmethod
    def from_file(cls, key: str, document: dict[str, Any], read: Reader) -> "Orbit":
        """As it was saved, even if its size looks like metres or an angle like degrees."""
        on_equator = document.get("on_equator") is not None
        name, axes = ("on_equator", "equator") if on_equator else ("orbit", "j2000")
        entry = checked(document[name], OrbitEntry, f"{key}.{name}")
        saved = np.array([entry.a, entry.raan, entry.argp, entry.nu])
        plausible = {"a": min(entry.a, EARTH_SPHERE), "raan": 0.0, "argp": 0.0, "nu": 0.0}
        fields: dict[str, Any] = asdict(entry) | plausible
        with within(f"{key}.{name}"):
            orbit = cls(**fields, axes=axes)
        return eqx.tree_at(lambda at: (at.a, at.raan, at.argp, at.nu), orbit, tuple(saved))
