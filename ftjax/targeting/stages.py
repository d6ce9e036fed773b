"""The compiled stages of an evaluation that depend on its problem: before and after the arcs.

Each is a function of one row of numbers. A row opens with some of the problem's numbers, and then
says which of those each column of derivatives varies, and by how much. A problem whose terms fly
probes has a stage for those between the other two.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.status import Status
from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.flight.arc import ARC, ARC_END
from ftjax.flight.linear import FIRST_STATE, LAST_STATE, Start, pass_end, seeds_for
from ftjax.numerics.packing import Packing, pack
from ftjax.places.boundary import Boundary
from ftjax.runtime.batching import lane_by_lane
from ftjax.runtime.idioms import once
from ftjax.targeting.layout import Given
from ftjax.targeting.links import Links, Shape, gaps_between, links_of, trajectory_of_links
from ftjax.targeting.probes import Collector, Flier, Replier, as_links
from ftjax.targeting.problem import Burns, Problem
from ftjax.targeting.terms import Evaluation, Trajectory, Values, values_of
from ftjax.targeting.timing import Timing, time_legs

_STATE = range(FIRST_STATE.start, FIRST_STATE.stop)


class Opened(NamedTuple):
    """What is known before any arc is flown, and has derivatives.

    That is each segment's first time and state, and the varied fields and then the duration of
    each link's `burn` and `coast`. The rest is as `Links` and `Trajectory` have it.
    """

    starts: Rows
    burn: Rows
    coast: Rows
    until: Rows
    flown: Rows
    dv: Rows
    mass: Rows
    duration: Rows
    delay: Rows


class Stage(NamedTuple):
    """What is compiled into a stage: the `packing` of its numbers, and its count of `columns`.

    Besides its first state, a burn has derivatives in its `burn_fields`, and a coast likewise.
    A pass has room for so many of those `to_a_pass`. The terms fly so many `probes`.
    """

    packing: Packing
    shape: Shape
    columns: int
    burn_fields: tuple[int, ...]
    coast_fields: tuple[int, ...]
    to_a_pass: int
    probes: int = 0

    @property
    def seeds(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of a link's passes: its burn's, and its coast's."""
        fields = self.burn_fields, self.coast_fields
        burn, coast = (seeds_for([*_STATE, *own], self.to_a_pass) for own in fields)
        return burn, coast

    @property
    def opened(self) -> Packing[Opened]:
        """That of what the first stage gives the second."""
        return self._opened(self.shape.links, self.shape.burns)

    @property
    def probed(self) -> Packing[Opened]:
        """The same for the probes."""
        return self._opened((1, self.probes), 0)

    def _opened(self, links: tuple[int, int], burns: int) -> Packing[Opened]:
        counts = (len(self.burn_fields), len(self.coast_fields))
        shapes = (len(_STATE), links[1]), *((count + 1, *links) for count in counts), links, links
        return Packing.of(Opened._make(map(np.zeros, (*shapes, *[burns] * 4))))


@lane_by_lane
def opening(stage: Stage, moon: EphemerisTable, row: Array) -> Array:
    """The jets of `Opened`, and then the passes of each link."""

    def opened(numbers: Array) -> tuple[Array, Array]:
        given: Given = stage.packing.unpack(numbers)
        problem = given.problem
        timings = time_legs(problem)
        legs = range(len(timings))
        states = [state for k in legs for state in _first_states(problem, k, moon, timings)]
        starts = jnp.stack([pack(jax.tree.map(once, state)) for state in states], axis=1)

        links = _side_by_side([links_of(problem, k, given.gms, timings[k]) for k in legs])
        timed = _side_by_side([(leg.dv, leg.mass, leg.duration, leg.delay) for leg in timings])
        return _to_fly(stage, given.forces, starts, links, timed)

    return _as_row(*_pushed(opened, _seeded(stage, row)))


@lane_by_lane
def probing(stage: Stage, _: None, row: Array) -> Array:
    """As `opening` does for the links, for the probes. It is given what `closing` would be."""
    own, row = jnp.split(row, [stage.packing.size + 2 * stage.columns])

    def opened(numbers: Array, timed: tuple[Array, ...], ends: Array) -> tuple[Array, Array]:
        given: Given = stage.packing.unpack(numbers)
        collector = Collector()
        _judged(stage.shape, given.problem, timed, ends, collector)
        starts, links = as_links(given.problem, given.gms, collector.asked)
        return _to_fly(stage, given.forces, starts, links, [np.zeros(0)] * 4)

    timed, ends, _rest = _flown(stage, stage.opened, row)
    return _as_row(*_pushed(opened, _seeded(stage, own), timed, ends))


