"""Whether a flight keeps its plan's limits on what the ship sees."""

import numpy as np

from ftjax.frames.sight import OTHER_BODY
from ftjax.plans.sight import InView, MaxEclipse, SightLimit
from ftjax.replay.legs import Replay
from ftjax.replay.sight.finding import eclipses_along
from ftjax.replay.sight.path import SampledPath

_LOOKS = np.linspace(0.0, 1.0, 25)  # shares of a burn and its margins
_ROUNDING = 1e-3  # seconds


def sight_faults(replay: Replay) -> dict[int, str]:
    """For each of the plan's constraints that its flight breaks, by index: how, in words."""
    faults = {}
    for k, limit in enumerate(replay.plan.goal.constraints):
        if isinstance(limit, SightLimit):
            fault = _unseen(replay, limit) if isinstance(limit, InView) else _dark(replay, limit)
            faults.update({k: fault} if fault else {})
    return faults


def _unseen(replay: Replay, view: InView) -> str | None:
    spans = [(firing.begin, firing.end) for leg in replay.legs for firing in leg.firings]
    first, last = (np.reshape(spans, (-1, 2)) + view.margin * np.array([-1, 1])).T
    t = first[:, None] + (last - first)[:, None] * _LOOKS
    at = replay.states(t)
    moon = replay.world.moon.states(t)[0]
    margins = view.network.margins(t, at.r, moon, replay.plan.model.moon).min(axis=1)
    if (best := margins.max(axis=1)).min(initial=0.0) >= 0:
        return None
    burn = int(best.argmin())
    site = view.sites[margins[burn].argmax()]
    under = np.degrees(site.mask - site.elevation(at[burn], replay.plan.model).min())
    if under > 0:
        return f"burn {burn} goes {under:.3g}° under the mask of {site.label}"
    return f"the {OTHER_BODY[site.body].title()} hides burn {burn} from {site.label}"


def _dark(replay: Replay, limit: MaxEclipse) -> str | None:
    longest = longest_eclipse(replay)
    return f"an eclipse lasts {longest:,.1f} s" if longest > limit.seconds + _ROUNDING else None


def longest_eclipse(replay: Replay) -> float:
    """Its seconds, from the departure to the end of the flight."""
    span = replay.plan.depart, replay.legs[-1].end
    if span[1] - span[0] < 1.0:
        return 0.0
    return float(eclipses_along(SampledPath.of_replay(replay, *span)).duration.max(initial=0.0))
