"""`disperse`: how far a plan's errors carry it, and what it costs to take them out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ftjax.core.inputs import as_count
from ftjax.core.progress import progress_bar
from ftjax.core.status import Status
from ftjax.core.time import Date, one_time, to_iso
from ftjax.dispersion.errors import Draws, Sigmas
from ftjax.dispersion.guidance import Corrections, GuidanceLaw, Ships
from ftjax.dispersion.result import Correction, Dispersion
from ftjax.mission.plan import Plan
from ftjax.places.site import Site

MAX_SAMPLES = 1_000_000
MAX_CORRECTIONS = 6  # on each coast, or in each revolution of a spiral
MAX_TIMES = 100  # dates of corrections

_BLOCK = 16_384  # open-loop ships in flight at once, which bounds memory
_GUIDED_BLOCK = 1024  # the same for guided ships


def disperse(
    plan: Plan,
    *,
    samples: int = 1000,
    seed: int = 0,
    thrust_sigma: float = 0.0,
    pointing_sigma: float = 0.0,
    timing_sigma: float = 0.0,
    position_sigma: float = 0.0,
    velocity_sigma: float = 0.0,
    navigation_sigma: tuple[float, float] = (0.0, 0.0),
    cutoff: str = "time",
    corrections: int | Sequence[Date] = 0,
    arrive_by: Date | None = None,
) -> Dispersion:
    """Fly `plan` many times with normal errors. The same `seed` gives the same flights.

    Args:
        samples: Up to a million.
        thrust_sigma: One relative error for each flight. The Isp is held.
        pointing_sigma: Radians about each axis, drawn for each burn.
        timing_sigma: Seconds by which each burn, as a whole, is late.
        position_sigma, velocity_sigma: km and km/s along each axis, at each undocking.
        navigation_sigma: km and km/s along each axis, of the estimate behind each correction.
        cutoff: "time" if the clock ends each burn, or "dv" if an accelerometer does.
        corrections: How many to place on each coast, where they are cheapest; or their dates.
            Each solves the rest of the leg again. On a spiral, it is how many times in each
            revolution the steering is solved again. 0 flies open loop.
        arrive_by: A deadline for the flights, in place of any that the plan was given.
    """
    if not isinstance(plan, Plan):
        raise ValueError(f"plan is {plan!r}. Give a Plan, from ftjax.plan or ftjax.load_plan.")
    if not plan.legs:
        raise ValueError(f"plan has no route, so there is nothing to disperse. {plan.reason}")
    if any(isinstance(end, Site) for leg in plan.legs for end in (leg.origin, leg.target)):
        raise ValueError(
            "plan lands on the Moon or lifts off from it, and disperse has no guidance for a "
            "powered descent or ascent. Disperse a plan to the low lunar orbit, or from it."
        )
    samples = as_count("samples", samples, 1, MAX_SAMPLES)
    seed = as_count("seed", seed, 0, 2**64 - 1)
    asked = _as_corrections(corrections, plan)
    deadline = None if arrive_by is None else one_time("arrive_by", arrive_by)
    if deadline is not None and deadline < plan.arrive:
        raise ValueError(
            f"arrive_by is {to_iso(deadline)}, before the plan arrives. Give a date from "
            f"{to_iso(plan.arrive)}, or plan again with this one."
        )
    given = thrust_sigma, pointing_sigma, timing_sigma, position_sigma, velocity_sigma
    sigmas = Sigmas.checked(given, navigation_sigma, cutoff)
    if any(sigmas.navigation) and not asked:
        raise ValueError(
            f"navigation_sigma is {sigmas.navigation}, and with corrections=0 no estimate is used. "
            "Ask for corrections too."
        )

    blocks = []
    with progress_bar("Flights", samples) as advance:
        laws = [GuidanceLaw(plan, k, sigmas, asked, deadline) for k in range(len(plan.legs))]
        for draws in Draws.in_blocks(sigmas, seed, samples, _GUIDED_BLOCK if asked else _BLOCK):
            blocks.append(_fly_legs(plan, laws, draws))
            advance(draws.size)
    offset, leg, dv, propellant, status, spent = map(np.concatenate, zip(*blocks, strict=True))
    burns = tuple(
        correction._replace(dv=own)
        for correction, own in zip(_corrections(laws), spent.T, strict=True)
    )
    count, times = (asked, ()) if isinstance(asked, int) else (len(asked), asked)
    flights = offset, leg, dv, propellant, status
    return Dispersion(plan, sigmas, count, *flights, burns, times, deadline)


def _fly_legs(plan: Plan, laws: list[GuidanceLaw], draws: Draws) -> tuple[np.ndarray, ...]:
    """The arrays of a `Dispersion`, for ships that fly each leg until they miss a dock."""
    count = draws.size
    mass = np.float64(plan.legs[0].start.mass if plan.enough else plan.ship.full_mass)
    waiting = np.full(count, -np.inf)  # so that an early ignition is not held
    ships = Ships(
        waiting,
        np.full(count, mass),
        np.zeros(count, np.int32),
        np.full((count, 6), np.nan),
        np.zeros(count),
    )
    legs = np.full(count, -1)
    spent = [np.zeros((count, 0))]
    for law in laws:
        legs += ships.status == Status.OK
        ships, corrections, approaches = law.fly(ships, draws)
        spent += [corrections, approaches] if law.approaches else [corrections]
    propellant = mass - ships.mass - sum(leg.unload for leg in plan.legs)
    return ships.offset, legs, ships.dv, propellant, ships.status, np.column_stack(spent)


def _corrections(laws: list[GuidanceLaw]) -> Iterator[Correction]:
    for law in laws:
        for k in law.corrections:
            t = float(law.ports.epoch + law.reference.times[k])
            yield Correction(law.index, t, False, np.zeros(0), float(law.design.spread.dv[k]))
        if law.approaches:
            yield Correction(law.index, law.leg.end, True, np.zeros(0), np.nan)


def _as_corrections(given: Any, plan: Plan) -> Corrections:
    if isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        return as_count("corrections", given, 0, MAX_CORRECTIONS)
    dates = list(given)
    if len(dates) > MAX_TIMES:
        raise ValueError(f"corrections has {len(dates):,} dates. Give at most {MAX_TIMES}.")
    times = tuple(sorted({one_time("corrections", date) for date in dates}))
    for t in times:
        leg = next((leg for leg in plan.legs if leg.start.t < t < leg.end), None)
        if leg is None or not (leg.steered or all(not 0 <= t - b.t0 <= b.dt for b in leg.burns)):
            raise ValueError(
                f"corrections has {to_iso(t)}, when the ship is not coasting on a leg. Give dates "
                f"between its burns, from {to_iso(plan.depart)} to {to_iso(plan.arrive)}."
            )
    return times or 0
