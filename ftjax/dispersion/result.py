"""`Dispersion`: the flights of a Monte Carlo run, and the budget that they add up to."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ftjax.core.inputs import as_count, as_scalar
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.core.vectors import norm
from ftjax.dispersion.errors import Sigmas
from ftjax.dispersion.guidance import GuidanceLaw
from ftjax.mission.plan import Plan
from ftjax.twobody.rocket import holds

_FAILURES = {
    "OUT_OF_PROPELLANT": "need more propellant than the tank holds",
    "MISSED_DOCK": "miss a dock",
    "MISSED_DEADLINE": "dock after the deadline",
    "INSIDE_KEEP_OUT": "enter the keep-out sphere",
    "OUT_OF_VIEW": "burn out of view",
    "ECLIPSE_TOO_LONG": "have too long an eclipse",
    "NOT_CONVERGED": "are too far off the plan to be corrected",
    "HIT_EARTH": "hit the Earth or its floor",
    "HIT_MOON": "hit the Moon or its floor",
}


class Correction(NamedTuple):
    """A correction that is planned for `t` on a `leg`, or that leg's closing `approach`.

    `dv` has each flight's km/s, and NaN for one that failed before. `mean` and `p99` are those of
    the `flights` that got there. `linear_rms` is what the linear covariance expects.
    """

    leg: int
    t: float
    approach: bool
    dv: np.ndarray
    linear_rms: float

    @property
    def flights(self) -> int:
        """How many got there."""
        return int(np.isfinite(self.dv).sum())

    @property
    def mean(self) -> float:
        """km/s."""
        return float(np.nanmean(self.dv)) if self.flights else np.nan

    @property
    def p99(self) -> float:
        """km/s that are enough for 99% of them."""
        return (
            float(np.nanquantile(self.dv, 0.99, method="inverted_cdf")) if self.flights else np.nan
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Dispersion:
    """Flights of a `plan` with errors, one in each row.

    A flight ends on `leg`: the last, or the first whose dock it missed. `offset` is the ship's
    state minus that target's (km and km/s, J2000), and is NaN if it never got there, as after an
    impact. `status` is OK if every dock was in reach, and `dv` (km/s) and `propellant` (kg) are
    all that it burned. `correction_burns` are in order of time, and `correction_times` are those
    that were asked for, if any were. `arrive_by` is any deadline in place of the plan's.
    """

    plan: Plan = dataclasses.field(repr=False)
    sigmas: Sigmas
    corrections: int
    offset: np.ndarray
    leg: np.ndarray
    dv: np.ndarray
    propellant: np.ndarray
    status: np.ndarray
    correction_burns: tuple[Correction, ...] = dataclasses.field(default=(), repr=False)
    correction_times: tuple[float, ...] = ()
    arrive_by: float | None = None

    def __len__(self) -> int:
        return len(self.status)

    @property
    def miss(self) -> np.ndarray:
        """km from the target."""
        return norm(self.offset[:, :3])

    @property
    def closing(self) -> np.ndarray:
        """km/s relative to the target."""
        return norm(self.offset[:, 3:])

    @property
    def enough(self) -> np.ndarray:
        """Whether the tank holds each flight's propellant."""
        dry = self.status == Status.OUT_OF_PROPELLANT
        return holds(self.plan.ship.propellant, self.propellant) & ~dry

    @property
    def docked(self) -> np.ndarray:
        """Whether each passed every capture check, on the propellant that it had."""
        return (self.status == Status.OK) & self.enough

    @property
    def probability(self) -> float:
        """The share of the flights that docked."""
        return float(self.docked.mean())

    @property
    def failures(self) -> dict[str, int]:
        """How many did not dock, by the name of their `Status`."""
        outcomes = np.where(self.status == Status.OK, Status.OUT_OF_PROPELLANT, self.status)
        codes, counts = np.unique(outcomes[~self.docked], return_counts=True)
        return {Status(code).name: int(count) for code, count in zip(codes, counts, strict=True)}

    def dv_budget(self, share: float = 0.99) -> float:
        """km/s with which `share` of the flights dock, whatever the tank. Infinite if fewer can."""
        share = as_scalar("share", share, least="positive", most=1.0)
        return float(np.quantile(self._needed, share, method="inverted_cdf"))

    def dv_budget_interval(
        self, share: float = 0.99, confidence: float = 0.95
    ) -> tuple[float, float]:
        """The km/s between which the true `dv_budget` lies, with this `confidence`.

        They are order statistics, so they assume no distribution. The upper one is infinite if
        too few flights were flown, or too many failed, to bound it.
        """
        from scipy.special import bdtr  # here, since it would slow every import of ftjax

        share = as_scalar("share", share, least="positive", most=1.0)
        tail = 0.5 * (1 - as_scalar("confidence", confidence, least="positive", most=1.0))
        # The chance that at most k flights need less than the true budget, for each k.
        under = bdtr(np.arange(len(self)), len(self), share)
        ranks = np.searchsorted(under, tail, side="right"), np.searchsorted(under, 1 - tail) + 1
        ranked = np.r_[0.0, np.sort(self._needed), np.inf]
        return float(ranked[ranks[0]]), float(ranked[ranks[1]])

    def linear_covariance(self, leg: int = -1) -> np.ndarray:
        """The 6 × 6 covariance of `offset` on that leg, from the flight's Jacobians.

        With corrections, it is that of the arrival before any closing approach.
        """
        count = len(self.plan.legs)
        index = as_count("leg", leg, -count, count - 1) % count
        corrections = self.correction_times or self.corrections
        return GuidanceLaw(self.plan, index, self.sigmas, corrections, self.arrive_by).covariance()

    @property
    def _needed(self) -> np.ndarray:
        return np.where(self.status == Status.OK, self.dv, np.inf)

    def __str__(self) -> str:
        lines = [f"{self.docked.sum():,} of {len(self):,} flights dock ({self.probability:.1%})."]
        lines += [f"{phrase}." for phrase in failures_in_words(self.failures)]
        if arrived := int(np.isfinite(self.miss).sum()):
            among = f", of the {arrived:,} that arrive" * (arrived < len(self))
            for name, values, unit in (
                ("Miss", self.miss, "km"),
                ("Closing", 1e3 * self.closing, "m/s"),
            ):
                median, high = np.nanquantile(values, [0.5, 0.99])
                lines.append(
                    f"{name}{among}: median {median:,.2f} {unit}, 99% within {high:,.2f} {unit}."
                )
        if self.correction_burns:
            lines += ["", f"{'Correction, UTC':20}{'Mean m/s':>10}{'99% m/s':>10}{'Flights':>10}"]
            for burn in self.correction_burns:
                name = (
                    "Closing approach" if burn.approach else to_iso(burn.t)[:19].replace("T", " ")
                )
                lines.append(
                    f"{name:20}{1e3 * burn.mean:10.2f}{1e3 * burn.p99:10.2f}{burn.flights:10,}"
                )
            lines.append("")
        return "\n".join([*lines, self._budget_in_words(), f"Model: {self.plan.model}."])

    def _budget_in_words(self) -> str:
        if not self.plan.enough:
            return (
                f"The plan needs a tank of {self.plan.propellant:,.0f} kg. For its Δv budget, "
                "disperse plan.loaded()."
            )
        if not np.isfinite(budget := self.dv_budget()):
            return "There is no 99% Δv budget, since over 1% of the flights fail on any tank."
        extra, low, high = 1e3 * (np.array([budget, *self.dv_budget_interval()]) - self.plan.dv)
        bounds = f"{low:.1f} to {high:.1f}" if high < np.inf else f"{low:.1f} or more"
        over = f"{extra:.1f} m/s over the plan (95% confidence: {bounds})"
        return f"99% Δv budget: {budget:.4f} km/s, {over}."


def failures_in_words(failures: dict[str, int]) -> list[str]:
    """A phrase for each kind of failure."""
    return [
        f"{count:,} {_FAILURES.get(name, f'end early, as {name}')}"
        for name, count in failures.items()
    ]
