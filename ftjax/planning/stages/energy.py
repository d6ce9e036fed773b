"""Finite burns that change the energy exactly as their impulses do, before a coast of many laps.

A millimetre a second shifts the phase by kilometres over a thousand revolutions. A rule of thumb
for a burn's loss would leave the solver a miss of radians, which it cannot close.
"""

import dataclasses

import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS
from ftjax.core.records import FRAMES
from ftjax.core.vectors import dot, norm, orbit_axes, unit
from ftjax.flight.schedule import NO_BURNS, Propagation, Schedule, fly_all
from ftjax.forces.laws import oblate_potential
from ftjax.forces.model import DEPTHS
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import CASE, Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import period

_MATTERS = 0.1  # radians of phase that a burn's loss would be worth, were it not made up for
_MANY, _RTOL = 30, 1e-11  # laps


def in_energy(request: Request, routes: Routes, candidates: Candidates) -> Candidates:
    """The `candidates` that stand for `routes`, with their burns trimmed along the velocity."""
    laps = routes.flight[:, None] / period(request.gm(routes.lunar), routes.r, routes.after)
    drift = 6 * np.pi * laps * routes.losses / norm(routes.after)
    fixed = ~(routes.lunar | routes.boosted).any(axis=1)
    fixed &= ~(candidates.turning | (candidates.late == 0)).any(axis=1)
    rows = np.flatnonzero(fixed & (laps.min(axis=1) > _MANY) & (drift.max(axis=1) > _MATTERS))
    if not rows.size or request.grounded:
        return candidates
    routes, own = routes[rows], candidates[rows]
    width = own.t.shape[1]
    t, r, before, after = (
        field[:, :width] for field in (routes.t, routes.r, routes.before, routes.after)
    )
    wanted = 0.5 * (dot(after, after) - dot(before, before))
    # Each row of axes turns a burn's vector into an inertial one.
    axes = np.where(own.aimed[..., None, None], orbit_axes(r, own.v), np.eye(3))
    dv = (own.dv[:, :, None] @ axes)[:, :, 0]
    for _ in range(3):
        gained = _energy_gained(request, own, t, r, before, dv)
        dv = (
            dv
            + np.nan_to_num((wanted - gained) * own.firing / dot(before, before))[..., None]
            * before
        )
    own = own.replace(dv=dot(axes, dv[:, :, None])).repadded()
    return candidates.with_rows(rows, own)


def _energy_gained(
    request: Request, own: Candidates, t: np.ndarray, r: np.ndarray, v: np.ndarray, dv: np.ndarray
) -> np.ndarray:
    """km²/s² by each inertial burn of `dv` whose centroid is at `t`, over a coast through `r`,
    `v`."""
    sizes, cases = norm(dv) * own.firing, own.cases
    seconds, delay = (field.ravel() for field in cases.burn_times(sizes))
    ship = CASE.of_rows(own.case.repeat(t.shape[1], axis=0)).ship(request.journey.ship)
    mass = (
        seconds
        * ship.mass_flow
        / -np.expm1(-np.maximum(sizes.ravel(), 1e-300) / ship.exhaust_speed)
    )
    ship = dataclasses.replace(ship, dry_mass=1e-3 * mass, cargo=0 * mass, propellant=mass)
    world, solver, t0 = request.world.without_fields(), request.options.solver, t.ravel() - delay
    coasts = Propagation(
        t.ravel(), r.reshape(-1, 3), v.reshape(-1, 3), mass, -delay, NO_BURNS, ship, DEPTHS, _RTOL
    )
    lit = fly_all(solver, world, coasts)
    coasts = coasts._replace(t=t0, r=lit.r, v=lit.v, duration=seconds)
    fields = (
        t0,
        seconds,
        unit(dv.reshape(-1, 3)),
        np.full(t0.size, FRAMES.index("inertial")),
        t0 < -np.inf,
    )
    burns = Schedule(*(field[:, None] for field in fields))
    energies = []
    for end in (fly_all(solver, world, own) for own in (coasts, coasts._replace(schedule=burns))):
        distance = norm(end.r)
        potential = oblate_potential(EARTH_OBLATENESS * world.structure.j2, distance, end.r[:, 2])
        energies.append(0.5 * dot(end.v, end.v) - request.gm(False) * potential / distance)
    return (energies[1] - energies[0]).reshape(t.shape)
