"""A plan as a table, for a terminal and for a notebook."""

import html
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ftjax.core.constants import BODIES, DAY, HOUR
from ftjax.core.inputs import printable
from ftjax.core.time import to_iso
from ftjax.core.types import Scalar
from ftjax.forces.drag import Drag
from ftjax.plans.records import BindingLimit, PlanRecord
from ftjax.plans.sight import SightLimit
from ftjax.replay.approaches import closest_approaches
from ftjax.replay.burn_sheet import BurnSheet
from ftjax.replay.launch_window import launch_window
from ftjax.twobody.rocket import holds

_MOST_ROWS, _END_ROWS = 40, 3  # of burns, and of the first and of the last if there are more
_SMALL = 0.1  # km/s, under which a plan is shown in m/s

Row: TypeAlias = tuple[str, ...]  # of cells, or of one remark


class Grid(NamedTuple):
    """A table under its `title`: two rows of `headings`, its `rows`, and its columns of `words`."""

    title: str
    headings: list[Row]
    rows: list[Row]
    words: set[int]


def brief(plan: PlanRecord) -> str:
    """One short line."""
    if not plan.legs:
        return f"<Plan {_route(plan)}: no route>"
    notes = "".join(f", {note}" for note in _notes(plan))
    count = f"{len(plan.burns)} burn{'s' * (len(plan.burns) != 1)}"
    return f"<Plan {_route(plan)}: {_speed(plan)}, {count}, leaves {_date(plan.depart)}{notes}>"


def as_text(plan: PlanRecord, sheet: BurnSheet | None) -> str:
    """The heading, the totals and the burn `sheet`, in columns."""
    lines = heading(plan)
    lines += ["", *(f"{name:<12}{value}" for name, value in totals(plan))]
    for title, headings, rows, words in _printed(plan, sheet):
        columns = zip(*headings, *filter(_is_cells, rows), strict=True)
        widths = [max(map(len, column)) for column in columns]
        lines += ["", title]
        for row in (*headings, *rows):
            cells = (
                cell.ljust(width) if k in words else cell.rjust(width)
                for k, (cell, width) in enumerate(zip(row, widths, strict=False))
            )
            line = "  ".join(cells) if _is_cells(row) else " " * (widths[0] + 2) + row[0]
            lines.append(line.rstrip())
    return "\n".join(lines)


def as_html(plan: PlanRecord, sheet: BurnSheet | None) -> str:
    """The same as `as_text`, with every piece of text escaped."""

    def cell(tag: str, text: str, left: bool, span: int = 1) -> str:
        side = "left" if left else "right"
        return f'<{tag} colspan="{span}" style="text-align: {side}">{html.escape(text)}</{tag}>'

    def line(tag: str, row: Row, grid: Grid) -> str:
        if not _is_cells(row):
            return f"<tr><td></td>{cell(tag, row[0], True, len(grid.headings[0]) - 1)}</tr>"
        return f"<tr>{''.join(cell(tag, text, k in grid.words) for k, text in enumerate(row))}</tr>"

    title, *reason = map(html.escape, heading(plan))
    parts = [f"<p><strong>{title}</strong></p>", *(f"<p>{text}</p>" for text in reason)]
    pairs = (cell("th", name, True) + cell("td", text, True) for name, text in totals(plan))
    parts += ["<table>", *(f"<tr>{cells}</tr>" for cells in pairs), "</table>"]
    for grid in _printed(plan, sheet):
        parts += [f"<table><caption>{grid.title}</caption><thead>"]
        parts += [*(line("th", row, grid) for row in grid.headings), "</thead><tbody>"]
        parts += [*(line("td", row, grid) for row in grid.rows), "</tbody></table>"]
    return "\n".join(["<div>", *parts, "</div>"])


def _printed(plan: PlanRecord, sheet: BurnSheet | None) -> list[Grid]:
    """A summary of very many burns leaves out the orbits between them."""
    return grids(plan, sheet)[: 1 + (len(plan.burns) <= _MOST_ROWS)] if sheet else []


def _route(plan: PlanRecord) -> str:
    origin, *via, target = plan.names
    return f"{origin} to {target}" + f" via {' and '.join(via)}" * bool(via)


def _unit(plan: PlanRecord) -> tuple[float, str]:
    return (1e3, "m/s") if 0 < plan.dv < _SMALL else (1.0, "km/s")


