"""Does the planner dock between orbits that it was not tuned on, and for the least Δv?

    python experiments/random_routes.py [--pairs 200] [--seed 0] [--simple] [--thrust 220e3]
    python experiments/random_routes.py --cost [--pairs 90] [--seed 0]

It plans seeded random pairs of orbits on dates from 2026 to 2035, and flies each plan again with
the other solver at a tighter tolerance. The exit status is 1 if under 98% dock, or if the second
flight denies any dock that a plan claims.

With `--cost`, a ship whose burns are nearly impulses flies Earth, lunar and Earth–Moon pairs by
turns, and each plan is set beside a bound from `brute_force.py`. That bound knows no J2, so those
plans are in `ft.Model()`.
"""

import argparse
import sys
from typing import Any, NamedTuple

import numpy as np
from brute_force import every_window, three_impulses

import ftjax as ft

EARTH = 6378.137  # km of radius
MOON = 1737.4

# Each kind's ranges of periapsis altitude and of apoapsis over it (km), and its body.
KINDS = {
    "low": ((250, 1500), (0, 0), "earth"),
    "low, eccentric": ((250, 1000), (50, 3000), "earth"),
    "medium": ((5000, 25000), (0, 2000), "earth"),
    "transfer": ((250, 1500), (15000, 45000), "earth"),
    "high": ((30000, 60000), (0, 5000), "earth"),
    "low lunar": ((40, 300), (0, 50), "moon"),
    "high lunar": ((100, 3000), (0, 6000), "moon"),
}

FAMILIES = {
    "Earth": ("earth", "earth"),
    "lunar": ("moon", "moon"),
    "Earth–Moon": ("earth", "moon"),
}
STRONG = ft.Ship(thrust=1e7)


class Outcome(NamedTuple):
    """A plan, and how far (km) and fast (km/s) the second flight ended from its target."""

    kinds: tuple[str, str]
    plan: ft.Plan
    miss: float
    closing: float


def random_place(rng: np.random.Generator, date: float) -> tuple[str, Any]:
    """An orbit of any kind in any plane, or now and then a station."""
    if rng.random() < 0.12:
        name = str(rng.choice(["leo", "polar", "geo", "l1", "llo"]))
        return name, name
    kind = str(rng.choice(list(KINDS)))
    return kind, random_orbit(rng, date, kind)


def random_orbit(rng: np.random.Generator, date: float, kind: str) -> ft.Orbit:
    """An orbit of one of the `KINDS`, in any plane."""
    lows, rises, body = KINDS[kind]
    low = rng.uniform(*lows) + (MOON if body == "moon" else EARTH)
    high = low + rng.uniform(*rises)
    i = 0.0 if rng.random() < 0.15 else np.radians(rng.uniform(0, 120))
    shape = (low + high) / 2, (high - low) / (high + low)
    return ft.Orbit(*shape, i, *rng.uniform(0, 2 * np.pi, 3), epoch=date, body=body)


def random_pair(seed: int, k: int, family: str) -> tuple[ft.Orbit, ft.Orbit, float]:
    """The `k`th origin, target and date of `seed`, in one of the `FAMILIES`."""
    rng = np.random.default_rng([seed, k])
    date = random_date(rng)
    kinds = ([kind for kind in KINDS if KINDS[kind][2] == body] for body in FAMILIES[family])
    ends = [random_orbit(rng, date, str(rng.choice(choices))) for choices in kinds]
    return ends[k % 2], ends[1 - k % 2], date


def random_date(rng: np.random.Generator) -> float:
    """From 2026 to 2035."""
    return rng.uniform(ft.to_seconds("2026-01-01"), ft.to_seconds("2035-12-31"))


def excess(seed: int, k: int, family: str) -> float:
    """The percent by which a pair's plan costs more than its bound. NaN if it does not dock."""
    # Half a day keeps a lunar route low, where the Earth's tide leaves a two-body bound fair.
    limits = {"max_wait": 86400, "max_flight": 43200} if family == "lunar" else {}
    plan = ft.plan(*random_pair(seed, k, family), ship=STRONG, model=ft.Model(), **limits)
    if not plan.ok:
        return np.nan
    bound = every_window(plan) if family == "Earth–Moon" else three_impulses(plan)
    print(f"{k:4d} {family:10} {plan.dv:7.4f} km/s in {len(plan.burns)} burns, bound {bound:7.4f}")
    return 100 * (plan.dv / bound - 1)


