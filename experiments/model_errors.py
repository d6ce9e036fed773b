"""Measure what each model leaves out, as the table in docs/model.md.

    python experiments/model_errors.py

It needs the de440 and test extras. Each figure is the furthest that one change to `Model.real()`
moves a coast. Effects that ftjax does not have are flown as plug-ins written here.
"""

import erfa
import jax
import jax.numpy as jnp
import numpy as np

import ftjax as ft

DAY = 86400.0
START = ft.to_seconds("2026-10-07")
EARTH_RADIUS, MOON_RADIUS = 6378.137, 1737.4
AREA = 50.0  # m², on the default ship's 52 t
SAMPLES = 40
REAL = ft.Model.real()


class Harmonics(ft.Force):
    """A body's J2, J3, J4 and C22, on `axes` that spin at `rate` (rad/s) about their z."""

    axes: np.ndarray
    rate: float = 0.0
    j2: float = 0.0
    j3: float = 0.0
    j4: float = 0.0
    c22: float = 0.0
    lunar: float = 0.0

    def acceleration(self, state: ft.State, sky: ft.Sky) -> jax.Array:
        gm = jnp.where(self.lunar, sky.gm_moon, sky.gm_earth)
        radius = jnp.where(self.lunar, MOON_RADIUS, EARTH_RADIUS)
        turned = 2 * self.rate * (state.t - START)

        def potential(r: jax.Array) -> jax.Array:
            distance = jnp.sqrt(jnp.sum(r * r))
            x, y, z = (jnp.sum(axis * r) / distance for axis in self.axes)
            q = radius / distance
            zonal = self.j2 * (3 * z**2 - 1) / 2 + self.j3 * q * (5 * z**3 - 3 * z) / 2
            zonal += self.j4 * q**2 * (35 * z**4 - 30 * z**2 + 3) / 8
            sectoral = (x**2 - y**2) * jnp.cos(turned) + 2 * x * y * jnp.sin(turned)
            return gm / distance * q**2 * (3 * self.c22 * sectoral - zonal)

        return jax.grad(potential)(state.r - self.lunar * sky.moon)


def with_harmonics(j2_flag: bool = True, **terms: object) -> ft.Model:
    return ft.Model.real(j2=j2_flag, forces=[Harmonics(**terms)])


def moon_at(t: np.ndarray, model: ft.Model) -> tuple[np.ndarray, np.ndarray]:
    l1 = ft.station("l1").state(t, model)
    return np.asarray(l1.r) / (1 - 0.1509342834), np.asarray(l1.v) / (1 - 0.1509342834)


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def changes() -> dict[str, ft.Model]:
    days = START / DAY
    true_of_date = erfa.pnm06a(2451545.0, days)
    # The equator's long axis is at 14.93° W. The Moon's points at the Earth, and its pole is
    # within 1.6° of the ecliptic's.
    earth_axes = erfa.rz(erfa.gst06a(2461320.5, 0, 2451545.0, days) - 0.2606, true_of_date)
    pole = erfa.ecm06(2451545.0, 0.0)[2]
    across = unit(np.cross(pole, moon_at(START, REAL)[0]))
    moon_axes = np.array([np.cross(across, pole), across, pole])
    return {
        "Default model": ft.Model(),
        "Almanac for DE440": ft.Model.real(ephemeris="almanac"),
        "No Moon": ft.Model.real(moon=False),
        "No Sun": ft.Model.real(sun=False),
        "No J2": ft.Model.real(j2=False),
        "`switch_frames`": ft.Model.real(switch_frames=True),
        "`Drag`": ft.Model.real(forces=[ft.Drag(AREA)]),
        "`RadiationPressure`": ft.Model.real(forces=[ft.RadiationPressure(AREA)]),
        "`Relativity`": ft.Model.real(forces=[ft.Relativity()]),
        "J2 about the true pole": with_harmonics(False, axes=true_of_date, j2=1.08262668e-3),
        "The Earth's J3 and J4": with_harmonics(axes=true_of_date, j3=-2.533e-6, j4=-1.620e-6),
        "The Earth's C22 and S22": with_harmonics(axes=earth_axes, rate=7.292115e-5, c22=1.816e-6),
        "The Moon's J2 and C22": with_harmonics(
            axes=moon_axes, rate=2.6617e-6, j2=2.033e-4, c22=2.24e-5, lunar=1.0
        ),
    }


def coasts() -> dict[str, tuple[ft.State, float]]:
    cases = {
        f"`{name}`, 1 day": (ft.station(name).state(START, REAL), DAY)
        for name in ("leo", "geo", "l1", "llo")
    }
    gto = ft.Orbit(24481.0, 0.7223, np.radians(51.6), epoch=START)
    cases["Up to GEO, 5.3 h"] = gto.state(START), 19060.0
    # Flown back from 5,000 km over the Moon's far side, so that it passes there on the third day.
    r, v = moon_at(START + 3 * DAY, REAL)
    closest = ft.State(START + 3 * DAY, r + 6737.4 * unit(r), v - 1.5 * unit(v))
    cases["Lunar flyby, 6 days"] = ft.propagate(closest, -3 * DAY, model=REAL).final, 6 * DAY
    return cases


def path_of(start: ft.State, duration: float, model: ft.Model) -> np.ndarray:
    """km from the Earth. A low lunar orbit starts from, and is measured from, the model's Moon."""
    (r, v), (real_r, real_v) = moon_at(start.t, model), moon_at(start.t, REAL)
    lunar = np.linalg.norm(start.r - real_r) < 2 * MOON_RADIUS
    if lunar:
        start = ft.State(start.t, start.r - real_r + r, start.v - real_v + v)
    path = []
    for elapsed in np.linspace(0, duration, SAMPLES + 1)[1:]:
        flight = ft.propagate(start, elapsed, model=model)
        if not flight.ok:
            raise RuntimeError(flight.message)
        path.append(flight.final.r - lunar * moon_at(flight.final.t, model)[0])
    return np.array(path)


def shift(start: ft.State, duration: float, model: ft.Model) -> str:
    gaps = path_of(start, duration, model) - path_of(start, duration, REAL)
    km = float(np.linalg.norm(gaps, axis=1).max())
    scale, name = (1, "km") if km >= 0.995 else (1e3, "m") if km >= 0.995e-3 else (1e5, "cm")
    return "< 1 cm" if km < 1e-5 else f"{float(f'{scale * km:.2g}'):,g} {name}"


def main() -> None:
    cases = coasts()
    print("| Change |", " | ".join(cases), "|")
    print("|---" * (len(cases) + 1) + "|")
    for label, model in changes().items():
        print(f"| {label} |", " | ".join(shift(*case, model) for case in cases.values()), "|")

    t = ft.to_seconds("2026-01-01") + np.arange(0, 1096 * DAY, 3600)
    gap = np.linalg.norm(moon_at(t, ft.Model())[0] - moon_at(t, REAL)[0], axis=1)
    rms = np.sqrt(np.mean(gap**2))
    print(
        f"\nThe Almanac's Moon from DE440's, 2026-28: {rms:.0f} km RMS, {gap.max():.0f} km at most"
    )


if __name__ == "__main__":
    main()
