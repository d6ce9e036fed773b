"""A plan as a table, for a terminal and for a notebook."""

import html
import math
from collections.abc import Iterator

from ftjax.core.constants import BODIES, DAY, HOUR
from ftjax.core.inputs import printable
from ftjax.core.time import to_iso
from ftjax.core.types import Scalar
from ftjax.places.given import name_of, place_of
from ftjax.plans.records import BindingLimit, PlannedBurn, PlanRecord
from ftjax.replay.approaches import closest_approaches
from ftjax.twobody.rocket import holds

_SPEEDS = "Delta-v", "Prograde", "Radial", "Normal"
_HEADINGS = "Burn", "Ignition", "Lasts", *_SPEEDS, "About", "Uses"
_UNITS = "", "UTC", "s", *["km/s"] * len(_SPEEDS), "", "kg"
_MOST_ROWS, _END_ROWS = 40, 4  # of burns, and of the first and of the last if there are more
_LEFT = {1, 7}  # the columns of words


def brief(plan: PlanRecord) -> str:
    """One short line."""
    if not plan.legs:
        return f"<Plan {_route(plan)}: no route>"
    notes = "".join(f", {note}" for note in _notes(plan))
    count = f"{len(plan.burns)} burn{'s' * (len(plan.burns) != 1)}"
    return f"<Plan {_route(plan)}: {plan.dv:.4f} km/s, {count}, leaves {_date(plan.depart)}{notes}>"


def as_text(plan: PlanRecord) -> str:
    """The heading, the totals and the burns, in columns."""
    lines = _heading(plan)
    lines += ["", *(f"{name:<12}{value}" for name, value in _totals(plan))]
    if plan.burns:
        rows = [_HEADINGS, _UNITS, *_rows(plan)]
        widths = [max(map(len, column)) for column in zip(*filter(_is_cells, rows), strict=True)]
        lines.append("")
        for row in rows:
            cells = (
                cell.ljust(width) if k in _LEFT else cell.rjust(width)
                for k, (cell, width) in enumerate(zip(row, widths, strict=False))
            )
            lines.append("  ".join(cells) if _is_cells(row) else " " * (widths[0] + 2) + row[0])
    return "\n".join(lines)


def as_html(plan: PlanRecord) -> str:
    """The same as `as_text`, with every piece of text escaped."""

    def cell(tag: str, text: str, left: bool, span: int = 1) -> str:
        side = "left" if left else "right"
        return f'<{tag} colspan="{span}" style="text-align: {side}">{html.escape(text)}</{tag}>'

    def line(tag: str, row: tuple[str, ...]) -> str:
        if not _is_cells(row):
            return f"<tr><td></td>{cell(tag, row[0], True, len(_HEADINGS) - 1)}</tr>"
        return f"<tr>{''.join(cell(tag, text, k in _LEFT) for k, text in enumerate(row))}</tr>"

    title, *reason = map(html.escape, _heading(plan))
    parts = [f"<p><strong>{title}</strong></p>", *(f"<p>{text}</p>" for text in reason)]
    totals = (cell("th", name, True) + cell("td", text, True) for name, text in _totals(plan))
    parts += ["<table>", *(f"<tr>{cells}</tr>" for cells in totals), "</table>"]
    if plan.burns:
        parts += ["<table><thead>", line("th", _HEADINGS), line("th", _UNITS), "</thead><tbody>"]
        parts += [*(line("td", row) for row in _rows(plan)), "</tbody></table>"]
    return "\n".join(["<div>", *parts, "</div>"])


def _route(plan: PlanRecord) -> str:
    via = " and ".join(name_of(leg.target) for leg in plan.legs[:-1])
    return f"{name_of(plan.origin)} to {name_of(plan.target)}" + f" via {via}" * bool(via)


def _notes(plan: PlanRecord) -> list[str]:
    notes = ("edited", plan.edited), ("FAILS", not plan.ok), ("tank too small", not plan.enough)
    return [note for note, applies in notes if applies]


def _heading(plan: PlanRecord) -> list[str]:
    notes = ", ".join(_notes(plan) if plan.legs else ["no route"])
    title = f"Plan from {_route(plan)}" + f": {notes}" * bool(notes)
    return [title, printable(plan.reason)] if plan.reason else [title]


