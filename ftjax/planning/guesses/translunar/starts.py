"""Random starts for routes between the Earth and the Moon."""

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.impulsive.coasts import Shot
from ftjax.impulsive.translunar import LOOP, ROUTE, SHAPE
from ftjax.planning.guesses.translunar.crossing import LONGEST, Crossings, Outward

_EDGE = 0.03  # of a slot: a limit is soft, and must not let a route slip into the next
_STRAIGHT_OUT = 0.6  # of the starts with a second burn, whose first is a whole TLI
_PROGRADE = 0.7  # of the approaches, which go round the Moon as its orbit does
_CHILDREN = 3, 2  # of each parent: with other burns about the Moon, and about the Earth


def random_starts(outward: Outward, least: int, rng: np.random.Generator) -> Crossings:
    """At `least` so many of each form, spread evenly over the departures."""
    shots, window, t = _timed(outward, least, rng)
    count = len(t)
    r, v = outward.moon(t[:, 1])
    route = np.zeros((count, ROUTE.size))
    route[:, ROUTE.at.excess] = rng.normal(0.0, 0.3, (count, 1)) * unit(r) - 0.8 * v
    line, pole = np.zeros((2, count, 2, 3))
    blank = Crossings(
        shots,
        np.zeros((count, SHAPE.size)),
        window,
        t,
        line,
        pole,
        route,
        np.tile([-np.inf, np.inf], (count, 1)),
        np.ones(count),
    )
    return _with_new_captures(outward, _with_new_departures(outward, blank, rng), rng)


def children_of(outward: Outward, parents: Crossings, rng: np.random.Generator) -> Crossings:
    """Like them about one body, but with other burns about the other, and some in other forms."""
    broods = []
    for kept, renewed in enumerate((_with_new_captures, _with_new_departures)):
        children = parents[np.arange(len(parents)).repeat(_CHILDREN[kept])]
        forms = outward.forms[rng.integers(len(outward.forms), size=len(children))]
        changes = forms[:, kept] == children.shots[:, kept]
        children.shots[changes] = forms[changes]
        broods.append(renewed(outward, children, rng))
    return Crossings.concatenate(broods)


