"""The plain case: two burns and seven unknowns, on Dopri5. Start here to read the solver.

The ship ignites at a given time. The unknowns are each burn's three components of Δv and the time
of the second, and the six conditions are that it docks. That leaves one to spend on the least Δv.
"""

import numpy as np

from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.types import Rows
from ftjax.flight.arc import Steering
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import stacked
from ftjax.places.boundary import Boundary
from ftjax.targeting.problem import Burns, Cuts, Departure, LegProblem, Problem
from ftjax.targeting.solve import Solutions, solve
from ftjax.targeting.terms import AboveFloors, LeastDv
from ftjax.targeting.transcription import Propagator

_EFFORT = Effort(residual=1e-9, gain=1e-10, iterations=40)


def two_burn_problem(
    origin: Boundary,
    target: Boundary,
    depart: float,
    dv: Rows,
    flight: float,
    ship: Ship = DEFAULT_SHIP,
) -> Problem:
    """The problem for a ship that ignites at the time `depart`.

    The guess is each burn's `dv`, as [prograde, radial, normal] km/s, and the seconds of `flight`
    until the second.
    """
    dv = np.array(dv, float)
    total = np.linalg.norm(dv, axis=1).sum()
    no = np.zeros(2, bool)
    burns = Burns(
        dv=Unknown(dv, np.full((2, 3), total / 4)),
        times=Unknown(np.array([0.0, flight]), np.array([0.0, flight / 4])),
        steering=np.full(2, Steering.AIMED),
        lunar=no,
        next_pass=no,
    )
    cuts = Cuts(np.array([0]), np.array([0.5]), length=total * flight / 4, speed=total)
    return Problem(
        epoch=depart,
        legs=(LegProblem(origin, target, burns, cuts, {"floors": AboveFloors()}),),
        departure=Departure(ship, ship.full_mass, ship.empty_mass, np.True_, depart),
        objective=LeastDv(scale=total, smoothing=0.0),
        constraints={},
        floors=DEFAULT_FLOORS,
        rtol=1e-12,
        max_steps=1e6,
    )


def solve_plainly(problem: Problem, model: Model = DEFAULT_MODEL) -> Solutions:
    """The optimum of one problem, on Dopri5."""
    ((_, found),) = solve(Propagator(World.of(model), "dopri5"), stacked([problem]), _EFFORT)
    return found[0]
