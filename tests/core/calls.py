"""Public calls with good arguments, for the tests that change one argument at a time.

A pair is a number and its unit.
"""

import jax
import numpy as np

import ftjax as ft
from ftjax import nbody

DATE, MU = "2026-10-07", (398600.0, "km3/s2")
R, V = ([7000.0, 100.0, 0.0], "km"), ([0.0, 7.0, 3.0], "km/s")
STATE, SHIP, MASS = ft.State(DATE, R[0], V[0]), ft.Ship(), (50000.0, "kg")
ANGLES = {"i": (0.5, "rad"), "raan": (1.0, "rad"), "argp": (2.0, "rad"), "nu": (3.0, "rad")}
FLIGHT = {"duration": (60.0, "s"), "burns": (), "ship": SHIP, "model": ft.Model()}
FLIGHT |= {"rtol": 1e-12, "solver": "dopri5", "floors": ft.Floors()}
LIMITS = {"max_wait": (3600.0, "s"), "max_flight": (7200.0, "s"), "arrive_by": "2026-10-09"}
LIMITS |= {"model": ft.Model(), "max_burns": 4, "steering": "inertial", "via": []}
LIMITS |= {"floors": ft.Floors(), "solver": "dopri8", "origin": "geo", "target": "geo"}
LIMITS |= {"objective": "dv", "constraints": (), "min_coast": (60.0, "s"), "keep_out": (0.0, "km")}

CALLS = {
    ft.Ship: {
        "dry_mass": (900.0, "kg"), "propellant": (500.0, "kg"), "cargo": (5.0, "kg"),
        "thrust": (400.0, "N"), "isp": (320.0, "s"), "max_burn_time": (600.0, "s"),
        "needs_sunlight": False,
    },
    ft.State: {"t": DATE, "r": R, "v": V, "mass": MASS},
    ft.Burn: {"t0": DATE, "dt": (60.0, "s"), "direction": [1, 0, 0], "frame": "orbit"},
    ft.Orbit: {
        "a": (8000.0, "km"), "e": 0.1, **ANGLES, "epoch": DATE, "body": "earth", "axes": "j2000",
        "free": (), "drifts": True,
    },
    ft.Entry: {"altitude": (120.0, "km"), "angle": (-0.1, "rad")},
    ft.Offset: {"place": "leo", "rtn": ([0.0, -2.0, 0.0], "km")},
    ft.Stop: {"place": STATE, "stay": (60.0, "s")},
    ft.Flyby: {"body": "moon", "altitude": ([100.0, 1000.0], "km")},
    ft.Track: {"t": [DATE], "r": ([R[0]], "km"), "v": ([V[0]], "km/s"), "name": "a"},
    ft.BodyFixed: {"t": DATE, "r": R, "v": V, "frame": "itrf"},
    ft.BodyFixed.from_state: {"state": STATE, "frame": "moon_me", "model": ft.Model()},
    ft.BodyFixed.from_geodetic: {
        "t": DATE, "latitude": (0.5, "rad"), "longitude": (-1.4, "rad"), "altitude": (0.1, "km"),
        "frame": "itrf",
    },
    ft.geo_slot: {"longitude": (1.0, "rad")},
    ft.body_state: {"body": "moon", "t": DATE, "model": ft.Model()},
    ft.Elements: {"a": (8000.0, "km"), "e": 0.1, **ANGLES},
    ft.Equinoctial: {"p": (8000.0, "km"), "f": 0.1, "longitude": (1.0, "rad")},
    ft.Floors: {"earth": (120.0, "km"), "moon": (20.0, "km")},
    ft.Model: {"ephemeris": "almanac", "j2": True, "gm_earth": MU, "forces": ()},
    ft.GravityField: {"name_or_path": "egm2008", "degree": 4},
    ft.Drag: {"area": (20.0, "m2"), "cd": 2.0},
    ft.RadiationPressure: {"area": (20.0, "m2"), "cr": 1.0},
    ft.to_seconds: {"date": DATE},
    ft.to_iso: {"t": (8e8, "s"), "decimals": 3},
    ft.station: {"name": "leo"},
    ft.station("leo").state: {"t": DATE, "model": ft.Model()},
    ft.kepler: {"mu": MU, "r": R, "v": V, "dt": (600.0, "s")},
    ft.lambert: {"mu": MU, "r1": R, "r2": ([0.0, 8e3, 0.0], "km"), "tof": (2e3, "s"), "revs": 0},
    ft.b_plane: {"mu": MU, "r": R, "v": ([0.0, 12.0, 3.0], "km/s"), "pole": [0, 0, 1]},
    ft.elements_from_state: {"mu": MU, "r": R, "v": V},
    ft.equinoctial_from_state: {"mu": MU, "r": R, "v": V},
    ft.state_from_elements: {"mu": MU, "elements": ft.Elements(8000.0)},
    ft.state_from_equinoctial: {"mu": MU, "elements": ft.Equinoctial(8000.0)},
    ft.hohmann: {"mu": MU, "r1": (7e3, "km"), "r2": (9e3, "km"), "plane_change": (0.1, "rad")},
    ft.burn_duration: {"dv": (1.0, "km/s"), "mass": MASS, "ship": SHIP},
    ft.centroid_delay: {"dv": (1.0, "km/s"), "mass": MASS, "ship": SHIP},
    ft.burn_dv: {"dt": (60.0, "s"), "mass": MASS, "ship": SHIP},
    ft.propagate: {"state": STATE, **FLIGHT},
    ft.estimate: {"origin": "leo", "target": "geo", "ship": SHIP},
    ft.plan: {"date": DATE, "ship": SHIP, **LIMITS},
    ft.search_windows: {"start": DATE, "stop": DATE, "ship": SHIP, "margin": 0.1, **LIMITS},
    nbody.System: {
        "masses": ([6e24], "kg"), "r": ([R[0]], "km"), "v": ([V[0]], "km/s"), "t": (5.0, "s"),
        "radii": (6e3, "km"), "G": (6e-20, "km3/(kg s2)"), "names": ["a"], "forces": (),
    },
    nbody.Kick: {"body": "a", "t": (5.0, "s"), "dv": V},
    nbody.Drag: {
        "source": "a", "on": "b", "area_to_mass": (0.02, "m2/kg"), "density": (1e-12, "kg/m3"),
        "radius": (6e3, "km"), "scale_height": (60.0, "km"), "spin": ([0, 0, 7e-5], "rad/s"),
    },
}  # fmt: skip


def has_unit(value):
    return isinstance(value, tuple) and len(value) == 2


def plainly(function, **changes):
    given = {name: x[0] if has_unit(x) else x for name, x in CALLS[function].items()}
    return function(**given | changes)


def name_of(function):
    return f"{function.__module__.split('.')[1]}.{function.__name__}"


def numbers_in(result):
    if isinstance(result, ft.Plan):
        return np.array(result.legs[0].limits)
    if isinstance(result, ft.Flyby):
        return np.array(result.altitude)
    if isinstance(result, ft.Windows):
        return numbers_in(result.best())
    return np.concatenate([np.zeros(0), *map(np.ravel, jax.tree.leaves(result))])
