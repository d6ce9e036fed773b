"""`station_keeping`: the yearly cost of holding a three-body orbit, by the target-point method."""

import dataclasses
from collections import Counter

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.inputs import as_count, one_record
from ftjax.core.progress import progress_bar
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.vectors import norm
from ftjax.dispersion.errors import Draws, Sigmas
from ftjax.dispersion.gains import COSTS, controlled, sweep
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.retarget import Retargeter
from ftjax.dispersion.samples import Samples
from ftjax.dispersion.stages import (
    CLOCK,
    CONTROL,
    DV,
    MASS,
    STATE,
    THRUST,
    WAIT,
    Flyer,
    R,
    Stages,
    V,
    Y,
)
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.forces.model import DEFAULT_MODEL, SURFACE, Model
from ftjax.forces.world import World
from ftjax.places.endpoint import EXACT, ROUGH
from ftjax.places.tracks.coasting import coasted
from ftjax.places.tracks.track import Track

MAX_SAMPLES = 100_000
MAX_BURNS = 12  # in a cycle
YEAR = 365.25 * DAY

_BLOCK = 1024  # ships in flight at once, which bounds memory
_RTOL = 1e-12  # the integrator's relative tolerance
_APOLUNE_SAMPLES = 96  # times in a cycle at which an apolune is sought
_AHEAD = 2  # cycles at the end that are aimed at but not flown
_FEWEST = 3  # the fewest cycles that are flown
_MISS_CYCLES = 4.0  # a miss at a target point costs the Δv that covers it in this many cycles
_GROWTH = 8.0  # the most by which an error should grow from one burn to the next
_LOST = 5000.0  # km from the track
_WEIGHT = 1e3  # of a squared km/s, so that a burn of a m/s costs about that


@dataclasses.dataclass(frozen=True, eq=False)
class StationKeeping:
    """Ships that hold a `track` for `days` days, one in each row, with burns at the times `t`.

    `dv` (km/s) has a column for each burn, and `distance` (km from the track) one for each burn
    and for the end. Both are NaN once a ship has failed. Its `status` is then an impact, or
    NOT_CONVERGED if it strayed over 5,000 km.
    """

    track: Track = dataclasses.field(repr=False)
    days: float
    t: np.ndarray
    dv: np.ndarray
    distance: np.ndarray
    status: np.ndarray
    model: Model = dataclasses.field(repr=False)

    def __len__(self) -> int:
        return len(self.status)

    @property
    def ok(self) -> np.ndarray:
        """Which held the track to the end."""
        return self.status == Status.OK

    @property
    def dv_per_year(self) -> np.ndarray:
        """Each one's km/s in a year at this rate. It is NaN for one that failed."""
        return np.where(self.ok, self.dv.sum(axis=1), np.nan) * YEAR / (self.days * DAY)

    def __str__(self) -> str:
        held = int(self.ok.sum())
        name = self.track.name or "the track"
        span = f"{self.days:.0f} days, with {self.t.size} burns"
        lines = [f"{held:,} of {len(self):,} ships hold {name} for {span}."]
        for code, count in sorted(Counter(self.status[~self.ok].tolist()).items()):
            strayed = f"They stray over {_LOST:,.0f} km. Is the track a coast in this model?"
            why = strayed if code == Status.NOT_CONVERGED else Status(code).message
            lines.append(f"{count:,} fail. {why}")
        if held:
            cost = 1e3 * self.dv_per_year[self.ok]
            among = ", of those that hold it" * (held < len(self))
            high = np.quantile(cost, 0.99, method="inverted_cdf")
            lines.append(
                f"Δv a year{among}: mean {cost.mean():.3f} m/s, 99% within {high:.3f} m/s."
            )
            lines.append(
                f"Farthest from the track at a burn: {self.distance[self.ok].max():,.1f} km."
            )
        return "\n".join([*lines, f"Model: {self.model}."])


