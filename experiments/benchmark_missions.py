"""Events, the surface and operations, beside the baseline of `benchmark.py` and Skyfield.

python experiments/benchmark_missions.py [names from SECTIONS]
"""

import dataclasses
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import benchmark
import numpy as np
from benchmark import DATE, Row, baseline, best, peak, seconds
from numpy import radians
from sgp4.api import WGS72, Satrec
from skyfield.api import EarthSatellite, load, wgs84

import ftjax as ft

HOUR, DAY = 3600.0, 86400.0
MADRID = ft.Site(*radians([40.43, -4.25]), mask=radians(10))
PAD = ft.Launch(ft.Site(*radians([28.608, -80.604])), 185, azimuth=radians([72, 108]))
STRONG = ft.Ship(5000, 45000, 0, 400e3, 450)
LOW = ft.Orbit(6878.0, i=radians(97.4), epoch=DATE)


def beside_the_baseline(work: str, call: Any, each: int = 1, rounds: int = 2) -> Row:
    ours, theirs = best(call, baseline(), rounds=rounds)
    return Row(f"{work}, peak {peak():.2f} GB", ours / each, "baseline", theirs)


def events() -> Iterator[Row]:
    places = np.random.default_rng(0).uniform([-70, -180], [70, 180], (20, 2))
    sites = [ft.Site(*radians(place), mask=radians(5)) for place in places]
    start = LOW.state(DATE)
    year = functools.partial(ft.contacts, start, sites, start.t, start.t + 365 * DAY)
    ours, flying = best(
        year, lambda: ft.propagate(start, 365 * DAY, solver="dopri8").final, rounds=2
    )
    work = f"A year of {len(year()):,} passes over 20 sites"
    yield Row(f"{work}, peak {peak():.2f} GB", ours, "flying it", flying)

    elements, scale = Satrec(), load.timescale()
    elements.sgp4init(WGS72, "i", 1, 28039.0, 0, 0, 0, 1e-4, 0, LOW.i, 0, 0.066410, 0)
    craft = EarthSatellite.from_satrec(elements, scale)
    span = scale.utc(2026, 10, 7), scale.utc(2027, 10, 7)
    theirs = seconds(
        lambda: [craft.find_events(wgs84.latlon(*place), *span, 5.0)[1] for place in places]
    )
    yield Row("The same", ours, "Skyfield, on SGP4", theirs)


def limits() -> Iterator[Row]:
    gto = ft.Orbit(24363.6, 0.73062, radians(27), epoch=DATE)
    comsat = {"ship": ft.Ship(2500, 3000, 0, 450, 320, max_burn_time=4200), "max_flight": 14 * DAY}
    to_slot = functools.partial(ft.plan, gto, ft.geo_slot(radians(19.2)), DATE, **comsat)
    to_geo = functools.partial(ft.plan, "leo", "geo", "2027-03-15")
    network = [ft.Site(*radians([0, east])) for east in range(0, 360, 45)]
    for work, plan, limit in (
        ("A comsat's burns in view", to_slot, ft.InView(MADRID, 600)),
        ("LEO to GEO in view of eight sites", to_geo, ft.InView(network)),
        ("LEO to GEO with no eclipse over 30 minutes", to_geo, ft.MaxEclipse(1800)),
    ):
        assert plan(constraints=[limit]).ok
        ours, free = best(functools.partial(plan, constraints=[limit]), plan, rounds=2)
        yield Row(work, ours, "no such limit", free)

    def with_and_without(ends: tuple[Any, Any], date: str, place: Any) -> list[float]:
        plan = functools.partial(ft.plan, *ends, date)
        view = [ft.InView(ft.Site(*radians(place), mask=radians(5)))]
        assert plan(constraints=view).ok
        return best(functools.partial(plan, constraints=view), plan, rounds=1)

    places = [5.25, -52.8], [40.43, -4.25], [-35.4, 149.0], [19.0, -155.6], [1.3, 103.8]
    dates = "2027-03-15", "2027-06-20", "2027-09-09", "2027-11-05", "2028-01-20"
    for work, routes in (
        ("LEO to LLO", [("leo", "llo")] * 5),
        ("LLO to LEO", [("llo", "leo")] * 5),
        ("LEO to a slot", [("leo", ft.geo_slot(radians(east + 5))) for _, east in places]),
    ):
        timed = sorted(map(with_and_without, routes, dates, places), key=lambda t: t[0] / t[1])
        for words, k in (f"{work} in view of one site, median of 5", 2), ("The worst of them", 4):
            yield Row(words, timed[k][0], "no such limit", timed[k][1])


