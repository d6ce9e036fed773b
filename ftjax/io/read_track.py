"""`read_track`: a craft's whole ephemeris, as a place."""

import itertools
from collections.abc import Iterator

import numpy as np

from ftjax.core.files import PathLike, reading
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.ephemeris.sources import as_ephemeris
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.forces.model import Model
from ftjax.io import ndm, segments
from ftjax.io.craft import require_one_craft
from ftjax.io.read import records_of
from ftjax.io.segments import SAME_TIME, Segment, segment_at
from ftjax.places.tracks.track import Track
from ftjax.runtime.devices import on_host

_SHORTEST_GAP = 1.0  # seconds: a segment often starts a tick after the one before it stops


def read_track(
    path: PathLike, craft: str | int | None = None, *, ephemeris: PathLike = "de440"
) -> Track:
    """The `Track` of an OEM or a Horizons table, with its manoeuvres.

    It runs over the useable span of each segment, and has a gap wherever none is useable. Where
    segments overlap it follows the one that starts later. The arguments are those of `read_states`.
    """
    ephemeris = as_ephemeris(ephemeris)
    with reading(path, ndm.MAX_BYTES) as content:
        kind, records = records_of(content, craft, ephemeris)
        require_one_craft(records)
        if kind is not segments or all(record.t.size == 1 for record in records):
            raise ValueError(
                "it lists no path, only elements or a single state. Give an OEM or a Horizons "
                "table, or let its craft coast, as read_state does."
            )
        spans = list(_spans(records))
        rows = []
        gaps = []
        if not spans:
            raise ValueError(
                "its states cover no time from USEABLE_START_TIME to USEABLE_STOP_TIME. Check "
                "those times."
            )
        resumed = [*(start for _, start, _ in spans[1:]), np.inf]
        for (segment, start, stop), resumes in zip(spans, resumed, strict=True):
            inside = (segment.t > start + SAME_TIME) & (segment.t < stop - SAME_TIME)
            rows.append(_row_at(segment, start, ephemeris))
            rows.append(np.column_stack([segment.t[inside], segment.y[inside]]))
            if resumes > stop:
                rows.append(_row_at(segment, stop, ephemeris))
            if _SHORTEST_GAP < resumes - stop < np.inf:
                gaps.append((stop, resumes))
        table = np.vstack(rows)
        who = records[0].craft
        name = "".join(filter(str.isprintable, who.name or who.id))
        return Track(table[:, 0], table[:, 1:4], table[:, 4:], name, gaps=gaps)


def _spans(listed: list[Segment]) -> Iterator[tuple[Segment, float, float]]:
    """Each segment that the craft follows, with the times from which and to which it does."""
    clipped = [s._replace(start=max(s.start, s.t[0]), stop=min(s.stop, s.t[-1])) for s in listed]
    edges = np.unique([(segment.start, segment.stop) for segment in clipped])
    edges = edges[np.diff(edges, prepend=-np.inf) > 2 * SAME_TIME]
    waiting = sorted(clipped, key=lambda segment: segment.start)[::-1]
    holding = list[Segment]()
    for start, stop in itertools.pairwise(edges):
        middle = 0.5 * (start + stop)
        while waiting and waiting[-1].start <= middle:
            holding.append(waiting.pop())
        if holding := [segment for segment in holding if segment.stop >= middle]:
            yield segment_at(holding, middle), start, stop


def _row_at(segment: Segment, t: float, ephemeris: str) -> np.ndarray:
    """`t`, r and v on a segment's path: a listed state, or else a coast from the nearest one."""
    # Of two states at one time, as on each side of an impulse, the later counts.
    k = segment.t.size - 1 - np.abs(segment.t[::-1] - t).argmin()
    if abs(segment.t[k] - t) <= SAME_TIME:
        return np.append(segment.t[k], segment.y[k])
    nearest = State(segment.t[k], *np.split(segment.y[k], 2))
    model = Model.real(ephemeris=ephemeris)
    with on_host():
        flight = propagate(nearest, t - nearest.t, model=model, solver=CRAFT_SOLVER)
    if not flight.ok:
        raise ValueError(
            f"its craft cannot coast from the state at {to_iso(nearest.t)} to the useable time "
            f"{to_iso(t)}. {Status(int(flight.status)).message} List a state at that time."
        )
    return np.append(t, flight.final.y)
