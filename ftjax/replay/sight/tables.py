"""Tables of eclipses and of ground contacts."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from ftjax.core.files import PathLike, write_text
from ftjax.core.tabular import aligned, csv_text, utc_column
from ftjax.core.time import to_iso
from ftjax.forces.model import Model
from ftjax.places.site import Site

_SHOWN = 20  # rows that are printed from each end


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Intervals:
    """Rows from `start` to `end` (`t`), in order. One that is cut by the `span` ends there.

    If the craft hits the ground, `impact` names the body, and the span ends at that time.
    """

    start: np.ndarray
    end: np.ndarray
    span: tuple[float, float]
    impact: str | None
    model: Model

    def __len__(self) -> int:
        return self.start.size

    @property
    def duration(self) -> np.ndarray:
        """Seconds."""
        return self.end - self.start

    def columns(self, rows: Any = slice(None)) -> dict[str, list[Any]]:
        """Each column of these `rows` by its heading, with dates in UTC."""
        return {
            "start_utc": utc_column(self.start[rows]),
            "end_utc": utc_column(self.end[rows]),
            "duration_s": self.duration[rows].round(3).tolist(),
        }

    def to_csv(self) -> str:
        """The table as CSV, with UTC dates and units in the header."""
        return csv_text(self.columns())

    def write_csv(self, path: PathLike) -> None:
        """Write `to_csv`, atomically."""
        write_text(path, self.to_csv())

    def __repr__(self) -> str:
        first, last = (to_iso(t, decimals=0) for t in self.span)
        ending = f", when the craft hits the {self.impact.title()}" if self.impact else ""
        return f"<{type(self).__name__}: {len(self):,} from {first} to {last}{ending}>"

    def __str__(self) -> str:
        rows = np.arange(len(self))
        hidden = max(len(self) - 2 * _SHOWN, 0)
        columns = self.columns(np.delete(rows, slice(_SHOWN, _SHOWN + hidden)))
        cells = [list(columns), *zip(*(map(str, own) for own in columns.values()), strict=True)]
        lines = aligned(cells, words=2).split("\n")
        lines[_SHOWN + 1 : _SHOWN + 1] = [f"and {hidden:,} more"] * bool(hidden)
        return "\n".join(
            [repr(self)[1:-1], f"Model: {self.model}", *["", *lines] * bool(len(self))]
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Eclipses(Intervals):
    """The spans in which a `body` hides any of the Sun, and within each, that of its umbra.

    `umbra_start` and `umbra_end` are NaN if the Sun is never wholly hidden.
    """

    body: np.ndarray
    umbra_start: np.ndarray
    umbra_end: np.ndarray

    def columns(self, rows: Any = slice(None)) -> dict[str, list[Any]]:
        return super().columns(rows) | {
            "body": self.body[rows].tolist(),
            "umbra_start_utc": utc_column(self.umbra_start[rows]),
            "umbra_end_utc": utc_column(self.umbra_end[rows]),
        }


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Contacts(Intervals):
    """The spans in which a `site`, by its index in `sites`, sees the craft.

    `max_elevation` is in radians.
    """

    site: np.ndarray
    max_elevation: np.ndarray
    sites: tuple[Site, ...]

    @property
    def name(self) -> np.ndarray:
        """Each row's site, by its name or else by its coordinates."""
        return np.array([site.label for site in self.sites], str)[self.site]

    def columns(self, rows: Any = slice(None)) -> dict[str, list[Any]]:
        elevations = np.degrees(self.max_elevation[rows]).round(3).tolist()
        return super().columns(rows) | {
            "site": self.name[rows].tolist(),
            "max_elevation_deg": elevations,
        }


def events_csv(eclipses: Eclipses, contacts: Contacts) -> str:
    """Both tables as one CSV, in order, with a row for each eclipse, each umbra and each
    contact."""
    total = np.isfinite(eclipses.umbra_start)
    kinds = np.repeat(["eclipse", "umbra", "contact"], [len(eclipses), total.sum(), len(contacts)])
    start = np.concatenate([eclipses.start, eclipses.umbra_start[total], contacts.start])
    end = np.concatenate([eclipses.end, eclipses.umbra_end[total], contacts.end])
    of = np.concatenate([eclipses.body, eclipses.body[total], contacts.name])
    highest = np.full(start.size, np.nan)
    highest[kinds == "contact"] = np.degrees(contacts.max_elevation).round(3)
    if eclipses.impact:
        last = eclipses.span[1]
        rows = (
            (kinds, "impact"),
            (start, last),
            (end, last),
            (of, eclipses.impact),
            (highest, np.nan),
        )
        kinds, start, end, of, highest = itertools.starmap(np.append, rows)
    order = np.argsort(start, kind="stable")
    spans = Intervals(start, end, eclipses.span, None, eclipses.model).columns(order)
    more = {"of": of[order].tolist(), "max_elevation_deg": highest[order].tolist()}
    return csv_text({"event": kinds[order].tolist(), **spans, **more})
