"""Small CCSDS messages, element sets and Horizons tables, built as text for the reader's tests."""

import json
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
ROW = np.array([6503.514, 1239.647, -717.49, -0.87316, 8.74042, -4.191076])
KEYS = ("X", "Y", "Z", "X_DOT", "Y_DOT", "Z_DOT")
NOON = "2026-10-07T12:00:00"

# Vallado, Crawford, Hujsak and Kelso (2006), "Revisiting Spacetrack Report #3": two of its sets.
VANGUARD = (
    "1 00005U 58002B   00179.78495062  .00000023  00000-0  28098-4 0  4753\n"
    "2 00005  34.2682 348.7242 1859667 331.7664  19.3264 10.82419157413667\n"
)
MOLNIYA = (
    "1 08195U 75081A   06176.33215444  .00000099  00000-0  11873-3 0   813\n"
    "2 08195  64.1586 279.0717 6877146 264.7651  20.2257  2.00491383225656\n"
)


def minute(n):
    return f"2026-10-07T12:{n:02d}:00"


def metadata(**changes):
    usual = {"OBJECT_NAME": "TUG", "OBJECT_ID": "2026-001A", "CENTER_NAME": "EARTH"}
    return usual | {"REF_FRAME": "EME2000", "TIME_SYSTEM": "UTC"} | changes


def kvn(pairs):
    return "".join(f"{key} = {value}\n" for key, value in pairs.items())


def xml(pairs):
    return "".join(f"<{key}>{value}</{key}>\n" for key, value in pairs.items())


def header(kind):
    return kvn({f"CCSDS_{kind}_VERS": "2.0", "CREATION_DATE": NOON, "ORIGINATOR": "TEST"})


def vector(epoch, row):
    return {"EPOCH": epoch} | {key: f"{x:.10f}" for key, x in zip(KEYS, row, strict=True)}


def segment(minutes, shift=0.0, **changes):
    """An OEM segment whose state at minute n is ROW + n + shift."""
    span = {"START_TIME": minute(minutes[0]), "STOP_TIME": minute(minutes[-1])}
    lines = [" ".join(vector(minute(n), ROW + n + shift).values()) + "\n" for n in minutes]
    return f"META_START\n{kvn(metadata(**span | changes))}META_STOP\n{''.join(lines)}"


def oem(*segments):
    return header("OEM") + "".join(segments or [segment(range(4))])


def opm(epoch=NOON, row=ROW, tail="MASS = 1913.5 [kg]\n", **changes):
    return header("OPM") + kvn(metadata(**changes)) + kvn(vector(epoch, row)) + tail


def manoeuvre(ignition, duration):
    timing = {"MAN_EPOCH_IGNITION": ignition, "MAN_DURATION": duration, "MAN_DELTA_MASS": -1.0}
    return kvn(timing | {"MAN_REF_FRAME": "RTN", "MAN_DV_1": 0, "MAN_DV_2": 0.01, "MAN_DV_3": 0})


def xml_message(kind, meta, data):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<{kind} id="CCSDS_{kind.upper()}_VERS" version="2.0">\n'
        f"<header>\n{xml({'CREATION_DATE': NOON, 'ORIGINATOR': 'TEST'})}</header>\n"
        f"<body><segment>\n<metadata>\n{xml(meta)}</metadata>\n<data>\n{data}</data>\n"
        f"</segment></body>\n</{kind}>\n"
    )


def oem_xml():
    states = "".join(xml({"stateVector": xml(vector(minute(n), ROW + n))}) for n in range(4))
    return xml_message("oem", metadata(START_TIME=minute(0), STOP_TIME=minute(3)), states)


def opm_xml():
    blocks = {"stateVector": xml(vector(NOON, ROW)), "spacecraftParameters": xml({"MASS": 1913.5})}
    return xml_message("opm", metadata(), xml(blocks))


SGP4 = metadata(REF_FRAME="TEME", MEAN_ELEMENT_THEORY="SGP4", OBJECT_NAME="VANGUARD 1")
VANGUARD_MEANS = {
    "EPOCH": "2000-06-27T18:50:19.733568", "MEAN_MOTION": 10.82419157, "ECCENTRICITY": 0.1859667,
    "INCLINATION": 34.2682, "RA_OF_ASC_NODE": 348.7242, "ARG_OF_PERICENTER": 331.7664,
    "MEAN_ANOMALY": 19.3264, "EPHEMERIS_TYPE": 0, "NORAD_CAT_ID": 5, "BSTAR": 2.8098e-5,
    "MEAN_MOTION_DOT": 2.3e-7, "MEAN_MOTION_DDOT": 0,
}  # fmt: skip


def omm(**changes):
    return header("OMM") + kvn(SGP4 | VANGUARD_MEANS | changes)


def omm_xml():
    message = xml_message("omm", SGP4, xml({"meanElements": xml(VANGUARD_MEANS)}))
    declaration, _, rest = message.partition("\n")
    return f"{declaration}\n<ndm>\n{rest}</ndm>\n"


def omm_json(*changes):
    named = {"OBJECT_NAME": "VANGUARD 1", "DECAY_DATE": None} | VANGUARD_MEANS
    return json.dumps([named | each for each in changes or [{}]]) + "\n"


def omm_csv(delimiter=","):
    named = {"OBJECT_NAME": "VANGUARD 1"} | VANGUARD_MEANS
    return "".join(delimiter.join(map(str, row)) + "\n" for row in (named, named.values()))


VECTORS = ("X ", "Y ", "Z ", "VX", "VY", "VZ", "LT", "RG", "RR")
ELEMENTS = ("EC", "QR", "IN", "OM", "W ", "Tp", "N ", "MA", "TA", "A ", "AD", "PR")


def horizons(rows=(ROW, ROW + 1), csv=False, labels=True, scale="TDB", names=VECTORS, **changes):
    """A table as Horizons lays it out, with a row each minute from noon."""
    said = {
        "Target body name": "Tug (spacecraft) (-1024)        {source: tug_merged}",
        "Center body name": "Earth (399)                     {source: DE441}",
        "Center-site name": "BODY CENTER",
        "Output units": "KM-S",
        "Output type": "GEOMETRIC cartesian states",
        "Reference frame": "ICRF",
    } | {key.replace("_", " "): value for key, value in changes.items()}
    stars, threes = "*" * 79, range(0, len(names), 3)
    lines = [stars, *(f"{key:16}: {value}" for key, value in said.items()), stars]
    if csv:
        lines.append(f"  JD{scale},  Calendar Date ({scale}),  delta-T,  {',  '.join(names)},")
    else:
        lines += [f"JD{scale}", *("   " + "    ".join(names[k : k + 3]) for k in threes)]
    lines += [stars, "$$SOE"]
    for n, row in enumerate(rows):
        day, date = f"{2461321 + n / 1440:.9f}", f"A.D. 2026-Oct-07 12:{n:02d}:00.0000"
        cells = [f"{x: .15E}" for x in (*row, 0.02, 6660.0, 1.2)]
        if csv:
            lines.append(", ".join([day, date, "69.18", *cells]) + ",")
            continue
        cells = [f" {f'{name}=' * labels}{cell}" for name, cell in zip(names, cells, strict=True)]
        lines += [f"{day} = {date} {scale} ", *("".join(cells[k : k + 3]) for k in threes)]
    return "\n".join([*lines, "$$EOE\n"])


def saved(folder, text):
    path = folder / "craft.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
