"""Every eclipse and every ground contact along a sampled path."""

import functools
from typing import Any

import numpy as np

from ftjax.core.constants import BODIES, RADIUS
from ftjax.core.vectors import dot, norm, unit
from ftjax.frames.shadow import discs
from ftjax.frames.sight import OTHER_BODY, clear_of, over_mask
from ftjax.numerics.roots import Spans, greatest, overlaps, positive_spans
from ftjax.places.site import Network, Site
from ftjax.replay.sight.path import SampledPath, SeenFrom
from ftjax.replay.sight.tables import Contacts, Eclipses
from ftjax.runtime.devices import in_threads

_VALUES_AT_ONCE = 2**19  # of a measure, which bounds the memory


def eclipses_along(path: SampledPath) -> Eclipses:
    """Those by the Earth, and by the Moon if the model has one."""
    seen = path.seen_from("earth")
    bodies = BODIES[: 1 + path.model.moon]
    parts = [_eclipses_by(body, seen, path.samples) for body in bodies]
    body = np.repeat(bodies, [len(part) for part in parts])
    rows = np.concatenate(parts)
    order = rows[:, 0].argsort()
    start, end, *umbra = rows[order].T
    return Eclipses(start, end, path.span, path.impact, path.model, body[order], *umbra)


def _eclipses_by(body: str, seen: SeenFrom, t: np.ndarray) -> np.ndarray:
    """A row for each: its start and its end, and then those of its umbra."""

    def depths(t: np.ndarray) -> np.ndarray:
        r = seen.craft(t)
        overlap = discs(body, seen.sun(t) - r, seen.other(t) - r if body == "moon" else -r)
        return np.array([overlap.penumbra, overlap.umbra])

    spans = positive_spans(lambda index, t: np.choose(index, depths(t)), t, depths(t))
    partial, total = spans.which == 0, spans.which == 1
    rows = np.full((partial.sum(), 4), np.nan)
    rows[:, 0], rows[:, 1] = spans.start[partial], spans.end[partial]
    inside = np.searchsorted(rows[:, 0], spans.start[total], side="right") - 1
    np.fmin.at(rows[:, 2], inside, spans.start[total])
    np.fmax.at(rows[:, 3], inside, spans.end[total])
    return rows


def contacts_along(path: SampledPath, sites: tuple[Site, ...]) -> Contacts:
    """Those of each of the `sites`."""
    parts = [np.zeros((0, 4))]
    for body in {site.body for site in sites}:
        seen = path.seen_from(body)
        own = np.flatnonzero([site.body == body for site in sites])
        count = min(-(-own.size * path.t.size // _VALUES_AT_ONCE), own.size)
        some = functools.partial(_contacts, path, seen, seen.craft(path.samples), sites)
        parts += in_threads(some, np.array_split(own, count))
    rows = np.concatenate(parts)
    start, end, site, highest = rows[np.lexsort((rows[:, 2], rows[:, 0]))].T
    return Contacts(
        start, end, path.span, path.impact, path.model, site.astype(int), highest, sites
    )


def _contacts(
    path: SampledPath, seen: SeenFrom, r: np.ndarray, sites: tuple[Site, ...], some: np.ndarray
) -> np.ndarray:
    """A row for each contact of `some` of the sites: its start, its end, its site and its peak."""
    network = Network.of(sites[k] for k in some)
    spans, highest = _passes(path, seen, r, network, OTHER_BODY[sites[some[0]].body])
    return np.column_stack([spans.start, spans.end, some[spans.which], highest])


def _passes(
    path: SampledPath, seen: SeenFrom, r: np.ndarray, sites: Network, other: str
) -> tuple[Spans, np.ndarray]:
    """The contacts of some `sites` on one body, and the greatest elevation of each.

    The craft is at `r` at the path's samples.
    """

    def height(index: Any, r: np.ndarray) -> np.ndarray:
        return over_mask(r - sites.position[index], sites.up[index], sites.mask[index])

    def clearance(index: Any, t: np.ndarray) -> np.ndarray:
        r = seen.craft(t)
        return clear_of(RADIUS[other], seen.other(t) - r, sites.position[index] - r)

    def sine(index: np.ndarray, t: np.ndarray) -> np.ndarray:
        return dot(unit(seen.craft(t) - sites.position[index]), sites.up[index])

    t = path.samples
    each = np.arange(len(sites.mask))[:, None]
    heights = height(each, r)
    spans = positive_spans(lambda index, t: height(index, seen.craft(t)), t, heights)
    # Nothing can be behind a body that is always the farther.
    if path.model.moon and norm(r).max() > 0.9 * norm(path.moon).min():
        spans = overlaps(spans, positive_spans(clearance, t, clearance(each, t)))
    if not spans.which.size:
        return spans, np.zeros(0)
    sines = heights / norm(r - sites.position[each])
    return spans, np.arcsin(np.minimum(greatest(sine, t, sines, spans), 1.0))
