"""Do the routes by the Moon and the Sun dock on any date, and for how much?

    python experiments/cislunar_dates.py [--dates 50] [--seed 0] [--only TEXT]

Each of the `JOBS` is planned in `Model.real()` on seeded dates over ten years, with a strong engine
and a month to leave in. Each plan is then flown on the other solver, and docks only if that does.
"""

import argparse
import dataclasses
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import ftjax as ft
from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_RADIUS

STRONG = ft.Ship(thrust=1e7)
ENTRY = ft.Entry(121.92, np.radians(-6))
FREE_RETURN = {"via": [ft.Flyby("moon", altitude=(100, 1000))], "max_burns": 1}


class Job(NamedTuple):
    """Its `ends` for a date, its `days` of flight, and the km/s that are `published` for it."""

    ends: Callable[[float], tuple[Any, Any]]
    days: float
    published: float
    options: dict[str, Any] | None = None

    def plan(self, date: float) -> ft.Plan:
        """The plan that leaves within a month of the `date`."""
        limits: dict[str, Any] = {"max_wait": 30 * DAY, "max_flight": self.days * DAY}
        limits |= self.options or {}
        return ft.plan(*self.ends(date), date, ship=STRONG, **limits)


def parking(date: float, degrees: float = 28.5) -> ft.Orbit:
    """Any 200 km circle of that inclination."""
    return ft.Orbit(EARTH_RADIUS + 200, i=np.radians(degrees), epoch=date, free=("raan", "nu"))


def low_polar(date: float) -> ft.Orbit:
    """Any 100 km circle over the Moon's poles."""
    free = "raan", "nu"
    return ft.Orbit(
        MOON_RADIUS + 100, i=np.pi / 2, epoch=date, body="moon", axes="equator", free=free
    )


# Published costs, with a small margin.
JOBS = {
    "To the NRHO": Job(lambda date: (parking(date), "nrho"), 8, 3.60),
    "NRHO to entry": Job(lambda _: ("nrho", ENTRY), 8, 0.44),
    "NRHO to low polar": Job(lambda date: ("nrho", low_polar(date)), 3, 0.73),
    "To the DRO": Job(lambda date: (parking(date), "dro"), 14, 3.48),
    "Free return": Job(lambda date: (parking(date), ENTRY), 8, 3.19, FREE_RETURN),
    "From 51.6° to GEO": Job(lambda date: (parking(date, 51.6), "geo"), 20, 4.30),
    "Ballistic to the NRHO": Job(lambda date: (parking(date), "nrho"), 130, 3.25),
    "Ballistic to low polar": Job(lambda date: (parking(date), low_polar(date)), 130, 3.87),
}


def dates_of(count: int, seed: int) -> np.ndarray:
    """One at random in each equal part of 2026 to 2035."""
    shares = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
    return ft.to_seconds("2026-01-01") + 3652 * DAY * shares


def cost_of(name: str, date: float) -> float:
    """km/s of the job's plan, or NaN unless it docks."""
    plan = JOBS[name].plan(date)
    again = dataclasses.replace(plan, settings={"solver": "dopri5", "rtol": 2e-14})
    docks = plan.ok and ft.fly(again).docked
    route = f"{plan.dv:.4f} km/s, {plan.legs[0].route}" if docks else f"FAILS {plan.reason}"
    print(f"{name}, {ft.to_iso(date)}: {route}, {plan.stats['seconds']:.1f} s", file=sys.stderr)
    return plan.dv if docks else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dates", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="part of a job's name")
    options = parser.parse_args()
    dates = dates_of(options.dates, options.seed)
    names = [n for n in JOBS if options.only in n]
    # By date, so that each year of a station is solved once.
    costs = np.array([[cost_of(name, date) for name in names] for date in dates]).T
    print("| Job | Days | Dock | Least | Median | Most | Bound | Within it |")
    print("|---|---|---|---|---|---|---|---|")
    for name, dv in zip(names, costs, strict=True):
        job = JOBS[name]
        spread = np.nanpercentile(dv, [0, 50, 100])
        cells = name, job.days, f"{np.isfinite(dv).mean():.0%}", *(f"{cost:.3f}" for cost in spread)
        print("|", *(f"{cell} |" for cell in cells), f"{job.published:.2f} |", end=" ")
        print(f"{(dv <= job.published).mean():.0%} |")


if __name__ == "__main__":
    main()
