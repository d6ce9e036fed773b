"""ftjax beside heyoka, SLSQP, pykep and plain Diffrax, in one run. Prints a Markdown table.

    python experiments/benchmark.py [names from SECTIONS, such as flight or plans]

Times are wall-clock. Run it on a machine with nothing else to do.
"""

import cProfile
import functools
import json
import os
import platform
import pstats
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import diffrax
import heyoka as hy
import jax
import jax.numpy as jnp
import numpy as np
from heyoka_peer import TOLERANCE, Baseline, Flyer, equations, in_field
from random_routes import STRONG, random_pair
from scipy.optimize import brentq

import ftjax as ft
from ftjax.core.constants import DAY, GM_EARTH, GM_MOON
from ftjax.ephemeris.sources import load_table
from ftjax.forces.laws import point_mass, third_body

DATE = float(ft.to_seconds("2026-10-07"))
SHIP = ft.Ship(cargo=5000)
SIMPLE = ft.Model()  # the peer's
AS_THE_PEER = {"ship": SHIP, "model": SIMPLE, "max_burns": 2}
TO_THE_MOON = AS_THE_PEER | {"max_burns": 3}
START = jax.tree.map(np.asarray, ft.station("leo").state(DATE, SIMPLE))
Y0 = np.concatenate([START.r, START.v])
FIRST_GRADIENT = """
import time, jax, ftjax as ft
solve_again = ft.differentiable(ft.plan("leo", "geo", "2026-10-07"))
began = time.perf_counter()
jax.jit(jax.grad(lambda thrust: solve_again(ft.Ship(thrust=thrust)).dv))(230e3).block_until_ready()
print(time.perf_counter() - began)
"""
LONG_SEARCH = """
import resource, ftjax as ft
given = {"ship": ft.Ship(cargo=5000), "model": ft.Model(), "max_burns": 2}
ft.search_windows("leo", "geo", "2026-10-07", "2027-08-03", **given)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
PYKEP = f"""
import json, sys, timeit, pykep
cases = json.load(sys.stdin)
def solve():
    for case in cases:
        pykep.lambert_problem(*case, {GM_EARTH}, False, 0).v0
print(min(timeit.repeat(solve, number=1, repeat=5)) / len(cases), flush=True)
"""


class Row(NamedTuple):
    """Our seconds beside a peer's."""

    work: str
    ours: float
    peer: str
    theirs: float


def seconds(function: Callable[[], Any]) -> float:
    began = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - began


def best(*functions: Callable[[], Any], rounds: int = 40) -> list[float]:
    """Each function's seconds for a warm call, from its best of several rounds.

    A shared machine's speed varies, so the functions take turns, and the turns are of one length.
    """
    turn = max(0.005, *(min(seconds(function), seconds(function)) for function in functions))

    def mean_over_a_turn(function: Callable[[], Any]) -> float:
        times = [seconds(function)]
        while sum(times) < 0.8 * turn:
            times.append(seconds(function))
        return float(np.mean(times))

    return list(np.min([list(map(mean_over_a_turn, functions)) for _ in range(rounds)], axis=0))


@functools.cache
def setting() -> dict[str, Any]:
    """The loosest tolerance at which a day in low orbit is right to 10 cm."""
    truth = Flyer(equations(DATE), tolerance=1e-17)(0.0, Y0, DAY)[0]
    for rtol in np.geomspace(1e-10, 1e-12, 21):
        end = ft.propagate(START, DAY, model=SIMPLE, rtol=rtol, solver="dopri8").final
        if np.linalg.norm(end.r - truth[:3]) < 1e-4:
            return {"model": SIMPLE, "rtol": rtol, "solver": "dopri8"}
    raise AssertionError("no tolerance reaches 10 cm")


def one_day(y: Any) -> Any:
    return ft.propagate(ft.State(DATE, y[:3], y[3:]), DAY, **setting()).final.y


@functools.cache
def baseline() -> Callable[[], float]:
    """The peer's solve of the window that ftjax picks."""
    plan = ft.plan("leo", "geo", DATE, **AS_THE_PEER)
    leo = ft.station("leo")
    node = brentq(lambda t: float(leo.state(t, SIMPLE).r[2]), plan.depart - 600, plan.depart + 1200)
    peer = Baseline(SHIP, node)
    assert abs(peer.solve() - plan.dv) < 1e-4, "the peer finds another optimum"
    return peer.solve


