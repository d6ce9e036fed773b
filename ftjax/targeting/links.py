"""A problem's flight as links: each is a burn, and the coast that is flown after it.

The cuts part the flight into segments, which are flown forward and backward in turn, each from an
end or a node. Arrays here have a row for each depth into a segment, and a column for each segment.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Flag, Rows
from ftjax.core.vectors import dot
from ftjax.flight.arc import ARC, Arc, ArcEnd
from ftjax.runtime.idioms import once
from ftjax.targeting.problem import Cuts, LegProblem, Problem
from ftjax.targeting.terms import Trajectory
from ftjax.targeting.timing import Timing


class LegShape(NamedTuple):
    """So many `burns`. Each segment that `leads` with a coast starts with a link that has none."""

    burns: int
    leads: tuple[bool, ...]

    @property
    def depth(self) -> int:
        """The most links that a segment may have."""
        return self.burns - 1 + any(self.leads)


@dataclasses.dataclass(frozen=True)
class Shape:
    """That of each of a problem's `legs`. If it is `steered`, its burns may swing."""

    legs: tuple[LegShape, ...]
    steered: bool = False

    @classmethod
    def of(cls, problem: Problem) -> "Shape":
        """That of `problem`."""

        def of_leg(k: int, leg: LegProblem) -> LegShape:
            from_nodes = (True,) * (2 * leg.cuts.node_count)
            leads = problem.origin_of(k).coasts, *from_nodes, leg.target.coasts
            return LegShape(np.shape(leg.burns.lunar)[-1], leads)

        steered = any(leg.burns.swing is not None for leg in problem.legs)
        return cls(tuple(of_leg(k, leg) for k, leg in enumerate(problem.legs)), steered)

    @property
    def burns(self) -> int:
        """Of all the legs."""
        return sum(leg.burns for leg in self.legs)

    @property
    def links(self) -> tuple[int, int]:
        """The greatest depth that a segment may have, and the count of segments."""
        return max(leg.depth for leg in self.legs), sum(len(leg.leads) for leg in self.legs)

    @property
    def segments(self) -> list[slice]:
        """Each leg's."""
        return _spans([len(leg.leads) for leg in self.legs])

    @property
    def burn_spans(self) -> list[slice]:
        """Each leg's burns."""
        return _spans([leg.burns for leg in self.legs])

    def blank(self) -> Trajectory:
        """A whole trajectory of zeros."""
        numbers = np.zeros(self.burns)
        vectors = np.zeros((self.burns, 3))
        clearance = np.zeros(self._clearances[-1].stop)
        swing = vectors if self.steered else None
        return Trajectory._make([*[numbers] * 5, *[vectors] * 3, clearance, np.zeros(()), swing])

    def parted(self, whole: Trajectory) -> list[Trajectory]:
        """Each leg's part of a `whole` trajectory, which may have leading axes."""
        if len(self.legs) == 1:
            return [whole]
        batch = (slice(None),) * np.ndim(whole.epoch)

        def part(burns: slice, clearances: slice) -> Trajectory:
            per_burn = whole._replace(clearance=None, epoch=None)
            own = jax.tree.map(lambda field: field[(*batch, burns)], per_burn)
            return own._replace(clearance=whole.clearance[..., clearances], epoch=whole.epoch)

        return list(map(part, self.burn_spans, self._clearances))

    @property
    def _clearances(self) -> list[slice]:
        return _spans([2 * leg.burns + len(leg.leads) - 2 for leg in self.legs])


def _spans(sizes: list[int]) -> list[slice]:
    edges = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, edges, edges[1:]))


class Links(NamedTuple):
    """Whether each link is `flown`, its two arcs, and whether its coast lasts `until` a time.

    If so, that time stands for the coast's duration. The arcs' first states are not filled in.
    """

    flown: Flag
    burn: Arc
    coast: Arc
    until: Flag


