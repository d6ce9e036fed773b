"""`write_report`: what operations need to know of a plan, in one file."""

from collections.abc import Sequence
from pathlib import Path

from ftjax.core.files import PathLike, as_path, write_text
from ftjax.core.inputs import import_extra
from ftjax.dispersion.result import Dispersion
from ftjax.mission import display
from ftjax.mission.flight import require_legs
from ftjax.mission.plan import Plan
from ftjax.mission.sight import path_of
from ftjax.places.site import Site, as_sites
from ftjax.plot.report.figures import ground_figure, space_figure, timeline_figure
from ftjax.plot.scene import FRAMES, SampledFlight
from ftjax.plot.style import require
from ftjax.plot.timeline import lanes_of
from ftjax.replay.sight.finding import contacts_along, eclipses_along
from ftjax.replay.sight.tables import Intervals
from ftjax.runtime.devices import on_host

_MOST_ROWS = 500  # of a table: the CSV files hold more


def write_report(
    plan: Plan,
    path: PathLike,
    *,
    sites: Site | Sequence[Site] = (),
    dispersion: Dispersion | None = None,
) -> None:
    """Write one HTML file that needs no network, atomically. It needs the `report` extra.

    It has the summary, the burn sheet, a timeline, the eclipses, the ground track and views in 3-D.

    Args:
        sites: Those whose contacts to show: by default, any that the plan keeps in view.
        dispersion: One of this plan, for the Δv budget.
    """
    jinja, plotly = (import_extra(name, "report") for name in ("jinja2", "plotly.offline"))
    require_legs(plan)
    as_path("path", path)
    listed = as_sites("sites", sites, least=0) or plan.goal.sites
    if dispersion is not None:
        require("dispersion", dispersion, Dispersion, "disperse")
        if dispersion.plan.loaded().to_json() != plan.loaded().to_json():
            raise ValueError("dispersion is of another plan. Give one from ftjax.disperse(plan).")
    with on_host():
        sampled = SampledFlight(plan)
        flown = path_of(sampled.flight, None, None, None)
        eclipses, contacts = eclipses_along(flown), contacts_along(flown, listed)
        bodies = ["earth"] * sampled.earthly + ["moon"] * sampled.lunar
        frames = ["inertial", *["rotating"] * plan.model.moon, *["moon"] * sampled.lunar]
        figures = {
            "timeline": timeline_figure(lanes_of(sampled.burns, eclipses, contacts), flown.span),
            **{f"over-{body}": ground_figure(sampled, listed, body) for body in bodies},
            **{frame: space_figure(sampled, frame) for frame in frames},
        }
    loader = jinja.FileSystemLoader(Path(__file__).parent)
    templates = jinja.Environment(loader=loader, autoescape=True, undefined=jinja.StrictUndefined)
    title, *reason = display.heading(plan)
    text = templates.get_template("report.html").render(
        title=title,
        reason=reason,
        totals=display.totals(plan),
        sheet=display.grids(plan, plan.burn_sheet, _MOST_ROWS) if plan.burns else [],
        events=[_grid("Eclipses", eclipses), *[_grid("Contacts", contacts)] * bool(listed)],
        budget=dispersion and str(dispersion),
        bodies=bodies,
        frames={frame: FRAMES[frame] for frame in frames},
        figures=figures,
        plotly=plotly.get_plotlyjs(),
    )
    write_text(path, text)


def _grid(name: str, table: Intervals) -> display.Grid:
    columns = table.columns(slice(_MOST_ROWS))
    names, units = zip(*(_heading(key) for key in columns), strict=True)
    rows = list(zip(*(map(str, column) for column in columns.values()), strict=True))
    rows += [(f"and {len(table) - _MOST_ROWS:,} more",)] * (len(table) > _MOST_ROWS)
    ending = f", until the ship hits the {table.impact.title()}" if table.impact else ""
    return display.Grid(f"{name}: {len(table):,}{ending}", [names, units], rows, {0, 1, 3})


def _heading(key: str) -> tuple[str, str]:
    """A column's name and its unit, from its heading in a CSV file."""
    *words, unit = key.split("_")
    return (
        (" ".join(words).capitalize(), unit.replace("utc", "UTC")) if words else (key.title(), "")
    )
