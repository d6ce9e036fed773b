"""Turning the Earth's side of a route about the line to its far point, which changes little
else."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.table import rows_alike
from ftjax.core.vectors import dot, norm, rotate, unit
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.replay.launch_window import FAR
from ftjax.twobody.conics import asymptote

_OUT_OF_PLANE = 0.5  # km/s for each (km/s)² by which a lunar orbit's approach is moved


class Pivots(NamedTuple):
    """For routes that lead away from the Earth: the `impulse` of each one's first far impulse, or
    its count if it escapes with none. The unit `line` points there, and the impulses before are
    `near`."""

    impulse: np.ndarray
    line: np.ndarray
    near: np.ndarray

    @classmethod
    def of(cls, request: Request, routes: Routes, sense: int) -> "Pivots":
        """Those of `routes`, which have been reversed if the `sense` is −1."""
        places = np.arange(routes.t.shape[1])
        far = routes.lunar | ((norm(routes.r) > FAR) & (routes.sizes > 0))
        far[:, 0] = False
        escapes = request.target.escapes
        index = np.where(
            far.any(axis=1), far.argmax(axis=1), places.size if escapes else routes.count - 1
        )
        at = np.arange(len(routes)), np.minimum(index, places[-1])
        line = np.where(
            routes.lunar[at][:, None], request.origin.moon(sense * routes.t[at])[0], routes.r[at]
        )
        if escapes:
            line[index == places.size] = request.target.place.excess_velocity
        return cls(index, unit(line), places < index[:, None])

    def turned(self, request: Request, routes: Routes, angle: np.ndarray, sense: int) -> Routes:
        """The `routes`, with their near impulses turned by an `angle`, and what that costs."""
        found = routes.turned(self.near, self.line, angle)
        rows = np.flatnonzero(self.impulse < routes.count)
        at = rows, self.impulse[rows]
        r, v, lunar = routes.r[at], routes.before[at], routes.lunar[at][:, None]
        # At the Moon it is the approach that turns, and the solver moves the hyperbola to suit.
        excess = -asymptote(request.origin.gm("moon"), r, -v)
        moon_v = sense * request.origin.moon(sense * routes.t[at])[1]
        arriving = np.where(lunar, excess + moon_v, v)
        change = rotate(arriving, self.line[rows], angle[rows]) - arriving
        faster = np.sqrt(dot(v, v) + dot(change, 2 * excess + change))[:, None]
        found.before[at] = np.where(lunar, faster * unit(v), v + change)
        cost = routes.cost + found.sizes.sum(axis=1) - routes.sizes.sum(axis=1)
        lunar_end = request.target if sense > 0 else request.origin
        if not (lunar_end.grounded or lunar_end.free_plane):
            cost[rows] += _OUT_OF_PLANE * dot(change, change) * lunar[:, 0]
        return found.replace(cost=cost)


def with_counts_alike(routes: Routes, change: Callable[[Routes], Routes]) -> Routes:
    """The `routes` after a `change` that takes only routes of as many impulses each."""
    groups = rows_alike(routes.count[:, None])
    return Routes.concatenate(
        [
            routes[:0],
            *(change(routes[rows].impulses(slice(routes.count[rows[0]]))) for rows in groups),
        ]
    )
