"""Models and states that the flight tests share.

A GM of zero switches a body's gravity off without changing the model's structure, so these models
share one compilation.
"""

import numpy as np

import ftjax as ft

GM_EARTH, GM_MOON = 398600.435436, 4902.800066
EARTH_RADIUS, MOON_RADIUS = 6378.137, 1737.4
DAY = 86400.0
T0 = 844603269.0  # early on 2026-10-07

SIMPLE = ft.Model()
TWO_BODY = ft.Model(gm_moon=0.0)
FREE_SPACE = ft.Model(gm_earth=0.0, gm_moon=0.0)
WITH_J2 = ft.Model(j2=True, gm_moon=0.0)


def on_orbit(periapsis, e=0.0, i_deg=51.6, nu=0.0, gm=GM_EARTH, argp=0.0):
    """A state at `T0` on the conic with that `periapsis` (km from the centre), node along x."""
    p, i, u = periapsis * (1 + e), np.radians(i_deg), argp + nu
    node, apex = np.array([1.0, 0.0, 0.0]), np.array([0.0, np.cos(i), np.sin(i)])
    up, ahead = np.cos(u) * node + np.sin(u) * apex, np.cos(u) * apex - np.sin(u) * node
    v = np.sqrt(gm / p) * (e * np.sin(nu) * up + (1 + e * np.cos(nu)) * ahead)
    return ft.State(T0, p / (1 + e * np.cos(nu)) * up, v)


def moon(t):
    """The Almanac's Moon."""
    return ft.body_state("moon", t, SIMPLE)


def about_moon(state):
    """`state`, taken as relative to the Moon."""
    centre = moon(state.t)
    return ft.State(state.t, centre.r + state.r, centre.v + state.v)


def fly(state, duration, burns=(), model=SIMPLE, **settings):
    """`ft.propagate`. Any burns are padded to two, so that they share one compilation."""
    idle = [ft.Burn(T0, 0.0, [1, 0, 0])] * (2 - len(burns)) if burns else []
    return ft.propagate(state, duration, burns=[*burns, *idle], model=model, **settings)


def end_of(state, duration, burns=(), **settings):
    """The final state of a flight that must succeed, in NumPy."""
    flight = fly(state, duration, burns, **settings)
    assert flight.ok, flight.message
    final = flight.final
    return ft.State(final.t, final.r, final.v, final.mass)


def apart(a, b):
    return float(np.linalg.norm(np.asarray(a) - np.asarray(b)))


def energy(state, gm=GM_EARTH):
    return state.v @ state.v / 2 - gm / np.linalg.norm(state.r)


def pole(state):
    momentum = np.cross(state.r, state.v)
    return momentum / np.linalg.norm(momentum)


def eccentricity_vector(state):
    r, v = state.r, state.v
    return np.cross(v, np.cross(r, v)) / GM_EARTH - r / np.linalg.norm(r)


def period(a, gm=GM_EARTH):
    return 2 * np.pi * np.sqrt(a**3 / gm)


def differences(function, steps):
    """The Jacobian of `function` at zero, by fourth-order central differences."""

    def column(nudge):
        near, far = (np.asarray(function(k * nudge) - function(-k * nudge)) for k in (1, 2))
        return (8 * near - far) / (12 * nudge.sum())

    return np.stack([column(nudge) for nudge in np.diag(steps)], axis=-1)
