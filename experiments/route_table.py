"""What does each route cost, beside Free Trader's published figures? Prints a Markdown table.

    python experiments/route_table.py

All leave from 2026-10-07 with 5 t of cargo, in `ft.Model()`, which is the model of
those figures. Free Trader is by Luke Steuber.
"""

import itertools

import ftjax as ft

DAY = 86400.0
DATE = ft.to_seconds("2026-10-07")
GIVEN = {"ship": ft.Ship(cargo=5000), "model": ft.Model()}

# km/s, and days from the date to the dock. Its days are rounded, so a tenth is added below.
FREE_TRADER = {
    ("leo", "polar"): (6.040, 0.84),
    ("leo", "geo"): (4.815, 0.33),
    ("leo", "l1"): (4.036, 18.5),
    ("leo", "llo"): (4.393, 18.9),
    ("polar", "geo"): (5.978, 0.32),
    ("polar", "llo"): (4.255, 5.6),
    ("geo", "leo"): (4.790, 0.53),
    ("geo", "l1"): (1.577, 29.1),
    ("geo", "llo"): (3.539, 29.4),
    ("l1", "leo"): (4.015, 9.9),
    ("l1", "geo"): (1.966, 7.7),
    ("l1", "llo"): (0.851, 4.0),
    ("llo", "leo"): (4.942, 9.9),
    ("llo", "geo"): (2.904, 22.8),
    ("llo", "l1"): (0.939, 2.0),
}


def row(origin: str, target: str) -> str:
    plan = ft.plan(origin, target, DATE, **GIVEN)
    days = f"{plan.wait / DAY:.1f} | {(plan.arrive - plan.depart) / DAY:.2f}"
    beside = " | "
    if (origin, target) in FREE_TRADER:
        dv, taken = FREE_TRADER[origin, target]
        hurried = ft.plan(origin, target, DATE, arrive_by=DATE + (taken + 0.1) * DAY, **GIVEN)
        beside = f"{dv:.3f} | {hurried.dv:.3f}"
    return f"| {origin} | {target} | {plan.dv:.3f} | {len(plan.burns)} | {days} | {beside} |"


if __name__ == "__main__":
    print("| From | To | Δv | Burns | Wait (d) | Flight (d) | Free Trader's Δv | Ours, no later |")
    print("|---" * 8 + "|")
    for pair in itertools.permutations(["leo", "polar", "geo", "l1", "llo"], 2):
        print(row(*pair))
