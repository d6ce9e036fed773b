"""A journey as a multiple-shooting problem, with any number of legs, burns and constraints.

It is a pytree. The solver moves every `Unknown` in it, and can differentiate in every number.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.records import Ship
from ftjax.core.types import Flag, Rows, Scalar
from ftjax.core.vectors import dot, rtn_axes, unit
from ftjax.forces.model import Floors
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.terms import Constraint, Objective


class Burns(NamedTuple):
    """Each burn's `dv` vector (km/s), and the time of its impulse centroid (s from the epoch).

    `steering` is one of `Steering`, about the Moon if `lunar`. A burn that is the `next_pass` of
    the one flown before it comes so many revolutions later, and its time is an offset from that. A
    fixed time would miss the periapsis after the least change in the period.

    In a leg that lands or lifts off, each burn's direction also has a `swing` from its ignition to
    its cut-off: two components, along its two `swing_axes`.
    """

    dv: Unknown
    times: Unknown
    steering: Rows
    lunar: Rows
    next_pass: Rows
    swing: Unknown | None = None
    swing_axes: Rows | None = None

    @property
    def swings(self) -> Rows:
        """Each one's as a vector across its Δv, which is along the thrust at the burn's middle."""
        assert self.swing is not None
        assert self.swing_axes is not None
        vector = sum(self.swing.value[:, k, None] * self.swing_axes[:, k] for k in (0, 1))
        middle = unit(self.dv.value)
        return vector - dot(vector, middle)[:, None] * middle


class Centre(NamedTuple):
    """The body that a ship `laps` at a match point, if it does: at `r + v·t` seconds from the
    epoch.

    The least change in the period turns both segments' ends by radians. In fixed axes that would
    swamp the defect's curvature, so it is taken in axes that turn with them.
    """

    laps: Flag = 0.0
    r: Rows = np.zeros(3)
    v: Rows = np.zeros(3)

    def axes(self, t: Scalar, r: Rows, v: Rows) -> Rows:
        """Those of the defect, as rows, where the ship has this state from the Earth."""
        turning = rtn_axes(r - self.r - self.v * t, v - self.v)
        return arrays_for(turning).where(self.laps > 0, turning, np.eye(3))


class Cuts(NamedTuple):
    """Where the flight is cut into segments: at a match point, and then at a node and a match
    point as often as you like.

    Each cut is in the `coast` after the burn of that index. Segments are flown both ways from the
    ends and the `nodes`. Each match point is at its `share` of the time from the one of those
    before it to the one after, and its defect is in the axes of a `centre`, and scaled by a
    `length` and a `speed`.
    """

    coast: Rows
    share: Rows
    length: Scalar
    speed: Scalar
    centre: Centre = Centre()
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


class LegProblem(NamedTuple):
    """A leg from `origin` to `target`, with its own `constraints` by name.

    An `origin` of None is the target of the leg before, so the two share its unknowns. Where the
    floors give way to a low end, `lowered` has the Earth's and the Moon's for each burn, and for
    the coast that is flown after it. The ship will `unload` so many kg at its target.
    """

    origin: Boundary | None
    target: Boundary
    burns: Burns
    cuts: Cuts
    constraints: dict[str, Constraint]
    lowered: Rows | None = None
    unload: Scalar | None = None

    def constrained(self, **constraints: Constraint) -> "LegProblem":
        """This leg with more constraints, or with others of the same names."""
        return self._replace(constraints=self.constraints | constraints)


class Problem(NamedTuple):
    """The least `objective` over the `legs`, which share the ship's mass and these `constraints`.

    Heights are measured from the `floors`. Each arc is flown at `rtol`, in at most `max_steps`.
    """

    epoch: Scalar
    legs: tuple[LegProblem, ...]
    departure: Departure
    objective: Objective
    constraints: dict[str, Constraint]
    floors: Floors
    rtol: Scalar
    max_steps: Scalar

    def origin_of(self, k: int) -> Boundary:
        """The boundary that leg `k` leaves from."""
        return self.legs[k].origin or self.legs[k - 1].target

    def with_leg(self, k: int, leg: LegProblem) -> "Problem":
        """This problem with another for leg `k`."""
        return self._replace(legs=(*self.legs[:k], leg, *self.legs[k:][1:]))