def flight() -> Iterator[Row]:
    plain = Flyer(equations(DATE))
    variational = Flyer(equations(DATE), hy.var_args.vars)
    options = setting()
    ours, theirs = best(lambda: ft.propagate(START, DAY, **options), lambda: plain(0.0, Y0, DAY))
    yield Row("A day in low orbit with the Moon, to 10 cm", ours, "heyoka", theirs)
    jacobian = jax.jit(jax.jacfwd(one_day))
    assert np.allclose(jacobian(Y0), variational(0.0, Y0, DAY)[1], rtol=1e-5, atol=1e-4)
    ours, theirs = best(lambda: jacobian(Y0), lambda: variational(0.0, Y0, DAY))
    yield Row("The same with its 6×6 Jacobian", ours, "heyoka", theirs)

    lanes = hy.recommended_simd_size()
    ys = Y0 * (1 + 1e-4 * np.random.default_rng(0).standard_normal((512, 6)))
    batch = hy.taylor_adaptive_batch(equations(DATE), ys[:lanes].T.copy(), tol=TOLERANCE)

    def in_batches() -> None:
        for rows in ys.reshape(-1, lanes, 6):
            batch.set_time(0.0)
            batch.state[:] = rows.T
            batch.propagate_until(DAY)

    states = ft.State(DATE, ys[:, :3], ys[:, 3:])
    ours, theirs = best(lambda: ft.propagate_many(states, DAY, **options), in_batches)
    yield Row("512 of them, each", ours / 512, "heyoka's SIMD batch, one core", theirs / 512)


def plans() -> Iterator[Row]:
    for work, given in (
        ("LEO to GEO in two burns, with no guess", AS_THE_PEER),
        ("The same in `Model.real()`", AS_THE_PEER | {"model": ft.Model.real()}),
        ("The same with every default", {"ship": SHIP}),
    ):
        ours, theirs = best(functools.partial(ft.plan, "leo", "geo", DATE, **given), baseline())
        yield Row(work, ours, "baseline", theirs)
    far = {"l1", "llo"}
    names = "leo", "polar", "geo", "l1", "llo"
    pairs = [(a, b) for a in names for b in names if a != b and far & {a, b}]
    for work, given in (
        ("A lunar or L1 plan in three burns, median of 14", TO_THE_MOON),
        ("The same with every default", {"ship": SHIP}),
    ):
        routes = [functools.partial(ft.plan, *pair, DATE, **given) for pair in pairs]
        ours, theirs = np.median([best(route, baseline(), rounds=2) for route in routes], axis=0)
        yield Row(work, ours, "baseline", theirs)
    ends = (random_pair(1, k, "Earth") for k in range(21))
    routes = [functools.partial(ft.plan, *pair, ship=STRONG) for pair in ends]
    ours, theirs = np.median([best(route, baseline(), rounds=3) for route in routes], axis=0)
    yield Row("A random pair of Earth orbits, median of 21", ours, "baseline", theirs)


def peak(resident: int | None = None) -> float:
    """The most GB that this process has held, or another whose `ru_maxrss` is given."""
    unit = 2**30 if sys.platform == "darwin" else 2**20
    return (resident or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss) / unit


def jobs() -> Iterator[Row]:
    free: dict[str, Any] = {"epoch": DATE, "free": ("raan", "nu")}
    parking = ft.Orbit(6578.137, i=np.radians(28.5), **free)
    polar = ft.Orbit(1837.4, i=np.pi / 2, body="moon", axes="equator", **free)
    gto = ft.Orbit(24363.6, 0.73062, np.radians(27), epoch=DATE)
    slot = ft.geo_slot(-1.763)
    comsat = ft.Ship(2500, 3000, 0, 450, 320, max_burn_time=4200)
    for work, ends, ship, days in (
        ("A lunar plan with free elements", (parking, polar), STRONG, 6),
        ("A comsat from GTO to its slot", (gto, slot), comsat, 10),
    ):
        job = functools.partial(ft.plan, *ends, DATE, ship=ship, max_flight=days * DAY)
        ours, theirs = best(job, baseline(), rounds=5)
        yield Row(f"{work}, peak {peak():.2f} GB", ours, "baseline", theirs)


