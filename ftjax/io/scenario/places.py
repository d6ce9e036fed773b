"""A place from a table of the scenario file."""

import datetime as dt
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ftjax.core.constants import BODIES, RADIUS
from ftjax.core.inputs import as_choice
from ftjax.core.schema import checked, refusal, within
from ftjax.core.time import to_seconds
from ftjax.forces.model import Model
from ftjax.io.read_track import read_track
from ftjax.io.scenario.schema import (
    OffsetTable,
    OrbitTable,
    SunSynchronousTable,
    TrackTable,
    given_in,
)
from ftjax.places.catalogue import EPOCH
from ftjax.places.given import AnyPlace
from ftjax.places.kinds import KINDS
from ftjax.places.offset import Offset
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.orbits.sun_synchronous import sun_synchronous

_CIRCLE = ("altitude_km",)
_APSIDES = "periapsis_altitude_km", "apoapsis_altitude_km"
_ELLIPSE = "semi_major_axis_km", "eccentricity"
_SIZES = *_CIRCLE, *_APSIDES, *_ELLIPSE


def place_in(
    key: str,
    table: dict[str, Any],
    find: Callable[[str, float | None], AnyPlace],
    model: Model,
    folder: Path = Path(),
    epoch: float = EPOCH,
    typed: bool = False,
) -> AnyPlace:
    """The place that the `table` at `key` describes. Its keys tell which kind it is.

    `find` gives the place of a name, for a time. A track's file is found from `folder`, and read
    for `model`. If the table was `typed`, its numbers are text.
    """
    if "node_local_time" in table:
        return _sun_synchronous(
            key, checked(table, SunSynchronousTable, key, not typed), model, epoch
        )
    kinds = {kind.table_schema: kind for kind in KINDS if kind.table_schema}
    # Of the kinds that know the most of its keys, it is an orbit, or else the simplest.
    others = sorted([*kinds, OffsetTable, TrackTable], key=lambda own: len(own.__struct_fields__))
    schema = max([OrbitTable, *others], key=lambda own: len(table.keys() & own.__struct_fields__))
    given: Any = checked(table, schema, key, strict=not typed)
    if isinstance(given, OrbitTable):
        return _orbit(key, given, epoch)
    t = date_in(f"{key}.epoch", getattr(given, "epoch", None))
    with within(key):
        if isinstance(given, TrackTable):
            return read_track(folder / given.track.strip(), given.craft, ephemeris=model.ephemeris)
        if isinstance(given, OffsetTable):
            return Offset(find(given.beside, t), given.offset_km)
        return kinds[type(given)].from_table(given)


def date_in(key: str, given: Any) -> float | None:
    """`t` of the text or the TOML date at `key`, if there is one."""
    if not isinstance(given, str | dt.date | None):
        raise refusal(key, given, "a date, as in 2026-10-07T12:00:00")
    with within(key):
        return None if given is None else float(to_seconds(given))


def _orbit(key: str, table: OrbitTable, default_epoch: float) -> Orbit:
    body = as_choice(f"{key}.body", table.body, BODIES)
    size = _size(key, given_in(table), RADIUS[body])
    t = date_in(f"{key}.epoch", table.epoch)
    angles = table.raan_deg, table.argument_of_periapsis_deg, table.true_anomaly_deg
    i, raan, argp, nu = map(_radians, (table.inclination_deg, *angles))
    setting: Any = {"body": body, "axes": table.axes, "free": table.free, "drifts": table.drifts}
    with within(key):
        return Orbit(*size, i, raan, argp, nu, epoch=default_epoch if t is None else t, **setting)


def _sun_synchronous(key: str, table: SunSynchronousTable, model: Model, epoch: float) -> Orbit:
    t = date_in(f"{key}.epoch", table.epoch)
    with within(key):
        return sun_synchronous(
            table.altitude_km,
            table.node_local_time,
            epoch=epoch if t is None else t,
            descending=table.descending,
            nu=_radians(table.true_anomaly_deg),
            free=table.free,
            model=model,
        )


def _radians(degrees: float) -> float:
    """Within a turn, since `Orbit` takes a far larger angle for one in degrees."""
    return math.radians(math.fmod(degrees, 360))


def _size(key: str, table: dict[str, Any], radius: float) -> tuple[float, float]:
    """The semi-major axis (km) and the eccentricity of an orbit about a body of `radius` (km)."""

    def at_least(name: str, least: float) -> float:
        if table[name] < least:
            raise refusal(f"{key}.{name}", table[name], f"at least {least}")
        return table[name]

    given = tuple(name for name in _SIZES if name in table)
    if given in (_CIRCLE, _APSIDES):
        low = table[given[0]]
        high = at_least(given[-1], low)
        a = radius + (low + high) / 2
        return a, (high - low) / (2 * a)
    if given in (_ELLIPSE, _ELLIPSE[:1]):
        return at_least("semi_major_axis_km", radius), table.get("eccentricity", 0.0)
    raise ValueError(
        f"{key} has {' and '.join(given) or 'no size'}. Give altitude_km alone, or "
        f"{' with '.join(_APSIDES)}, or {' with '.join(_ELLIPSE)}."
    )
