"""`Routes`: a table of impulsive routes, as the families propose them."""

import functools
from typing import Any

import numpy as np

from ftjax.core.table import Table
from ftjax.core.vectors import cross, norm, rotate
from ftjax.planning.request import CASE, Case, Request

PER_IMPULSE = "t", "r", "before", "after", "lunar"

_WIDEST = {"inertial": 4.5, "orbit": 9.0}  # radians that a burn can sweep and still do its job


class Routes(Table):
    """Each has `count` impulses, at the times `t`.

    `r` (km) and the velocities `before` and `after` (km/s) are from the Moon where `lunar`, and
    else from the Earth. `phase_offsets` are the seconds by which the origin's and the target's
    phases are ahead of the true ones: NaN at an end that the route meets as it is. A `flyby` is
    t, r and v from the Moon, before any burn then, or else NaN. A `ballistic` route coasts for
    weeks, far from both bodies. A `complete` one is known to lack no impulse. `cost` is about the
    total Δv.

    The pipeline fills in the rest. Each `family`, and each `kind` within it, has its own places on
    the shortlist. `promise` is the least that the route might cost for the `case` of its `row`.
    """

    t: np.ndarray
    r: np.ndarray
    before: np.ndarray
    after: np.ndarray
    lunar: np.ndarray
    count: np.ndarray
    phase_offsets: np.ndarray
    flyby: np.ndarray
    ballistic: np.ndarray
    complete: np.ndarray
    cost: np.ndarray
    kind: np.ndarray
    family: Any = None
    row: Any = None
    case: Any = None
    promise: Any = None

    @classmethod
    def of(
        cls,
        t: Any,
        r: Any,
        before: Any,
        after: Any,
        lunar: Any,
        cost: Any = None,
        phase_offsets: Any = np.nan,
    ) -> "Routes":
        """Routes with as many impulses each. By default the `cost` is their Δv."""
        rows = len(t)
        cost = norm(after - before).sum(axis=1) if cost is None else cost
        impulses = t, r, before, after, np.full(t.shape, lunar), np.full(rows, t.shape[1])
        offsets = np.full((rows, 2), phase_offsets)
        flyby = np.full((rows, 7), np.nan)
        ballistic, complete = np.zeros((2, rows), bool)
        return cls(*impulses, offsets, flyby, ballistic, complete, cost, np.zeros(rows, int))

    def flown_in(self, request: Request) -> "Routes":
        """These routes, for the first row of `request`."""
        first = np.zeros(len(self), int)
        return self.replace(row=request.rows[first], case=request.cases[first])

    def only(self, k: Any) -> "Routes":
        """The table of route `k` alone, with no padding."""
        return self[k : k + 1].impulses(slice(self.count[k]))

    def impulses(self, which: Any) -> "Routes":
        """Routes of as many impulses each, with only those at a list of indices or a slice."""
        fields = {name: getattr(self, name)[:, which] for name in PER_IMPULSE}
        return self.replace(**fields, count=np.full(len(self), fields["t"].shape[1]))

    def keeping(self, kept: np.ndarray) -> "Routes":
        """With only the impulses in the mask `kept`."""
        count = kept.sum(axis=1)
        order = np.argsort(~kept, axis=1, kind="stable")
        rows = np.arange(len(self))[:, None]
        at = rows, order[rows, np.minimum(np.arange(count.max(initial=1)), count[:, None] - 1)]
        return self.replace(**{name: getattr(self, name)[at] for name in PER_IMPULSE}, count=count)

    def then(self, later: "Routes") -> "Routes":
        """Routes of as many impulses each, followed by those of the `later` ones."""
        fields = {
            name: np.hstack([getattr(self, name), getattr(later, name)]) for name in PER_IMPULSE
        }
        return self.replace(
            **fields,
            count=self.count + later.count,
            phase_offsets=np.column_stack([self.phase_offsets[:, 0], later.phase_offsets[:, 1]]),
            flyby=np.fmax(self.flyby, later.flyby),
            cost=self.cost + later.cost,
        )

    def turned(self, which: np.ndarray, pole: np.ndarray, angle: np.ndarray) -> "Routes":
        """With each impulse turned about its route's `pole`, by `which` times that one's
        `angle`."""
        turn = pole[:, None], angle[:, None] * which
        return self.replace(
            **{name: rotate(getattr(self, name), *turn) for name in ("r", "before", "after")}
        )

    def reversed(self) -> "Routes":
        """Routes of as many impulses each, as they are when time runs backward."""
        back = self.impulses(slice(None, None, -1))
        return back.replace(
            t=-back.t,
            before=-back.after,
            after=-back.before,
            phase_offsets=self.phase_offsets[:, ::-1],
        )

    @functools.cached_property
    def cases(self) -> Case:
        return CASE.of_rows(self.case)

    @property
    def flight(self) -> np.ndarray:
        """Seconds from the first impulse to the last."""
        return self.t[:, -1] - self.t[:, 0]

    @functools.cached_property
    def live(self) -> np.ndarray:
        """Which entries are impulses, and not repeats of a route's last."""
        return np.arange(self.t.shape[1]) < self.count[:, None]

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """km/s of each impulse."""
        return norm(self.after - self.before) * self.live

    @property
    def boosted(self) -> np.ndarray:
        """Which a booster makes."""
        return self.cases.boosted(self.t.shape[1])

    @functools.cached_property
    def durations(self) -> np.ndarray:
        """Seconds that each would take as a finite burn."""
        return self.cases.burn_times(self.sizes)[0]

    @functools.cached_property
    def sweeps(self) -> np.ndarray:
        """Radians of its orbit that each finite burn would take, at the slower side's rate."""
        momentum = np.minimum(norm(cross(self.r, self.before)), norm(cross(self.r, self.after)))
        return self.durations * momentum / norm(self.r) ** 2

    @property
    def losses(self) -> np.ndarray:
        """km/s that each would cost the ship by its length: about Δv·sweep²/24."""
        return self.sizes * self.sweeps**2 / 24 * ~self.boosted

    @property
    def firings(self) -> np.ndarray:
        """The fewest burns that the engine's longest allows, with a little kept for the losses."""
        fewest = np.ceil(1.01 * self.durations / self.cases.max_burn_time[:, None])
        return np.clip(fewest * ~self.boosted, 1, 1e6) * self.live

    def passes(self, steering: str) -> np.ndarray:
        """The fewest finite burns that could stand for each."""
        return (
            np.maximum(np.ceil(self.sweeps / _WIDEST.get(steering, np.inf)), self.firings)
            * self.live
        )
