"""Spirals beside pyqlaw, and how they grow with the revolutions. Prints a Markdown table.

python experiments/benchmark_electric.py [names from SECTIONS]
"""

import functools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import benchmark
import numpy as np
from benchmark import DATE, Row, best, peak, seconds

import ftjax as ft
from ftjax.core.constants import DAY

TWO_BODY = ft.Model(moon=False, gm_earth=398600.47)
ANGLES = "raan", "argp", "nu"


class Case(NamedTuple):
    """One of Petropoulos's: a, e and i at each end, of which the target's last may be free."""

    origin: tuple[float, float, float]
    target: tuple[float, float, float]
    free: tuple[str, ...]
    ship: ft.Ship


CASES = {
    "A": Case(
        (7000, 0.01, np.radians(0.05)), (42000, 0.01, 0), ("i",), ft.Ship(200, 100, 0, 1, 3100)
    ),
    "B": Case(
        (24505.9, 0.725, np.radians(7.05)),
        (42165, 0.001, np.radians(0.05)),
        (),
        ft.Ship(1500, 500, 0, 0.35, 2000),
    ),
}


def quickest(origin: ft.Orbit, target: ft.Orbit, ship: ft.Ship) -> ft.Plan:
    plan = ft.plan(origin, target, DATE, ship=ship, model=TWO_BODY, objective="time")
    assert plan.ok, plan.reason
    return plan


def our_days(case: Case) -> float:
    target = ft.Orbit(*case.target, epoch=DATE, free=(*case.free, *ANGLES))
    return (quickest(ft.Orbit(*case.origin, epoch=DATE), target, case.ship).arrive - DATE) / DAY


@functools.cache
def q_law() -> Any:
    """It derives and compiles its law when it is made, which is not timed."""
    import pyqlaw

    return pyqlaw.QLaw(elements_type="keplerian", rpmin=6578 / 42164, verbosity=0, use_sundman=True)


def their_days(case: Case) -> float:
    """At its default RK4 and tolerances, in steps of 0.1 rad. It stops near the target."""
    length = 42164.0
    mass = float(case.ship.full_mass)
    law = q_law()
    time = np.sqrt(length**3 / float(TWO_BODY.gm_earth))
    ends = [np.array([a / length, e, i, 0.0, 0.0, 0.0]) for a, e, i in (case.origin, case.target)]
    thrust = 1e-3 * float(case.ship.thrust) / mass * time**2 / length
    flow = float(case.ship.mass_flow) / mass * time
    weights = [1, 1, "i" not in case.free, 0, 0]
    law.set_problem(*ends, 1.0, thrust, flow, 400 * DAY / time, 0.1, woe=np.array(weights, float))
    law.solve()
    assert law.converge, f"pyqlaw ended with the code {law.exitcode}"
    return float(law.times[-1] * time / DAY)


def peer() -> Iterator[Row]:
    for name, case in CASES.items():
        solves = [functools.partial(method, case) for method in (our_days, their_days)]
        days = [solve() for solve in solves]
        ours, theirs = best(*solves, rounds=2)
        yield Row(f"Case {name}: {days[0]:.2f} days", ours, f"pyqlaw: {days[1]:.2f} days", theirs)


def growth() -> Iterator[Row]:
    """The CNES transfer, whose revolutions go as one over the thrust."""
    gto = ft.Orbit(11625 / (1 - 0.75**2), 0.75, 2 * np.arctan(0.0612), 0, 0, np.pi, epoch=DATE)
    geo = ft.Orbit(42165.0, epoch=DATE, free=("nu",))
    ships = (ft.Ship(1000, 500, 0, thrust, 1994.75) for thrust in (0.14, 0.7))
    ours, theirs = best(*(functools.partial(quickest, gto, geo, ship) for ship in ships), rounds=3)
    yield Row("The CNES transfer at 0.14 N", ours, "a fifth of the revolutions", theirs)


def year() -> Iterator[Row]:
    ends = ft.Orbit(24363.6, 0.73062, np.radians(27), epoch=DATE), ft.geo_slot(np.radians(-101))
    ship = ft.Ship(4500, 1000, 0, 0.6, 1800, needs_sunlight=True)
    job = functools.partial(ft.plan, *ends, DATE, ship=ship, max_flight=365 * DAY)
    plan = job()
    assert ft.fly(plan).docked
    sizes = f"peak {peak():.2f} GB, file {len(plan.to_json()) / 1e6:.2f} MB"
    ours, theirs = seconds(job), seconds(lambda: ft.fly(plan).docked)
    yield Row(f"A comsat's year in `Model.real()`, {sizes}", ours, "its replay", theirs)


SECTIONS = {"year": year, "growth": growth, "peer": peer}

if __name__ == "__main__":
    benchmark.SECTIONS |= SECTIONS
    benchmark.main(sys.argv[1:] or list(SECTIONS))
