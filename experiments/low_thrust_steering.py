"""Can gradient descent find a low-thrust steering law that is as good as Edelbaum's?

    python experiments/low_thrust_steering.py

One unbroken burn takes a ship from 7,000 km at 28.5° to GEO in 40 revolutions. The unknowns are
the thrust, and a yaw and a pitch for each of 480 segments, which start at zero. One reverse-mode
pass gives the gradient in all of them, and Adam descends on Δv plus an augmented Lagrangian of
the final orbit's errors.
"""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from jax import Array

import ftjax as ft

MODEL = ft.Model(moon=False)
GM = float(MODEL.gm_earth)
MASS = 1000.0  # kg
SEGMENTS_A_TURN = 12
PENALTY = 20.0  # km/s: the weight of the squared errors in the augmented Lagrangian
MULTIPLIER_RATE = 0.03  # the share of the full multiplier update that each step takes


class Case(NamedTuple):
    """From a circle of radius `low` (km), tilted by `tilt` (degrees), to the equator at `high`."""

    low: float = 7000.0
    high: float = 42164.17
    tilt: float = 28.5
    revolutions: int = 40

    @property
    def speeds(self) -> np.ndarray:
        """km/s on the two circles."""
        return np.sqrt(GM / np.array([self.low, self.high]))

    def edelbaum(self) -> float:
        """km/s, for a yaw whose size is constant over each revolution."""
        first, last = self.speeds
        turn = np.cos(np.pi / 2 * np.radians(self.tilt))
        return float(np.sqrt(first**2 + last**2 - 2 * first * last * turn))


class Law(NamedTuple):
    """The logarithm of the thrust in N, and each segment's `yaw` and `pitch` (radians)."""

    log_thrust: Any
    yaw: Any
    pitch: Any


class Outcome(NamedTuple):
    """The law that was found, the `orbit` that it ends on, and each step's Δv and error."""

    case: Case
    law: Law
    orbit: ft.Elements
    dv_history: np.ndarray
    error_history: np.ndarray

    @property
    def dv(self) -> float:
        """km/s."""
        return float(self.dv_history[-1])


def fly(case: Case, law: Law) -> tuple[ft.Flight, Any]:
    """The flight under `law`, and its Δv."""
    ship = ft.Ship(0.5 * MASS, 0.5 * MASS, thrust=jnp.exp(law.log_thrust), isp=3000.0)
    level = jnp.cos(law.yaw)
    aim = jnp.stack([level * jnp.cos(law.pitch), level * jnp.sin(law.pitch), jnp.sin(law.yaw)], 1)

    # Segments of fixed length would slide round the orbit whenever an earlier one changed. So
    # each is timed to cover the same arc of the mean circle, whose speed falls by the prograde Δv.
    def segment(before: Any, prograde: Array) -> tuple[Any, Any]:
        speed, t = before
        dt = 2 * np.pi / SEGMENTS_A_TURN * GM / speed**3
        return (speed - prograde * ft.burn_dv(dt, MASS - ship.mass_flow * t, ship), t + dt), (t, dt)

    (_, end), (t0, dt) = jax.lax.scan(segment, (case.speeds[0], np.float64(0.0)), aim[:, 0])
    start = ft.Orbit(case.low, i=np.radians(case.tilt), epoch=0.0).state(0.0, MODEL)
    burns = ft.Burn(t0, dt, aim, frame="orbit")
    flight = ft.propagate(
        start, end, burns=burns, ship=ship, model=MODEL, rtol=1e-9, solver="dopri8"
    )
    return flight, ft.burn_dv(end, MASS, ship)


def errors_of(case: Case, state: ft.State) -> Array:
    """Five numbers that are zero on the target's orbit, and smooth there, unlike e and i."""
    h = jnp.cross(state.r, state.v)
    size = jnp.log(h @ h / (GM * case.high))
    eccentricity = jnp.cross(state.v, h) / GM - state.r / jnp.linalg.norm(state.r)
    return jnp.concatenate([size[None] / 2, eccentricity[:2] / 2, h[:2] / jnp.linalg.norm(h)])


