"""The least single burn that takes a craft out of several conjunctions, for many cases at once.

Each conjunction rules out about an ellipse of its plane, and the miss is nearly linear in the burn.
That gives a guess on each side of the ellipse, which the optimiser finishes on real flights.
"""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.records import FRAMES, Ship
from ftjax.core.status import Status
from ftjax.core.table import least_of_each
from ftjax.core.vectors import norm, rtn_axes, unit
from ftjax.flight.schedule import NO_BURNS, Propagation, Schedule, fly_all
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.numerics.optimise.minimise import minimise
from ftjax.numerics.optimise.program import Effort, Terms
from ftjax.operations.encounter import Encounter
from ftjax.plans.records import SETTINGS
from ftjax.twobody.conics import along_ellipse, period
from ftjax.twobody.rocket import burn_duration

_TIMES = np.linspace(0.0, 1.1, 28)  # revolutions, after the date and before the first encounter
_SIDES = np.exp(2j * np.pi * np.arange(24) / 24)
_NUDGE = 1e-6  # km/s
_RIVAL = 1.15  # times the best guess, under which the other side is solved too
_STEP, _PROBE = 1e-4, 1e-2  # of the unknowns, for first and for second differences
_MARGIN = 1e-3  # of the probability, by which a burn aims under its limit
_CASES_AT_ONCE = 256
_FEW = 50  # cases, for which the wider code is not worth compiling


class Threats(NamedTuple):
    """Cases along the first axis, each with its conjunctions along the second, in order of time.

    The craft is at `r` and `v` at each `t`, and the other is `apart` from it and `passing` it.
    """

    t: np.ndarray
    r: np.ndarray
    v: np.ndarray
    apart: np.ndarray
    passing: np.ndarray
    covariance: np.ndarray
    radius: np.ndarray

    def take(self, rows: Any) -> "Threats":
        """Those cases."""
        return Threats._make(field[rows] for field in self)

    def encounters(self, moved: Any = 0.0, faster: Any = 0.0) -> Encounter:
        """With the craft so many km and km/s from where it was to be."""
        return Encounter.of(self.apart - moved, self.passing - faster, self.covariance, self.radius)


class Dodger:
    """Flies the craft of some `threats` from each one's `date`, at which it is at `r` and `v`."""

    def __init__(self, threats: Threats, date: np.ndarray, ship: Ship, world: World) -> None:
        self.threats, self.date, self.ship, self.world = threats, date, ship, world
        first = threats.t[:, 0], threats.r[:, 0], threats.v[:, 0]
        self.r, self.v = self._flown(*first, date, NO_BURNS)
        rows = np.arange(date.size)
        self.left_alone = self.states(rows, date, np.zeros((date.size, 3)))

    def states(self, rows: np.ndarray, t0: np.ndarray, dv: np.ndarray) -> np.ndarray:
        """km and km/s at each conjunction of these cases, after a burn in the RTN frame."""
        each = np.arange(rows.size).repeat(self.threats.t.shape[1])
        direction = np.where(dv.any(axis=1, keepdims=True), dv, 1.0)
        burns = t0, self.seconds(dv), direction, np.full(t0.size, FRAMES.index("rtn")), t0 < -np.inf
        schedule = Schedule(*(field[each, None] for field in burns))
        start = self.date[rows][each], self.r[rows][each], self.v[rows][each]
        ends = self._flown(*start, self.threats.t[rows].ravel(), schedule)
        return np.reshape(ends, (2, rows.size, -1, 3))

    def log_probabilities(self, rows: np.ndarray, t0: np.ndarray, dv: np.ndarray) -> np.ndarray:
        """Of each conjunction after that burn. Its own states hold, moved as the burn moves
        them."""
        change = self.states(rows, t0, dv) - self.left_alone[:, rows]
        return self.threats.take(rows).encounters(*change).log_probability()

    def seconds(self, dv: np.ndarray) -> np.ndarray:
        """Of a burn."""
        return np.asarray(burn_duration(norm(dv), self.ship.full_mass, self.ship))

    def _flown(self, t: Any, r: Any, v: Any, until: Any, burns: Schedule) -> tuple[Any, Any]:
        # The tank is judged afterward, so that a trial does not run dry.
        ship = Ship(
            1e-6 * self.ship.full_mass, self.ship.full_mass, 0.0, self.ship.thrust, self.ship.isp
        )
        start = t, r, v, self.ship.full_mass, until - t
        flights = Propagation(*start, burns, ship, SURFACE, SETTINGS["rtol"])
        end = fly_all("dopri8", self.world, flights, wide=self.date.size > _FEW)
        return np.where((end.status == Status.OK)[:, None], end.r, np.nan), end.v


