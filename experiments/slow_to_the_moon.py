"""What does more time save on the way to a low lunar orbit, beside Topputo's optima?

    python experiments/slow_to_the_moon.py

F. Topputo, "On optimal two-impulse Earth–Moon transfers in a four-body model", Celestial Mechanics
and Dynamical Astronomy 117 (2013). His model is planar and circular, and ours is the default.
"""

import numpy as np

import ftjax as ft
from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_RADIUS

TOPPUTO = {59: 3.855, 90: 3.774}  # km/s within so many days
DATES = ft.to_seconds("2026-10-07") + 457 * DAY * np.arange(6)


def ends_on(date: float) -> tuple[ft.Orbit, ft.Orbit]:
    """Circles at 167 km over the Earth and 100 km over the Moon, in any planes."""
    anywhere = {"epoch": date, "free": ("i", "raan", "nu")}
    return (
        ft.Orbit(EARTH_RADIUS + 167, **anywhere),
        ft.Orbit(MOON_RADIUS + 100, body="moon", **anywhere),
    )


if __name__ == "__main__":
    print("| Days allowed | Minimum | Median | Maximum | Topputo |\n|---|---|---|---|---|")
    for days, published in TOPPUTO.items():
        limits = {"ship": ft.Ship(thrust=1e7), "max_flight": days * DAY}
        costs = [ft.plan(*ends_on(date), date, **limits).dv for date in DATES]
        cells = (f"{cost:.3f}" for cost in (*np.percentile(costs, [0, 50, 100]), published))
        print(f"| {days} | {' | '.join(cells)} |")