def _speed(plan: PlanRecord) -> str:
    scale, name = _unit(plan)
    return f"{scale * plan.dv:.4f} {name}"


def kilograms(plan: PlanRecord, mass: float) -> str:
    """A `mass`, to the decimal that gives the ship's own five figures."""
    return f"{mass:,.{max(4 - int(math.log10(plan.ship.full_mass)), 0)}f}"


def _notes(plan: PlanRecord) -> list[str]:
    notes = ("edited", plan.edited), ("FAILS", not plan.ok), ("tank too small", not plan.enough)
    return [note for note, applies in notes if applies]


def heading(plan: PlanRecord) -> list[str]:
    """Its title, and then any reason why it fails."""
    notes = ", ".join(_notes(plan) if plan.legs else ["no route"])
    title = f"Plan from {_route(plan)}" + f": {notes}" * bool(notes)
    return [title, printable(plan.reason)] if plan.reason else [title]


def totals(plan: PlanRecord) -> list[tuple[str, str]]:
    """The lines of its summary, each with its name."""
    model = ("Model", str(plan.model))
    if not plan.legs:
        return [model]
    tank = float(plan.ship.propellant)
    short = f": {kilograms(plan, plan.propellant - tank)} kg short" * (
        not holds(tank, plan.propellant)
    )
    miss = f"{1e3 * plan.miss:.3f} m" if plan.miss < 1 else f"{plan.miss:,.3f} km"
    return [
        *_lift_off(plan),
        ("Depart", f"{_date(plan.depart)} UTC, after a wait of {_duration(plan.wait)}"),
        ("Arrive", f"{_date(plan.arrive)} UTC, {_duration(plan.arrive - plan.depart)} later"),
        *_kind_of_route(plan),
        ("Delta-v", _speed(plan)),
        (
            "Propellant",
            f"{kilograms(plan, plan.propellant)} kg of {kilograms(plan, tank)} kg{short}",
        ),
        *_staging(plan),
        *[("Burns", _thrusting(plan))] * (plan.spiral or len(plan.burns) > _MOST_ROWS),
        ("Miss", f"{miss} at {1e3 * plan.closing:,.3f} m/s"),
        *_choices(plan),
        *_limits(plan),
        *(
            ("Air", force.air_between(plan.depart, plan.arrive))
            for force in plan.model.forces
            if isinstance(force, Drag)
        ),
        model,
    ]


