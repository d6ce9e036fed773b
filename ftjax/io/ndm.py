"""CCSDS navigation data messages, in key-value notation (KVN) or XML, as a list of segments."""

import dataclasses
import re
from xml.etree import ElementTree

from ftjax.core.truncation import require_whole_number
from ftjax.io.keywords import Keywords

STATE_UNITS = dict.fromkeys("XYZ", "km") | dict.fromkeys(("X_DOT", "Y_DOT", "Z_DOT"), "km/s")

MAX_BYTES = 200_000_000  # of a file of states: room for the most that a step gives, as XML

_VERSION = re.compile(r"^[^\S\n]*CCSDS_(\w+)_VERS[^\S\n]*=", re.IGNORECASE | re.MULTILINE)
_THIRD_COMPONENT = re.compile("Z|Z_DOT|MAN_DV_3")
_USED_NUMBER = re.compile(
    "[XYZ](_DOT)?|MASS|MAN_(DURATION|DV_[123])|BSTAR|NORAD_CAT_ID|MEAN_(MOTION|ANOMALY)"
    "|ECCENTRICITY|INCLINATION|RA_OF_ASC_NODE|ARG_OF_PERICENTER"
)
_KINDS = "OEM", "OPM", "OMM"


@dataclasses.dataclass
class MessagePart:
    """One segment of a message of this `kind`. An OEM's `rows` are a place and a line of text."""

    kind: str
    keys: Keywords = dataclasses.field(default_factory=Keywords)
    manoeuvres: list[Keywords] = dataclasses.field(default_factory=list)
    rows: list[tuple[int | str, str]] = dataclasses.field(default_factory=list)
    has_covariance: bool = False

    def add(self, key: str, value: str, place: str) -> None:
        """File a key under the segment, or under its latest manoeuvre."""
        if key == "MAN_EPOCH_IGNITION" or (key.startswith("MAN_") and not self.manoeuvres):
            self.manoeuvres.append(Keywords())
        if not key.startswith("USER_DEFINED"):
            (self.manoeuvres[-1] if key.startswith("MAN_") else self.keys).add(key, value, place)


def recognises(text: str) -> bool:
    """Whether `text` is meant as a CCSDS message."""
    return is_xml(text) or bool(_VERSION.search(text))


def parts_of(text: str) -> list[MessagePart]:
    """Every segment of every message in `text`."""
    parts = _from_xml(text) if is_xml(text) else _from_kvn(text)
    if not parts:
        raise ValueError("it is cut short or garbled, since it has no segment. Fetch it again.")
    return parts


def is_xml(text: str) -> bool:
    """Whether `text` is meant as XML."""
    return text.lstrip().startswith("<")


def _checked_kind(kind: str) -> str:
    if kind.upper() not in _KINDS:
        raise ValueError(f"it is a CCSDS {kind.upper():.40}. Give an OEM, an OPM or an OMM.")
    return kind.upper()


def _from_kvn(text: str) -> list[MessagePart]:
    lines = text.upper().split("\n")
    parts = list[MessagePart]()
    part = None
    closer = ""  # the word that ends the block that is open
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("COMMENT"):
            continue
        key, equals, value = line.partition("=")
        if line == closer:
            closer = ""
        elif closer == "COVARIANCE_STOP" and line != "META_START":
            continue
        elif (version := _VERSION.match(line)) and not closer:
            part = MessagePart(_checked_kind(version[1]))
            parts += [part] * (part.kind != "OEM")  # an OEM's header is no segment
        elif part is None:
            continue  # a title, as above a message that was pasted
        elif part.kind != "OEM" and equals:
            part.add(key.strip(), value, f"line {number}")
        elif part.kind == "OEM" and line == "META_START" and not closer:
            parts.append(part := MessagePart("OEM"))
            closer = "META_STOP"
        elif part.kind == "OEM" and equals and (closer or not _is_segment(part, parts)):
            part.add(key.strip(), value, f"line {number}")
        elif part.kind == "OEM" and not closer and _is_segment(part, parts):
            if line == "COVARIANCE_START":
                part.has_covariance = True
                closer = "COVARIANCE_STOP"
            else:
                part.rows.append((number, line))
        else:
            raise garbled(number, line)
    if closer:
        raise ValueError(f"it is cut short, since {closer} is missing. Fetch it again.")
    if not text[-1].isspace():
        _require_whole_last_line(lines)
    return parts