def run(case: Case, steps: int = 1200) -> Outcome:
    """Optimise the law by `steps` of Adam."""

    def lagrangian(law: Law, multipliers: Array) -> tuple[Array, Any]:
        flight, dv = fly(case, law)
        errors = errors_of(case, flight.final)
        return dv + multipliers @ errors + 0.5 * PENALTY * errors @ errors, (flight, dv, errors)

    rate = optax.cosine_decay_schedule(0.02, steps, alpha=0.002)
    # The final height is steep in the thrust, so that takes smaller steps than the angles.
    rates = {
        "thrust": optax.adam(lambda k: 0.1 * rate(k), b1=0.7),
        "angle": optax.adam(rate, b1=0.7),
    }
    optimiser = optax.multi_transform(rates, Law("thrust", "angle", "angle"))

    @jax.jit
    def step(law: Law, state: Any, multipliers: Array) -> tuple[Any, ...]:
        slope, (flight, dv, errors) = jax.grad(lagrangian, has_aux=True)(law, multipliers)
        change, state = optimiser.update(slope, state)
        multipliers += MULTIPLIER_RATE * PENALTY * errors
        return optax.apply_updates(law, change), state, multipliers, (flight, dv, errors)

    # The start is the thrust that climbs straight ahead, with no plane change, a little short.
    first, last = case.speeds
    thrust = 0.9e3 * MASS * (first**4 - last**4) / (8 * np.pi * GM * case.revolutions)
    straight = np.zeros(SEGMENTS_A_TURN * case.revolutions)
    following = Law(np.log(thrust), straight, straight)
    state = optimiser.init(following)
    multipliers = np.zeros(5)
    history = []
    for _ in range(steps):
        law = following
        following, state, multipliers, (flight, dv, errors) = step(law, state, multipliers)
        if not flight.ok:
            raise RuntimeError(flight.message)
        history.append((dv, np.linalg.norm(errors)))
    orbit = ft.elements_from_state(GM, flight.final.r, flight.final.v)
    return Outcome(case, law, orbit, *np.array(history).T)


def draw(outcome: Outcome, path: Path) -> None:
    """Save the steering law, and the descent to it."""
    layout: Any = [["law", "law"], ["dv", "error"]]
    figure, axes = plt.subplot_mosaic(layout, figsize=(10, 6.5), layout="constrained")
    for name in "yaw", "pitch":
        angles = np.degrees(getattr(outcome.law, name))
        axes["law"].stairs(
            angles, np.arange(angles.size + 1) / SEGMENTS_A_TURN, baseline=None, label=name
        )
    axes["law"].set(xlabel="revolutions", ylabel="degrees from prograde", title="The steering law")
    axes["law"].legend()
    axes["dv"].plot(outcome.dv_history, label=f"optax: {outcome.dv:.3f} km/s")
    edelbaum = outcome.case.edelbaum()
    axes["dv"].axhline(edelbaum, color="gray", ls="--", label=f"Edelbaum: {edelbaum:.3f} km/s")
    axes["dv"].set(xlabel="step", ylabel="Δv (km/s)")
    axes["dv"].legend()
    axes["error"].semilogy(outcome.error_history)
    axes["error"].set(xlabel="step", ylabel="error of the final orbit")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    outcome = run(Case())
    path = Path(__file__).parent / "out" / "low_thrust_steering.png"
    dv = outcome.dv
    edelbaum = outcome.case.edelbaum()
    orbit = outcome.orbit
    print(f"Δv {dv:.3f} km/s, {dv / edelbaum - 1:+.1%} on Edelbaum's {edelbaum:.3f} km/s")
    print(f"Ends at a = {orbit.a:,.0f} km, e = {orbit.e:.5f}, i = {np.degrees(orbit.i):.3f}°")
    draw(outcome, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
