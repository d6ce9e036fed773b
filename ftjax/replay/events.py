"""What happens along a replay, each found in continuous time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.core.vectors import dot, norm
from ftjax.numerics.roots import zeros
from ftjax.places.site import Site
from ftjax.replay.legs import IMPACTS, FlownLeg, Replay, Ride, SampledStates
from ftjax.replay.sight.finding import contacts_along, eclipses_along
from ftjax.replay.sight.path import SampledPath
from ftjax.replay.survey import Survey, pace

_MISSES = (
    Status.MISSED_DOCK,
    Status.JUMPS_TOO_LARGE,
    Status.THRUST_IN_SHADOW,
    Status.BURN_TOO_LONG,
    Status.REST_TOO_SHORT,
)
_LEVEL = 1e-6  # radians of climb under which an orbit is a circle, with no apsis
_BURN_MARKS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])  # shares of a burn

Measure = Callable[[SampledStates], np.ndarray]


class Event(NamedTuple):
    """Something that happens at `t`, in the `leg` of that index, to the ship in that `state`.

    `kind` is "ignition", "cutoff" or "tank_empty", of the `burn` of that index in `plan.burns`;
    "periapsis", "apoapsis", "sphere_entry", "sphere_exit" or "impact", of `body`; "eclipse_entry",
    "umbra_entry", "umbra_exit" or "eclipse_exit", of `body` too; "rise" or "set", at a `site`;
    "dock" or "miss".
    """

    t: float
    kind: str
    leg: int
    state: State
    body: str | None = None
    burn: int | None = None
    site: Site | None = None

    def __str__(self) -> str:
        burn = None if self.burn is None else f"burn {self.burn}"
        of = burn or self.body or (self.site and self.site.label)
        return f"{to_iso(self.t)}  {self.kind}" + f" ({of})" * bool(of)


class Approach(NamedTuple):
    """The time `t` of the least `distance` (km) to a target, and the relative `speed` (km/s)."""

    t: float
    distance: float
    speed: float


def events_of(surveys: list[Survey]) -> tuple[Event, ...]:
    """Every event of the flown legs, in order."""
    events, first_burn = [], 0
    legs = [(survey, survey.span) for survey in surveys if isinstance(survey.span, FlownLeg)]
    for index, (survey, flown) in enumerate(legs):
        found = [*_of_the_engine(flown, first_burn), *_of_the_bodies(survey), *_of_the_end(flown)]
        found.sort(key=lambda event: event[0])
        states = flown.states(np.array([event[0] for event in found])) if found else ()
        for (t, kind, *subject), *state in zip(found, *states, strict=True):
            events.append(Event(float(t), kind, index, State(*state), *subject))
        first_burn += len(flown.leg.burns)
    return tuple(events)


def sight_events(replay: Replay, sites: tuple[Site, ...]) -> list[Event]:
    """The edges of every eclipse, and of every contact with the `sites`, that the flight
    crosses."""
    first, last = replay.plan.depart, replay.legs[-1].end
    if last - first < 1.0:
        return []
    path = SampledPath.of_replay(replay, first, last)
    dark, seen = eclipses_along(path), contacts_along(path, sites)
    edges = {
        "eclipse_entry": dark.start,
        "umbra_entry": dark.umbra_start,
        "umbra_exit": dark.umbra_end,
        "eclipse_exit": dark.end,
    }
    found: list[tuple[Any, ...]] = [
        (t, kind, str(body))
        for kind, own in edges.items()
        for t, body in zip(own, dark.body, strict=True)
    ]
    for kind, own in (("rise", seen.start), ("set", seen.end)):
        found += [(t, kind, None, None, sites[k]) for t, k in zip(own, seen.site, strict=True)]
    found = [event for event in found if first < event[0] < path.span[1]]
    times = np.array([event[0] for event in found])
    legs = np.searchsorted([leg.begin for leg in replay.legs], times) - 1
    rows = zip(found, legs.tolist(), replay.states(times), strict=True)
    return [Event(float(t), kind, leg, state, *subject) for (t, kind, *subject), leg, state in rows]


def closest_approach(survey: Survey) -> Approach:
    """Where a surveyed leg is nearest to its target."""
    endpoint = survey.span.endpoint
    if isinstance(survey.span, FlownLeg) and endpoint.terminal:
        return Approach(survey.span.end, survey.span.miss, survey.span.closing)
    target = Ride(endpoint, 0.0, -np.inf, np.inf)

    def either_pace(at: SampledStates) -> np.ndarray:
        return np.fmax(pace(endpoint, *at[:3]), pace(endpoint, at.t, *endpoint.states(at.t)))

    def apart(at: SampledStates) -> tuple[np.ndarray, np.ndarray]:
        there = target.states(at.t)
        return at.r - there.r, at.v - there.v

    knots = survey.refined(survey.knots, either_pace)
    r, v = np.subtract((knots.r, knots.v), endpoint.states(knots.t))
    distance, speed, rate = norm(r), norm(v), dot(r, v)
    reach = 2 * np.diff(knots.t) * np.maximum(speed[:-1], speed[1:])
    hopeful = np.minimum(distance[:-1], distance[1:]) - reach <= np.nanmin(distance)
    dips = np.flatnonzero((rate[:-1] < 0) & (rate[1:] >= 0) & hopeful)
    lows = _zeros(survey, lambda at: dot(*apart(at)), knots.t[dips], knots.t[dips + 1])
    candidates = SampledStates.joined(
        knots.take([-1, 0, np.nanargmin(distance)]), survey.states(lows)
    )
    r, v = apart(candidates)
    best = np.nanargmin(norm(r))
    return Approach(float(candidates.t[best]), float(norm(r[best])), float(norm(v[best])))


def _of_the_engine(flown: FlownLeg, first_burn: int) -> Iterator[tuple]:
    for firing in flown.firings:
        yield firing.begin, "ignition", None, first_burn + firing.burn
        if not (firing.cut and firing.end == flown.end):
            kind = "tank_empty" if firing.cut else "cutoff"
            yield firing.end, kind, None, first_burn + firing.burn


def _of_the_end(flown: FlownLeg) -> Iterator[tuple]:
    if flown.status in IMPACTS:
        yield flown.end, "impact", IMPACTS[flown.status]
    elif flown.status in (Status.OK, *_MISSES):
        yield flown.end, "dock" if flown.status == Status.OK else "miss"


def _of_the_bodies(survey: Survey) -> Iterator[tuple]:
    """Apsides about the body whose sphere of influence the ship is in, and that sphere's edge."""
    endpoint = survey.span.endpoint
    # A burn that leaves a circle, or ends on one, may dip and rise again between two knots.
    in_burns = [
        firing.begin + _BURN_MARKS * (firing.end - firing.begin) for firing in survey.firings
    ]
    knots = survey.states(np.unique(np.concatenate([survey.knots.t, *in_burns])))

    def about(body: str, at: SampledStates) -> np.ndarray:
        return np.subtract((at.r, at.v), endpoint.moon(at.t) if body == "moon" else 0.0)

    def outside(at: SampledStates) -> np.ndarray:
        return (
            norm(about("moon", at)[0]) - MOON_SPHERE if endpoint.model.moon else np.ones(at.t.size)
        )

    def apsides(body: str, near: np.ndarray) -> tuple[SampledStates, np.ndarray]:
        def climb(at: SampledStates) -> np.ndarray:
            r, v = about(body, at)
            return dot(r, v) / (norm(r) * norm(v))

        angles = climb(knots)
        sloping = np.flatnonzero(np.abs(angles) > _LEVEL)
        before, after = sloping[:-1], sloping[1:]
        turns = (angles[before] * angles[after] < 0) & (near[before] | near[after])
        times = _zeros(survey, climb, knots.t[before[turns]], knots.t[after[turns]])
        return survey.states(times), np.where(angles[after[turns]] > 0, "periapsis", "apoapsis")

    clearance = outside(knots)
    marks = knots
    for body, side in (("earth", 1), ("moon", -1)):
        at, kinds = apsides(body, side * clearance > -0.5 * MOON_SPHERE * endpoint.model.moon)
        if kinds.size:
            ruled = side * outside(at) > 0
            yield from ((t, str(k), body) for t, k in zip(at.t[ruled], kinds[ruled], strict=True))
            marks = SampledStates.joined(marks, at)
    # With the apsides among the marks, even a graze of the sphere shows as two changes of sign.
    marks = marks.take(np.argsort(marks.t))
    out = outside(marks) > 0
    crossed = np.flatnonzero(out[:-1] != out[1:])
    times = _zeros(survey, outside, marks.t[crossed], marks.t[crossed + 1])
    for t, leaving in zip(times, out[crossed + 1], strict=True):
        yield t, "sphere_exit" if leaving else "sphere_entry", "moon"


def _zeros(survey: Survey, measure: Measure, early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """When `measure` is zero in each bracket."""
    return zeros(lambda _, t: measure(survey.states(t)), np.zeros(early.size, int), early, late)