def _timed(outward: Outward, least: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The `shots`, the `window` and the times `t` of each start."""
    request, sense = outward.request, outward.sense
    earliest, latest, max_flight, arrive_by = request.limits
    wait = max(min(latest, arrive_by - min(DAY, 0.5 * max_flight)) - earliest, 0.0)
    count = len(outward.forms) * max(least, int(2 * wait / outward.cell))
    depart = earliest + wait * (np.arange(count) + 0.5) / count
    window = np.tile([earliest, latest], (count, 1))
    if np.isfinite(request.slot):
        slots = ((depart - earliest) // request.slot)[:, None]
        window = np.minimum(earliest + request.slot * np.add(slots, [_EDGE, 1 - _EDGE]), latest)
    # A craft on its way has no typical time to go.
    underway = sense > 0 and outward.ends[0].period > 4 * DAY
    shares = 100 ** -rng.random(count) if underway else rng.uniform(0.45, 1.0, count)
    arrive = depart + shares * np.minimum(min(max_flight, LONGEST), arrive_by - depart)
    first, last = sense * np.array([depart, arrive])[::sense]
    shots = outward.forms[np.arange(count) % len(outward.forms)]
    first = first + outward.delay
    meets = last - (last - first) * (shots[:, 1] >= LOOP) * rng.uniform(0.1, 0.6, count)
    return shots, window, np.column_stack([first, meets, last])


def _with_new_departures(
    outward: Outward, starts: Crossings, rng: np.random.Generator
) -> Crossings:
    """With random unknowns about the Earth."""
    parking, count = outward.ends[0], len(starts)
    r, v = outward.moon(starts.t[:, 1])
    straight = (rng.random(count) < _STRAIGHT_OUT) | (starts.shots[:, 0] == 0)
    to_the_moon = np.log(MOON_DISTANCE / (parking.radius * (1 + parking.eccentricity)))
    first = Shot(
        energy=max(to_the_moon, 0.0) * np.where(straight, 1.0, rng.random(count)),
        climb=np.zeros(count),
        tilt=np.zeros(count),
        sweep=np.where(straight, rng.uniform(1.3, 3.3, count), rng.uniform(2.0, 7.0, count)),
    )
    starts.shape[:, SHAPE.at.outward] = rng.normal(np.transpose(first), Shot(0.15, 0.01, 0.02, 0.0))
    starts.shape[:, SHAPE.at.turn] = 0.0
    starts.shape[:, SHAPE.at.skew] = rng.normal(0.0, 0.25, count)
    starts.line[:, 0] = rng.normal(-unit(r), np.where(straight, 0.2, 2.0)[:, None])
    starts.pole[:, 0] = rotate(unit(cross(r, v)), unit(r), rng.normal(0.0, 0.8, count) ** 3)
    if not outward.watched:
        return starts
    window = starts.window if outward.sense > 0 else np.array([[-np.inf, np.inf]])
    t = starts.t[:, 0] - outward.delay
    seen = outward.watched.chosen(outward.sense * t, starts.line[:, 0], window)
    starts.seen[:] = outward.sense * seen[:, :: outward.sense]
    starts.t[:, 0] = t.clip(*starts.seen.T) + outward.delay
    return starts[np.isfinite(seen[:, 0])]


def _with_new_captures(outward: Outward, starts: Crossings, rng: np.random.Generator) -> Crossings:
    """With random unknowns about the Moon. A loop takes the time that it has, or else some."""
    orbit, count = outward.ends[1], len(starts)
    loop = np.maximum(starts.t[:, 2] - starts.t[:, 1], rng.uniform(0.3, 1.2, count) * DAY)
    apolune = 2 * np.cbrt(orbit.gm("moon") * (loop / (2 * np.pi)) ** 2)
    raised = np.log(apolune / (orbit.radius * (1 + orbit.eccentricity))).clip(0.0)
    noise = np.array([Shot(0.1, 0.01, 0.02, 0.2), Shot(0.1, 0.01, 0.0, 0.0)])[:, None]
    last, middle = (Shot._make(own.T) for own in rng.normal(0.0, noise, (2, count, 4)))
    loops = starts.shots[:, 1] >= LOOP
    last.energy[:] += raised * np.where(loops, 1.0, rng.random(count))
    last.sweep[:] += np.where(loops, np.pi, rng.uniform(1.0, 6.5, count))
    middle.sweep[:] = np.pi
    starts.line[:, 1], starts.pole[:, 1], middle.tilt[:] = _perilunes(outward, starts, rng)
    starts.shape[:, SHAPE.at.last] = np.transpose(last)
    starts.shape[:, SHAPE.at.middle] = np.transpose(middle)
    return starts


def _perilunes(
    outward: Outward, starts: Crossings, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """A line in the lunar orbit's plane, that plane's pole, and the tilt of the approach to it.

    The approach's perilunes lie on a cone round it, and the line is near to that cone.
    """
    orbit, count = outward.ends[1], len(starts)
    excess = starts.route[:, ROUTE.at.excess]
    wanted = unit(rng.standard_normal((count, 3)))
    pole = unit(cross(*outward.facing(1, starts.t[:, 2], excess, wanted)))
    flat = unit(excess) - dot(unit(excess), pole)[:, None] * pole
    eccentricity = 1 + orbit.radius * dot(excess, excess) / orbit.gm("moon")
    angle = np.arccos(np.minimum(1 / (eccentricity * norm(flat)), 1.0))
    angle *= rng.choice([-1, 1], count, p=[_PROGRADE, 1 - _PROGRADE])
    angle += rng.normal(0.0, 0.2 + 3 * orbit.eccentricity, count)
    line = rotate(unit(flat), pole, angle)
    return line, pole, np.arctan2(-dot(excess, pole), dot(excess, cross(pole, line)))