@np.errstate(all="ignore")
def least_burns(dodger: Dodger, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Each case's ignition and Δv in the RTN frame: zero if it needs none, and NaN if none does."""
    now = dodger.threats.encounters().log_probability()
    t0, dv = dodger.date.copy(), np.zeros((len(now), 3))
    rows = np.flatnonzero((now > np.log(limit)).any(axis=1))
    if not rows.size:
        return t0, dv
    dv[rows] = np.nan
    blocks = np.array_split(rows, -(-rows.size // _CASES_AT_ONCE))
    guesses = [_guesses(dodger, own, now[own] - np.log(limit)) for own in blocks]
    program = _Dodge(dodger, limit, *map(np.concatenate, zip(*guesses, strict=True)))
    if not program.rows.size:
        return t0, dv
    found = minimise(program, Effort(np.full(program.rows.size, 1e-6), 1e-4, 30, probe=_PROBE))
    times, burns = program.burns(np.arange(program.rows.size), found.x)
    holds = (found.jets[:, 1:, 0] > -1e-5).all(axis=1)
    best = least_of_each(program.rows, np.where(holds, norm(burns), np.inf))
    best = best[holds[best]]
    t0[program.rows[best]], dv[program.rows[best]] = times[best], burns[best]
    return np.maximum(t0, dodger.date), dv


def _guesses(dodger: Dodger, rows: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, ...]:
    """The case, the time and the impulse of each. The log of each probability has that `excess`."""
    threats, date, gm = dodger.threats.take(rows), dodger.date[rows], float(dodger.world.gm_earth)
    encounters = threats.encounters()
    # In units that make each ellipse a circle.
    spread = encounters.covariance + 0.25 * threats.radius[..., None, None] ** 2 * np.eye(2)
    whiten = np.linalg.inv(np.linalg.cholesky(spread))
    miss = np.vecdot(whiten, encounters.miss[..., None, :])
    level = np.vecdot(miss, miss) + 2 * excess

    first, lap = threats.t[:, :1], period(gm, threats.r[:, :1, :], threats.v[:, :1, :])
    t = np.hstack([date[:, None] + lap * _TIMES, first - lap * (_TIMES + _TIMES[1])])
    t = t.clip(date[:, None], np.maximum(first - lap * _TIMES[1], date[:, None]))
    # The flow is symplectic, so nudges at the encounter that are flown back give the burn's gains.
    nudges = _NUDGE * np.concatenate([0 * encounters.axes[..., :1, :], encounters.axes], axis=2)
    starts = threats.r[:, :, None, None], (threats.v[:, :, None] + nudges)[:, :, :, None]
    r, v = along_ellipse(gm, *starts, (t[:, None] - threats.t[..., None])[:, :, None])
    local = np.vecdot(rtn_axes(r[:, :, :1], v[:, :, :1]), (r[:, :, 1:] - r[:, :, :1])[..., None, :])
    gains = whiten[:, None] @ local.transpose(0, 3, 1, 2, 4) / _NUDGE

    ways = unit((np.column_stack([_SIDES.real, _SIDES.imag]) @ gains).reshape(*t.shape, -1, 3))
    sizes = _to_get_clear(
        miss[:, None, :, None], ways[:, :, None] @ gains.mT, level[:, None, :, None]
    )
    ends = t[..., None] + 0.5 * dodger.seconds(sizes[..., None])
    sizes = np.where(ends < first[..., None], sizes, 2 * sizes).reshape(len(rows), -1)
    sizes = np.nan_to_num(sizes, nan=np.inf) * (
        1 + 1e-3 * (t - date[:, None]) / (first - date[:, None])
    ).repeat(ways.shape[2], 1)

    each, worst = np.arange(len(rows)), excess.argmax(axis=1)
    moves = (ways @ gains[each, :, worst].mT).reshape(len(rows), -1, 2)
    best = sizes.argmin(axis=1)
    other = np.where(np.vecdot(moves, moves[each, best, None]) < 0, sizes, np.inf).argmin(axis=1)
    each, chosen = np.tile(each, 2), np.append(best, other)
    kept = sizes[each, chosen] < _RIVAL * sizes.min(axis=1)[each]
    each, chosen = each[kept], chosen[kept]
    dv = sizes[each, chosen, None] * ways.reshape(len(rows), -1, 3)[each, chosen]
    return rows[each], t[each, chosen // ways.shape[2]], dv


def _to_get_clear(miss: np.ndarray, rates: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The least km/s at which each `miss`, which moves at its `rates`, has its square over `level`.

    The conjunctions are on the third axis.
    """
    a, b = np.vecdot(rates, rates), np.vecdot(rates, miss)
    root = np.sqrt(b**2 - a * (np.vecdot(miss, miss) - level))
    enters, leaves = (-b - root) / a, (-b + root) / a
    size = np.zeros_like(a[:, :, :1])
    for _ in range(a.shape[2]):
        size = np.where((enters <= size) & (size < leaves), leaves, size).max(axis=2, keepdims=True)
    return size[:, :, 0]


class _Dodge:
    """The program of each guess: the Δv vector and the ignition. Its jets are by differences."""

    size = 4
    norms = None

    def __init__(
        self, dodger: Dodger, limit: float, rows: np.ndarray, t: np.ndarray, dv: np.ndarray
    ) -> None:
        self.dodger, self.rows, self._dv, self._limit = dodger, rows, dv, np.log(limit) - _MARGIN
        threats = dodger.threats
        # A lone conjunction binds, and as an equality its curvature is known from the first step.
        count = threats.t.shape[1]
        self.terms = Terms(1, 2) if count == 1 else Terms(0, count + 2)
        self.outputs = self.terms.rows
        self._t0 = np.maximum(t - 0.5 * dodger.seconds(dv), dodger.date[rows])
        self._radian = (norm(threats.r[rows, 0]) ** 3 / dodger.world.gm_earth) ** 0.5

    def burns(self, which: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ignitions and the Δv vectors of those guesses at `x`."""
        dv = self._dv[which] + norm(self._dv[which])[:, None] * x[:, :3]
        return self._t0[which] + self._radian[which] * x[:, 3], dv

    def __call__(self, candidates: np.ndarray, x: np.ndarray, wanted: Any = None) -> np.ndarray:
        which, dodger = candidates.repeat(5), self.dodger
        steps = _STEP * np.array([1.0, 1.0, 1.0, 10.0])
        t0, dv = self.burns(which, (x[:, None] + np.eye(5, 4, -1) * steps).reshape(-1, 4))
        rows = self.rows[which]
        logs = dodger.log_probabilities(rows, np.maximum(t0, dodger.date[rows]), dv)
        # That root is about the miss in sigmas, which is nearly linear.
        clear = np.sqrt((1 - logs) / (1 - self._limit)) - 1
        spare = t0 - dodger.date[rows], dodger.threats.t[rows, 0] - t0 - dodger.seconds(dv)
        values = norm(dv) / norm(self._dv[which]), clear, np.transpose(spare / self._radian[which])
        jets = np.column_stack(values).reshape(len(x), 5, -1).mT
        jets[..., 1:] = (jets[..., 1:] - jets[..., :1]) / steps
        return jets
