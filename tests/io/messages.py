"""Small CCSDS messages and element sets, built as text for the reader's tests."""

import numpy as np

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


def saved(folder, text):
    path = folder / "craft.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
