"""One solve of every candidate in a table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ftjax.core.status import Status
from ftjax.core.table import in_order, rows_alike
from ftjax.core.vectors import unit
from ftjax.numerics.optimise.program import PATIENCE, Effort
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import penalised
from ftjax.planning.request import Request
from ftjax.planning.shooting.transcribe import repeated_passes, shapes_of, transcribe
from ftjax.plans.records import SETTINGS
from ftjax.targeting.problem import Problem
from ftjax.targeting.solve import Rivals, Solutions, solve
from ftjax.twobody.spherical import spherical_state

_BINDS = 1e-4  # a scaled slack under which a constraint is active
_LEEWAY = 1e-2  # of the defects' scale: a guess that misses by less is near enough to be linear


class Precision(NamedTuple):
    """How hard to solve: the integrator's `rtol`, the mismatch (km, and as a share of its scale),
    the `gain` to stop at (km/s), and the `smoothing` as a share of the Δv.

    Without `fields`, the model's gravity fields are left out. `patience` is as in `Effort`."""

    rtol: float
    miss: float
    residual: float
    gain: float
    smoothing: float
    iterations: int
    fields: bool = True
    patience: int = PATIENCE

    def loosened(self) -> "Precision":
        """For an optimum with relaxed phases, which is only the guess for one at the true ones."""
        return self._replace(rtol=1e-6, miss=1e-2, residual=1e-5, gain=5e-5)


ROUGH = Precision(1e-8, 1e-4, 1e-6, 1e-6, 1e-3, 60, fields=False)
TENTATIVE = ROUGH._replace(
    patience=25
)  # for a change to an optimum, which seldom pays if it is far
BRIEF = ROUGH._replace(iterations=6)
FINE = Precision(SETTINGS["rtol"], 3e-6, 2e-11, 1e-7, 1e-6, 12)


def fit(
    request: Request,
    candidates: Candidates,
    precision: Precision = ROUGH,
    rivals: Rivals | None = None,
) -> Candidates:
    """Each candidate, moved to the optimum near it. One that is behind its row's `rivals` stops."""
    parts = [(rows, solved) for rows, solved, _ in fits(request, candidates, precision, rivals)]
    return in_order(parts) if parts else candidates


def refit(
    request: Request,
    candidates: Candidates,
    which: np.ndarray,
    precision: Precision = ROUGH,
    rivals: Rivals | None = None,
) -> Candidates:
    """`fit`, of only those in the mask `which`."""
    if which.all():
        return fit(request, candidates, precision, rivals)
    rows = np.flatnonzero(which)
    return (
        candidates.with_rows(rows, fit(request, candidates[rows], precision, rivals))
        if rows.size
        else candidates
    )


def fits(
    request: Request, candidates: Candidates, precision: Precision, rivals: Rivals | None = None
) -> Iterator[tuple[np.ndarray, Candidates, Solutions]]:
    """`fit` in batches of one shape: their rows, those candidates, and the solver's own results."""
    propagator = request.propagator if precision.fields else request.propagator.without_fields()
    if request.options.rough:
        precision = precision._replace(iterations=min(precision.iterations, BRIEF.iterations))
    # The cheapest go first, so that the others have a cost to beat.
    groups = rows_alike(shapes_of(request, candidates))
    for group in sorted(groups, key=lambda rows: candidates.cost[rows].min()):
        alike = (candidates if group.size == len(candidates) else candidates[group]).trimmed()
        relaxed = np.isfinite(alike.phase_offsets[0]).any()
        own = precision.loosened() if relaxed else precision
        problems = transcribe(request, alike, own.rtol, own.smoothing)
        effort = effort_for(problems, own)
        for rows, solutions in solve(propagator, problems, effort, rivals, alike.row):
            found = solutions.found
            request.options.work.update(
                solves=rows.size,
                iterations=int(found.iterations.sum()),
                jacobians=int(found.evaluations.sum()),
            )
            yield (
                group[rows],
                _solved(request, alike if rows.size == group.size else alike[rows], solutions),
                solutions,
            )


def effort_for(problem: Problem, precision: Precision) -> Effort:
    """`precision` in the solver's scaled terms."""
    longest = np.max([leg.cuts.length for leg in problem.legs], axis=0)
    residual = np.maximum(precision.residual, precision.miss / longest)
    gain = precision.gain / problem.objective.unit
    return Effort(residual, gain, precision.iterations, _LEEWAY, precision.patience)


