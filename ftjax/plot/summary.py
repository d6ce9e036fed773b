"""One figure that shows a whole plan."""

from typing import Any

from ftjax.core.constants import MOON_RADIUS
from ftjax.core.time import to_iso
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.plot.histories import draw_altitude, draw_mass
from ftjax.plot.paths import draw_flat, draw_solid, flat_scene
from ftjax.plot.scene import FRAMES, SampledFlight, Scene
from ftjax.plot.spirals import draw_elements, draw_steering
from ftjax.plot.style import matplotlib, time_unit

_CLOSE_UP = 4.0  # times the least distance from the Moon


def overview(plan: Plan | PlannedFlight) -> Any:
    """A new matplotlib figure with two views of the flight, its altitude and its mass.

    A spiral has its elements and its steering too.
    """
    sampled = SampledFlight(plan)
    plan = sampled.plan
    nearest = sampled.distances["moon"].min()
    figure = matplotlib("pyplot").figure(
        figsize=(11.5, 10.5 if plan.spiral else 8.0), layout="constrained"
    )
    grid = figure.add_gridspec(2 + plan.spiral, 2, height_ratios=[2.1, 1] + [1] * plan.spiral)

    frame = ("rotating" if sampled.earthly else "moon") if sampled.lunar else "inertial"
    if any(leg.route == "ballistic" for leg in plan.legs):
        frame = "inertial"  # the Moon goes round several times under its one long loop
    wide = draw_flat(figure.add_subplot(grid[0, 0]), flat_scene(sampled, frame), None, funnel=True)
    wide.set_title(FRAMES[frame], fontsize=11)
    if (
        sampled.lunar
        and nearest < 10 * MOON_RADIUS
        and sampled.distances["moon"].max() > 10 * nearest
    ):
        near = flat_scene(sampled, "moon")
        second = draw_flat(figure.add_subplot(grid[0, 1]), near, _CLOSE_UP * nearest, funnel=False)
        second.set_title("At the Moon", fontsize=11)
    else:
        solid = Scene(sampled, "inertial" if sampled.earthly else "moon")
        second = draw_solid(figure.add_subplot(grid[0, 1], projection="3d"), solid, None, False)
        second.set_title(FRAMES[solid.frame], fontsize=11)
    draw_altitude(figure.add_subplot(grid[1, 0]), sampled)
    draw_mass(figure.add_subplot(grid[1, 1]), sampled)
    if plan.spiral:
        draw_elements(figure.add_subplot(grid[2, 0]), sampled)
        draw_steering(figure.add_subplot(grid[2, 1]), sampled)

    unit, name = time_unit(plan.arrive - plan.depart)
    facts = [
        f"{plan.dv:.3f} km/s",
        f"{plan.propellant:,.0f} kg of propellant" + " (over the tank)" * (not plan.enough),
        f"{(plan.arrive - plan.depart) / unit:.1f} {name} from {to_iso(plan.depart)[:10]}",
        "docks" if sampled.flight.docked else "does not dock",
    ]
    figure.suptitle(f"{sampled.route}\n{', '.join(facts)}", fontsize=12)
    return figure
