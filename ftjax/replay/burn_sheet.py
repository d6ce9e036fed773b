"""The burn sheet: each burn's attitude and components at its middle, and the orbit after it."""

import dataclasses
from typing import Any

import numpy as np

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS
from ftjax.core.files import PathLike, write_text
from ftjax.core.records import FRAMES
from ftjax.core.tabular import csv_text, utc_column
from ftjax.core.vectors import angle_between, cross, dot, norm
from ftjax.frames.axes import body_axes
from ftjax.replay.burn_frame import axes_about
from ftjax.replay.legs import Replay
from ftjax.twobody.conics import eccentricity


@dataclasses.dataclass(frozen=True, eq=False)
class BurnSheet:
    """A row for each burn of a plan. What a failed flight never reaches is NaN.

    The thrust's `right_ascension` and `declination` (radians, J2000) and its `components` (km/s
    prograde, radial and normal, about `body`) are at the middle of the burn. The osculating orbit
    at its cut-off has its `periapsis` and `apoapsis` (km over the body's sphere, and infinite if it
    is open), its `inclination` to the body's equator, and its `c3` (km²/s²). `mass` is the ship's
    own kg at the cut-off.
    """

    ignition: np.ndarray
    duration: np.ndarray
    dv: np.ndarray
    body: np.ndarray
    right_ascension: np.ndarray
    declination: np.ndarray
    components: np.ndarray
    periapsis: np.ndarray
    apoapsis: np.ndarray
    inclination: np.ndarray
    c3: np.ndarray
    propellant: np.ndarray
    mass: np.ndarray

    def __len__(self) -> int:
        return self.dv.size

    def to_csv(self) -> str:
        """The sheet as CSV, with UTC dates, degrees, and units in the header."""
        axes = "prograde_km_s", "radial_km_s", "normal_km_s"
        numbers = {
            "duration_s": self.duration,
            "dv_km_s": self.dv,
            "body": self.body,
            "right_ascension_deg": np.degrees(self.right_ascension),
            "declination_deg": np.degrees(self.declination),
            **dict(zip(axes, self.components.T, strict=True)),
            "periapsis_km": self.periapsis,
            "apoapsis_km": self.apoapsis,
            "inclination_deg": np.degrees(self.inclination),
            "c3_km2_s2": self.c3,
            "propellant_kg": self.propellant,
            "mass_kg": self.mass,
        }
        columns = {name: column.tolist() for name, column in numbers.items()}
        return csv_text({"ignition_utc": utc_column(self.ignition), **columns})

    def write_csv(self, path: PathLike) -> None:
        """Write `to_csv`, atomically."""
        write_text(path, self.to_csv())


@np.errstate(all="ignore")
def burn_sheet_of(replay: Replay) -> BurnSheet:
    """That of a plan's `replay`."""
    burns, endpoint = replay.plan.burns, replay.legs[0].endpoint
    t0, dt, dv, spent, mass = (
        np.array([getattr(burn, name) for burn in burns], float)
        for name in ("t0", "dt", "dv", "propellant", "mass")
    )
    body, frame = (
        np.array([getattr(burn, name) for burn in burns], str) for name in ("body", "frame")
    )
    lunar = body == "moon"
    t = t0 + np.outer([0.5, 1.0], dt)
    at = replay.states(t)
    r, v = np.where((t <= replay.legs[-1].end)[..., None], [at.r, at.v], np.nan)

    thrust = np.reshape([burn.heading_at(0.5 * burn.dt) for burn in burns], (-1, 3))
    axes = {name: axes_about(endpoint, lunar, t[0], r[0], v[0], name) for name in FRAMES[1:]}
    for name, own in axes.items():
        thrust = np.where((frame == name)[:, None], (thrust[:, None] @ own)[:, 0], thrust)
    attitude = (
        np.arctan2(thrust[:, 1], thrust[:, 0]) % (2 * np.pi),
        np.arcsin(thrust[:, 2].clip(-1, 1)),
    )
    components = dv[:, None] * dot(axes["orbit"], thrust[:, None])

    r, v = np.array([r[1], v[1]]) - lunar[:, None] * np.array(endpoint.moon(t[1]))
    gm: Any = np.where(lunar, endpoint.gm("moon"), endpoint.gm("earth"))
    momentum = cross(r, v)
    e = eccentricity(gm[:, None], r, v)
    radii = dot(momentum, momentum) / gm / np.maximum([1 + e, 1 - e], 0.0)
    apsides = radii - np.where(lunar, MOON_RADIUS, EARTH_RADIUS)
    pole = np.where(lunar[:, None], *(body_axes(name, t[1])[:, 2] for name in ("moon", "earth")))
    orbit = *apsides, angle_between(momentum, pole), dot(v, v) - 2 * gm / norm(r)
    columns: Any = t0, dt, dv, body, *attitude, components, *orbit, spent, mass - spent
    return BurnSheet(*columns)