def station_keeping(
    track: Track,
    *,
    model: Model = DEFAULT_MODEL,
    samples: int = 100,
    seed: int = 0,
    navigation_sigma: tuple[float, float] = (0.0, 0.0),
    thrust_sigma: float = 0.0,
    pointing_sigma: float = 0.0,
    timing_sigma: float = 0.0,
    position_sigma: float = 0.0,
    velocity_sigma: float = 0.0,
    burns_per_cycle: int | None = None,
) -> StationKeeping:
    """Hold a `track` from `nrho`, `halo` or `dro` in `model`, with `disperse`'s errors.

    Each burn minimises a weighted sum of the squared Δv and of the squared distances from the
    track at later target points. The last two cycles are only aimed at, and five are needed.

    Args:
        samples: Up to 100,000.
        position_sigma, velocity_sigma: km and km/s along each axis, at the first burn.
        burns_per_cycle: Evenly spaced about apolune. By default the orbit's instability decides:
            one for the NRHO, and more for a halo.
    """
    track = one_record("track", track, Track, arrays=True)
    world = World.of(model)
    samples = as_count("samples", samples, 1, MAX_SAMPLES)
    seed = as_count("seed", seed, 0, 2**64 - 1)
    given = thrust_sigma, pointing_sigma, timing_sigma, position_sigma, velocity_sigma
    sigmas = Sigmas.checked(given, navigation_sigma, "time")
    per_cycle = burns_per_cycle
    per_cycle = (
        per_cycle if per_cycle is None else as_count("burns_per_cycle", per_cycle, 1, MAX_BURNS)
    )
    apolunes = _apolunes(track, world)
    per_cycle = per_cycle or _burns_needed(_reference_along(track, world, apolunes[:2]))

    # Apolunes are at whole numbers, and no burn is half way between two, at a perilune.
    phases = (
        np.arange((apolunes.size - 1) * per_cycle + per_cycle % 2) / per_cycle
        + (1 - per_cycle % 2) * 0.5 / per_cycle
    )
    reference = _reference_along(
        track, world, np.interp(phases, np.arange(apolunes.size), apolunes)
    )
    solvers = _solvers(reference, np.diff(apolunes).mean(), _AHEAD * per_cycle)
    blocks = []
    with progress_bar("Ships", samples) as advance:
        for draws in Draws.in_blocks(sigmas, seed, samples, _BLOCK):
            blocks.append(_hold(reference, solvers, draws))
            advance(draws.size)
    days = reference.times[len(solvers)] / DAY
    t = reference.flyer.epoch + reference.times[: len(solvers)]
    dv, distance, status = map(np.concatenate, zip(*blocks, strict=True))
    return StationKeeping(track, float(days), t, dv, distance, status, model)


def _hold(
    reference: ReferenceTrajectory, solvers: list[Retargeter], draws: Draws
) -> tuple[np.ndarray, ...]:
    """Each ship's km/s at each burn, its km from the track then and at the end, and its status."""
    x = np.tile(reference.states[0], (draws.size, 1))
    x[:, Y] += draws.undocking(0)
    x[:, THRUST] = draws.thrust()
    samples = Samples(
        reference.flyer, x, np.zeros(draws.size, np.int32), SURFACE, reference.limits, "time"
    )
    samples.free[:] = -np.inf
    spent = []
    distances = []
    for k, solver in enumerate([*solvers, None]):
        deviation = samples.x - reference.states[k]
        distances.append(np.where(samples.flying, norm(deviation[:, R]), np.nan))
        samples.status[distances[-1] > _LOST] = Status.NOT_CONVERGED
        if solver is None:
            break
        deviation[:, Y] += draws.navigation(0, k)
        deviation[:, THRUST] = 0.0
        dv = np.zeros((draws.size, 3))
        rows = samples.flying
        if rows.any():
            dv[rows] = solver(deviation[rows], 0)[0, :, DV]
        pointing, late = draws.burn(0, k)
        samples.coast(reference.times[k] + late)
        gained = samples.burn(
            Stages.coasts(0.0)._replace(dv=dv), reference.states[k] + deviation, pointing
        )
        spent.append(np.where(rows, gained, np.nan))
        samples.coast(np.full(draws.size, reference.times[k + 1]))
    return np.column_stack(spent), np.column_stack(distances), samples.status