@lane_by_lane
def closing(stage: Stage, _: None, row: Array) -> Array:
    """The jets of every term and of the trajectory, from those of `Opened` and the passes' ends.

    The same of any probes follow those.
    """
    own, row = jnp.split(row, [stage.packing.size + 2 * stage.columns])
    timed, ends, row = _flown(stage, stage.opened, row)
    probed = _flown(stage, stage.probed, row)[1][1, :, 0] if stage.probes else None

    def judged(numbers: Array, timed: tuple[Array, ...], ends: Array, probed: Any) -> Any:
        fly = None if probed is None else Replier(ARC_END.of_lanes(probed))
        return pack(_judged(stage.shape, stage.packing.unpack(numbers), timed, ends, fly)), None

    return _pushed(judged, _seeded(stage, own), timed, ends, probed)[0].ravel()


def _to_fly(
    stage: Stage, forces: Rows, starts: Rows, links: Links, timed: Any
) -> tuple[Array, Array]:
    """`Opened` as a vector, and the passes of the `links`."""
    forces = jnp.broadcast_to(forces[:, None, None], (forces.size, *links.flown.shape))
    burn, coast = (
        once(jnp.concatenate([ARC.to_lanes(jnp, arc), forces])) for arc in (links.burn, links.coast)
    )
    varied = (
        jnp.stack([fields[k] for k in (*chosen, ARC.at.duration)])
        for fields, chosen in ((burn, stage.burn_fields), (coast, stage.coast_fields))
    )
    known = Opened._make([*map(once, (starts, *varied)), links.until, links.flown, *timed])
    return pack(known), _passes(stage, burn, coast, links.until)


def _as_row(jets: Array, passes: Array) -> Array:
    return once(jnp.concatenate([once(jets).ravel(), once(passes).ravel()]))


def _flown(stage: Stage, packing: Packing[Opened], row: Array) -> tuple[Any, Array, Array]:
    """The jets of the burns' timing and of the links' ends, which are NaN if any link failed. And
    the rest of the `row`."""
    shape = *packing.slots.flown.shape, sum(map(len, stage.seeds)), *pass_end(stage.to_a_pass)
    sizes = packing.size * (1 + stage.columns), math.prod(shape)
    jets, passes, rest = jnp.split(row, np.cumsum(sizes))
    opened = packing.views(jets.reshape(-1, 1 + stage.columns).T)
    opened = jax.tree.map(lambda field: jnp.moveaxis(field, 0, -1), opened)
    ends = _chained(stage, opened, passes.reshape(shape))
    failed = (opened.flown[..., 0] > 0) & (ends[:, ARC_END.at.status, ..., 0] != Status.OK.value)
    timed = opened.dv, opened.mass, opened.duration, opened.delay
    return timed, jnp.where(failed.any(), np.nan, ends), rest


def _judged(
    shape: Shape, problem: Problem, timed: tuple[Array, ...], ends: Array, fly: Flier | None
) -> tuple[Values, Trajectory]:
    legs = []
    for k, leg in enumerate(problem.legs):
        burns, coasts = map(ARC_END.of_lanes, ends[..., shape.segments[k]])
        dv, mass, duration, delay = (field[shape.burn_spans[k]] for field in timed)
        known = Trajectory(dv, mass, None, duration, delay, None, None, None, None, problem.epoch)
        trajectory = trajectory_of_links(shape.legs[k], leg.cuts.coast, known, burns, coasts)
        if shape.steered:
            trajectory = _with_swings(trajectory, leg.burns)
        scales = jnp.stack([leg.cuts.length] * 3 + [leg.cuts.speed] * 3)
        defects = (gaps_between(shape.legs[k], leg.cuts, coasts) / scales).ravel()
        legs.append(Evaluation(trajectory, problem, leg, defects, timed[1][0] - mass[0], k, fly))
    parts = [leg.trajectory._replace(epoch=None) for leg in legs]
    whole = _side_by_side(parts, axis=0)._replace(epoch=problem.epoch)
    return values_of(problem, whole, legs), whole


def _with_swings(trajectory: Trajectory, burns: Burns) -> Trajectory:
    if burns.swing is None:
        return trajectory._replace(swing=jnp.zeros_like(trajectory.r))
    swung = burns.swing.scale[:, :1] > 0
    middle = jnp.where(swung, unit(burns.dv.value), trajectory.direction)
    return trajectory._replace(direction=middle, swing=burns.swings)


def _side_by_side(legs: list[Any], axis: int = -1) -> Any:
    """A record of each leg as one of them all."""
    if len(legs) == 1:
        return legs[0]
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis), *legs)


