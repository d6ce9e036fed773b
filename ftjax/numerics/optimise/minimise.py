"""`minimise`: many candidates' searches side by side, so that one evaluation serves them all.

Two drivers share one `step`. On the host, a loop calls separately compiled code on the unfinished
candidates, so a new kind of program compiles nothing here. Under `jit`, and so on a GPU, the loop
is traced too.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.inputs import arrays_for
from ftjax.core.status import Status
from ftjax.numerics.optimise import sqp
from ftjax.numerics.optimise.norms import Norms
from ftjax.numerics.optimise.program import Effort, Minimum, Program, Race, Terms
from ftjax.numerics.optimise.search import Phase, Search
from ftjax.numerics.packing import Packing, pack, with_columns
from ftjax.runtime.batching import Lanes, TracedLanes, lane_by_lane

_UNKNOWNS = 16, 32, 64, 112, 176  # the sizes that are compiled, and after them multiples of 64
_NUMBERS_IN_A_CALL = 24_000  # few enough to stay in cache
_NUMBERS_AT_ONCE = 2**22  # in the searches that the host holds, which bounds its memory
_ALONE = Race()


class _Padded:
    """Searches padded to `columns` unknowns and `rows` terms."""

    def __init__(self, columns: int, rows: int) -> None:
        self.columns = columns
        self.rows = rows
        self.blank = Search.blank(columns, rows)
        self.packing = Packing.of(self.blank)
        self.packed = pack(self.blank)
        self.width = self.packing.size + rows * (1 + columns)

    def stepper(self, kind: type[Lanes] | type[TracedLanes] = Lanes) -> Any:
        """`step`, on rows that each hold a search and then the jets that it asked for."""
        capacity = max(_NUMBERS_IN_A_CALL // self.width, 1)
        return kind(_step, (self.columns, self.rows), (), self.width, 1, capacity=capacity)


_padded = functools.cache(_Padded)


def _room_for(size: int, terms: Terms) -> _Padded:
    columns = next((compiled for compiled in _UNKNOWNS if compiled >= size), 64 * -(-size // 64))
    rows = 2 * columns
    while rows < terms.rows:
        rows *= 2
    return _padded(columns, rows)


def prepare() -> Lanes:
    """The code for a few unknowns, which starts to compile now so that other work overlaps it."""
    return _room_for(1, Terms(0)).stepper()


@lane_by_lane
def _step(sizes: tuple[int, int], _: Any, row: Array) -> Array:
    room = _padded(*sizes)
    search, evaluated = jnp.split(row, [room.packing.size])
    return pack(sqp.step(room.packing.unpack(search), evaluated.reshape(room.rows, -1)))


@np.errstate(invalid="ignore", over="ignore")  # NaN marks an evaluation that failed
def minimise(program: Program, effort: Effort, race: Race = _ALONE) -> Minimum:
    """Minimise each candidate from x = 0. Scale x so that a change of one is large.

    The fields of `effort` and `race` are broadcast to a row each. It is traced if `effort` is.
    """
    xp = arrays_for(effort)
    room = _room_for(program.size, program.terms)
    norms = program.norms
    fields = xp.broadcast_arrays(*effort, *race)
    candidates = np.arange(len(fields[0]))

    def solved(rows: np.ndarray) -> Minimum:
        own = [field[rows] for field in fields]
        searches = _initial_searches(room, program, Effort._make(own[: len(effort)]), norms, rows)
        drive = _on_the_host if xp is np else _traced
        searches, jets = drive(program, rows, room, searches, Race._make(own[len(effort) :]))
        return _minimum(xp, program, room.packing.unpack(searches), jets)

    count = -(-candidates.size * room.width // _NUMBERS_AT_ONCE)
    if xp is jnp or count == 1:
        return solved(candidates)
    parts = map(solved, np.array_split(candidates, min(count, candidates.size)))
    return Minimum._make(map(np.concatenate, zip(*parts, strict=True)))


def _initial_searches(
    room: _Padded, program: Program, effort: Effort, norms: Norms | None, rows: np.ndarray
) -> Any:
    """The first searches of the candidates in these `rows`, packed."""
    at = room.packing.slots
    size = program.size
    terms = program.terms
    restoration = at.restoration
    descent = restoration.descent
    common = room.packed.copy()
    common[[at.unknowns, descent.linear.unknowns]] = size
    common[pack(at.terms)] = terms
    common[descent.linear.chosen[terms.equal]] = 1
    slots = [at.effort, restoration.leeway, restoration.left, at.ask.count]
    own = [*effort, effort.leeway, effort.patience, effort.iterations >= 0]
    if norms:
        common[at.norms.count] = norms.count
        used = 3 * norms.count
        slots += [at.norms.values[:used], at.norms.slopes[:used, :size], at.norms.smoothing]
        own += [field[rows] for field in (norms.values, norms.slopes, norms.smoothing)]
    values = arrays_for(own).hstack([field.reshape(rows.size, -1) for field in own], dtype=float)
    return with_columns(np.broadcast_to(common, (rows.size, common.size)), pack(slots), values)


def _on_the_host(
    program: Program, candidates: np.ndarray, room: _Padded, searches: np.ndarray, race: Race
) -> Any:
    """The finished searches, and all the jets of the points that they are at."""
    count = len(searches)
    size = program.size
    read = program.terms.rows
    stepper = room.stepper()
    table = np.zeros((count, room.width))
    table[:, : room.packing.size] = searches
    search = room.packing.views(table)
    evaluated = table[:, room.packing.size :]
    ask = search.ask
    evaluated = evaluated.reshape(count, room.rows, -1)[..., : 1 + size]
    racing = np.isfinite(race.margin).any()
    race = race._replace(group=np.unique(race.group, return_inverse=True)[1]) if racing else race
    best, reached = np.full((2, count, program.outputs, 1 + size), np.nan)
    while (rows := np.flatnonzero(ask.count)).size:
        owners, slots = np.nonzero(np.arange(room.columns) < ask.count[:, None])
        jets = program(candidates[owners], ask.points[owners, slots, :size])
        evaluated[rows] = 0.0
        if (probes := search.phase[owners] == Phase.PROBING).any():
            weights = ask.weights[owners[probes], None, :read]
            evaluated[owners[probes], slots[probes]] = (weights @ jets[probes, :read])[:, 0]
            owners, jets = owners[~probes], jets[~probes]
        evaluated[owners, :read] = jets[:, :read]
        if racing:
            search.cost_bound[:] = _cost_bounds(np, race, search.record.lowest)
        table[rows, : room.packing.size] = stepper(table[rows])
        better = ask.better[owners] > 0
        best[owners[better]] = jets[better]
        moved = rows[ask.moved[rows] > 0]
        reached[moved] = best[moved]
    return table[:, : room.packing.size], reached


@jax.numpy_rank_promotion("allow")
def _traced(
    program: Program, candidates: np.ndarray, room: _Padded, searches: Array, race: Race
) -> Any:
    """`_on_the_host` as one loop. A finished candidate is skipped on a CPU, and idles on a GPU."""
    count = len(searches)
    size = program.size
    read = program.terms.rows
    most = max(size - program.terms.equalities, 1)
    stepper = room.stepper(TracedLanes)
    owners = candidates.repeat(most)
    at = room.packing.slots

    def advance(carried: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        searches, best, reached = carried
        search = room.packing.views(searches)
        points = search.ask.points[:, :most, :size]
        wanted = np.arange(most) < search.ask.count[:, None]
        jets = program(owners, points.reshape(-1, size), wanted.ravel())
        jets = jets.reshape(count, most, *jets.shape[1:])
        probes = (search.ask.weights[:, None, :read, None] * jets[:, :, :read]).sum(2)
        probed, restored = [
            jnp.pad(block, ((0, 0), (0, room.rows - block.shape[1]), (0, room.columns - size)))
            for block in (probes, jets[:, 0, :read])
        ]
        evaluated = jnp.where(search.is_in(Phase.PROBING)[:, None, None], probed, restored)
        bounded = searches.at[:, at.cost_bound].set(_cost_bounds(jnp, race, search.record.lowest))
        going = search.ask.count > 0
        stepped = stepper(jnp.hstack([bounded, evaluated.reshape(count, -1)]), going)
        searches = jnp.where(going[:, None], stepped, searches)
        better, moved = (going & (searches[:, slot] > 0) for slot in (at.ask.better, at.ask.moved))
        best = jnp.where(better[:, None, None], jets[:, 0], best)
        return searches, best, jnp.where(moved[:, None, None], best, reached)

    blank = jnp.full((count, program.outputs, 1 + size), np.nan)
    searches, _, reached = lax.while_loop(
        lambda carried: carried[0][:, at.ask.count].any(), advance, (searches, blank, blank)
    )
    return searches, reached


def _cost_bounds(xp: Any, race: Race, lowest: Any) -> Any:
    """The cost that each candidate must be predicted to beat, or else give up."""
    reached = xp.minimum(race.best, lowest * race.unit)
    if xp is jnp:
        best: Any = jax.ops.segment_min(reached, race.group, len(reached))
    else:
        best = np.full(len(reached), np.inf)
        np.minimum.at(best, race.group, reached)
    return (best[race.group] + race.margin) / race.unit


def _minimum(xp: Any, program: Program, search: Search, jets: Any) -> Minimum:
    size = program.size
    slack = program.terms.slack
    at = search.at
    record = search.record
    values = jets[..., :1] + (jets[..., 1:] * at.step[:, None, :size]).sum(-1, keepdims=True)
    kept = (values[:, slack, 0] > -sqp.BROKEN).all(axis=1)
    status = xp.where(kept, Status.OK.value, Status.NO_SOLUTION.value)
    status = xp.where(at.met, status, Status.NOT_CONVERGED.value)
    optimal = (status == Status.OK.value) & (record.optimal | (size <= program.terms.equalities))
    return Minimum(
        x=(at.x + at.step)[:, :size],
        jets=xp.concatenate([values, jets[..., 1:]], axis=-1),
        multipliers=search.trust.multipliers[:, slack],
        optimal=optimal,
        promise=xp.where(optimal, np.inf, record.promise),
        lowest=record.lowest,
        iterations=record.iterations,
        evaluations=record.evaluations,
        status=status,
    )
