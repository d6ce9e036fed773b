"""The user's choice of physics, and the floors that a flight must keep above."""

import os
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ftjax.core.constants import (
    EARTH_FLOOR,
    EARTH_RADIUS,
    GM_EARTH,
    GM_MOON,
    GM_SUN,
    MOON_FLOOR,
    MOON_RADIUS,
)
from ftjax.core.files import PathLike
from ftjax.core.inputs import as_flag, as_items, as_number, as_record
from ftjax.core.pytree import Fields
from ftjax.core.types import Scalar
from ftjax.ephemeris.sources import as_ephemeris
from ftjax.forces.field import GravityField
from ftjax.forces.force import Force

_EPHEMERIS_NAMES = {"almanac": "Almanac", "de440": "DE440"}


class Model(Fields):
    """The forces on a ship. `Model()` is the Earth and the Almanac's Moon, as point masses.

    A call that is given no model uses `Model.real()`.

    Args:
        ephemeris: "almanac", "de440", or the path of an SPK file.
        moon: The Moon's gravity and its surface.
        j2: The Earth's oblateness. Station-kept Earth orbits, but for `geo`, then drift with it.
        sun: The Sun's tide.
        switch_frames: The patched model, Moon-centred inside the Moon's sphere of influence.
        gm_earth, gm_moon, gm_sun: km³/s². They are differentiable.
        forces: More `Force` plug-ins.
        earth_field, moon_field: A `GravityField` to add to that body's point mass. The Earth's
            takes the place of J2's force, and `j2` still says whether stations drift.
        mean_elements: With `j2`, whether a drifting orbit's state has the short-period terms. It
            is false in a plan from a file of version 1 or 2, whose orbits had none.
    """

    ephemeris: str = eqx.field(static=True)
    moon: bool = eqx.field(static=True)
    j2: bool = eqx.field(static=True)
    sun: bool = eqx.field(static=True)
    switch_frames: bool = eqx.field(static=True)
    gm_earth: Scalar
    gm_moon: Scalar
    gm_sun: Scalar
    forces: tuple[Force, ...]
    earth_field: GravityField | None
    moon_field: GravityField | None
    mean_elements: bool = eqx.field(static=True)

    def __init__(
        self,
        ephemeris: PathLike = "almanac",
        moon: bool = True,
        j2: bool = False,
        sun: bool = False,
        switch_frames: bool = False,
        gm_earth: Scalar = GM_EARTH,
        gm_moon: Scalar = GM_MOON,
        gm_sun: Scalar = GM_SUN,
        forces: Iterable[Force] | Force = (),
        earth_field: GravityField | None = None,
        moon_field: GravityField | None = None,
        mean_elements: bool = True,
    ) -> None:
        self.ephemeris = as_ephemeris(ephemeris)
        self.moon = as_flag("moon", moon)
        self.sun = as_flag("sun", sun)
        self.j2 = as_flag("j2", j2)
        self.mean_elements = as_flag("mean_elements", mean_elements)
        self.switch_frames = as_flag("switch_frames", switch_frames)
        if self.switch_frames and not self.moon:
            raise ValueError("switch_frames is True with moon=False. Switch on the Moon too.")
        self.gm_earth = as_number("gm_earth", gm_earth, "km³/s²", least="zero")
        self.gm_moon = as_number("gm_moon", gm_moon, "km³/s²", least="zero")
        self.gm_sun = as_number("gm_sun", gm_sun, "km³/s²", least="zero")
        self.forces = tuple(map(_force, as_items("forces", forces, Force, "ftjax.Force plug-ins")))
        self.earth_field = _field("earth", earth_field)
        self.moon_field = _field("moon", moon_field)
        if self.moon_field and not self.moon:
            raise ValueError("moon_field is given with moon=False. Switch on the Moon too.")

    @classmethod
    def real(cls, **changes: Any) -> "Model":
        """DE440 with the Sun and J2. It takes the arguments of `Model`, to add or change some."""
        chosen: dict[str, Any] = {"ephemeris": "de440", "j2": True, "sun": True} | changes
        return cls(**chosen)

    @classmethod
    def precise(cls, **changes: Any) -> "Model":
        """`real`, with EGM2008 to degree 20 and GRGM900C to 50. It takes the same arguments."""
        lunar = GravityField("grgm900c", 50) if changes.get("moon", True) else None
        return cls.real(
            **{"earth_field": GravityField("egm2008", 20), "moon_field": lunar} | changes
        )

    def __str__(self) -> str:
        """The ephemeris and the forces, in words."""
        ephemeris = _EPHEMERIS_NAMES.get(self.ephemeris, repr(os.path.basename(self.ephemeris)))
        bodies = ["Earth", *["Moon"] * self.moon, *["Sun"] * self.sun]
        terms = ["J2"] * (self.j2 and not self.earth_field)
        for field in filter(None, (self.earth_field, self.moon_field)):
            terms.append(f"{field.name.upper()} to degree {field.degree}")
        terms += [type(force).__name__ for force in self.forces]
        terms += ["patched frames"] * self.switch_frames
        terms += ["no short-period terms"] * (self.j2 and not self.mean_elements)
        source = f" ({ephemeris})" * (len(bodies) > 1)
        named = _listed(bodies) + source + (f", with {_listed(terms)}" if terms else ", no J2")
        # A field's name may come from a file, and a terminal would obey its control characters.
        return "".join(filter(str.isprintable, named))


class Floors(Fields):
    """The least altitudes (km) above the Earth's and the Moon's spheres.

    In a plan, a floor left at its default is lowered near an endpoint that is itself lower.
    """

    earth: Scalar
    moon: Scalar

    def __init__(self, earth: Scalar = EARTH_FLOOR, moon: Scalar = MOON_FLOOR) -> None:
        self.earth = as_number("the Earth's floor", earth, "km")
        self.moon = as_number("the Moon's floor", moon, "km")


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _field(body: str, field: GravityField | None) -> GravityField | None:
    if field is not None and as_record(f"{body}_field", field, GravityField).body != body:
        raise ValueError(
            f"{body}_field is {field.name}, which is a field of the {field.body.title()}. "
            f"Give it as {field.body}_field."
        )
    return field


def _force(force: Force) -> Force:
    """`force` with its Python floats as array leaves, so that new values compile nothing."""

    def leaf(path: Any, x: Any) -> Any:
        if getattr(x, "unit", None) is not None or hasattr(x, "units"):
            raise ValueError(
                f"{type(force).__name__}{jax.tree_util.keystr(path)} is {x!r}, whose unit a force "
                "would lose. Give a bare number."
            )
        return np.float64(x) if isinstance(x, float) else x

    return jax.tree.map_with_path(leaf, force)


DEFAULT_MODEL = Model.real()
DEFAULT_FLOORS = Floors()
SURFACE = Floors(0.0, 0.0)
# A trial may pass underground on the way to one that does not.
DEPTHS = Floors(-0.8 * EARTH_RADIUS, -0.8 * MOON_RADIUS)
