"""A plan's flight as the burns, coasts and holds that files list, with states at dated times."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, MAX_WAIT
from ftjax.core.inputs import as_scalar
from ftjax.core.time import Date, iso_dates, one_time, to_iso
from ftjax.io.time_systems import epochs_to_seconds
from ftjax.replay.legs import Replay, Ride, SampledStates
from ftjax.replay.survey import EXPORT_TURN, Survey, surveys_of
from ftjax.runtime.devices import on_host

MAX_STATES = 400_000  # that a `step` may ask for

_DECIMALS = 6


class SampledArc(NamedTuple):
    """A "burn", a "coast" or a "hold" at a station, in or after the `leg` of that index.

    The wait before the departure has the `leg` −1.
    `burn` is an index into the plan's burns. `states` are at the UTC `epochs` as they are written.
    """

    phase: str
    leg: int
    burn: int | None
    epochs: list[str]
    states: SampledStates


def epoch_of(t: float) -> str:
    """UTC to the microsecond, the finest that most readers take."""
    return to_iso(t, decimals=_DECIMALS)


def arcs_of(
    trajectory: Replay, step: float | None, start: Date | None, spin: float = 0.0
) -> list[SampledArc]:
    """The trajectory's arcs in order, with states at most `step` seconds apart if that is given.

    Otherwise they are close enough to interpolate, in axes that turn at `spin` (rad/s).
    """
    origin, depart = trajectory.spans[0], trajectory.legs[0].begin
    first = depart if start is None else one_time("start", start)
    if not 0 <= depart - first <= MAX_WAIT or np.isnan(trajectory.states(np.array(first)).r[0]):
        raise ValueError(
            f"start is {to_iso(first)}, and the plan leaves at {to_iso(depart)}. Give a date up to "
            f"{MAX_WAIT / DAY:g} days before that, at which its origin exists."
        )
    if trajectory.plan.launch:  # the ascent is not flown
        first = max(first, min(float(origin.endpoint.place.epoch), depart))
    waits = [Ride(origin.endpoint, trajectory.legs[0].anchor.mass[0], first, depart)]
    if step is not None:
        step = _checked_step(step, trajectory.legs[-1].end - first)
    arcs = list[SampledArc]()
    leg = -1
    with on_host():
        for survey in [*map(Survey, waits * (depart - first > 1e-3)), *surveys_of(trajectory)]:
            held = isinstance(survey.span, Ride)
            leg += not held
            first_burn = sum(len(earlier.burns) for earlier in trajectory.plan.legs[: max(leg, 0)])
            for burn, times in survey.arcs(step):
                if spin and step is None:
                    times = _closer(times, spin)
                epochs = list(dict.fromkeys(iso_dates(times, _DECIMALS)))
                # In the half microsecond that rounding may add, a ship moves 4 mm.
                states = survey.states(epochs_to_seconds(epochs, "UTC"), unbroken=True)
                phase = "hold" if held else "coast" if burn is None else "burn"
                index = None if burn is None else first_burn + burn
                arcs.append(SampledArc(phase, leg, index, epochs, states))
    return [arc for arc in arcs if len(arc.epochs) > 1] or arcs[:1]


def _closer(times: np.ndarray, spin: float) -> np.ndarray:
    """Closer times, so that the ship and the axes together turn as far as the ship alone did."""
    steps = np.arange(times.size) + (times - times[0]) * (spin / EXPORT_TURN)
    return np.interp(np.linspace(0, steps[-1], int(np.ceil(steps[-1])) + 1), steps, times)


def _checked_step(step: float, duration: float) -> float:
    step = as_scalar("step", step, "s", least="positive")
    if duration > step * MAX_STATES:
        raise ValueError(
            f"step is {step} s, for a flight of {duration:.0f} s. Give one step of at least "
            f"{duration / MAX_STATES:.3g} s, for at most {MAX_STATES:,} states."
        )
    return step
