"""SGP4's mean elements, from a TLE or an OMM, turned into states."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.inputs import import_extra
from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.io.craft import Craft
from ftjax.io.frames import to_j2000

_CHECKS = 64  # on each revolution, that the craft is still in orbit
_MOST_CHECKS = 100_000
_SAME_EPOCH = 0.01  # seconds: a set that is issued again may differ in its epoch's last digit
_SAME_PLACE = 0.01  # km


class ElementSet(NamedTuple):
    """A `record` of the sgp4 package at the time `epoch`, or the `fault` that keeps it unread.

    A catalogue is read whole, and a fault is raised only if that craft is asked for. Of sets with
    one epoch, the current one is the last `created` (`t`), or else has the highest `number`.
    """

    craft: Craft
    epoch: float = np.nan
    record: Any = None
    fault: str = ""
    created: float = np.nan
    number: float = np.nan


def sgp4() -> Any:
    """The sgp4 package's interface."""
    return import_extra("sgp4.api", "tle")


def require_sgp4_type(kind: str, craft: Craft) -> None:
    """Refuse any ephemeris type but 0. Others have another theory, or another mean motion."""
    if kind.strip("0 "):
        theory = "SGP4-XP elements" if kind == "4" else "elements"
        raise ValueError(
            f"satellite {craft.id} has {theory} of ephemeris type {kind:.20}, which SGP4 would "
            "misread. Give a set of type 0."
        )


def require_sound(sets: list[ElementSet]) -> None:
    """Raise the first fault of any of the `sets`."""
    for elements in sets:
        if elements.fault:
            raise ValueError(elements.fault)


def current(sets: list[ElementSet]) -> list[ElementSet]:
    """The sets that no later issue for the same craft and epoch replaces, in their order."""
    order = sorted(range(len(sets)), key=lambda k: (sets[k].craft.identity, sets[k].epoch))
    issues = [order[:1]]
    for before, k in itertools.pairwise(order):
        same_craft = sets[k].craft.identity == sets[before].craft.identity
        if not same_craft or sets[k].epoch - sets[before].epoch > _SAME_EPOCH:
            issues.append([])
        issues[-1].append(k)
    kept = []
    for same_epoch in issues:
        for field in ("created", "number"):
            ranks = [getattr(sets[k], field) for k in same_epoch]
            if len(same_epoch) > 1 and np.isfinite(ranks).all():
                same_epoch = list(itertools.compress(same_epoch, np.equal(ranks, max(ranks))))
        kept += same_epoch
    return [sets[k] for k in sorted(kept)]


def epochs(sets: list[ElementSet]) -> np.ndarray:
    """Each set's own time."""
    return np.array([elements.epoch for elements in sets])


def all_states(sets: list[ElementSet]) -> State:
    """Each set's state at its own epoch."""
    return _states(sets, epochs(sets))


def state_for(sets: list[ElementSet], t: float) -> State:
    """The state at `t`, from the set whose epoch is nearest."""
    nearest = sets[int(np.abs(epochs(sets) - t).argmin())]
    _require_in_orbit(nearest, t)
    same_epoch = [
        elements for elements in sets if abs(elements.epoch - nearest.epoch) <= _SAME_EPOCH
    ]
    states = _states(same_epoch, np.full(len(same_epoch), t))
    if (apart := np.linalg.norm(states.r - states.r[:1], axis=1).max()) > _SAME_PLACE:
        raise ValueError(
            f"satellite {nearest.craft.id} has sets of the epoch {to_iso(nearest.epoch)} that "
            f"are {apart:.3g} km apart at {to_iso(t)}, and neither a CREATION_DATE nor a set "
            "number says which is current. Keep only one."
        )
    return states[0]


def _require_in_orbit(elements: ElementSet, t: float) -> None:
    """Check the whole way to `t`: SGP4 reports a decay only while the craft is under ground."""
    record = elements.record
    minutes = (t - elements.epoch) / 60
    count = min(abs(minutes * record.no_kozai) / (2 * np.pi) * _CHECKS, _MOST_CHECKS)
    days = np.linspace(0.0, minutes / 1440, 2 + int(count))
    faults = record.sgp4_array(record.jdsatepoch + 0 * days, record.jdsatepochF + days)[0]
    if faults.any():
        first = faults.nonzero()[0][0]
        raise _no_state(elements, elements.epoch + 86400 * days[first], int(faults[first]))


def _states(sets: list[ElementSet], t: np.ndarray) -> State:
    teme = np.empty((len(sets), 6))
    for row, elements in enumerate(sets):
        fault, teme[row, :3], teme[row, 3:] = elements.record.sgp4_tsince(
            (t[row] - elements.epoch) / 60
        )
        if fault or not np.isfinite(teme[row]).all():
            raise _no_state(elements, t[row], fault)
    y = to_j2000("teme", t, teme)
    return State(t, y[:, :3], y[:, 3:])


def _no_state(elements: ElementSet, t: float, fault: int) -> ValueError:
    cause = sgp4().SGP4_ERRORS.get(fault, "it is not finite")
    return ValueError(
        f"SGP4 has no state for satellite {elements.craft.id} from {to_iso(t)} ({cause}). "
        "Give an element set from nearer the date, or a date on the epoch's side of that."
    )
