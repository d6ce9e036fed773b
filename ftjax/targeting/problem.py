"""One leg as a multiple-shooting problem, with any number of burns, nodes and constraints.

It is a pytree. The solver moves every `Unknown` in it, and can differentiate in every number.
"""

from typing import NamedTuple

from ftjax.core.records import Ship
from ftjax.core.types import Flag, Rows, Scalar
from ftjax.forces.model import Floors
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.ends import Boundary
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.terms import Constraint, Objective


class Burns(NamedTuple):
    """Each burn's `dv` vector (km/s), and the time of its impulse centroid (s from the epoch).

    `steering` is one of `Steering`, about the Moon if `lunar`. A burn that is the `next_pass` of
    the one flown before it comes so many revolutions later, and its time is an offset from that. A
    fixed time would miss the periapsis after the least change in the period.
    """

    dv: Unknown
    times: Unknown
    steering: Rows
    lunar: Rows
    next_pass: Rows


class Cuts(NamedTuple):
    """Where the flight is cut into segments: at a match point, and then at a node and a match
    point as often as you like.

    Each cut is in the `coast` after the burn of that index. Segments are flown both ways from the
    ends and the `nodes`. Each match point is at its `share` of the time from the one of those
    before it to the one after, and its defect is scaled by a `length` and a `speed`.
    """

    coast: Rows
    share: Rows
    length: Scalar
    speed: Scalar
    nodes: Nodes | None = None

    @property
    def node_count(self) -> int:
        """How many nodes there are."""
        return 0 if self.nodes is None else len(self.nodes.lunar)


class Departure(NamedTuple):
    """The `ship` leaves with `mass` (kg), or with more if it would arrive under `reserve`.

    If it is `pinned`, it ignites at `t` exactly.
    """

    ship: Ship
    mass: Scalar
    reserve: Scalar
    pinned: Flag
    t: Scalar


class Problem(NamedTuple):
    """The least `objective` from `origin` to `target` that keeps the `constraints`.

    Heights are measured from the `floors`. Where those give way to a low end, `lowered` has the
    Earth's and the Moon's for each burn, and for the coast that is flown after it. Each arc is
    flown at `rtol`, in at most `max_steps`.
    """

    epoch: Scalar
    origin: Boundary
    target: Boundary
    burns: Burns
    cuts: Cuts
    departure: Departure
    objective: Objective
    constraints: tuple[Constraint, ...]
    floors: Floors
    rtol: Scalar
    max_steps: Scalar
    lowered: Rows | None = None

    @property
    def least_floors(self) -> Floors:
        """Those that hold for the whole leg."""
        return self.floors if self.lowered is None else Floors(*self.lowered.min(axis=(0, 1)))
