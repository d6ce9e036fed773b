"""Fans of real flights from an end near the Moon, where no conic holds.

A flight to such an end is found by flying backward from it. Thousands are flown side by side until
they come near a body, and the best are varied again, ever less.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.vectors import cross, dot, norm, orbit_axes, rotate, unit
from ftjax.flight.chain import Progress
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import Floors
from ftjax.places.free_orbit import FreeOrbitEndpoint, has_free_plane
from ftjax.places.sites import Endpoint
from ftjax.planning.cislunar.halves import Half

_HITS = {"earth": Status.HIT_EARTH, "moon": Status.HIT_MOON}
_RTOL, _SOLVER = 1e-8, "dopri8"
_LOOSE = 20_000.0  # km from the Moon
_FINEST = 0.03  # of a round's spread: each child has its own, so that any scale of valley is tried


class Periapses(NamedTuple):
    """The time `t`, `r` and `v` of the periapsis of each flight that came near: those at `rows`."""

    rows: np.ndarray
    t: np.ndarray
    r: np.ndarray
    v: np.ndarray


def fly_fan(
    site: Endpoint, start: tuple[np.ndarray, ...], duration: Any, floors: Floors, steps: int
) -> Progress:
    """Where rough coasts end, from the Earth. Each `start`s at a `t`, `r` and `v` from the Moon."""
    t, r, v = start
    moon_r, moon_v = site.moon(t)
    ship = t, r + moon_r, v + moon_v, DEFAULT_SHIP.full_mass
    coasts = Propagation(*ship, duration, NO_BURNS, DEFAULT_SHIP, floors, _RTOL, steps)
    return fly_all(_SOLVER, site.world.without_fields(), coasts, wide=True)


def fall_to(
    site: Endpoint, launches: Half, duration: Any, body: str, sphere: float, steps: int
) -> Periapses:
    """Fly from the first impulse of each of `launches` until `sphere` km from `body`.

    They fly for a signed `duration` and so many `steps` at most. From there on, a conic serves.
    """
    t = launches.t[:, 0]
    v = np.where(np.reshape(duration, (-1, 1)) < 0, launches.before[:, 0], launches.after[:, 0])
    floors = Floors(**{body: sphere - RADIUS[body]})
    end = fly_fan(site, (t, launches.r[:, 0], v), duration, floors, steps)
    rows = np.flatnonzero((end.status == _HITS[body]) & (end.elapsed != 0))
    t, r, v, gm = (t + end.elapsed)[rows], end.r[rows], end.v[rows], site.gm(body)
    if body == "moon":
        r, v = np.subtract((r, v), site.moon(t))
    momentum = cross(r, v)
    eccentricity, inverse_axis = cross(v, momentum) / gm - unit(r), 2 / norm(r) - dot(v, v) / gm
    # In complex numbers, Kepler's equation serves the hyperbola too.
    root = np.sqrt(inverse_axis + 0j)
    e_sin, e_cos = dot(r, v) * root / np.sqrt(gm), 1 - norm(r) * inverse_axis
    anomaly = -1j * np.log((e_cos + 1j * e_sin) / norm(eccentricity))
    since = ((anomaly - e_sin) / (np.sqrt(gm) * root**3)).real
    low = (dot(momentum, momentum) / (gm * (1 + norm(eccentricity))))[:, None]
    return Periapses(
        rows, t - since, low * unit(eccentricity), cross(momentum, unit(eccentricity)) / low
    )


def launched(t: np.ndarray, r: np.ndarray, v: np.ndarray, dv: np.ndarray, sense: int) -> Half:
    """The impulses between an end, at `r` and `v` from the Moon, and flights `dv` faster."""
    before, after = (each[:, None] for each in (v + dv, v)[::sense])
    lunar = np.ones((t.size, 1), bool)
    return Half(t[:, None], r[:, None], before, after, lunar, t * np.nan, norm(dv))


class Reach(NamedTuple):
    """The least and the greatest km/s of `burns` at an end that the Moon holds loosely.

    From any other end, those of the `energies` (km²/s²) of the orbits that a burn leads to.
    """

    burns: tuple[float, float]
    energies: tuple[float, float]


def is_loose(site: Endpoint) -> bool:
    """Whether an end near the Moon is so far out that the Earth's tide shapes its orbit."""
    return site.body is None or site.radius > _LOOSE


def launches_from(
    site: Endpoint, t: np.ndarray, x: np.ndarray, sense: int, reach: Reach, any_phase: bool = True
) -> Half:
    """Burns at an end near the Moon, from three numbers between 0 and 1 for each.

    With `any_phase`, a ship in a close orbit may be anywhere on it.
    """
    if is_loose(site):
        (r, v), (least, most) = site.states(t, "moon"), reach.burns
        # A least-squares step can take it far past 1, where the power would overflow.
        size = least * (most / least) ** np.minimum(x[:, 0], 3.0)
        turn = 2 * np.pi * x[:, 1:2]
        # Most are near the line of the velocity, where a burn changes the energy the most.
        along = np.sin(np.pi * (x[:, 2:] - 0.5))
        local = np.hstack([along, np.sqrt(1 - along**2) * np.hstack([np.cos(turn), np.sin(turn)])])
        return launched(
            t, r, v, size[:, None] * (local[..., None] * orbit_axes(r, v)).sum(1), sense
        )
    offset = (x[:, 1] - 0.5) * site.period
    r, v = site.states(t + any_phase * offset, "moon")
    if isinstance(site, FreeOrbitEndpoint) and has_free_plane(site):
        r, v = (rotate(each, site.axes[2], 2 * np.pi * x[:, 2]) for each in (r, v))
    speed = np.sqrt(2 * (np.interp(x[:, 0], [0, 1], reach.energies) + site.gm("moon") / norm(r)))
    launches = launched(t, r, v, speed[:, None] * unit(v) - v, sense)
    return launches._replace(phase_offset=offset) if any_phase else launches


class Breeding(NamedTuple):
    """How many trials come `first`; then in so many `rounds`, the `children` of so many `parents`.

    A child is within about `spread` of its parent in each unknown, and less as the rounds go on.
    """

    first: int
    rounds: int
    parents: int
    children: int
    spread: np.ndarray


def bred(
    trial: Callable[[np.ndarray], tuple[Any, ...]],
    breeding: Breeding,
    advance: Callable[[float], None],
) -> Any:
    """The best of each kind that an evolution strategy finds in the unit cube, cheapest first.

    `trial(x)` gives the rows that lead anywhere, and for each its cost, its kind and its details.
    """
    rng, size = np.random.default_rng(0), breeding.spread.size
    x, kept = rng.random((breeding.first, size)), list[Any]()
    total = breeding.first + breeding.rounds * breeding.parents * breeding.children
    for turn in range(breeding.rounds + 1):
        rows, *results = trial(x)
        advance(len(x) / total)
        pool = jax.tree.map(lambda *parts: np.concatenate(parts), [x[rows], *results], *kept)
        order = np.argsort(pool[1])[: np.isfinite(pool[1]).sum()]
        best = order[np.sort(np.unique(pool[2][order], return_index=True)[1])]
        kept = [jax.tree.map(lambda each, best=best: each[best], pool)]
        if not best.size:
            break
        parents = kept[0][0][: breeding.parents].repeat(breeding.children, axis=0)
        reach = 0.6**turn * _FINEST ** rng.random((len(parents), 1))
        x = (parents + reach * breeding.spread * rng.standard_normal(parents.shape)).clip(0, 1)
    return kept[0][-1]
