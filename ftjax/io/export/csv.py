"""A plan's flight as a table of states."""

import msgspec
import numpy as np

from ftjax.core.files import PathLike, replacing
from ftjax.core.time import Date
from ftjax.io.export.arcs import arcs_of
from ftjax.mission.flight import replay_of
from ftjax.mission.plan import Plan

_WHEN = "utc", "t_s", "leg", "phase"
_STATE = "x_km", "y_km", "z_km", "vx_km_s", "vy_km_s", "vz_km_s", "mass_kg"
_AT_ONCE = 256  # rows


def write_csv(
    plan: Plan, path: PathLike, *, step: float | None = None, start: Date | None = None
) -> None:
    """Write the states of `plan`'s flight, one to a row, atomically. They are `write_oem`'s.

    `step` is the most seconds between rows. By default they are denser where the ship turns fast.
    They begin at the departure, or at an earlier `start`.
    """
    arcs = arcs_of(replay_of(plan), step, start)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_WHEN + _STATE) + "\n")
        for arc, following in zip(arcs, [*arcs[1:], None], strict=True):
            # Where two arcs meet, the row is the later one's, so `phase` holds until the next row.
            shared = following is not None and following.epochs[0] == arc.epochs[-1]
            numbers = np.column_stack(arc.states)[: len(arc.epochs) - shared]
            row = f"{{}},{{}},{max(arc.leg, 0)},{arc.phase},{{}}\n"
            for k in range(0, len(numbers), _AT_ONCE):
                cells = map(_cells, np.hsplit(numbers[k : k + _AT_ONCE], [1]))
                file.writelines(map(row.format, arc.epochs[k : k + _AT_ONCE], *cells))


def _cells(rows: np.ndarray) -> list[str]:
    """Each row's numbers, exactly and between commas. JSON's are ten times as quick as `repr`."""
    return msgspec.json.encode(rows.tolist())[2:-2].decode().split("],[")