def gravity() -> Iterator[Row]:
    model = ft.Model(moon=False, earth_field=ft.GravityField("egm2008", 20))

    def our_day(rtol: float) -> np.ndarray:
        return ft.propagate(START, DAY, model=model, rtol=rtol, solver="dopri8").final.r

    @functools.cache
    def peer(tolerance: float) -> Flyer:
        return Flyer(in_field(20), tolerance=tolerance, compact=True)

    def their_day(tolerance: float) -> np.ndarray:
        return peer(tolerance)(0.0, Y0, DAY)[0][:3]

    def to_10_cm(day: Callable[[float], np.ndarray]) -> Callable[[], np.ndarray]:
        truth = day(1e-15)
        tolerances = np.geomspace(1e-9, 1e-13, 9)
        loosest = next(
            tolerance for tolerance in tolerances if np.linalg.norm(day(tolerance) - truth) < 1e-4
        )
        return functools.partial(day, loosest)

    ours, theirs = best(to_10_cm(our_day), to_10_cm(their_day), rounds=10)
    yield Row("A day in low orbit in EGM2008 to degree 20, to 10 cm", ours, "heyoka", theirs)
    for pair in ("leo", "geo"), ("leo", "llo"):
        models = ft.Model.precise(), ft.Model.real()
        routes = (functools.partial(ft.plan, *pair, DATE, model=model) for model in models)
        ours, theirs = best(*routes, rounds=4)
        work = f"{' to '.join(pair).upper()} in `Model.precise()`, peak {peak():.2f} GB"
        yield Row(work.replace(" TO ", " to "), ours, "`Model.real()`", theirs)


def windows() -> Iterator[Row]:
    def search(days: float, target: str = "geo") -> ft.Windows:
        given = AS_THE_PEER if target == "geo" else TO_THE_MOON
        return ft.search_windows("leo", target, DATE, DATE + days * DAY, progress=False, **given)

    month, theirs = best(lambda: search(30), baseline(), rounds=4)
    docked = search(30).ok.sum()
    work = f"30 days of LEO to GEO windows, each of {docked}"
    yield Row(work, month / docked, "baseline", theirs)
    # A short run may catch a quiet moment where a long one cannot, so ten are timed together.
    months = seconds(lambda: [search(30).ok for _ in range(10)])
    longer = seconds(lambda: search(300))
    # A process of our own would inherit this one's peak, and a shell's child does not.
    command = "sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", LONG_SEARCH
    alone = subprocess.run(command, capture_output=True, check=True)
    work = f"300 days, which alone peak at {peak(int(alone.stdout)):.2f} GB"
    yield Row(work, longer, "30 days", months / 10)
    with cProfile.Profile() as profile:
        solved = search(300).ok.sum()
    calls = pstats.Stats(profile).total_calls / solved
    print(f"Python calls for each window of 300 days: {calls:,.0f}", file=sys.stderr)
    ours, theirs = best(lambda: search(30, "llo"), baseline(), rounds=2)
    docked = search(30, "llo").ok.sum()
    yield Row(f"30 days of LEO to LLO windows, each of {docked}", ours / docked, "baseline", theirs)


def wait_search() -> Iterator[Row]:
    plan = ft.plan("leo", "geo", DATE, **AS_THE_PEER)
    departures = plan.depart + np.linspace(-150, 150, 256)
    seconds = plan.arrive - plan.depart
    one = functools.partial(ft.transfer, "leo", "geo", flight=seconds, ship=SHIP, model=SIMPLE)
    search = jax.jit(jax.vmap(one))
    ours, theirs = best(lambda: search(departures), baseline(), rounds=3)
    docked = search(departures).ok.sum()
    yield Row(f"`vmap` of `transfer`, each of 256 ({docked} dock)", ours / 256, "baseline", theirs)


def sweep() -> Iterator[Row]:
    ships = ft.Ship(cargo=5000, thrust=np.linspace(150e3, 400e3, 500))
    given = {"model": SIMPLE, "max_burns": 2, "progress": False}
    ours, theirs = best(
        lambda: ft.sweep_ships("leo", "geo", DATE, ships, **given), baseline(), rounds=1
    )
    yield Row("A sweep of 500 ships from LEO to GEO, each", ours / 500, "baseline", theirs)


def gradient() -> Iterator[Row]:
    solve_again = ft.differentiable(ft.plan("leo", "geo", DATE, ship=SHIP))

    def propellant(thrust: Any) -> Any:
        return solve_again(ship=ft.Ship(cargo=5000, thrust=thrust)).propellant

    value = jax.jit(propellant)
    slope = jax.jit(jax.grad(propellant))
    ours, theirs = best(lambda: slope(230e3), lambda: value(230e3))
    yield Row("A gradient through the plan", ours, "a re-solve", theirs)