def surface() -> Iterator[Row]:
    site = ft.Site(*radians([0.674, 23.473]), body="moon")
    polar = ft.Orbit(
        1837.4, i=radians(90), epoch=DATE, body="moon", axes="equator", free=("raan", "nu")
    )
    yield beside_the_baseline("A descent", lambda: ft.plan(polar, site, DATE, ship=STRONG))
    month = PAD, polar, DATE, ft.to_seconds(DATE) + 30 * DAY
    period = functools.partial(ft.search_windows, *month, ship=STRONG, max_flight=6 * DAY)
    yield beside_the_baseline(f"A month's launch period, of {len(period())} windows", period)
    home = ft.Entry(121.92, radians(-6.48), site=ft.Site(*radians([13.3, -169.15])), downrange=2750)
    stop = ft.Stop(dataclasses.replace(site, sun=radians([5, 14])), stay=22 * HOUR)
    given: Any = {"via": [stop], "ship": STRONG, "max_wait": 32 * DAY, "max_flight": 12 * DAY}
    yield beside_the_baseline(
        "From the pad to splashdown", lambda: ft.plan(PAD, home, DATE, **given)
    )


def operations() -> Iterator[Row]:
    threat = ft.read_conjunction(Path(__file__).parents[1] / "docs" / "data" / "message.cdm")
    given: Any = {"ship": ft.Ship(500, 20, 0, 20, 220)}
    date = threat.t - 4 * HOUR
    yield beside_the_baseline("An avoidance", lambda: ft.avoid(threat, date, **given), rounds=10)
    moved = threat.other.r + np.random.default_rng(0).normal(0, 0.02, (2000, 3))
    many = dataclasses.replace(threat, other=ft.State(threat.t, moved, threat.other.v + 0 * moved))
    batch = functools.partial(ft.sweep_avoidance, many, date, **given)
    yield beside_the_baseline(f"Each of 2,000 ({batch().ok.sum():,} found)", batch, 2000)
    given = {"ship": ft.Ship(2500, 500, 0, 22, 290), "box": radians(0.05)}
    model, slot = (
        ft.Model.real(earth_field=ft.GravityField("egm2008", 8)),
        ft.geo_slot(radians(120)),
    )
    yield beside_the_baseline(
        "A year in a GEO box", lambda: ft.maintain(slot, "2027-01-01", 365, model=model, **given)
    )


def drifts() -> Iterator[Row]:
    """Legs like GTOC9's: between sun-synchronous debris under J2, with a few degrees of node."""
    given: Any = {"ship": STRONG, "model": ft.Model(moon=False, j2=True), "max_wait": 0}
    ends = np.random.default_rng(0).uniform(
        [7000, 0, 1.69, 0, 0, 0], [7250, 0.015, 1.73, 0.08, 6.28, 6.28], (15, 2, 6)
    )
    orbits = [[ft.Orbit(*own, epoch=DATE) for own in pair] for pair in ends]
    legs = [functools.partial(ft.plan, *own, DATE, max_flight=25 * DAY, **given) for own in orbits]
    ours = [min(seconds(leg), seconds(leg)) for leg in legs]
    (theirs,) = best(baseline())
    yield Row("A 25-day leg between debris, median of 15", np.median(ours), "baseline", theirs)
    yield Row("The slowest of them", max(ours), "baseline", theirs)
    circle = [ft.Orbit(6928.0, i=radians(51.6), nu=nu, epoch=DATE) for nu in (0, 3)]
    phasing = functools.partial(ft.plan, *circle, DATE, ship=STRONG)
    long, short = best(
        *(functools.partial(phasing, max_flight=days * DAY) for days in (100, 10)), rounds=1
    )
    yield Row(f"100 days of phasing in low orbit, peak {peak():.2f} GB", long, "baseline", theirs)
    yield Row("The same", long, "10 days", short)


def air() -> Iterator[Row]:
    models = ft.Model.real(forces=[ft.Drag(10.0)]), ft.Model.real()
    ship, start = ft.Ship(950, 50, 0, 20, 220), LOW.state(DATE)
    days = (
        functools.partial(ft.propagate, start, DAY, ship=ship, model=own, solver="dopri8")
        for own in models
    )
    ours, without = best(*(lambda day=day: day().final for day in days))
    yield Row("A day in low orbit with drag", ours, "no drag", without)

    low = ft.Orbit(6928.0, i=radians(97.6), epoch=DATE)
    tug = ft.Ship(900, 100, 0, 20, 220)

    def drift(days: float, model: ft.Model) -> None:
        high = ft.Orbit(6978.0, i=radians(97.8), raan=radians(days / 15), epoch=DATE)
        assert ft.plan(low, high, DATE, ship=tug, model=model, max_flight=days * DAY).ok

    for own in models:
        drift(10, own)  # which compiles
    ours, without = (seconds(functools.partial(drift, 120, own)) for own in models)
    yield Row("A drift of 120 days between sun-synchronous orbits", ours, "no drag", without)


SECTIONS = {own.__name__: own for own in (events, limits, surface, operations, drifts, air)}

if __name__ == "__main__":
    benchmark.SECTIONS |= SECTIONS
    benchmark.main(sys.argv[1:] or list(SECTIONS))