def _solved(request: Request, candidates: Candidates, solutions: Solutions) -> Candidates:
    """The candidates where the solver left them. One that never met its target stays as it was."""
    found = solutions.found
    legs = list[Candidates]()
    for k, (own, leg) in enumerate(zip(request.legs, candidates.legs, strict=True)):
        leg = _moved(own, leg, solutions, k)
        legs.append(leg.replace(origin_choice=legs[-1].target_choice) if own.shares_origin else leg)
    ok = (found.status == Status.OK) & ~(bool(request.flyby) & np.isnan(candidates.flyby[:, 0]))
    objective = solutions.part(solutions.layout.problem.objective)
    for k, leg in enumerate(legs):
        dv = np.where(ok, (leg.sizes * leg.own).sum(axis=1), np.inf)
        cost = penalised(dv, leg.burns, leg.t[:, -1] - leg.t[:, 0])
        promise = cost * np.fmin(1.0, found.promise * objective.unit / dv)
        legs[k] = leg.replace(
            ok=ok,
            optimal=found.optimal,
            cost=cost,
            promise=np.where(ok, promise, np.inf),
            objective=objective.value(found.jets[:, 0, 0]),
        )
    lost = np.flatnonzero(found.status == Status.NOT_CONVERGED)
    solved = Candidates.chained(legs)
    return solved.with_rows(lost, candidates[lost].failed()) if lost.size else solved


def _moved(request: Request, leg: Candidates, solutions: Solutions, k: int) -> Candidates:
    layout = solutions.layout
    slots = layout.problem.legs[k]
    flown = layout.shape.parted(solutions.trajectory)[k]
    epoch = flown.epoch[:, None]
    times = flown.ignition + flown.delay
    times = np.where(np.isnan(times), leg.t - leg.t[:, :1], times)
    t = solutions.part(layout.problem.epoch)[:, None] + times
    ignition = epoch + flown.ignition
    if k == 0:  # to the last bit
        ignition[:, 0] = np.where(
            solutions.part(layout.problem.departure.pinned), leg.cases.earliest, ignition[:, 0]
        )
    late = np.full(t.shape, np.nan)
    repeats, timed, sense = repeated_passes(leg)
    late[repeats] = sense * solutions.part(slots.burns.times.value)[timed]

    choices = [leg.origin_choice, leg.target_choice]
    offsets = leg.phase_offsets.copy()
    for side, end, boundary in (
        (0, request.origin, slots.origin),
        (-1, request.target, slots.target),
    ):
        relaxed = np.isfinite(offsets[0, side])
        if boundary is not None and (end.open or relaxed):
            choices[side], offset = end.all_found(
                solutions.part(boundary), t[:, side], times[:, side], choices[side]
            )
            offsets[:, side] = offset if relaxed else np.nan
    flyby = leg.flyby
    if slots.cuts.nodes:
        nodes = solutions.part(slots.cuts.nodes)
        tied = leg.t == flyby[:, :1]
        passed = np.where(
            tied.any(axis=1), (t * tied).sum(axis=1), (epoch + nodes.time.value)[:, 0]
        )
        state = spherical_state(
            np, nodes.axes[:, 0].swapaxes(0, 1), nodes.coordinates.value.T[:, 0, :, None]
        )
        flyby = np.column_stack([passed, *state])

    floors = np.tile([request.options.floors.earth, request.options.floors.moon], (len(leg), 1))
    names = (
        "floors",
        "keep_out",
        *(f"constraints[{j}]" for j in range(len(request.goal.constraints))),
    )
    binds = np.zeros(leg.binds.shape, bool)
    for j, name in enumerate(names):
        if name in layout.values.slacks[k]:
            binds[:, j] = solutions.slack(name, k).min(axis=1) < _BINDS
    return leg.replace(
        t=t,
        dv=flown.dv[..., None] * unit(solutions.part(slots.burns.dv.value)) * leg.firing[..., None],
        r=flown.r,
        v=flown.v,
        late=late,
        ignition=ignition,
        duration=flown.duration * leg.firing,
        direction=unit(flown.direction),
        swing=leg.swing if flown.swing is None else flown.swing,
        mass=flown.mass,
        phase_offsets=offsets,
        flyby=flyby,
        origin_choice=choices[0],
        target_choice=choices[1],
        floors=floors if slots.lowered is None else solutions.part(slots.lowered).min(axis=(1, 2)),
        binds=binds,
    )
