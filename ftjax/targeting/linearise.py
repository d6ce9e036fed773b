"""One evaluation of many problems: the first stage, the links' flights, and the last stage."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Rows
from ftjax.flight.arc import ARC, Physics
from ftjax.flight.linear import (
    FIRST_STATE,
    LAST_STATE,
    ROWS_IN_A_CALL,
    USUAL,
    WIDTH,
    Passes,
    fly_passes,
    pass_end,
    seeds_in,
)
from ftjax.forces.world import World
from ftjax.numerics.packing import Packing, pack
from ftjax.runtime.batching import Lanes, TracedLanes
from ftjax.runtime.devices import cores, in_threads
from ftjax.targeting.layout import Layout, Part
from ftjax.targeting.stages import Opened, Stage, closing, opening, probing

_COLUMNS = 16  # derivatives are padded to a multiple of this, so that few widths are compiled
_NUMBERS_IN_A_CALL = 40_000  # few enough to stay in cache
_SHARED_FROM = 8  # rows from which an evaluation is worth sharing among the cores


@dataclasses.dataclass(frozen=True)
class Linearising:
    """The work from rows of a `layout`'s given numbers to the jets of an evaluation.

    The derivatives are in the unknowns that are `free`, in units of their scales, and then in the
    numbers at the slots `varied`. The given forces are these `force_leaves` of the world's.

    Each `order` past zero differentiates it once more. A row then has twice as many parts.
    """

    layout: Layout
    solver: str
    free: tuple[int, ...]
    varied: tuple[int, ...] = ()
    force_leaves: tuple[int, ...] = ()
    order: int = 0

    @property
    def size(self) -> int:
        """The length of each row of the result."""
        return 2**self.order * self.layout.rows * (1 + len(self.free) + len(self.varied))

    def differentiated(self) -> "Linearising":
        """The next order."""
        return dataclasses.replace(self, order=self.order + 1)

    def __call__(self, world: World, rows: Rows) -> Rows:
        evaluate = Evaluator(self, world, traced=not isinstance(rows, np.ndarray))
        parts = rows.reshape(len(rows), 2**self.order, -1)
        return evaluate(parts, np.ones(len(rows), bool)).reshape(len(rows), -1)


class _Code(NamedTuple):
    """What is compiled for one kind of work: its `stages`, and the `passes` between them.

    They are the first, the last and any for probes. Each one's row opens with what it `takes` of
    the given numbers and the `marks` after them. The first and that for probes give their `opened`.
    """

    stages: list[Stage]
    passes: Passes
    marks: np.ndarray
    takes: list[np.ndarray]
    opened: list[Packing[Opened]]


@functools.lru_cache(maxsize=256)
def _code_for(work: Linearising, plug_ins: bool) -> _Code:
    layout = work.layout
    at = work.layout.packing.slots
    free = list(work.free)
    varied = [*layout.unknowns[free], *work.varied]
    varied += [-1] * (-len(varied) % _COLUMNS if varied else _COLUMNS)
    lowered = [leg.lowered for leg in at.problem.legs]
    seldom = np.isin(pack([at.gms, at.problem.floors, lowered]), varied).any()
    names = ("floors", "gms") if seldom else ()

    def fields(*names: str) -> tuple[int, ...]:
        forces = ARC.size + np.flatnonzero(np.isin(at.forces, varied))
        return tuple(np.r_[(*(getattr(ARC.at, name) for name in names), forces)].tolist())

    def places(part: Part) -> np.ndarray:
        """That among the part's numbers of the one that each column varies, or else −1."""
        same = part.slots == np.array(varied)[:, None]
        return np.where(same.any(axis=1), same.argmax(axis=1), -1)

    swing = ("swing",) * layout.shape.steered
    burn = fields("mass", "direction", "lead", "thrust", "mass_flow", *swing, *names)
    coast = fields(*("mass",) * plug_ins, *names)
    common = layout.shape, len(varied), burn, coast, seeds_in(plug_ins)
    parts = [layout.flight, layout.judging, *[layout.whole] * bool(layout.probes)]
    first, *later = (Stage(part.packing, *common) for part in parts)
    stages = [first, *(stage._replace(probes=layout.probes) for stage in later)]
    physics = Physics(work.solver, USUAL + swing + names, work.force_leaves, layout.shape.steered)

    # The marks are each stage's places, and then a scale of one. They have no tangents.
    marks = np.zeros((2**work.order, len(parts) * len(varied) + 1))
    marks[0] = *np.concatenate(list(map(places, parts))), 1.0
    slots = layout.packing.size + np.arange(marks.shape[1])
    scales = np.append(layout.scales[free], slots[-1].repeat(len(varied) - len(free)))
    own = np.split(slots[:-1], len(parts))
    takes = [np.r_[part.slots, marked, scales] for part, marked in zip(parts, own, strict=True)]
    opened = [first.opened, *(stage.probed for stage in stages[2:])]
    return _Code(stages, Passes(physics, sum(map(len, first.seeds))), marks, takes, opened)