def _lift_off(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    if plan.launch and (window := launch_window(plan)):
        t, azimuth = plan.launch
        yield "Lift-off", f"{_date(t)} UTC, at an azimuth of {math.degrees(azimuth):.2f}°"
        if window[1] > window[0] + 1:
            yield "Window", f"{_date(window[0])} to {_date(window[1])} UTC"


def _staging(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """What a booster gives, and the cargo that is left at each stop."""
    if (booster := plan.ship.booster) is not None and plan.burns:
        first = plan.burns[0]
        used = f"{first.dt * booster.mass_flow:,.0f} kg of {booster.propellant:,.0f} kg"
        yield "Booster", f"{first.dv:.4f} km/s of that delta-v, from {used}"
    for leg, name in zip(plan.legs, plan.names[1:], strict=True):
        if leg.unload:
            yield "Unloads", f"{kilograms(plan, leg.unload)} kg at {name}"


def _limits(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """Those that bind, and any floor that gave way."""
    yield from (("Keeps", str(own)) for own in plan.goal.constraints if isinstance(own, SightLimit))
    if plan.binding is not None:
        yield "Bound by", printable(", ".join(map(_limit, plan.binding))) or "no limit"
    for body in BODIES:
        least = min(float(getattr(plan.floors_of(leg), body)) for leg in plan.legs)
        if least < getattr(plan.floors, body):
            yield "Floor", f"{least:z.1f} km above the {body.title()} next to a lower end"


def _limit(limit: BindingLimit) -> str:
    name, value, default = limit
    if value is None:
        return name
    if name == "arrive_by":
        shown = f"{_date(value)} UTC"
    elif name == "max_burns":
        shown = f"{value:g}"
    elif name == "keep_out" or name.endswith("floor"):
        shown = f"{value:g} km"
    else:
        shown = _duration(value)
    return f"{name} {shown}" + " (default)" * default


def _thrusting(plan: PlanRecord) -> str:
    seconds = [float(burn.dt) for burn in plan.burns] or [0.0]
    share = sum(seconds) / ((plan.arrive - plan.depart) or math.inf)
    return (
        f"{len(plan.burns):,}, for {_duration(sum(seconds))} in all ({share:.0%} of the flight), "
        f"and at most {_duration(max(seconds))}"
    )


def _kind_of_route(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """Each leg's, and the closest approaches if any leg has the Moon's or the Sun's help."""
    if plan.goal.objective is not None:
        yield "Route", ", then ".join("spiral" if leg.spiral else leg.route for leg in plan.legs)
    if any(leg.route != "direct" for leg in plan.legs):
        for t, body, altitude, speed in closest_approaches(plan):
            where = f"{altitude:,.0f} km above the {body.title()} at {speed:.3f} km/s"
            yield "Passes", f"{_date(t)} UTC, {where}"


def _choices(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """The free elements of each place, as they were chosen."""
    for role, values in plan.chosen.items():
        yield role.title(), "chosen with " + ", ".join(itertools.starmap(_element, values.items()))


def _element(name: str, value: float) -> str:
    forms = {"a": f"{value:,.1f} km", "e": f"{value:.5f}"}
    return f"{name} {forms.get(name, f'{math.degrees(value):.2f}°')}"


def grids(plan: PlanRecord, sheet: BurnSheet, most: int = _MOST_ROWS) -> list[Grid]:
    """The burn `sheet` as two tables. With over the `most` burns, each leg shows only its ends."""
    scale, unit = _unit(plan)
    burns = plan.burns

    def thrust(k: int) -> Row:
        burn = burns[k]
        speeds = (_number(scale * speed, 4) for speed in (burn.dv, *sheet.components[k]))
        attitude = np.degrees([sheet.right_ascension[k], sheet.declination[k]])
        how = ", steered" if burn.times is not None else ", turning" * (burn.frame != "inertial")
        when = str(k), _date(burn.t0), f"{burn.dt:.1f}"
        return *when, *speeds, *(_number(angle, 2) for angle in attitude), burn.body.title() + how

    def after(k: int) -> Row:
        orbit = _number(sheet.periapsis[k], 1), _number(sheet.apoapsis[k], 1)
        masses = (kilograms(plan, own[k]) for own in (sheet.propellant, sheet.mass))
        tilt = _number(np.degrees(sheet.inclination[k]), 3)
        return str(k), burns[k].body.title(), *orbit, tilt, _number(sheet.c3[k], 3), *masses

    first: list[Row] = [
        (
            "Burn",
            "Ignition",
            "Lasts",
            "Delta-v",
            "Prograde",
            "Radial",
            "Normal",
            "RA",
            "Dec",
            "About",
        ),
        ("", "UTC", "s", *[unit] * 4, "deg", "deg", ""),
    ]
    second: list[Row] = [
        ("Burn", "About", "Periapsis", "Apoapsis", "Inclination", "C3", "Uses", "Mass"),
        ("", "", "km", "km", "deg", "km2/s2", "kg", "kg"),
    ]
    return [
        Grid(
            "Each burn, with its direction at its middle", first, _rows(plan, thrust, most), {1, 9}
        ),
        Grid("After each burn", second, _rows(plan, after, most), {1}),
    ]


def _rows(plan: PlanRecord, cells: Callable[[int], Row], most: int) -> list[Row]:
    """The `cells` of each burn, and a remark for each dock on the way."""
    rows = list[Row]()
    count = 0
    for leg, name in zip(plan.legs, plan.names[1:], strict=True):
        shown = range(count, count + len(leg.burns))
        if len(plan.burns) > most and (hidden := len(shown) - 2 * _END_ROWS) > 1:
            rows += [*map(cells, shown[:_END_ROWS]), (f"and {hidden:,} more",)]
            shown = shown[-_END_ROWS:]
        rows += map(cells, shown)
        count += len(leg.burns)
        if leg is not plan.legs[-1]:
            rows.append((f"{_date(leg.end)}  dock at {name}",))
    return rows


def _number(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}" if math.isfinite(value) else "-"


def _is_cells(row: tuple[str, ...]) -> bool:
    return len(row) > 1


def _date(t: Scalar) -> str:
    return to_iso(t, decimals=0).replace("T", " ")


def _duration(seconds: float) -> str:
    if seconds >= DAY:
        return f"{seconds / DAY:.2f} days"
    return f"{seconds / HOUR:.2f} h" if seconds >= HOUR else f"{seconds / 60:z.1f} min"