def prices() -> Iterator[Row]:
    ours, theirs = best(lambda: ft.estimate("leo", "llo"), baseline(), rounds=5)
    yield Row("An estimate between stations", ours, "baseline", theirs)
    times = DATE + np.linspace(0, DAY, 1000)
    ours, theirs = best(lambda: ft.porkchop("leo", "geo", times, times + DAY), baseline(), rounds=1)
    yield Row("A porkchop of a million cells", ours, "baseline", theirs)


def lambert() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    count = 100_000
    r1, r2 = rng.standard_normal((2, count, 3)) * 2e4
    tof = rng.uniform(3e3, 3e4, count)
    ours = best(lambda: ft.lambert(GM_EARTH, r1, r2, tof))[0] / count
    some = list(zip(r1[:5000].tolist(), r2[:5000].tolist(), tof[:5000].tolist(), strict=True))
    # pykep brings its own copy of heyoka, which cannot share a process with ours.
    timed = subprocess.run(
        [sys.executable, "-c", PYKEP], input=json.dumps(some), capture_output=True, text=True
    )
    if timed.stdout:
        yield Row(
            "Lambert's problem, each of 100,000", ours, "pykep, in a loop", float(timed.stdout)
        )
    else:
        print("pykep did not run:", timed.stderr.splitlines()[-1], file=sys.stderr)


def plain_diffrax() -> Iterator[Row]:
    moon = load_table("almanac", "moon")
    rtol = 1e-10

    def rate(u: Any, y: Any, _: None) -> Any:
        return jnp.concatenate(
            [
                y[3:],
                point_mass(GM_EARTH, y[:3]) + third_body(GM_MOON, y[:3], moon.state(DATE, u)[0]),
            ]
        )

    @jax.jit
    def plain_solve(y: Any) -> Any:
        controller = diffrax.PIDController(rtol, 1e4 * rtol)
        term = diffrax.ODETerm(rate)
        solver = diffrax.Dopri5()
        return diffrax.diffeqsolve(
            term, solver, 0.0, DAY, None, y, stepsize_controller=controller, max_steps=10**5
        ).ys

    ours, theirs = best(
        lambda: ft.propagate(START, DAY, model=SIMPLE, rtol=rtol), lambda: plain_solve(Y0)
    )
    yield Row("A day in low orbit on Dopri5, rtol 1e-10", ours, "`diffeqsolve` as it comes", theirs)


def start() -> Iterator[Row]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}

    def python(cache: str, *arguments: str) -> str:
        command = [sys.executable, *arguments]
        env = inherited | {"FTJAX_CACHE_DIR": cache}
        return subprocess.run(command, check=True, capture_output=True, env=env, text=True).stdout

    def command(cache: str, target: str) -> Callable[[], float]:
        arguments = "-m", "ftjax", "plan", "leo", target, "--date", "2026-10-07"
        return lambda: seconds(lambda: python(cache, *arguments) and None)

    def between_imports(ours: Callable[[], float]) -> tuple[float, str, float]:
        imports = functools.partial(seconds, lambda: python("", "-c", "import diffrax") or None)
        before = imports()
        own = ours()
        after = imports()
        return own, "`import diffrax`", (before + after) / 2

    with tempfile.TemporaryDirectory() as near, tempfile.TemporaryDirectory() as far:
        yield Row("`ftjax plan leo geo`, empty cache", *between_imports(command(near, "geo")))
        yield Row("The same, warm cache", *between_imports(command(near, "geo")))
        yield Row("`ftjax plan leo llo`, empty cache", *between_imports(command(far, "llo")))
    first = between_imports(lambda: float(python("", "-c", FIRST_GRADIENT)))
    yield Row("A first `jit(grad)` of a solved plan, no cache", *first)


SECTIONS = {
    "flight": flight,
    "plans": plans,
    "jobs": jobs,
    "gravity": gravity,
    "windows": windows,
    "transfer": wait_search,
    "sweep": sweep,
    "gradient": gradient,
    "prices": prices,
    "lambert": lambert,
    "diffrax": plain_diffrax,
    "start": start,
}


def spelled(seconds: float) -> str:
    """Three digits and a unit."""
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def main(names: list[str]) -> None:
    print(
        f"Python {platform.python_version()}, jax {jax.__version__}, heyoka {hy.__version__}, "
        f"{os.cpu_count()} cores\n"
    )
    print("| Work | ftjax | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    for name in names or SECTIONS:
        for work, ours, peer, theirs in SECTIONS[name]():
            cells = work, spelled(ours), peer, spelled(theirs), f"{ours / theirs:.2f}"
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
