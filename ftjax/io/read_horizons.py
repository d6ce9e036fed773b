"""A table of vectors or elements from JPL's Horizons, with labels or without, or as CSV."""

import re

import numpy as np

from ftjax.core.constants import AU, DAY
from ftjax.io import frames
from ftjax.io.centres import centre_named, to_earth
from ftjax.io.craft import Craft
from ftjax.io.keywords import NUMBER
from ftjax.io.ndm import garbled
from ftjax.io.segments import Segment
from ftjax.io.time_systems import epochs_to_seconds
from ftjax.runtime.devices import on_host
from ftjax.twobody.elements import Elements, state_from_elements

_START = "$$SOE"
_END = "$$EOE"
_UNITS = {"KM-S": (1.0, 1.0), "KM-D": (1.0, 1 / DAY), "AU-D": (AU, AU / DAY)}
_GM_UNITS = {"KM^3/S^2": 1.0, "KM^3/D^2": DAY**-2, "AU^3/D^2": AU**3 / DAY**2}
_VECTORS = "GEOMETRIC CARTESIAN"
_ELEMENTS = "GEOMETRIC OSCULATING"
_COLUMNS = {
    _VECTORS: ["X", "Y", "Z", "VX", "VY", "VZ"],
    _ELEMENTS: ["QR", "EC", "IN", "OM", "W", "TA"],
}
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]

_SPACED = str.maketrans(',;"', "   ")  # whichever separator a spreadsheet has used
_RECORD = re.compile(
    r"(?:\d{7}\.\d+ ?=? ?)?A\.D\. (\d{4})-([A-Z]{3})-(\d\d) (\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?: \(?(?:TDB|TT|UTC?|CT)(?: ?\))?)?(?: \[DEL_T=[^]]*\])?"
)
_SCALE = re.compile(r"\bJD(TDB|TT|UT|CT)\b|CALENDAR DATE \((TDB|TT|UT|CT) ?\)")
_SCALES = {"TDB": "TDB", "CT": "TDB", "TT": "TT", "UT": "UTC"}


def recognises(text: str) -> bool:
    """Whether `text` is meant as Horizons's output."""
    return bool(re.search(r"\$\$SOE|Target body name ?:", text, re.IGNORECASE))


