"""From a first guess to an optimum: the solves, and what to try when one fails."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ftjax.core.status import Status
from ftjax.core.vectors import norm
from ftjax.numerics.optimise.program import Effort
from ftjax.planning.guess import Guess
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.tasks import Task, call, together
from ftjax.planning.transcribe import transcribe
from ftjax.planning.worth import worth
from ftjax.plans.records import SETTINGS
from ftjax.targeting.problem import Problem
from ftjax.targeting.solve import Job, Rivals, Solution, solve
from ftjax.targeting.terms import EarliestArrival, LeastDv
from ftjax.targeting.transcription import Propagator
from ftjax.targeting.trial_terms import OwnConstraint

BINDS = 1e-4  # a scaled slack under which a constraint is active

_GENTLE_SWEEP = 0.5  # radians: a burn this short is close enough to its impulse
_HALVINGS = 2
_LEEWAY = 1e-2  # of the defects' scale: a guess that misses by less is near enough to be linear
_UNSMOOTHED = 20.0  # smoothings
_CLOSING = 1e-4  # km/s that closing a rough optimum may cost


class Precision(NamedTuple):
    """How hard to solve: the integrator's `rtol`, the mismatch (km, and as a share of its scale),
    the `gain` to stop at (km/s), and the `smoothing` as a share of the Δv.

    Without `fields`, the model's gravity fields are left out."""

    rtol: float
    miss: float
    residual: float
    gain: float
    smoothing: float
    iterations: int
    fields: bool = True


ROUGH = Precision(1e-8, 1e-4, 1e-6, 1e-6, 1e-3, 60, fields=False)
_BRIEF = ROUGH._replace(iterations=6)
FINE = Precision(SETTINGS["rtol"], 3e-6, 2e-11, 1e-7, 1e-6, 12)


class Fit(NamedTuple):
    """A guess after a solve. Unless `ok`, it misses the target or breaks a limit."""

    guess: Guess
    problem: Problem
    solution: Solution
    skips_its_flyby: bool = False

    @property
    def ok(self) -> bool:
        return bool(self.solution.status == Status.OK and not self.skips_its_flyby)

    @property
    def dv(self) -> float:
        """km/s, and infinite unless `ok`."""
        return self.guess.total if self.ok else np.inf

    @property
    def worth(self) -> float:
        """km/s to rank it by."""
        return worth(self.dv, self.guess.burns, self.guess.t[-1] - self.guess.t[0])

    @property
    def cost(self) -> float:
        """The objective in its own units: km/s, `t` of arrival, or the user's. Else infinite."""
        objective = self.problem.objective
        if not self.ok or isinstance(objective, LeastDv):
            return self.dv
        since = self.problem.epoch if isinstance(objective, EarliestArrival) else 0.0
        return float(self.solution.found.jets[0, 0] * np.ravel(vars(objective)["scale"])[0] + since)

    @property
    def own_constraints(self) -> list[OwnConstraint]:
        """The user's."""
        return [each for each in self.problem.constraints if isinstance(each, OwnConstraint)]

    @property
    def own_slacks(self) -> list[np.ndarray]:
        """The scaled values of each of `own_constraints`, which follow those of the times."""
        sizes = np.cumsum([each.scale.size for each in self.own_constraints], dtype=int)
        return np.split(self.solution.slack[self.guess.t.size + 3 :], sizes)[:-1]

    @property
    def promise(self) -> float:
        """The `worth` that it might yet come down to, if it was stopped for being behind."""
        hope = self.solution.found.promise * self.problem.objective.unit
        return self.worth * min(1.0, hope / self.dv)


def effort_for(problem: Problem, precision: Precision) -> Effort:
    """`precision` in the solver's scaled terms."""
    residual = np.maximum(precision.residual, precision.miss / problem.cuts.length)
    return Effort(residual, precision.gain / problem.objective.unit, precision.iterations, _LEEWAY)


