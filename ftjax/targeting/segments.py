"""The segments of a problem: which arcs are flown, in what order, and from which numbers."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.flight.arc import ARC, ARC_END, Arc, ArcEnd
from ftjax.numerics.tape import flat
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Shot
from ftjax.targeting.timing import Timing

ZERO = 0  # the slot of that constant


class Anchor(NamedTuple):
    """A time and a state, from which a segment is flown."""

    t: Any
    r: Any
    v: Any


class Sources(NamedTuple):
    """The tape's slots: of the numbers that arcs start from, and of each arc's `ARC_END`."""

    problem: Problem
    gms: np.ndarray
    force_numbers: np.ndarray
    timing: Timing
    anchors: tuple[Anchor, ...]
    arc_ends: np.ndarray


class Segments(NamedTuple):
    """Each arc's `stage`, which is after that of the arc that it follows, and its fields' slots.

    An arc that flies `until` a time has that for its duration. `matches` holds the slots of the
    two states at each match point, and `shot` those of the flat `Shot`.
    """

    stage: np.ndarray
    fields: np.ndarray
    until: np.ndarray
    matches: np.ndarray
    shot: np.ndarray


def count_arcs(problem: Problem) -> int:
    """A coast follows each burn, and leaves each node both ways, and each end that coasts."""
    ends = problem.origin.coasts + problem.target.coasts
    return 2 * len(problem.burns.lunar) + len(problem.cuts.coast) - 1 + ends


def lay_out(sources: Sources, coasts: np.ndarray, next_pass: np.ndarray) -> Segments:
    """The segments of a flight that is cut in these `coasts`."""
    problem, timing, count = sources.problem, sources.timing, len(next_pass)
    if (
        len(coasts) != 2 * problem.cuts.node_count + 1
        or (np.diff([0, *coasts, count - 2]) < 0).any()
    ):
        raise ValueError(
            f"cuts.coast is {coasts}. Give one more match point than there are nodes, in order, "
            f"in the coasts from 0 to {count - 2}."
        )
    arcs, bounds, met = _Arcs(sources), [-1, *coasts, count - 1], []
    for segment in range(len(coasts) + 1):
        backward, at_end = segment % 2, segment in (0, len(coasts))
        burns = range(bounds[segment] + 1, bounds[segment + 1] + 1)[:: 1 - 2 * backward]
        end = problem.target if backward else problem.origin
        here, last = sources.anchors[(segment + 1) // 2], None
        # The mass on a coast is that with which the burn after it ignites.
        for turn, k in enumerate(burns):
            if turn or not at_end or end.coasts:
                mass = timing.entry_mass[k]
                here = arcs.coast(
                    2 * turn,
                    here,
                    mass,
                    timing.until[k],
                    last,
                    k if next_pass[k] else None,
                )
                if not turn and at_end:
                    arcs.node_clearances.pop()  # a craft's own coast is no part of the leg
            here, last = arcs.burn(2 * turn + 1, here, k, backward), k
        match = segment - backward
        here = arcs.coast(
            2 * len(burns), here, timing.mass[coasts[match] + 1], timing.cuts[match], last
        )
        met.append(flat(here[1:]))
    stage, fields, until = map(np.array, zip(*arcs.rows, strict=True))
    return Segments(stage, fields, until, np.reshape(met, (-1, 2, 6)), flat(arcs.shot()))


class _Arcs:
    """The arcs so far, and what of their ends the `Shot` takes."""

    def __init__(self, sources: Sources) -> None:
        self.sources, problem = sources, sources.problem
        self.rows: list[tuple[int, np.ndarray, bool]] = []
        self.burns: dict[int, list[Any]] = {}
        self.node_clearances: list[int] = []
        self.blank = Arc._make([ZERO] * len(Arc._fields))._replace(
            epoch=problem.epoch,
            floors=flat(problem.floors),
            gms=sources.gms,
            rtol=problem.rtol,
            max_steps=problem.max_steps,
        )

    def coast(
        self,
        stage: int,
        start: Anchor,
        mass: int,
        until: int,
        after: int | None,
        next_pass: int | None = None,
    ) -> Anchor:
        """Add a coast `after` a burn or an anchor, which may lead to that burn's `next_pass`."""
        arc = self.blank._replace(duration=until, mass=mass, floors=self._floors(after, 1))
        if next_pass is not None:
            lunar = self.sources.problem.burns.lunar[next_pass]
            arc = arc._replace(revolutions=self.sources.timing.revolutions[next_pass], lunar=lunar)
        end = self._add(stage, start, arc, next_pass is None)
        (self.node_clearances if after is None else self.burns[after]).append(end.clearance)
        return Anchor(*end[:3])

    def burn(self, stage: int, start: Anchor, k: int, backward: int) -> Anchor:
        """Add burn `k`."""
        timing, burns = self.sources.timing, self.sources.problem.burns
        arc = self.blank._replace(
            duration=timing.flown[k],
            mass=timing.entry_mass[k],
            direction=timing.direction[k],
            lead=timing.lead[k],
            thrust=timing.thrust,
            mass_flow=timing.mass_flow,
            steering=burns.steering[k],
            lunar=burns.lunar[k],
            floors=self._floors(k, 0),
        )
        end = self._add(stage, start, arc, False)
        self.burns[k] = [end.end if backward else start.t, end.direction, end.entry, end.clearance]
        return Anchor(*end[:3])

    def shot(self) -> Shot:
        """Its slots."""
        in_order = (self.burns[k] for k in sorted(self.burns))
        ignition, direction, entry, *clearances = map(np.array, zip(*in_order, strict=True))
        clearance = np.array([*np.transpose(clearances).flat, *self.node_clearances])
        epoch, (dv, mass, duration, delay, *_) = self.sources.problem.epoch, self.sources.timing
        return Shot(
            dv,
            mass,
            ignition,
            duration,
            delay,
            direction,
            entry[:, :3],
            entry[:, 3:],
            clearance,
            epoch,
        )

    def _floors(self, burn: int | None, coast: int) -> np.ndarray:
        lowered = self.sources.problem.lowered
        return self.blank.floors if lowered is None or burn is None else lowered[burn, coast]

    def _add(self, stage: int, start: Anchor, arc: Arc, until: bool) -> ArcEnd:
        fields = ARC.to_rows(arc._replace(start=start.t, r=start.r, v=start.v), ())
        self.rows.append((stage, np.append(fields, self.sources.force_numbers).astype(int), until))
        return ARC_END.of_lanes(self.sources.arc_ends[len(self.rows) - 1])
