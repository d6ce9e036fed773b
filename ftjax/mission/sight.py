"""`eclipses`, `contacts` and `sunlight`, of a plan, a flight or any place."""

from collections.abc import Sequence
from typing import TypeAlias

import equinox as eqx
import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.inputs import as_record, one_record
from ftjax.core.records import State
from ftjax.core.time import Date, one_time
from ftjax.core.types import Scalar
from ftjax.core.vectors import dot
from ftjax.ephemeris.sources import load_table
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import body_axes
from ftjax.frames.shadow import discs, sunlit_share
from ftjax.mission.flight import PlannedFlight, replay_for
from ftjax.mission.plan import Plan
from ftjax.places.given import PLACES, AnyPlace, as_place, endpoint_of, name_of, place_of
from ftjax.places.site import Site, as_sites
from ftjax.places.station import body_state, require_covered
from ftjax.replay.sight.finding import contacts_along, eclipses_along
from ftjax.replay.sight.path import MAX_SPAN, SampledPath
from ftjax.replay.sight.tables import Contacts, Eclipses
from ftjax.runtime.devices import on_host

_BRIEF = 0.02  # seconds that stand for a flight of no length

Subject: TypeAlias = Plan | PlannedFlight | AnyPlace


def eclipses(
    subject: Subject,
    start: Date | None = None,
    end: Date | None = None,
    *,
    model: Model | None = None,
) -> Eclipses:
    """Every span in which the Earth's ellipsoid or the Moon hides any of the Sun from `subject`.

    A plan or a flight brings its own model, and by default its span from departure to arrival. Any
    other place needs a `start` and an `end`, at most ten years apart.
    """
    with on_host():
        return eclipses_along(path_of(subject, start, end, model))


def contacts(
    subject: Subject,
    sites: Site | Sequence[Site],
    start: Date | None = None,
    end: Date | None = None,
    *,
    model: Model | None = None,
) -> Contacts:
    """Every span in which one of up to 1,000 `sites` has `subject` over its mask.

    The Moon hides a craft from the Earth's sites, and the Earth hides one from the Moon's. The
    other arguments are those of `eclipses`.
    """
    listed = as_sites("sites", sites)
    with on_host():
        return contacts_along(path_of(subject, start, end, model), listed)


@jax.numpy_rank_promotion("allow")
def sunlight(state: State, model: Model = DEFAULT_MODEL) -> Scalar:
    """The share of the Sun's disc that a craft in this `state` sees, from 0 to 1. It is traced."""
    t = as_record("state", state, State).t
    axes = body_axes("earth", t)
    points = state.r, body_state("sun", t, model).r, body_state("moon", t, model).r
    r, sun, moon = (dot(axes, point[..., None, :]) for point in points)
    return sunlit_share(r, sun, moon) if model.moon else discs("earth", sun - r, -r).sunlight


def path_of(
    subject: Subject, start: Date | None, end: Date | None, model: Model | None
) -> SampledPath:
    """The path of a user's `subject`, over a span that is checked."""
    if isinstance(subject, Plan | PlannedFlight):
        replay = replay_for(subject)
        if model is not None and not eqx.tree_equal(model, replay.plan.model):
            raise ValueError("model is not the plan's own. Leave it out.")
        first = replay.plan.depart if start is None else start
        last = replay.legs[-1].end if end is None else end
        if start is None and end is None:
            last = max(replay.legs[-1].end, replay.legs[0].begin + _BRIEF)
        return SampledPath.of_replay(replay, *_span(first, last, replay.plan.model))
    if not isinstance(subject, AnyPlace):
        raise ValueError(f"subject is {subject!r:.80}. Give a plan, a flight, or {PLACES}.")
    given = as_place("subject", subject)
    model = one_record("model", DEFAULT_MODEL if model is None else model, Model, arrays=True)
    place = place_of(given)
    if place.terminal or place.free_elements:
        raise ValueError(f"subject is {place.label}, which has no one path. Give a plan for it.")
    if place.listed is not None:
        start = place.listed.t[0] if start is None else start
        end = place.listed.t[-1] if end is None else end
    if start is None or end is None:
        raise ValueError(f"subject is {name_of(given)}, which has no span. Give start and end.")
    span = _span(start, end, model)
    return SampledPath.of_place(
        endpoint_of(given, model, World.of(model), float(np.mean(span))), *span
    )


def _span(start: Date, end: Date, model: Model) -> tuple[float, float]:
    first, last = one_time("start", start), one_time("end", end)
    if not 0.5 * _BRIEF <= last - first <= MAX_SPAN:
        raise ValueError(
            f"end is {(last - first) / DAY:.6g} days after start. Give a span that runs forward, "
            f"for at most {MAX_SPAN / DAY:g} days."
        )
    for body in ("moon", "sun"):
        require_covered(load_table(model.ephemeris, body), np.array([first, last]))
    return first, last
