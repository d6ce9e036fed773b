"""The optimum of a changed problem, found from that of the problem as it was."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.status import Status
from ftjax.core.types import Flag, Rows
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort, Race
from ftjax.numerics.packing import Packing, with_columns
from ftjax.places.path import Path
from ftjax.runtime.idioms import while_loop
from ftjax.targeting.layout import Layout
from ftjax.targeting.linearise import Linearising
from ftjax.targeting.solve import minima

_BASIN, _NEAR = 3.0, 1.0  # of each unknown's scale: three is about half a revolution in time
_FIRST_STRIDE, _LEAST_STRIDE = 0.25, 1 / 256  # of the whole change
_MOST_STRIDES, _ITERATIONS = 60, 15
_FLAT, _IN_STRIDE = 1e5, 1e6  # of the gain that is asked for: what a solve may leave


class Followed(NamedTuple):
    """An optimum's `unknowns` and terms' `values`, and which slacks `bind`. Only one that is OK."""

    unknowns: Rows
    values: Rows
    binds: Rows
    status: Rows


class _Continuation(NamedTuple):
    """Each row's solves so far. While it is `striding`, it has `done` a share of its change.

    Its next guess is its `unknowns`, moved along their `slope` for one `stride`. Where the ends
    leave a whole valley of optima, a `loose` solve takes any point of its floor.
    """

    going: Flag
    striding: Flag
    loose: Flag
    unknowns: Rows
    slope: Rows
    done: Rows
    stride: Rows
    strides: Rows
    found: Rows


@dataclasses.dataclass(frozen=True)
class Following:
    """The work from each row's numbers to its `Followed`. They come with those of a start.

    A row's guess is the optimum of its start. If its own is not near, it is reached in strides.
    """

    work: Linearising
    effort: Effort

    @property
    def result(self) -> Packing[Followed]:
        """That of each row of the results."""
        layout = self.work.layout
        sizes = len(self.work.free), layout.rows, layout.terms.slacks, ()
        return Packing.of(Followed._make(map(np.zeros, sizes)))

    @property
    def size(self) -> int:
        """The length of each row of the results."""
        return self.result.size

    def differentiated(self) -> Any:
        """It has none. Those of an optimum come from its conditions."""
        raise NotImplementedError("The solver's iterations have no derivative.")

    @np.errstate(invalid="ignore", divide="ignore")
    @jax.numpy_rank_promotion("allow")
    def __call__(self, world: World, rows: Rows) -> Rows:
        xp = arrays_for(rows)
        layout = self.work.layout
        goals, starts = xp.split(rows, 2, axis=1)
        change = xp.nan_to_num(goals - _aligned(layout, starts, goals), posinf=0.0, neginf=0.0)
        guess = goals[:, layout.unknowns[list(self.work.free)]]
        zero = xp.zeros(len(rows))
        found = xp.zeros((len(rows), self.size))
        flags, first = (zero == 0, zero > 0, zero > 0), zero + _FIRST_STRIDE
        begun = _Continuation(*flags, guess, xp.zeros_like(guess), zero, first, zero, found)
        end = while_loop(
            xp, lambda at: at.going.any(), lambda at: self._solve(world, goals, change, at), begun
        )
        return end.found

    def _solve(self, world: World, goals: Rows, change: Rows, at: _Continuation) -> _Continuation:
        """One more solve of each row that is going."""
        xp = arrays_for(goals)
        free = self.work.layout.unknowns[list(self.work.free)]
        step = xp.where(at.striding, xp.minimum(at.stride, 1 - at.done), 0.0)
        numbers = goals - (at.striding * (1 - at.done - step))[:, None] * change
        numbers = with_columns(numbers, free, at.unknowns + step[:, None] * at.slope)
        gain = self.effort.gain * xp.where(at.striding, _IN_STRIDE, xp.where(at.loose, _FLAT, 1.0))
        iterations = xp.where(at.striding, _ITERATIONS, self.effort.iterations)
        effort = self.effort._replace(gain=gain, iterations=xp.where(at.going, iterations, -1))
        numbers, least = minima(self.work, world, numbers, effort, Race())

        near = xp.abs(least.x).max(axis=1) <= xp.where(at.striding, _NEAR, _BASIN)
        good, reached = least.optimal & near, numbers[:, free]
        lost = (least.status == Status.OK.value) & ~good
        status = xp.where(lost, Status.NOT_CONVERGED.value, least.status)
        parts = reached, least.jets[..., 0], least.multipliers > 0, status[:, None]
        direct, strode = at.going & ~at.striding, (at.going & at.striding & good)[:, None]

        done, strides = at.done + strode[:, 0] * step, at.strides + at.striding
        stride = at.stride * xp.where(at.striding, xp.where(good, 2.0, 0.25), 1.0)
        loose = direct & ~at.loose & (status == Status.NOT_CONVERGED.value) & (least.iterations > 0)
        striding = (at.striding | (~good & ~loose)) & (done < 1) & change.any(axis=1)
        in_reach = (stride >= _LEAST_STRIDE) & (strides < _MOST_STRIDES)
        return _Continuation(
            going=at.going & xp.where(striding, in_reach, at.striding | loose),
            striding=striding,
            loose=loose,
            unknowns=xp.where(strode, reached, at.unknowns),
            slope=xp.where(strode, (reached - at.unknowns) / step[:, None], at.slope),
            done=done,
            stride=stride,
            strides=strides,
            found=xp.where(direct[:, None], xp.concatenate(parts, 1, dtype=float), at.found),
        )


def _aligned(layout: Layout, starts: Rows, goals: Rows) -> Rows:
    """`starts`, with their stations' angles such that they turn the short way to their goals'."""
    xp = arrays_for(goals)
    problem = layout.problem
    ends = [(leg, k, end) for leg in problem.legs for k, end in ((0, leg.origin), (-1, leg.target))]
    for leg, k, end in ends:
        t = (starts[:, problem.epoch] + starts[:, leg.burns.times.value[k]])[:, None]
        paths = jax.tree.leaves(end, lambda node: isinstance(node, Path))
        for path in (node for node in paths if isinstance(node, Path)):
            angles = np.array([path.mean_anomaly, path.raan, path.argp])
            rates = np.array([path.mean_rate, path.node_rate, path.argp_rate])
            epoch = np.array([path.epoch])
            old, new = (
                rows[:, angles] + rows[:, rates] * (t - rows[:, epoch]) for rows in (starts, goals)
            )
            old += 2 * np.pi * xp.rint((new - old) / (2 * np.pi))
            starts = with_columns(starts, angles, old - starts[:, rates] * (t - goals[:, epoch]))
            starts = with_columns(starts, epoch, goals[:, epoch])
    return starts
