"""The daily indices that drive the thermosphere: observed, then forecast, then a mean solar cycle.

The shipped ones are CelesTrak's, which `experiments/pack_space_weather.py` packs.
"""

import csv
import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.files import PathLike, as_text, reading
from ftjax.core.types import Scalar

FIRST_DAY = np.datetime64("1950-01-01")
DAYS = 55_000
MOST_FLUX, MOST_AP = 400.0, 400.0  # more flux than that is a flare, which the air does not follow

_FIRST_NOON = -18_262 * DAY + 69.0  # `t`, near enough
_CYCLE, _PHASES = 4029.0, 66  # days between the minima of 1964 and of 2019, on average
_MAX_BYTES = 20_000_000
_CSV_KEYS = "DATE", "F10.7_OBS", "F10.7_OBS_CENTER81", "AP_AVG", "F10.7_DATA_TYPE"
_WANTED = "Give CelesTrak's space weather, such as SW-All.csv or SW-Last5Years.txt."


class Records(NamedTuple):
    """At some `days` from the first: rows of F10.7, its mean over 81 days, and Ap or NaN.

    The `observed` ones come before that day.
    """

    days: np.ndarray
    rows: np.ndarray
    observed: Any


@dataclasses.dataclass(frozen=True)
class SpaceWeather:
    """A row of `table` for each day. It is `observed` before that day, and `forecast` before
    that."""

    table: np.ndarray = dataclasses.field(repr=False, compare=False)
    observed: int
    forecast: int
    digest: bytes = dataclasses.field(repr=False)

    @classmethod
    def of(cls, table: np.ndarray, observed: int, forecast: int) -> "SpaceWeather":
        """To CelesTrak's one decimal, so that a file holds it exactly."""
        table = table.round(1)
        return cls(table, int(observed), int(forecast), hashlib.sha256(table.tobytes()).digest())

    def with_records(self, records: Records) -> "SpaceWeather":
        """With these in place of its own over their span, and straight between them."""
        table = self.table.copy()
        for column, values in zip(table.T, records.rows.T, strict=True):
            if (known := np.isfinite(values)).any():
                days = np.arange(records.days[known][0], records.days[known][-1] + 1)
                column[days] = np.interp(days, records.days[known], values[known])
        return self.of(table, records.observed, max(self.forecast, records.days[-1] + 1))

    def at(self, t: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        """The F10.7 of the day before, its mean and the Ap. Each blends into the next day's."""
        day = jnp.clip((t - _FIRST_NOON) / DAY, 1.0, DAYS - 2.0)
        before = jnp.floor(day)
        share = (day - before) ** 2 * (3 - 2 * (day - before))
        flat, row = jnp.asarray(self.table.ravel()), 3 * before.astype(jnp.int32)
        now, then = (
            [flat.at[row + k + later].get(mode="clip") for k in (-3, 1, 2)] for later in (0, 3)
        )
        flux, mean, ap = (a + share * (b - a) for a, b in zip(now, then, strict=True))
        return flux, mean, ap

    def sources(self, start: float, end: float) -> list[str]:
        """Where the indices between two times come from, in order."""
        first, last = (day_of(t) for t in (start, end))
        spans = {
            "observed": (_shipped_records().days[0], self.observed),
            "forecast": (self.observed, self.forecast),
        }
        names = [name for name, (a, b) in spans.items() if first < b and last >= a]
        early, late = first < spans["observed"][0], last >= self.forecast
        return ["mean-cycle"] * bool(early) + names + ["mean-cycle"] * late


def day_of(t: float) -> int:
    """The row of the UTC day that holds `t`."""
    return int(np.clip(np.rint((t - _FIRST_NOON) / DAY), 0, DAYS - 1))


@functools.cache
def shipped_weather() -> SpaceWeather:
    """The package's own."""
    records = _shipped_records()
    seen = records.days < records.observed
    phase = (records.days[seen] % _CYCLE * _PHASES // _CYCLE).astype(int)
    means = [np.bincount(phase, records.rows[seen, k]) / np.bincount(phase) for k in (1, 1, 2)]
    middles = (np.arange(_PHASES) + 0.5) * _CYCLE / _PHASES
    cycle = [np.interp(np.arange(DAYS), middles, own, period=_CYCLE) for own in means]
    return SpaceWeather.of(np.column_stack(cycle), 0, 0).with_records(records)


@functools.cache
def _shipped_records() -> Records:
    with np.load(Path(__file__).with_suffix(".npz")) as file:
        return Records(**file)


def read_records(path: PathLike) -> Records:
    """Those in one of CelesTrak's files, as CSV or as its older text."""
    with reading(path, _MAX_BYTES) as content:
        lines = [line.strip() for line in as_text(content).upper().split("\n") if line.strip()]
        found = []
        for words in (_of_csv if lines and "F10.7_OBS" in lines[0] else _of_text)(lines):
            try:
                day = (np.datetime64(words[0], "D") - FIRST_DAY).astype(int)
                numbers = float(words[1]), float(words[2]), float(words[3] or "nan")
            except ValueError:
                raise ValueError(f"it has the row {', '.join(words)!r:.100}. {_WANTED}") from None
            found.append((day, *numbers, words[4] in ("OBS", "INT", "OBSERVED")))
        if not found:
            raise ValueError(f"it has no day of indices. {_WANTED}")
        days, flux, mean, ap, observed = np.array(sorted(found)).T
        wrong = ~((mean > 0) & (mean < MOST_FLUX)) | (ap < 0) | (ap > MOST_AP)
        if (wrong := wrong | (days < 0) | (days >= DAYS) | (np.diff(days, prepend=-1) == 0)).any():
            date = FIRST_DAY + int(days[wrong][0])
            raise ValueError(f"its row for {date} is repeated, or out of range. {_WANTED}")
    rows = np.column_stack([np.where((flux > 0) & (flux < MOST_FLUX), flux, mean), mean, ap])
    return Records(days.astype(int), rows, int((days + 1)[observed > 0].max(initial=days[0])))


def _of_csv(lines: list[str]) -> Iterator[list[str]]:
    for row in csv.DictReader(lines, skipinitialspace=True):
        if any(row.values()):
            yield [(row.get(key) or "").strip() for key in _CSV_KEYS]


def _of_text(lines: list[str]) -> Iterator[list[str]]:
    section = None
    for words in map(str.split, lines):
        if words[0] in ("BEGIN", "END"):
            section = words[-1] if words[0] == "BEGIN" else None
        elif section:
            whole = len(words) in (12, 32, 33)  # a month has no Ap, and a forecast no quality
            flux, mean = words[-3:-1] if whole else ("cut short", "")
            yield ["-".join(words[:3]), flux, mean, "".join(words[22:23]), section]
    if section:
        raise ValueError(f"it is cut short, since END {section:.40} is missing. Fetch it again.")