class Evaluator:
    """Call it on (rows, parts, given numbers) for (rows, parts, terms, jets).

    The code between its compiled functions only moves numbers. So it is the same for NumPy
    and for tracers, and for every order.
    """

    def __init__(self, work: Linearising, world: World, traced: bool) -> None:
        self._xp = jnp if traced else np
        self._columns = 1 + len(work.free) + len(work.varied)
        self._code = code = _code_for(work, bool(world.plug_ins))
        (first, last, *probes), parts = code.stages, 2**work.order
        self._pass_end = pass_end(first.to_a_pass)
        flown = [
            packing.size * (1 + first.columns)
            + math.prod([*packing.slots.flown.shape, code.passes.to_a_row, *self._pass_end])
            for packing in code.opened
        ]
        closed = code.takes[1].size + sum(flown)
        # In pairs, whose four segments fill the lanes.
        pairs = max(_NUMBERS_IN_A_CALL // (2 * parts * closed), 1)
        self._rows = min(2 * pairs, ROWS_IN_A_CALL // 2)

        def lanes(function: Any, static: Any, shared: Any, columns: int, *room: Any) -> Any:
            for _ in range(work.order):
                function, static = _with_tangents, (function, static)
            kind = TracedLanes if traced else Lanes
            return kind(function, static, shared, parts * columns, *room)

        each_pass = ARC.size + work.layout.packing.slots.forces.size + first.to_a_pass + 2
        link = code.passes.to_a_row * each_pass
        self._fly = lanes(fly_passes, code.passes, world, link, WIDTH, ROWS_IN_A_CALL)
        self._open = lanes(opening, first, world.moon, code.takes[0].size, 1, self._rows)
        self._close = lanes(closing, last, None, closed, 1, self._rows)
        self._probe = probes and lanes(
            probing, probes[0], None, code.takes[2].size + flown[0], 1, self._rows
        )

    def __call__(self, numbers: Rows, wanted: Any) -> Rows:
        numbers = self._xp.concatenate([numbers, self._code.marks[None].repeat(len(numbers), 0)], 2)
        if self._xp is jnp:
            return self._evaluate(numbers, jnp.asarray(wanted))
        if len(numbers) < min(_SHARED_FROM, self._rows):
            return self._evaluate(numbers)
        size = min(self._rows, 2 * -(-len(numbers) // (2 * cores())))
        chunks = [numbers[first : first + size] for first in range(0, len(numbers), size)]
        return np.concatenate(in_threads(self._evaluate, chunks))

    def _evaluate(self, numbers: Rows, wanted: Any = None) -> Rows:
        count, parts, _ = numbers.shape
        code = self._code

        def through(stage: Any, takes: np.ndarray, *more: Rows) -> Rows:
            row = self._xp.concatenate([numbers[..., takes], *more], 2)
            return stage(row.reshape(count, -1), wanted).reshape(count, parts, -1)

        flown = self._flown(code.opened[0], through(self._open, code.takes[0]), wanted)
        if self._probe:
            probed = through(self._probe, code.takes[2], *flown)
            flown += self._flown(code.opened[1], probed, wanted)
        jets = through(self._close, code.takes[1], *flown)
        return jets.reshape(count, parts, -1, 1 + code.stages[0].columns)[..., : self._columns]

    def _flown(self, packing: Packing[Opened], opened: Rows, wanted: Any) -> list[Rows]:
        """The jets that were `opened`, and the ends of every link's passes.

        The links of one depth are flown together.
        """
        xp, at, (count, parts, _) = self._xp, packing.slots, opened.shape
        depths, segments = at.flown.shape
        width = 1 + self._code.stages[0].columns
        jets = opened[..., : packing.size * width]
        values = jets[..., ::width]
        passes = opened[..., packing.size * width :].reshape(count, parts, depths, segments, -1)
        flown = values[:, 0, at.flown].transpose(1, 2, 0) > 0
        flown = flown if wanted is None else flown & wanted[None, None]

        def fly(starts: Rows, links: tuple[Rows, Rows]) -> tuple[Rows, Rows]:
            passes, flown = links
            before, after = passes[..., : FIRST_STATE.start], passes[..., FIRST_STATE.stop :]
            rows = xp.concatenate([before, starts, after], -1).reshape(segments * count, -1)
            ends = self._fly(rows, flown.ravel()).reshape(
                segments, count, parts, -1, *self._pass_end
            )
            return ends[..., -1, LAST_STATE, 0], ends

        # Like arcs are side by side, for like counts of steps.
        starts = values[..., at.starts].transpose(3, 0, 1, 2)
        links = passes.transpose(2, 3, 0, 1, 4)
        _, ends = (_scan if xp is np else lax.scan)(fly, starts, (links, flown))
        return [jets, ends.transpose(2, 3, 0, 1, 4, 5, 6).reshape(count, parts, -1)]


def _scan(function: Callable[..., Any], carried: Any, rows: tuple) -> tuple[Any, np.ndarray]:
    """`lax.scan` on the host."""
    results = []
    for row in zip(*rows, strict=True):
        carried, result = function(carried, row)
        results.append(result)
    return carried, np.array(results)


def _with_tangents(inner: tuple[Callable[..., Array], Any], shared: Any, lanes: Array) -> Array:
    """A function of lanes, from each one's numbers and their tangents to its results and theirs."""
    function, static = inner
    values, tangents = jnp.split(lanes, 2)
    return jnp.stack(jax.jvp(functools.partial(function, static, shared), (values,), (tangents,)))