def parse(text: str, ephemeris: str) -> list[Segment]:
    """One segment per table in `text`. `ephemeris` places one that is not about the Earth."""
    lines = [" ".join(line.split()) for line in text.upper().translate(_SPACED).split("\n")]
    marks = [k for k, line in enumerate(lines) if line.startswith((_START, _END))]
    found = [lines[k][:5] for k in marks]
    if not marks or found != [_START, _END] * (len(marks) // 2):
        raise ValueError(
            f"it is from Horizons, and has no whole table from {_START} to {_END}, so it is cut "
            "short or the query failed. Fetch it again."
        )
    spans = zip([0, *marks[1::2]], marks[::2], marks[1::2], strict=False)
    return [
        _segment(lines[top:start], list(enumerate(lines[start + 1 : end], start + 2)), ephemeris)
        for top, start, end in spans
    ]


def _segment(header: list[str], rows: list[tuple[int, str]], ephemeris: str) -> Segment:
    entries = {key.strip(): value.strip() for key, _, value in (h.partition(":") for h in header)}
    if (kind := " ".join(_entry(entries, "Output type").split()[:2])) not in _COLUMNS:
        raise _unsupported(entries, "Output type", "elements, or vectors with VEC_CORR=NONE")
    if (units := _UNITS.get(_entry(entries, "Output units").partition(" ")[0])) is None:
        raise _unsupported(entries, "Output units", ", ".join(_UNITS))
    centre = centre_named(_body(_entry(entries, "Center body name"))[0])
    if centre is None:
        raise _unsupported(entries, "Center body name", "the centre 500@399, @301, @10, @3 or @0")
    if not _entry(entries, "Center-site name").startswith(("BODY CENTER", "GEOCENTRIC")):
        raise _unsupported(entries, "Center-site name", "the body's centre, as in 500@399")

    names, scale = _columns(header, _COLUMNS[kind])
    epochs, y = _rows(rows, names, _COLUMNS[kind])
    t = epochs_to_seconds(epochs, scale)
    y = y * np.repeat(units, 3) if kind == _VECTORS else _from_elements(_gm(entries), y, units[0])
    y = frames.to_j2000("ecliptic" if _is_ecliptic(entries) else "j2000", t, y)
    order = np.argsort(t)
    t = t[order]
    y = to_earth(centre, t, y[order], ephemeris)
    id_, name = _body(_entry(entries, "Target body name"))
    craft = Craft.named(id_, name)._replace(aliases=(name.partition(" (")[0],))
    return Segment(craft, t, y, t[0], t[-1])


def _gm(entries: dict[str, str]) -> float:
    """The km³/s² that the elements were taken with. Older tables name them otherwise."""
    key = "System GM" if "SYSTEM GM" in entries else "Keplerian GM"
    number, _, unit = _entry(entries, key).partition(" ")
    if not re.fullmatch(NUMBER, number, re.ASCII) or unit not in _GM_UNITS or float(number) <= 0:
        raise _unsupported(entries, key, "the table again")
    return float(number) * _GM_UNITS[unit]


def _from_elements(gm: float, rows: np.ndarray, km: float) -> np.ndarray:
    """Rows of km and km/s. The size comes from the periapsis (in units of `km`), for any conic."""
    periapsis, e = rows[:, :2].T
    i, raan, argp, nu = np.radians(rows[:, 2:].T)
    elements = Elements(km * periapsis * (1 + e), e=e, i=i, raan=raan, argp=argp, nu=nu)
    with on_host():
        y = np.hstack(state_from_elements(gm, elements))
    if not np.isfinite(y).all():
        raise ValueError("it has elements that give no state. Fetch it again.")
    return y


def _entry(entries: dict[str, str], key: str) -> str:
    if key.upper() not in entries:
        raise ValueError(
            f"it has no line {key!r}. Save the whole of a table (EPHEM_TYPE=VECTORS or ELEMENTS), "
            "with its header."
        )
    return entries[key.upper()]


def _unsupported(entries: dict[str, str], key: str, wanted: str) -> ValueError:
    given = entries[key.upper()].partition("{")[0].strip()
    return ValueError(f"its {key} is {given:.80}. Ask Horizons for {wanted}.")


def _body(line: str) -> tuple[str, str]:
    """The id and the name, as in "Orion (spacecraft) (-1024) {source: ...}"."""
    label = line.partition("{")[0].strip()
    name, bracket, id_ = label.rpartition("(")
    return (id_.partition(")")[0], name.strip()) if bracket else ("", label)


def _is_ecliptic(entries: dict[str, str]) -> bool:
    """Whether the table is in the ecliptic. Until 2020 the plane had a line of its own."""
    frame = _entry(entries, "Reference frame")
    key = next((k for k in ("COORDINATE SYSTM", "COORDINATE SYSTEM") if k in entries), None)
    if key is None and frame.startswith(("ICRF", "ECLIPTIC OF J2000")):
        return frame.startswith("ECLIPTIC")
    if key and frame.startswith("ICRF") and "REFERENCE EPOCH" in entries[key]:
        return entries[key].startswith("ECLIPTIC")
    bad_key = key if key and frame.startswith("ICRF") else "Reference frame"
    raise _unsupported(entries, bad_key, "the ICRF, or the ecliptic of J2000")


def _columns(header: list[str], wanted: list[str]) -> tuple[list[str], str]:
    """The names of the numbers that follow a date, and the dates' time system."""
    for k in reversed(range(len(header))):
        if scale := _SCALE.search(header[k]):
            legend = re.sub(r"CALENDAR DATE \([^)]*\)|\bJD\w+|\*", " ", " ".join(header[k:]))
            names = legend.split()
            if lacking := [name for name in wanted if name not in names]:
                raise ValueError(
                    f"its table lacks positions or velocities, with no {', '.join(lacking)}. "
                    "Ask Horizons for EPHEM_TYPE=VECTORS and VEC_TABLE=2."
                )
            return names, _SCALES[scale[1] or scale[2]]
    raise ValueError("it does not name its columns and their time scale. Save it with its header.")


def _rows(
    lines: list[tuple[int, str]], names: list[str], wanted: list[str]
) -> tuple[list[str], np.ndarray]:
    records: list[tuple[int, str, list[str]]] = []
    for number, line in lines:
        if match := _RECORD.match(line):
            year, month, day, clock = match.groups()
            if month not in _MONTHS:
                raise garbled(number, line)
            seconds = ":00" * (clock.count(":") == 1)
            date = f"{year}-{_MONTHS.index(month) + 1:02d}-{day}"
            records.append((number, f"{date}T{clock}{seconds}", []))
        cells = re.sub(r"\b[A-Z_]+ ?=", " ", line[match.end() if match else 0 :]).split()
        if cells and not records:
            raise garbled(number, line)
        if cells:
            records[-1][2].extend(cells)
    if not records:
        raise ValueError("its table has no states. Ask Horizons for a span that it covers.")
    for number, _, cells in records:
        if len(cells) != len(names):
            raise ValueError(
                f"the state at line {number} has {len(cells)} numbers for {len(names)} columns. "
                "Fetch it again."
            )
        cells[:] = [cells[names.index(name)] for name in wanted]
        if not all(re.fullmatch(NUMBER, cell, re.ASCII) for cell in cells):
            raise garbled(number, " ".join(cells))
    y = np.array([cells for *_, cells in records], float)
    if not np.isfinite(y).all():
        raise ValueError("it has a state that is not finite. Fetch it again.")
    return [epoch for _, epoch, _ in records], y