def compare_costs(pairs: int, seed: int) -> None:
    """Print a row of the plans' excess cost for each family."""
    found = {
        family: np.array([excess(seed, k, family) for k in range(first, pairs, len(FAMILIES))])
        for first, family in enumerate(FAMILIES)
    }
    print("| Pairs | Dock | Within 0.5% of the bound | Under it by 0.5% | Median | Worst |")
    print("|---|---|---|---|---|---|")
    for family, over in found.items():
        counts = np.isfinite(over).sum(), (over < 0.5).sum(), (over < -0.5).sum()
        spread = f"{np.nanmedian(over):+.2f}% | {np.nanmax(over):+.2f}%"
        print(f"| {over.size} {family} | {' | '.join(map(str, counts))} | {spread} |")


def fly_again(plan: ft.Plan) -> tuple[float, float]:
    """The miss and the closing speed on Dopri5, against the floors. NaN if it dips under one."""
    (leg,) = plan.legs
    options = {"ship": plan.ship, "model": plan.model, "floors": plan.floors_of(leg)}
    flight = ft.propagate(leg.start, leg.end - leg.start.t, burns=leg.burns, rtol=2e-14, **options)
    place = ft.station(plan.target) if isinstance(plan.target, str) else plan.target
    error = np.asarray(flight.final.y - place.state(leg.end, plan.model).y)
    return tuple(np.linalg.norm(error.reshape(2, 3), axis=1)) if flight.ok else (np.nan, np.nan)


def attempt(seed: int, k: int, model: ft.Model, thrust: float) -> Outcome:
    """Plan and check the `k`th pair of `seed`."""
    rng = np.random.default_rng([seed, k])
    date = random_date(rng)
    kinds, places = zip(random_place(rng, date), random_place(rng, date), strict=True)
    ship = ft.Ship(cargo=rng.uniform(0, 10_000), thrust=thrust)
    plan = ft.plan(*places, date, ship=ship, model=model)
    return Outcome(kinds, plan, *(fly_again(plan) if plan.ok else (np.nan, np.nan)))


def run(pairs: int, seed: int = 0, simple: bool = False, thrust: float = 220e3) -> list[Outcome]:
    """Every pair's outcome, with a line for each as it comes."""
    outcomes = []
    for k in range(pairs):
        outcome = attempt(seed, k, ft.Model() if simple else ft.Model.real(), thrust)
        plan = outcome.plan
        route = " > ".join(outcome.kinds)
        result = f"{plan.dv:7.3f} km/s in {len(plan.burns)} burns, miss {1e3 * outcome.miss:.2g} m"
        print(
            f"{k:4d} {route:32} {plan.stats['seconds']:6.2f} s {plan.reason or result}", flush=True
        )
        outcomes.append(outcome)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--simple", action="store_true", help="with no Sun and no J2")
    parser.add_argument("--thrust", type=float, default=220e3, help="N")
    parser.add_argument("--cost", action="store_true", help="compare with brute force")
    options = vars(parser.parse_args())
    if options.pop("cost"):
        compare_costs(options["pairs"], options["seed"])
        return 0
    outcomes = run(**options)
    claimed = [outcome for outcome in outcomes if outcome.plan.ok]
    denied = sum(not (outcome.miss <= 2.0 and outcome.closing <= 0.005) for outcome in claimed)
    seconds = [outcome.plan.stats["seconds"] for outcome in outcomes]
    worst = max(outcome.miss for outcome in claimed)
    print(
        f"{len(claimed)} of {len(outcomes)} dock, and a second flight denies {denied}. The worst "
        f"miss is {1e3 * worst:.2g} m, and the median plan takes {np.median(seconds):.2f} s."
    )
    return int(denied > 0 or len(claimed) < 0.98 * len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
