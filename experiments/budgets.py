"""The tables of docs/flying.md: Δv budgets for each kind of route, and station-keeping.

python experiments/budgets.py
"""

import numpy as np

import ftjax as ft
from ftjax.core.constants import DAY

DATE = "2026-10-07"
ERRORS = {"thrust_sigma": 0.001, "pointing_sigma": 0.001, "timing_sigma": 0.5}
PARKING = ft.Orbit(6578.137, i=0.5, epoch=DATE, free=("raan", "nu"))
GTO = ft.Orbit(24363.6, 0.73062, 0.12, epoch=DATE)
SPIRAL = {"ship": ft.Ship(1000, 500, 0, 6, 2000), "steering": "free", "max_flight": 8 * DAY}
ROUTES = {
    "leo to geo, two burns": ("leo", "geo", {"max_burns": 2}),
    "leo to llo, two burns": ("leo", "llo", {"max_burns": 2}),
    "llo to leo": ("llo", "leo", {}),
    "leo to nrho, by a flyby": ("leo", "nrho", {}),
    "To the NRHO, ballistic": (PARKING, "nrho", {"max_flight": 130 * DAY}),
    "A spiral from GTO to GEO": (GTO, ft.Orbit(42165.0, epoch=DATE, free=("nu",)), SPIRAL),
}


def budget(plan: ft.Plan, **more: object) -> str:
    more["corrections"] = 3 if plan.legs[0].route == "ballistic" else 2  # one is for its flyby
    cloud = ft.disperse(plan, arrive_by=plan.arrive + DAY, **ERRORS | more)
    extra = 1e3 * (np.array([cloud.dv_budget(), *cloud.dv_budget_interval()]) - plan.dv)
    return "{:.1%} | {:.0f} ({:.0f} to {:.0f})".format(cloud.probability, *extra)


def keeping(track: ft.Track, km: float, burns: int | None) -> str:
    errors = {"navigation_sigma": (km, 1e-5 * km), "thrust_sigma": 0.01, "pointing_sigma": 0.01}
    run = ft.station_keeping(track, burns_per_cycle=burns, **errors)
    return f"{1e3 * run.dv_per_year.mean():.2f}"


if __name__ == "__main__":
    for name, (origin, target, options) in ROUTES.items():
        plan = ft.plan(origin, target, DATE, **options)
        cells = budget(plan), budget(plan, cutoff="dv", navigation_sigma=(1.0, 1e-5))
        print(f"| {name} | {plan.dv:.3f} | {' | '.join(cells)} |")
    halo = ft.halo(DATE, 365, family="L2 halo south")
    nrho = ft.nrho(DATE, 365)
    dro = ft.dro(DATE, 365)
    cases = (
        ("NRHO", nrho, 1),
        ("NRHO", nrho, 3),
        ("L2 halo", halo, 4),
        ("L2 halo", halo, 7),
        ("DRO", dro, 1),
        ("DRO", dro, 7),
    )
    for name, track, burns in cases:
        print(f"| {name} | {burns} | {keeping(track, 1 / 3, burns)} | {keeping(track, 1, burns)} |")
