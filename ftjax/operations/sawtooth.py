"""The cheapest path through a band of altitude, whose air is thinnest at the top."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, EARTH_OBLATENESS
from ftjax.core.records import State
from ftjax.core.vectors import dot, norm
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.laws import oblate_potential
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.frames.axes import body_axes
from ftjax.operations.keeper import Keeper
from ftjax.planning.costs import BURN
from ftjax.twobody.conics import eccentricity

_ROUND = 0.02  # the greatest eccentricity of what is taken for a circle
_HIGHER = 5.0  # km, at which the air's thinning is measured
_LEAST_THINNING, _MOST_THINNING = 1e-9, 0.15  # for each km
_SPARE_HEIGHT, _SPARE_AIR = 0.3, 0.05  # km, and a share: without them more burns would follow
_HEAVY = 1e9  # times its mass, at which a craft feels no air


def mean_axis(world: World, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """km from the energy with J2's own. It differs from the mean semi-major axis by a constant."""
    radius = norm(r)
    pole = body_axes("earth", t[0])[2] if world.fields[0] else np.eye(3)[2]
    potential = oblate_potential(EARTH_OBLATENESS * world.structure.j2, radius, dot(r, pole))
    return 1 / (2 * potential / radius - dot(v, v) / world.gm_earth)


class Sawtooth(NamedTuple):
    """The cheapest path within a `reach` (km) of the middle.

    From each of the times `t` to the end, the air would take so many km `left` from a craft that
    is held at the middle. The log of that falls by `thinning` for each km that it is higher. Below
    a `depth` from the top it meets more air than a pair of burns is worth.
    """

    t: np.ndarray
    left: np.ndarray
    reach: float
    thinning: float
    depth: float

    @classmethod
    def of(cls, keeper: Keeper, lap: float, middle: float, reach: float) -> "Sawtooth":
        """From short flights on each day: in its present orbit and higher, with air and none."""
        now, world = keeper.now, keeper.world
        edges = np.linspace(now.t, keeper.end, 2 + int((keeper.end - now.t) / DAY))
        t = np.tile(0.5 * (edges[:-1] + edges[1:]) - lap, 4)
        scale, weight = np.repeat(
            [[1, 1, *[1 + _HIGHER / middle] * 2], [1, _HEAVY] * 2], t.size // 4, 1
        )
        start = (
            t.clip(now.t),
            np.outer(scale, now.r),
            np.outer(scale**-0.5, now.v),
            weight * now.mass,
        )
        end = fly_all(
            "dopri8", world, Propagation(*start, 2 * lap, NO_BURNS, keeper.ship, SURFACE, 1e-11)
        )
        axes = mean_axis(world, t, end.r, end.v).reshape(2, 2, -1)
        here, higher = (
            np.nan_to_num(axes[:, 1] - axes[:, 0]).clip(1e-300) * np.diff(edges) / (2 * lap)
        )
        thinning = _LEAST_THINNING  # of an ellipse, whose perigee stays where it is
        if circle := is_round(world, now):
            thinning = np.clip(
                np.log(here.sum() / higher.sum()) / _HIGHER, thinning, _MOST_THINNING
            )
        above = mean_axis(world, edges, now.r[None], now.v[None])[0] - middle
        left = np.append(here[::-1].cumsum()[::-1], 0.0) * np.exp(thinning * above)
        in_all = left[0] * (keeper.end - keeper.start.t) / (keeper.end - now.t)
        depth = np.sqrt(4 * BURN * in_all * np.exp(-thinning * reach) / thinning)
        return cls(edges, left, reach, thinning, depth if circle else np.inf)

    def to_glide(self, t: np.ndarray, spare: bool = False) -> np.ndarray:
        """The km at those times from which it ends at the foot, perhaps with some to `spare`."""
        foot = spare * min(0.1 * self.reach, _SPARE_HEIGHT) - self.reach
        left = (1 + spare * _SPARE_AIR) * np.interp(t, self.t, self.left)
        sunk = left * np.exp(-self.thinning * foot)
        return foot + np.log1p(self.thinning * sunk) / self.thinning


def is_round(world: World, state: State) -> bool:
    """Whether its orbit is taken for a circle."""
    return bool(eccentricity(world.gm_earth, state.r, state.v) < _ROUND)