def garbled(place: int | str, line: str) -> ValueError:
    """The error for a `line` that has no meaning where it is. A number is that of the line."""
    where = f"line {place}" if isinstance(place, int) else place
    return ValueError(
        f"it is cut short or garbled at {where}: {line!r:.200}. Fetch it again, or correct it."
    )


def _is_segment(part: MessagePart, parts: list[MessagePart]) -> bool:
    return bool(parts) and part is parts[-1]


def is_used_number(key: str) -> bool:
    """Whether a reader takes a number from this key."""
    return bool(_USED_NUMBER.fullmatch(key))


def _require_whole_last_line(lines: list[str]) -> None:
    """Check a last number against the two components before it, if it ends a vector."""
    key, equals, value = map(str.strip, lines[-1].partition("="))
    if not equals and len(row := key.split()) == 7 and key[0].isdigit():
        require_whole_number(row[6], row[4:6], len(lines))
    elif equals and is_used_number(key):
        before = [line.partition("=")[2].strip() for line in lines[-9:-1] if "=" in line][-2:]
        require_whole_number(value, before if _THIRD_COMPONENT.fullmatch(key) else [], len(lines))


def xml_root(text: str) -> ElementTree.Element:
    """The outermost element of a message in XML."""
    if "<!ENTITY" in text:
        raise ValueError("it declares XML entities, which no CCSDS message does. Remove them.")
    try:
        return ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise ValueError(
            f"it is cut short or garbled ({error}). Fetch it again, or correct it."
        ) from None


def _from_xml(text: str) -> list[MessagePart]:
    root = xml_root(text)
    messages = (
        [element for element in root if tag_of(element) not in ("COMMENT", "MESSAGE_ID")]
        if tag_of(root) == "NDM"
        else [root]
    )
    parts: list[MessagePart] = []
    for message in messages:
        kind = _checked_kind(tag_of(message))
        segments = (element for element in message.iter() if tag_of(element) == "SEGMENT")
        dates = (element.text for element in message.iter() if tag_of(element) == "CREATION_DATE")
        created = next(dates, None) if kind == "OMM" else None
        for segment in segments:
            parts.append(part := _xml_part(kind, segment, f"segment {len(parts) + 1}"))
            if created:
                part.add("CREATION_DATE", created, "the header")
    return parts


def _xml_part(kind: str, segment: ElementTree.Element, place: str) -> MessagePart:
    part = MessagePart(kind)
    for block in (block for section in segment for block in section):
        if tag_of(block) in ("COVARIANCEMATRIX", "USERDEFINEDPARAMETERS", "COMMENT"):
            part.has_covariance |= tag_of(block) == "COVARIANCEMATRIX"
        elif kind == "OEM" and tag_of(block) == "STATEVECTOR":
            where = f"state {len(part.rows) + 1} of {place}"
            state = Keywords()
            _add_leaves(state, block, where)
            numbers = (repr(state.number(*field)).upper() for field in STATE_UNITS.items())
            part.rows.append((where, " ".join([state.text("EPOCH"), *numbers])))
        else:
            _add_leaves(part, block, place)
    return part


def _add_leaves(keys: MessagePart | Keywords, block: ElementTree.Element, place: str) -> None:
    for leaf in block if len(block) else [block]:
        if tag_of(leaf) != "COMMENT" and (leaf.text or "").strip():
            unit = f" [{leaf.get('units')}]" if leaf.get("units") else ""
            keys.add(tag_of(leaf), f"{leaf.text}{unit}", place)


def tag_of(element: ElementTree.Element) -> str:
    """Its name, in capitals and without a namespace."""
    return element.tag.rpartition("}")[2].upper()
