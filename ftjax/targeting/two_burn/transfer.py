"""`transfer`: two finite burns between given times, as one traced function."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.constants import BODIES, MAX_FLIGHT, RADIUS
from ftjax.core.derivatives import by_forward_mode, differentiable_only_if
from ftjax.core.inputs import as_float, as_record, is_traced, one_record
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship, State
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.time import Date, as_date
from ftjax.core.types import Count, Scalar
from ftjax.core.vectors import norm
from ftjax.flight.by_diffrax import as_diffrax_solver
from ftjax.flight.engine_limits import engine_status
from ftjax.flight.schedule import NO_BURNS, Propagation, Schedule, trace_end
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, SURFACE, Floors, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.least_squares import levenberg_marquardt
from ftjax.places.floors import ROOM
from ftjax.places.given import AnyPlace, mass_at, one_place
from ftjax.targeting.two_burn.lambert_guess import lambert_guess
from ftjax.twobody.rocket import burn_duration, holds, propellant_for

_TOLERANCE = 1e-8  # km/s, and km for each second of flight: 1 m in a day
_MAX_ITERATIONS = 30
_SECONDS = 1e3  # in a unit of the time that is solved for


class Transfer(Result):
    """Two `burns` that dock at the time `arrive`, for `dv` km/s and `propellant` kg.

    `iterations` counts the Jacobians. Unless `ok`, the numbers and their derivatives are NaN.
    """

    dv: Scalar
    propellant: Scalar
    burns: tuple[Burn, ...]
    arrive: Scalar
    iterations: Count
    status: Count


def transfer(
    origin: AnyPlace,
    target: AnyPlace,
    depart: Date,
    flight: Scalar,
    *,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    solver: Any = "dopri5",
    floors: Floors = DEFAULT_FLOORS,
) -> Transfer:
    """The two burns that ignite at `depart`, and end docked at `target` `flight` seconds later.

    Levenberg–Marquardt solves for each burn's Δv vector and the second's time, from the cheapest
    Lambert arc. It is traced, so `jax.vmap` over departures is a search for the best wait.

    Args:
        origin, target: Places with nothing free. An origin `State` with a mass sets the ship's.
        solver: An explicit Diffrax solver, or the name "dopri5" or "dopri8". It runs in
            `diffeqsolve`.
        floors: As for `plan`. A transfer fails if it goes under one, needs more than the tank
            holds, or breaks a limit of the engine.
    """
    depart = as_date("depart", depart)
    flight = as_float("flight", flight, "s")
    _require_one_of_each(depart, flight, ship)
    start = _state_of("origin", origin, depart, as_record("model", model, Model))
    end = _state_of("target", target, depart + flight, model)
    mass = ship.full_mass if mass_at(origin) is None else mass_at(origin)
    solver = as_diffrax_solver(solver)
    world = World.of(model)
    floors = _under_the_ends(one_record("floors", floors, Floors), world, start, end)
    propagation = Propagation(
        depart, start.r, start.v, mass, flight, NO_BURNS, ship, floors, _rtol(flight)
    )

    found = _solved(solver, world, propagation, end)
    engine = engine_status(solver, model, propagation._replace(schedule=Schedule.of(found.burns)))
    status = first_failure((~found.ok, found.status), (engine != Status.OK.value, engine))
    numbers, ok = (found.dv, found.propellant, found.burns, found.arrive), status == Status.OK.value
    numbers = jax.tree.map(lambda leaf: jnp.where(ok, leaf, jnp.nan), numbers)
    inputs = propagation, end, world.gms, world.plug_ins
    dv, propellant, burns, arrive = differentiable_only_if(ok, numbers, inputs)
    return Transfer(dv, propellant, burns, arrive, found.iterations, status)


@functools.partial(jax.jit, static_argnums=0)
def _solved(solver: Any, world: World, propagation: Propagation, end: State) -> Transfer:
    shoot = by_forward_mode(functools.partial(_shoot, solver))
    dv, propellant, burns, arrive, *counts = shoot(world, propagation, end)
    return Transfer(dv, propellant, burns, arrive, *(count.astype(np.int32) for count in counts))


@jax.numpy_rank_promotion("allow")
def _shoot(solver: Any, world: World, propagation: Propagation, end: State) -> tuple[Any, ...]:
    """The seven unknowns, and the seven conditions: it docks, and its last burn ends on time."""
    ship, mass, flight = propagation.ship, propagation.mass, propagation.duration
    # The search may burn more than the tank holds, and pass under the floors.
    unbounded = propagation._replace(
        ship=Ship(1e-6, mass, 0.0, ship.thrust, ship.isp), floors=SURFACE
    )

    def residual(x: Array) -> Array:
        burns = _burns(x, propagation)
        cut_off = (burns[1].t0 - propagation.t) + burns[1].dt
        trial = unbounded._replace(duration=cut_off, schedule=Schedule.of(burns))
        flown = trace_end(solver, world, trial)
        miss = (flown.r - end.r) / jnp.maximum(flight, _SECONDS)
        gaps = jnp.hstack([miss, flown.v - end.v, (cut_off - flight) / _SECONDS])
        return jnp.where(flown.status == Status.OK.value, gaps, jnp.nan)

    arc, last_burn = lambert_guess(*lax.stop_gradient((world, propagation, end)))
    guess = jnp.hstack([arc.depart, arc.arrive, (lax.stop_gradient(flight) - last_burn) / _SECONDS])
    root = levenberg_marquardt(
        residual, guess, tolerance=_TOLERANCE, max_iterations=_MAX_ITERATIONS
    )
    first, last = _burns(root.x, propagation)
    # The solver leaves the cut-off microseconds out, and it may not be late at all.
    burns = first, dataclasses.replace(last, t0=propagation.t + (flight - last.dt))
    dv = norm(root.x[:3]) + norm(root.x[3:6])
    propellant = propellant_for(dv, mass, ship)
    rest = flight - first.dt - last.dt

    check = unbounded._replace(schedule=Schedule.of(burns), floors=propagation.floors)
    flown = trace_end(solver, *lax.stop_gradient((world, check))).status
    valid = (flight > 0) & jnp.isfinite(flight + propagation.t + (propagation.r + end.r).sum())
    status = first_failure(
        (~valid, Status.INVALID_INPUT),
        (arc.status != Status.OK.value, arc.status),
        (flown != Status.OK.value, flown),
        (~root.ok, Status.NOT_CONVERGED),
        (~holds(mass - ship.empty_mass, propellant), Status.OUT_OF_PROPELLANT),
        (rest < ship.rest, Status.REST_TOO_SHORT),
    )
    return dv, propellant, burns, propagation.t + flight, 1.0 * root.iterations, 1.0 * status


def _state_of(name: str, given: AnyPlace, t: Scalar, model: Model) -> State:
    place = one_place(name, given)
    if place.terminal or place.free_elements:
        raise ValueError(f"{name} leaves a choice, and this call makes none. Use ftjax.plan.")
    return place.state(t, model)


def _rtol(flight: Scalar) -> Scalar:
    """Tighter for a longer flight, so that its error stays at a few metres."""
    return jnp.clip(1e-6 / lax.stop_gradient(flight), 1e-13, 1e-10)


def _burns(x: Array, propagation: Propagation) -> tuple[Burn, Burn]:
    """Of the unknowns: two Δv vectors (km/s), and the second ignition in `_SECONDS`."""
    first, second, ship, mass = x[:3], x[3:6], propagation.ship, propagation.mass
    lighter = mass - propellant_for(norm(first), mass, ship)
    return (
        Burn(propagation.t, burn_duration(norm(first), mass, ship), first / norm(first)),
        Burn(
            propagation.t + _SECONDS * x[6],
            burn_duration(norm(second), lighter, ship),
            second / norm(second),
        ),
    )


def _under_the_ends(floors: Floors, world: World, start: State, end: State) -> Floors:
    """`floors`, with each that is at its default brought under an end that is lower."""
    from_earth = jnp.stack([start.r, end.r], -1)
    from_moon = from_earth - world.moon.state(jnp.stack([start.t, end.t]))[0]
    altitudes = {}
    for body, r in zip(BODIES, (from_earth, from_moon), strict=True):
        floor = getattr(floors, body)
        lowest = norm(r, axis=0).min() - RADIUS[body] - ROOM
        gives_way = floor == getattr(DEFAULT_FLOORS, body)
        altitudes[body] = jnp.fmin(floor, jnp.maximum(lowest, 0.0)) if gives_way else floor
    return Floors(**altitudes)


def _require_one_of_each(depart: Scalar, flight: Scalar, ship: Ship) -> None:
    given = depart, flight, as_record("ship", ship, Ship)
    if any(map(np.ndim, jax.tree.leaves(given))):
        raise ValueError("depart, flight or ship holds an array. Give one, or use jax.vmap.")
    if not is_traced(flight) and not 0 < flight <= MAX_FLIGHT:
        raise ValueError(f"flight is {flight} s. Give a positive time of at most 400 days.")
