"""Operations in Earth orbit: a path in its box, an encounter, and the cost of leaving it late."""

import numpy as np

from ftjax.core.constants import HOUR
from ftjax.core.inputs import as_scalar
from ftjax.flight.sampling import coast_through
from ftjax.mission.plan import Plan
from ftjax.operations.avoid import Avoidances
from ftjax.operations.conjunction import Conjunction
from ftjax.operations.slot_drift import from_the_slot
from ftjax.places.orbits.slot import GeoSlot
from ftjax.plans.records import SETTINGS
from ftjax.plot.style import BURN, GUIDE, INK, PATH, Axes, axes, require
from ftjax.replay.legs import Replay
from ftjax.replay.survey import Survey
from ftjax.runtime.devices import on_host, to_host

_RING = np.array([np.cos(turn := np.linspace(0, 2 * np.pi, 201)), np.sin(turn)])


@on_host()
def box(plan: Plan, ax: Axes | None = None, *, box: float | None = None) -> Axes:
    """Draw the degrees east and north of its slot of a plan from `maintain`, in any `box` (rad)."""
    require("plan", plan, Plan, "maintain")
    if not plan.legs or not isinstance(slot := plan.legs[0].asked[1], GeoSlot):
        raise ValueError("plan does not keep a slot. Give one from ftjax.maintain, with a box.")
    ax = axes(ax)
    survey = Survey(Replay(plan).legs[0])
    lit = np.array([burn.t0 for burn in plan.burns], float)
    path, burns = (
        np.degrees(from_the_slot(slot, *at[:2])) for at in (survey.knots, survey.states(lit))
    )
    ax.plot(*path, color=PATH, linewidth=0.3, label="path", gid="path")
    ax.plot(*burns, "o", color=BURN, markersize=4, label="burn", gid="burns")
    if box is not None:
        corners = np.array([[1, 1, -1, -1, 1], [1, -1, -1, 1, 1]])
        side = np.degrees(as_scalar("box", box, "rad", least="positive"))
        ax.plot(*side * corners, color=INK, linewidth=1, label="box", gid="box")
    ax.set(xlabel="east of the slot (degrees)", ylabel="latitude (degrees)", aspect="equal")
    ax.set_title(f"{slot.label}: {1e3 * plan.dv:.1f} m/s in {len(lit)} burns", fontsize=11)
    ax.legend(fontsize=9, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@on_host()
def encounter(
    conjunction: Conjunction, ax: Axes | None = None, *, plan: Plan | None = None
) -> Axes:
    """Draw the plane across the relative velocity, in metres from the other craft.

    It has the ellipses of one, two and three sigmas, and the craft before and after a `plan`.
    """
    require("conjunction", conjunction, Conjunction, "read_conjunction")
    plane = to_host(conjunction).encounter()
    if plane.miss.ndim > 1:
        raise ValueError("conjunction has a leading axis. Give one.")
    ax = axes(ax)
    variances, turn = np.linalg.eigh(plane.covariance)
    turn = turn.T[::-1]
    for sigmas in (1, 2, 3):
        ring = 1e3 * sigmas * np.sqrt(variances[::-1, None]) * _RING
        ax.plot(*ring, color=GUIDE, linewidth=0.8, label="1, 2 and 3 sigma" * (sigmas == 1))
    places = [("no burn", BURN, plane.miss)]
    if plan is not None:
        require("plan", plan, Plan, "avoid")
        if not (plan.legs and plan.depart < conjunction.t <= plan.arrive):
            raise ValueError("plan does not fly through the encounter. Give one from ftjax.avoid.")
        flown = Replay(plan).legs[0]
        t = np.array([conjunction.t])
        alone = coast_through(flown.endpoint.world, flown.anchor.take(0), t, SETTINGS["rtol"])[0]
        moved = (flown.states(t).r - alone)[0]
        places.append((f"after {1e3 * plan.dv:.3g} m/s", PATH, plane.miss - plane.axes @ moved))
    for label, colour, miss in places:
        centre = -1e3 * turn @ miss
        ax.fill(*centre[:, None] + 1e3 * plane.radius * _RING, color=colour, alpha=0.4, gid=label)
        ax.plot(*centre, "+", color=colour, label=label)
    ax.set(xlabel="along the wide axis (m)", ylabel="along the narrow axis (m)")
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, frameon=False)
    return ax


def lead_time(found: Avoidances, ax: Axes | None = None) -> Axes:
    """Draw the least Δv against the hours from the earliest burn to the encounter."""
    require("found", found, Avoidances, "sweep_avoidance")
    if not found.ok.any():
        raise ValueError(f"found has no burn to draw. {found.plan(0).reason}")
    ax = axes(ax)
    order = found.lead.argsort()
    ax.plot(
        found.lead[order] / HOUR, 1e3 * found.dv[order], "o-", color=PATH, markersize=3, gid="dv"
    )
    ax.set(xlabel="lead time (hours)", ylabel="Δv (m/s)", ylim=(0, None))
    ax.set_title(f"To a probability of {found.limit:g}", fontsize=11)
    ax.grid(alpha=0.25)
    return ax
