"""A flight's burns, eclipses and contacts, as bars against the date."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftjax.core.records import Burn
from ftjax.core.time import Date
from ftjax.forces.model import Model
from ftjax.mission.plan import Plan
from ftjax.mission.sight import Subject, path_of
from ftjax.places.site import Site, as_sites
from ftjax.plot.style import BURN, INK, PATH, Axes, as_datetime, axes, matplotlib, with_dates
from ftjax.replay.sight.finding import contacts_along, eclipses_along
from ftjax.replay.sight.tables import Contacts, Eclipses
from ftjax.runtime.devices import on_host

SHADOW = {"eclipse": "#adb5bd", "umbra": INK}


class Lane(NamedTuple):
    """Bars of one `colour` from `start` to `end`, in the row of this `label`."""

    label: str
    colour: str
    start: np.ndarray
    end: np.ndarray


def lanes_of(burns: Sequence[Burn], eclipses: Eclipses, contacts: Contacts) -> list[Lane]:
    """From the top. An umbra is drawn over its eclipse, and sites of one name are numbered."""
    t0, dt = np.reshape([(burn.t0, burn.dt) for burn in burns], (-1, 2)).T
    lanes = [Lane("burns", BURN, t0, t0 + dt)] * bool(burns)
    total = np.isfinite(eclipses.umbra_start)
    lanes.append(Lane("eclipses", SHADOW["eclipse"], eclipses.start, eclipses.end))
    lanes.append(
        Lane("eclipses", SHADOW["umbra"], eclipses.umbra_start[total], eclipses.umbra_end[total])
    )
    for k, site in enumerate(contacts.sites):
        taken = any(lane.label == site.label for lane in lanes)
        own = contacts.site == k
        lanes.append(
            Lane(site.label + f" ({k})" * taken, PATH, contacts.start[own], contacts.end[own])
        )
    return lanes


def timeline(
    subject: Subject,
    ax: Axes | None = None,
    *,
    sites: Site | Sequence[Site] = (),
    start: Date | None = None,
    end: Date | None = None,
    model: Model | None = None,
) -> Axes:
    """Draw the burns, the eclipses with their umbras, and the contacts with each of the `sites`.

    By default those are the sites that a plan keeps in view. The rest is as for `ftjax.eclipses`.
    """
    plan = getattr(subject, "plan", subject)
    listed = as_sites("sites", sites, least=0) or (
        plan.goal.sites if isinstance(plan, Plan) else ()
    )
    with on_host():
        path = path_of(subject, start, end, model)
        lanes = lanes_of(
            getattr(plan, "burns", ()), eclipses_along(path), contacts_along(path, listed)
        )
    ax = axes(ax)
    labels = list(dict.fromkeys(lane.label for lane in lanes))
    for label, colour, *ends in lanes:
        first, last = (matplotlib("dates").date2num(list(map(as_datetime, own))) for own in ends)
        bars = np.column_stack([first, last - first])
        # The edge keeps a short one visible.
        ax.broken_barh(
            bars, (labels.index(label) - 0.3, 0.6), color=colour, linewidth=0.8, gid=label
        )
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlim=list(map(as_datetime, path.span)), ylim=(len(labels) - 0.5, -0.5), xlabel="UTC")
    with_dates(ax)
    ax.grid(axis="x", alpha=0.25)
    return ax