def _totals(plan: PlanRecord) -> list[tuple[str, str]]:
    model = ("Model", str(plan.model))
    if not plan.legs:
        return [model]
    tank = float(plan.ship.propellant)
    short = f": {plan.propellant - tank:,.0f} kg short" * (not holds(tank, plan.propellant))
    miss = f"{1e3 * plan.miss:.3f} m" if plan.miss < 1 else f"{plan.miss:,.3f} km"
    return [
        ("Depart", f"{_date(plan.depart)} UTC, after a wait of {_duration(plan.wait)}"),
        ("Arrive", f"{_date(plan.arrive)} UTC, {_duration(plan.arrive - plan.depart)} later"),
        *_kind_of_route(plan),
        ("Delta-v", f"{plan.dv:.4f} km/s"),
        ("Propellant", f"{plan.propellant:,.0f} kg of {tank:,.0f} kg{short}"),
        *[("Burns", _thrusting(plan))] * (plan.steered or len(plan.burns) > _MOST_ROWS),
        ("Miss", f"{miss} at {1e3 * plan.closing:,.3f} m/s"),
        *_choices(plan),
        *_limits(plan),
        model,
    ]


def _limits(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """Those that bind, and any floor that gave way."""
    if plan.binding is not None:
        yield "Bound by", printable(", ".join(map(_limit, plan.binding))) or "no limit"
    for body in BODIES:
        least = min(float(getattr(plan.floors_of(leg), body)) for leg in plan.legs)
        if least < getattr(plan.floors, body):
            yield "Floor", f"{least:.1f} km above the {body.title()} next to a lower end"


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
        yield "Route", ", then ".join("spiral" if leg.steered else leg.route for leg in plan.legs)
    if any(leg.route != "direct" for leg in plan.legs):
        for t, body, altitude, speed in closest_approaches(plan):
            where = f"{altitude:,.0f} km above the {body.title()} at {speed:.3f} km/s"
            yield "Passes", f"{_date(t)} UTC, {where}"


def _choices(plan: PlanRecord) -> Iterator[tuple[str, str]]:
    """The free elements of each place, as they were chosen."""
    ends = [("Origin", plan.origin, plan.legs[0].asked[0])]
    ends += [(f"Stop {k}", leg.target, leg.asked[1]) for k, leg in enumerate(plan.legs[:-1], 1)]
    for role, place, asked in [*ends, ("Target", plan.target, plan.legs[-1].asked[1])]:
        if asked is not None and (free := place_of(asked).free_elements):
            values = ((name, float(getattr(place, name))) for name in free)
            yield role, "chosen with " + ", ".join(_element(*element) for element in values)


def _element(name: str, value: float) -> str:
    forms = {"a": f"{value:,.1f} km", "e": f"{value:.5f}"}
    return f"{name} {forms.get(name, f'{math.degrees(value):.2f}°')}"


def _rows(plan: PlanRecord) -> list[tuple[str, ...]]:
    """A row of cells for each burn, and one of a single cell for each dock on the way."""
    rows = list[tuple[str, ...]]()
    count = 0
    for leg in plan.legs:
        shown = list(enumerate(leg.burns, count))
        if len(plan.burns) > _MOST_ROWS and (hidden := len(shown) - 2 * _END_ROWS) > 1:
            rows += [*(_cells(*burn) for burn in shown[:_END_ROWS]), (f"and {hidden:,} more",)]
            shown = shown[-_END_ROWS:]
        rows += [_cells(*burn) for burn in shown]
        count += len(leg.burns)
        if leg is not plan.legs[-1]:
            rows.append((f"{_date(leg.end)}  dock at {name_of(leg.target)}",))
    return rows


def _cells(index: int, burn: PlannedBurn) -> tuple[str, ...]:
    speeds = [f"{speed:z.4f}" for speed in (burn.dv, *(burn.dv * burn.local))]
    about = burn.body.title() + ", turning" * (burn.frame != "inertial")
    uses = f"{burn.propellant:,.0f}"
    if burn.times is not None:
        speeds[1:] = "---"
        about = f"{burn.body.title()}, steered"
        uses = f"{burn.propellant:,.2f}"
    return str(index), _date(burn.t0), f"{burn.dt:.1f}", *speeds, about, uses


def _is_cells(row: tuple[str, ...]) -> bool:
    return len(row) > 1


def _date(t: Scalar) -> str:
    return to_iso(t, decimals=0).replace("T", " ")


def _duration(seconds: float) -> str:
    if seconds >= DAY:
        return f"{seconds / DAY:.2f} days"
    return f"{seconds / HOUR:.2f} h" if seconds >= HOUR else f"{seconds / 60:z.1f} min"