def fit(
    request: Request, guess: Guess, precision: Precision = ROUGH, rivals: Rivals | None = None
) -> Task[Fit]:
    """One solve."""
    if request.options.hasty:
        precision = precision._replace(iterations=min(precision.iterations, _BRIEF.iterations))
    problem = transcribe(request, guess, precision.rtol, precision.smoothing)
    job = Job(problem, effort_for(problem, precision), rivals)
    solution = yield from call(solve if precision.fields else _solve_cheaply, job)
    moved = guess if solution.status == Status.NOT_CONVERGED else guess.moved_to(request, solution)
    return Fit(moved, problem, solution, bool(request.flyby and not len(guess.flybys)))


def _solve_cheaply(setting: Propagator, jobs: list[Job]) -> list[Solution]:
    return solve(setting.without_fields(), jobs)


def polish(request: Request, rough: Fit) -> Task[Fit]:
    """The fit at the replay's tolerance.

    The rough optimum is off by the square of its errors, so as a rule it only has to be closed.
    The exception is a burn so small that the smoothing has moved it.
    """
    if any(request.world.fields):
        rough = yield from fit(request, rough.guess, ROUGH._replace(fields=True))
    sizes = norm(rough.guess.dv[: rough.guess.burns])
    settled = rough.solution.optimal and request.goal.objective == "dv"
    if settled and sizes.min() > _UNSMOOTHED * ROUGH.smoothing * sizes.sum():
        closed = yield from fit(request, rough.guess, FINE._replace(iterations=0))
        if closed.dv < rough.dv + _CLOSING:
            return closed
    return (yield from fit(request, rough.guess, FINE))


def first_fits(request: Request, routes: list[Impulses], rivals: Rivals) -> Task[list[Fit]]:
    """The optima near impulsive routes. If the cheapest has none, it is given help."""
    routes = [route for route in routes if route.passes(request).max() == 1]
    guesses = [Guess.of(request, route) for route in routes]
    fits = yield from together(fit(request, guess, rivals=rivals) for guess in guesses)
    if fits and not fits[0].ok and request.options.persistent:
        fits[0] = yield from _helped(request, guesses[0], routes[0].sweeps(request), fits[0])
    return fits


def _helped(request: Request, guess: Guess, sweeps: np.ndarray, found: Fit) -> Task[Fit]:
    """By a lead-in on thrust, or else by a correction burn."""
    if sweeps.max() > 1.5 * _GENTLE_SWEEP:
        found = yield from _lead_in(request, guess, sweeps)
    if not found.ok and guess.burns < request.max_burns:
        found = yield from fit(request, with_correction(guess))
    return found


def _lead_in(request: Request, guess: Guess, sweeps: np.ndarray) -> Task[Fit]:
    """Continuation from an engine that makes every burn short. A stage that fails is halved."""

    def fit_at(level: float, guess: Guess, before: float) -> Task[Fit]:
        """A level is the logarithm of the thrust over the ship's own."""
        ship = dataclasses.replace(request.ship, thrust=request.ship.thrust * np.exp(level))
        guess = guess.lengthened(sweeps / np.exp(before), sweeps / np.exp(level))
        return fit(dataclasses.replace(request, ship=ship), guess, _BRIEF if level else ROUGH)

    level, step, halvings = np.log(sweeps.max() / _GENTLE_SWEEP), np.log(2.0), 0
    found = yield from fit_at(level, guess, 0.0)
    while found.ok and level > 0:
        lower = max(level - step, 0.0)
        stage = yield from fit_at(lower, found.guess, level)
        if stage.ok or halvings == _HALVINGS:
            found, level = stage, lower
        else:
            step, halvings = 0.5 * (level - lower), halvings + 1
    return found


def with_correction(guess: Guess) -> Guess:
    """An empty burn a quarter turn before the last.

    Burns on one line through the centre cannot move the arrival off their plane, and this can.
    """
    r, v, (before, last) = guess.r[-1], guess.v[-1], guess.t[-2:]
    lead = min(0.5 * np.pi * norm(r) / norm(v), 0.5 * (last - before))
    return guess.with_burn(last - lead, np.zeros(3), r, v, guess.lunar[-1])
