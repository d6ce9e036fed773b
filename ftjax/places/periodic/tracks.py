"""Three-body orbits in the full force model: tracks that stay near one, and coast in the model."""

import numpy as np

from ftjax.core.constants import DAY, SYNODIC_MONTH
from ftjax.core.inputs import as_choice, as_scalar
from ftjax.core.progress import progress_bar
from ftjax.core.time import Date, one_time, to_iso, to_seconds
from ftjax.cr3bp.families import HALOS
from ftjax.cr3bp.orbit import PeriodicOrbit
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.periodic.corrector import NoPathError
from ftjax.places.periodic.pattern import (
    DRO,
    NRHO,
    UNIT_TIME,
    PatchPoints,
    Pattern,
    member,
    with_a_moon,
)
from ftjax.places.station import require_covered
from ftjax.places.tracks.track import Track
from ftjax.runtime.devices import on_host

_MOST_DAYS = 7305.0
_MOST_REVOLUTIONS = 2000
_HALO_AMPLITUDE = 30_000.0  # km

# The Moon's path holds the Sun's tide. If the craft does not feel that too, it is pushed from the
# Moon twice in a synodic month, and a DRO near that period is either locked to it or lost.
_NEW_MOON = float(to_seconds("2000-01-06T14:20"))  # a mean one
_IN_STEP_WITH_THE_SUN = DRO._replace(period=SYNODIC_MONTH / 2, epoch=_NEW_MOON)


def nrho(start: Date, days: float, *, model: Model = DEFAULT_MODEL) -> Track:
    """Gateway's near-rectilinear halo orbit, as one coast in `model` for so many `days`.

    It is the southern L2 halo that makes 9 revolutions in 2 synodic months, in Gateway's phase.
    """
    return _track(NRHO, start, days, model)


def dro(
    start: Date,
    days: float,
    *,
    model: Model = DEFAULT_MODEL,
    period: float | None = None,
    epoch: Date | None = None,
) -> Track:
    """A distant retrograde orbit, as one coast in `model` for so many `days`.

    It goes round in a `period` (s), and is between the Earth and the Moon at the `epoch`. By
    default those are the station's: half a sidereal month, from 2026-10-01. No coast keeps that
    period in a model without the Sun. There the default is the nearest orbit that lasts, which
    goes round in half a synodic month.
    """
    lasting = DRO if with_a_moon(model).sun or period is not None else _IN_STEP_WITH_THE_SUN
    if period is not None:
        lasting = lasting._replace(period=as_scalar("period", period, "s", least="positive"))
    if epoch is not None:
        lasting = lasting._replace(epoch=one_time("epoch", epoch))
    return _track(lasting, start, days, model)


def halo(
    start: Date,
    days: float,
    *,
    model: Model = DEFAULT_MODEL,
    family: str = "L1 halo north",
    amplitude: float | None = None,
    period: float | None = None,
    epoch: Date | None = None,
) -> Track:
    """A halo orbit, as one coast in `model` for so many `days`.

    Args:
        family: "L1 halo north", "L1 halo south", "L2 halo north" or "L2 halo south".
            Those about L2 need a model with the Sun, but for the NRHOs.
        amplitude: km from the Moon's orbit plane at apolune, by default 30,000.
        period: Seconds, in place of an amplitude. Of several such orbits, it is the first from
            the libration point.
        epoch: When it is at about its apolune, by default at the `start`.
    """
    name = as_choice("family", family, HALOS)
    if period is not None and amplitude is not None:
        raise ValueError(
            f"amplitude is {amplitude!r:.80} and period {period!r:.80}. Give only one."
        )
    size = _HALO_AMPLITUDE if amplitude is None else amplitude
    quantity, value, unit = ("amplitude", size, "km") if period is None else ("period", period, "s")
    t = one_time("start", start) if epoch is None else one_time("epoch", epoch)
    orbit = member(
        name, with_a_moon(model), quantity, as_scalar(quantity, value, unit, least="positive")
    )
    return _track(Pattern(name, name, orbit.period * UNIT_TIME, t), start, days, model, orbit)


def _track(
    pattern: Pattern, start: Date, days: float, model: Model, orbit: PeriodicOrbit | None = None
) -> Track:
    first = one_time("start", start)
    model = with_a_moon(model)
    nodes = PatchPoints(pattern, model, orbit)  # first, so that a bad period is named as such
    most = min(_MOST_DAYS, _MOST_REVOLUTIONS * pattern.period / DAY)
    ends = first + DAY * np.array([0.0, as_scalar("days", days, least="positive", most=most)])
    require_covered(World.of(model).moon, ends)
    numbers = nodes.padded(*nodes.around(*ends))
    try:
        with on_host(), progress_bar(f"Solving the {pattern.name}", 1.0) as advance:
            states = nodes.following(numbers).coast(advance)
    except NoPathError:
        raise ValueError(
            f"No coast in this model stays near the {pattern.family} orbit of period "
            f"{pattern.period / DAY:.4g} days, and clear of the Moon, for {days:g} days from "
            f"{to_iso(first)[:10]}. Give fewer days, or another orbit"
            + ("." if model.sun else ", or a model with the Sun.")
        ) from None
    padded = Track(nodes.times(numbers), states[:, :3], states[:, 3:])
    t = np.union1d(ends, padded.t[(padded.t > ends[0]) & (padded.t < ends[1])])
    cut = padded.state(t, model)
    return Track(t, cut.r, cut.v, pattern.name, cycle=pattern.period)