def links_of(problem: Problem, k: int, gms: Rows, timing: Timing) -> Links:
    """Those of leg `k`. The fields of their arcs have a vector's components first."""
    leg = problem.legs[k]
    whole = Shape.of(problem)
    shape, coasts, burns = whole.legs[k], leg.cuts.coast, leg.burns
    segments = np.arange(len(shape.leads))[None]
    backward = segments % 2
    bounds = _bounds(shape, coasts)[None]
    turn = np.arange(whole.links[0])[:, None] - np.array([shape.leads])
    count = bounds[:, 1:] - bounds[:, :-1]
    burn = jnp.where(backward, bounds[:, 1:] - turn, bounds[:, :-1] + 1 + turn)
    fires, goes_on, match = turn >= 0, turn + 1 < count, segments - backward

    def of(field: Rows, k: Rows) -> Rows:
        return jnp.moveaxis(once(jnp.take(once(field), once(k), 0, mode="clip")), (0, 1), (-2, -1))

    following = burn + 1 - 2 * backward
    repeats = goes_on & (of(burns.next_pass, following) > 0)
    floors = jnp.stack([problem.floors.earth, problem.floors.moon])[:, None, None]
    burn_floors, coast_floors = floors, floors
    if leg.lowered is not None:
        burn_floors, coast_floors = jnp.where(fires, of(leg.lowered, burn), floors)
    idle = Arc._make([0.0] * len(Arc._fields))._replace(
        epoch=problem.epoch, gms=gms[:, None, None], rtol=problem.rtol, max_steps=problem.max_steps
    )
    fired = idle._replace(
        duration=fires * of(timing.flown, burn),
        mass=of(timing.entry_mass, burn),
        direction=of(timing.direction, burn),
        lead=of(timing.lead, burn),
        thrust=of(timing.thrust, burn),
        mass_flow=of(timing.mass_flow, burn),
        swing=0.0 if timing.swing is None else of(timing.swing, burn),
        steering=fires * of(burns.steering, burn),
        lunar=of(burns.lunar, burn),
        floors=burn_floors,
    )
    # The mass on a coast is that with which the burn after it ignites.
    at_the_match = of(timing.mass, coasts[match] + 1)
    coasted = idle._replace(
        duration=jnp.where(goes_on, of(timing.until, following), timing.cuts[match]),
        mass=jnp.where(goes_on, of(timing.entry_mass, following), at_the_match),
        revolutions=repeats * of(timing.revolutions, following),
        lunar=repeats & of(burns.lunar, following),
        floors=coast_floors,
    )
    return Links(
        turn < count, filled_arc(fired, turn.shape), filled_arc(coasted, turn.shape), ~repeats
    )


def gaps_between(shape: LegShape, cuts: Cuts, ends: ArcEnd) -> Rows:
    """At each match point, the gap in r and v between its two segments, from the `ends` of the
    coasts."""
    last = jnp.diff(_bounds(shape, cuts.coast)) - 1 + np.array(shape.leads)
    states = _pick(jnp.concatenate([ends.end[None], ends.r, ends.v]), last, np.arange(last.size))
    middle = once(0.5 * (states[0] + states[1]))
    axes = once(cuts.centre.axes(middle[0], middle[1:4], middle[4:]))
    return dot((states[::2, 1:] - states[1::2, 1:]).reshape(-1, 1, 3), axes[None]).reshape(-1, 6)


def trajectory_of_links(
    shape: LegShape, coasts: Rows, known: Trajectory, burns: ArcEnd, coasted: ArcEnd
) -> Trajectory:
    """The trajectory that is `known` from the timing alone, with the rest from the arcs' ends."""
    k = np.arange(shape.burns)
    bounds = _bounds(shape, coasts)
    leads = jnp.array(shape.leads)
    segment = (coasts[None] < k[:, None]).sum(axis=1)
    backward = segment % 2
    first = jnp.take(bounds, segment + backward, mode="clip") + 1 - backward
    depth = jnp.abs(k - first) + jnp.take(leads, segment, mode="clip")
    fields = burns.end, burns.elapsed, burns.clearance, coasted.clearance
    own = _pick(jnp.concatenate([jnp.stack(fields), burns.direction, burns.entry]), depth, segment)
    end, elapsed = own.T[:2]
    clearance, direction, r, v = jnp.split(own, [2, 4, 7, 10], 1)[1:]
    # A craft's own coast is no part of the leg, and a node's is.
    return known._replace(
        ignition=end - (1 - backward) * elapsed,
        direction=direction,
        r=r,
        v=v,
        clearance=jnp.concatenate([clearance.ravel(), coasted.clearance[0, 1:-1]]),
    )


def require_in_order(burns: int, nodes: int, coasts: np.ndarray) -> None:
    """Refuse rows of `Cuts.coast` that do not part so many burns."""
    wrong = (coasts[:, 1:] < coasts[:, :-1]).any(axis=1) | (coasts.shape[1] != 2 * nodes + 1)
    wrong |= (coasts[:, 0] < 0) | (coasts[:, -1] > burns - 2)
    if wrong.any():
        raise ValueError(
            f"cuts.coast is {coasts[wrong][0].astype(int)}. Give one more match point than there "
            f"are nodes, in order, in the coasts from 0 to {burns - 2}."
        )


def _bounds(shape: LegShape, coasts: Rows) -> Rows:
    """The last burn before each segment, and then the last of all."""
    return jnp.concatenate([np.array([-1]), coasts, np.array([shape.burns - 1])])


def _pick(fields: Rows, depth: Rows, segment: Rows) -> Rows:
    """A row of `fields` for each of these links."""
    flat = fields.reshape(len(fields), -1).T
    return jnp.take(flat, depth * fields.shape[2] + segment, 0, mode="clip")


def filled_arc(arc: Arc, links: tuple[int, ...]) -> Arc:
    """`arc`, with each field broadcast to this shape of `links`, after any components."""

    def fill(field: Any, place: int | slice) -> Rows:
        return jnp.broadcast_to(jnp.float64(field), (*np.empty(ARC.size)[place].shape, *links))

    return Arc._make(jax.tree.map(fill, tuple(arc), tuple(ARC.at)))
