"""`Drag` in a plan file. It holds the indices of the plan's dates, which a later release may
know better."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from ftjax.core.constants import DAY
from ftjax.core.schema import Number, Strict, checked, fields_of, within
from ftjax.forces.drag import Drag
from ftjax.forces.space_weather import DAYS, MOST_FLUX, SpaceWeather, day_of, shipped_weather

_SPARE = 3 * DAY  # on either side

_Day = Annotated[int, Meta(ge=0, le=DAYS)]
_Index = Annotated[float, Meta(ge=0, le=MOST_FLUX)]


class _IndicesEntry(Strict):
    first_day: _Day
    observed_before: _Day
    forecast_before: _Day
    rows: list[tuple[_Index, _Index, _Index]]


class _DragEntry(Strict):
    kind: str
    area: Number
    cd: Number
    atmosphere: str = "exponential"  # the only one that versions 1 and 2 had
    f107: Number | None = None
    ap: Number | None = None
    indices: _IndicesEntry | None = None


def air_document(drag: Drag, times: np.ndarray) -> dict[str, Any]:
    """What the numbers of a `drag` leave out, for a flight that spans these `times`."""
    document = fields_of(drag, "atmosphere")
    if (weather := drag.indices) is None or not times.size:
        return document
    first, last = day_of(times.min() - _SPARE), day_of(times.max() + _SPARE)
    spans = {"observed_before": weather.observed, "forecast_before": weather.forecast}
    rows = weather.table[first : last + 1].tolist()
    return document | {"indices": {"first_day": first, **spans, "rows": rows}}


def read_drag(key: str, document: dict[str, Any]) -> Drag:
    """The force at that `key`."""
    entry = checked(document, _DragEntry, key)
    weather = None
    with within(key):
        if (own := entry.indices) is not None:
            table = shipped_weather().table.copy()
            rows = np.reshape(own.rows, (-1, 3))[: DAYS - own.first_day]
            table[own.first_day : own.first_day + len(rows)] = rows
            weather = SpaceWeather.of(table, own.observed_before, own.forecast_before)
        air: Any = {"f107": entry.f107, "ap": entry.ap, "atmosphere": entry.atmosphere}
        return Drag(entry.area, entry.cd, indices=weather, **air)
