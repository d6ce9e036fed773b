"""Measure what each model leaves out, as the table in docs/model.md.

    python experiments/model_errors.py

Each figure is the furthest that one change to `Model.precise()` moves a coast.
"""

import numpy as np

import ftjax as ft

DAY = 86400.0
START = ft.to_seconds("2026-10-07")
MOON_RADIUS = 1737.4
AREA = 50.0  # m², on the default ship's 52 t
SAMPLES = 40
PRECISE = ft.Model.precise()


def moon_at(t: np.ndarray, model: ft.Model) -> tuple[np.ndarray, np.ndarray]:
    moon = ft.body_state("moon", t, model)
    return moon.r, moon.v


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def changes() -> dict[str, ft.Model]:
    return {
        "`Model()`": ft.Model(),
        "`Model.real()`": ft.Model.real(),
        "Almanac for DE440": ft.Model.precise(ephemeris="almanac"),
        "No Moon": ft.Model.precise(moon=False),
        "No Sun": ft.Model.precise(sun=False),
        "A round Earth": ft.Model.precise(earth_field=None, j2=False),
        "J2 for the Earth's field": ft.Model.precise(earth_field=None),
        "A round Moon": ft.Model.precise(moon_field=None),
        "`switch_frames`": ft.Model.precise(switch_frames=True),
        "EGM2008 to 70": ft.Model.precise(earth_field=ft.GravityField("egm2008", 70)),
        "GRGM900C to 100": ft.Model.precise(moon_field=ft.GravityField("grgm900c", 100)),
        "`Drag`": ft.Model.precise(forces=[ft.Drag(AREA)]),
        "`RadiationPressure`": ft.Model.precise(forces=[ft.RadiationPressure(AREA)]),
        "`Relativity`": ft.Model.precise(forces=[ft.Relativity()]),
    }


def coasts() -> dict[str, tuple[ft.State, float]]:
    cases = {
        f"`{name}`, 1 day": (ft.station(name).state(START, PRECISE), DAY)
        for name in ("leo", "geo", "l1", "llo")
    }
    gto = ft.Orbit(24481.0, 0.7223, np.radians(51.6), epoch=START)
    cases["Up to GEO, 5.3 h"] = gto.state(START), 19060.0
    # Flown back from 5,000 km over the Moon's far side, so that it passes there on the third day.
    r, v = moon_at(START + 3 * DAY, PRECISE)
    closest = ft.State(START + 3 * DAY, r + 6737.4 * unit(r), v - 1.5 * unit(v))
    cases["Lunar flyby, 6 days"] = ft.propagate(closest, -3 * DAY, model=PRECISE).final, 6 * DAY
    return cases


def path_of(start: ft.State, duration: float, model: ft.Model) -> np.ndarray:
    """km from the Earth. A low lunar orbit starts from, and is measured from, the model's Moon."""
    r, v = moon_at(start.t, model)
    true_r, true_v = moon_at(start.t, PRECISE)
    lunar = np.linalg.norm(start.r - true_r) < 2 * MOON_RADIUS
    if lunar:
        start = ft.State(start.t, start.r - true_r + r, start.v - true_v + v)
    path = []
    for _ in range(SAMPLES):
        flight = ft.propagate(start, duration / SAMPLES, model=model, rtol=1e-14, solver="dopri8")
        if not flight.ok:
            raise RuntimeError(flight.message)
        start = flight.final
        path.append(start.r - lunar * moon_at(start.t, model)[0])
    return np.array(path)


def shift(start: ft.State, duration: float, model: ft.Model) -> str:
    gaps = path_of(start, duration, model) - path_of(start, duration, PRECISE)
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
    gap = np.linalg.norm(moon_at(t, ft.Model())[0] - moon_at(t, PRECISE)[0], axis=1)
    rms = np.sqrt(np.mean(gap**2))
    print(
        f"\nThe Almanac's Moon from DE440's, 2026-28: {rms:.0f} km RMS, {gap.max():.0f} km at most"
    )


if __name__ == "__main__":
    main()
