"""A route's impulses on one side of its flyby, and the route that two such halves make."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.vectors import cross, norm, rotate, unit
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request

_UNPOWERED = 0.03  # km/s of mismatch at the Moon, which the solver can take out by the dates
_SLIGHT = 0.015  # km/s of a mid-course burn, likewise
_EARLY = 0.05  # radians before the perilune, so that it lies inside an arc and not between two


class Half(NamedTuple):
    """Impulses as `Impulses` has them, from an end of the route toward the flyby, on the last axis
    of `t`. `phase_offset` is that end's, and `cost` is their km/s."""

    t: np.ndarray
    r: np.ndarray
    before: np.ndarray
    after: np.ndarray
    lunar: np.ndarray
    phase_offset: np.ndarray
    cost: np.ndarray

    def take(self, index: Any) -> "Half":
        """Those at `index`."""
        return Half._make(field[index] for field in self)


class Perilune(NamedTuple):
    """The time `t` of a closest approach, and `r` and the velocities round it from the Moon."""

    t: Any
    r: np.ndarray
    before: np.ndarray
    after: np.ndarray


def in_flight_order(first: Half, middle: tuple[Any, ...], last: Half) -> list[np.ndarray]:
    """The first five fields of `Impulses`. The `middle` one is laid out as a `Perilune` is."""
    rows = [
        *zip(*first[:5], strict=True),
        (*middle, True),
        *reversed([*zip(*last[:5], strict=True)]),
    ]
    return [np.array(each) for each in zip(*rows, strict=True)]


def joined(request: Request, first: Half, flyby: Perilune, last: Half, cost: float) -> Impulses:
    """The route, with only those burns on the way that are worth trying and are allowed."""
    t, r, before, after = flyby
    fields = in_flight_order(first, flyby, last)
    need = norm(fields[3] - fields[2]) / np.where(fields[0] == t, _UNPOWERED, _SLIGHT)
    need[[0, -1]] = np.inf
    kept = np.sort(np.argsort(-need)[: min((need > 1).sum(), request.max_impulses)])
    if t not in fields[0][kept]:
        before = 0.5 * (norm(before) + norm(after)) * unit(before + after)
    r = rotate(r, unit(cross(r, before)), np.array(-_EARLY))
    before = rotate(before, unit(cross(r, before)), np.array(-0.5 * _EARLY))
    offsets, flybys = np.array([first.phase_offset, last.phase_offset]), np.r_[t, r, before][None]
    return Impulses._make([*(each[kept] for each in fields), offsets, cost, flybys])