def _solvers(reference: ReferenceTrajectory, cycle: float, ahead: int) -> list[Retargeter]:
    """One for each burn that has `ahead` stages after it. Every later burn is a target point."""
    costs = np.zeros((len(reference), COSTS, CONTROL + STATE))
    costs[:, :CONTROL, :CONTROL] = np.eye(CONTROL)
    costs[:, CONTROL : CONTROL + 3, CONTROL:][..., R] = np.eye(3) / (_MISS_CYCLES * cycle)
    transitions = controlled(reference, np.ones(len(reference), bool))
    transitions[..., WAIT] = 0.0  # a ship keeps the track's phase
    # The last point stands for all those that would follow it.
    last = np.eye(6, STATE) * np.repeat([1 / cycle, 1.0], 3)[:, None]
    gains = sweep(transitions, _WEIGHT**0.5 * costs, _WEIGHT**0.5 * last)
    no_floors = np.full(ahead, -np.inf)
    return [
        Retargeter(reference, gains, range(k, k + ahead), no_floors, None)
        for k in range(len(reference) - ahead + 1)
    ]


def _apolunes(track: Track, world: World) -> np.ndarray:
    """The time in each cycle at which the track is farthest from the Moon."""
    if track.cycle is None or track.gaps.size:
        raise ValueError(
            "track has no cycle, or has gaps. Give one from nrho, halo or dro, or a whole Track "
            "with its period as its cycle."
        )
    if not world.structure.moon:
        raise ValueError("model has moon=False. Give the model that the track was made in.")
    cycles = (track.t[-1] - track.t[0]) / track.cycle
    fewest = _AHEAD + _FEWEST
    if not fewest <= cycles <= 2000:
        raise ValueError(
            f"track lasts {cycles:.1f} cycles. Give one of {fewest} to 2,000: at least "
            f"{np.ceil(fewest * track.cycle / DAY):.0f} days."
        )
    t = np.arange(track.t[0], track.t[-1], track.cycle / _APOLUNE_SAMPLES)
    distance = np.nan_to_num(norm(coasted(track, world, t, ROUGH)[0] - world.moon.states(t)[0]))
    # The phase that is farthest on average, so that the burns are evenly spaced.
    whole = distance[: t.size - t.size % _APOLUNE_SAMPLES].reshape(-1, _APOLUNE_SAMPLES)
    return t[whole.mean(axis=0).argmax() :: _APOLUNE_SAMPLES]


def _reference_along(track: Track, world: World, t: np.ndarray) -> ReferenceTrajectory:
    """Coasts between the track's states at `t`. A ship must pay for any jump of the track's."""
    flyer = Flyer(world, CRAFT_SOLVER, _RTOL, DEFAULT_SHIP, float(t[0]))
    x = np.zeros((t.size, STATE))
    x[:, R], x[:, V] = coasted(track, world, t, EXACT)
    x[:, MASS] = DEFAULT_SHIP.full_mass
    x[:, CLOCK] = t - t[0]
    reference = ReferenceTrajectory(flyer, Stages.coasts(np.diff(t)), x, 0 * x[1:], SURFACE)
    if not np.isfinite(reference.transitions).all():
        raise ValueError("track hits a body in this model. Give the model that it was made in.")
    return reference


def _burns_needed(reference: ReferenceTrajectory) -> int:
    """The burns needed in each cycle, from the growth of an error over this one."""
    growth = np.abs(np.linalg.eigvals(reference.transitions[0, Y, CONTROL:][:, Y])).max()
    return int(np.clip(np.ceil(np.log(growth) / np.log(_GROWTH)), 1, MAX_BURNS))
