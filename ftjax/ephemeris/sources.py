"""The ephemerides that a model can name."""

import functools
import os
from pathlib import Path

from ftjax.core.files import PathLike, before_reading
from ftjax.core.inputs import as_choice
from ftjax.core.process import require_working_jax
from ftjax.ephemeris import almanac, de440, spk
from ftjax.ephemeris.table import EphemerisTable, as_table, fit_table
from ftjax.runtime.kernel import on_cpu

EPHEMERIDES = ("almanac", "de440")


def as_ephemeris(source: PathLike) -> str:
    """One of `EPHEMERIDES` in any letter case, or else the path of an SPK file."""
    name = os.fspath(source) if isinstance(source, os.PathLike) else str(source)
    if name.lower() not in EPHEMERIDES and os.path.isfile(name):
        before_reading.get()(Path(name))
        return name
    if Path(name).suffix:
        raise ValueError(f"ephemeris is {name!r}, and there is no such file. Check the path.")
    return as_choice("ephemeris", name, EPHEMERIDES)


def load_table(source: str, body: str) -> EphemerisTable:
    """The path of a body of `spk.NAIF_IDS` about the Earth. The Almanac has no barycentres."""
    require_working_jax()
    return _table(source, body, on_cpu(), last_change(source))


def last_change(source: str) -> int:
    """The SPK file's modification time, which tells it from an older one at the same path."""
    try:
        return 0 if source in EPHEMERIDES else os.stat(source).st_mtime_ns
    except OSError as error:
        raise ValueError(f"Cannot use {source} as an SPK ephemeris: {error.strerror}.") from None


@functools.lru_cache(maxsize=8)
def _table(source: str, body: str, _on_cpu: bool, _changed: int) -> EphemerisTable:
    """One copy for each kind of device, so that no call carries a table across."""
    if source == "almanac":
        return fit_table({"moon": almanac.moon_position, "sun": almanac.sun_position}[body])
    if source == "de440":
        return as_table(de440.coefficients_of(body))
    with spk.open_kernel(source) as kernel:
        ids = spk.NAIF_IDS[body], spk.NAIF_IDS["earth"]
        return fit_table(functools.partial(spk.relative_position, kernel, *ids))