def _first_states(
    problem: Problem, k: int, moon: EphemerisTable, timings: list[Timing]
) -> list[Any]:
    """The time and the state from which each segment of leg `k` is flown."""
    first, last = _at_the_ends(problem, k, moon, timings)
    nodes, states = problem.legs[k].cuts.nodes, [first]
    for index, at in enumerate(timings[k].cuts[1::2]):
        assert nodes is not None
        states += [nodes.state(index, moon, problem.epoch, at)] * 2  # it starts two segments
    return [*states, last]


def _at_the_ends(
    problem: Problem, k: int, moon: EphemerisTable, timings: list[Timing]
) -> list[Any]:
    """The time and the state at which leg `k` leaves, and at which it docks."""

    def state(end: Boundary, at: Scalar, centroid: Scalar) -> Any:
        return end.state(moon, problem.epoch, at, centroid)

    leg, timing = problem.legs[k], timings[k]
    # A stop that two legs share counts its phase from the burn that arrives there.
    phased_at = timings[k - 1].centroid[-1] if leg.origin is None else timing.centroid[0]
    given = [
        (problem.origin_of(k), timing.until[0], phased_at),
        (leg.target, timing.until[-1], timing.centroid[-1]),
    ]
    if Packing.of(given[0]) != Packing.of(given[1]):
        return [state(*end) for end in given]
    # Two ends of one kind share their code, which is most of what this stage has to compile.
    both = jax.tree.map(lambda *pair: once(jnp.stack(pair)), *given)
    return list(zip(*lax.map(lambda end: jax.tree.map(once, state(*end)), both), strict=True))


def _seeded(stage: Stage, row: Array) -> Array:
    """The jets of the numbers that open a `row`."""
    numbers, varied, scales = jnp.split(row, np.cumsum([stage.packing.size, stage.columns]))
    seeds = jnp.where(np.arange(numbers.size)[:, None] == varied, scales, 0.0)
    return once(jnp.column_stack([numbers, seeds]))


def _pushed(function: Callable[..., tuple[Array, Any]], *jets: Any) -> tuple[Array, Any]:
    """The jets of a `function`'s first result, and the value of its second."""
    values = jax.tree.map(lambda jet: jet[..., 0], jets)

    def push(*tangents: Any) -> Any:
        return jax.jvp(function, values, tangents, has_aux=True)

    value, slopes, more = jax.vmap(push, -1, (None, -1, None))(*jets)
    return jnp.where(np.arange(slopes.shape[1]) == 0, value[:, None], slopes), more


def _passes(stage: Stage, burn: Array, coast: Array, until: Array) -> Array:
    """The rows of each link's passes, from the fields of its two arcs."""
    burning, coasting = stage.seeds
    origins = np.full(len(burning) + len(coasting), Start.AGAIN)
    origins[0], origins[len(burning)] = Start.OWN, Start.AFTER
    is_coast = (np.arange(origins.size) >= len(burning))[:, None]
    burn, coast = (jnp.moveaxis(arc, 0, -1)[:, :, None] for arc in (burn, coast))
    fields = jnp.where(is_coast, coast, burn)
    marks = np.column_stack([np.vstack([burning, coasting]), origins])
    marks = np.broadcast_to(marks, (*until.shape, *marks.shape))
    return jnp.concatenate([fields, marks, is_coast & until[..., None, None]], -1, dtype=float)


def _chained(stage: Stage, opened: Opened, passes: Array) -> Array:
    """The jets of the ends of the links' burns and of their coasts, by the chain rule."""

    def through(passes: Array, start: Array, fields: Array, duration: Array) -> Array:
        # Term by term, since XLA would hand a product of matrices to a library.
        inputs = [*start, *fields]
        matrix = jnp.moveaxis(passes, 0, -1)[..., None]
        count = stage.to_a_pass
        slopes = (matrix[k // count, :, 1 + k % count] * jet for k, jet in enumerate(inputs))
        moved = functools.reduce(jnp.add, slopes, matrix[0, :, -1] * duration)
        return once(jnp.where(np.arange(moved.shape[-1]) == 0, matrix[0, :, 0], moved))

    def link(start: Array, own: tuple[Array, ...]) -> tuple[Array, Array]:
        passes, burn, coast, until = own
        split = len(stage.seeds[0])
        burnt = through(passes[:, :split], start, burn[:-1], burn[-1])
        duration = coast[-1] - until[:, :1] * burnt[ARC_END.at.end]
        coasted = through(passes[:, split:], burnt[LAST_STATE], coast[:-1], duration)
        return coasted[LAST_STATE], jnp.stack([burnt, coasted])

    links = passes, opened.burn.swapaxes(0, 1), opened.coast.swapaxes(0, 1), opened.until
    return jnp.moveaxis(lax.scan(link, opened.starts, links)[1], 0, 2)
