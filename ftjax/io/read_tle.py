"""Two-line element sets, as catalogues and bulletins publish them."""

import re
from collections.abc import Iterator

from ftjax.core.inputs import import_extra
from ftjax.io.craft import Craft
from ftjax.io.element_sets import ElementSet, require_sgp4_type, sgp4
from ftjax.io.time_systems import utc_days_to_seconds

_WIDTH = 69  # columns, of which the last is a checksum that some leave out
_LONGEST_NAME = 24
_ELEMENT_LINE = re.compile(r"[12]\s+[A-Z]?\d{1,5}[A-Z]?(\s|$)")
_ANGLE = r"[ \d]{3}\.\d{4}"
_POWER = r"(?:[-+ ][ \d]{5}[-+ ][ \d]|\d{5}-[1-9]\d)"
# The sgp4 package reads whatever stands in a column, and the checksum ignores letters.
_LAYOUT = {
    "1": re.compile(
        rf"1 [ \w][ \d]{{4}}[ A-Z] .{{8}} \d\d[ \d]{{3}}\.\d{{8}} [-+ 0]\.\d{{8}} "
        rf"{_POWER} {_POWER} [ \d] [ \d]{{4}}(\d(\s|$)|$)"
    ),
    "2": re.compile(
        rf"2 [ \w][ \d]{{4}} {_ANGLE} {_ANGLE} [ \d]{{7}} {_ANGLE} {_ANGLE} "
        rf"[ \d]\d\.\d{{8}}[ \d]{{5}}(\d(\s|$)|$)"
    ),
}
_SIZES = re.compile(r"(?: +-?\d+\.\d+){3,}")  # length, width and depth, then a magnitude
_END_MARK = re.compile(r"\W*(?:EX|N{4}|EOF|EOT|END\b.*)?\W*")

_Line = tuple[int, str]


def recognises(text: str) -> bool:
    """Whether `text` is meant as element sets."""
    return any(_ELEMENT_LINE.match(line.strip().upper()) for line in text.split("\n"))


def parse(text: str) -> list[ElementSet]:
    """The sets in `text`. Each may follow a line with its name; # starts a comment line."""
    stripped = (line.strip() for line in text.upper().replace("\xa0", " ").split("\n"))
    lines = [(n, line) for n, line in enumerate(stripped, 1) if line and line[0] != "#"]
    sets = list[ElementSet]()
    title = ""
    k = 0
    while k < len(lines):
        if not _holds_elements(lines[k][1]):
            title = lines[k][1].removeprefix("0 ")
            k = k + 1
            continue
        pair = lines[k : k + 2]
        first = pair[0][1]
        second = pair[-1][1]
        if first[0] == "2" or second[0] == "1" or not _holds_elements(second):
            del pair[1:]
        sets += _sets_of(title, pair)
        title = ""
        k = k + len(pair)
    if title and len(_name(title)) <= _LONGEST_NAME and not _END_MARK.fullmatch(title[:80]):
        fault = (
            f"it ends with {title!r} and no elements after that, so it is cut short. "
            "Fetch it again, or remove that line."
        )
        sets.append(ElementSet(Craft.catalogued("?", _name(title), title), fault=fault))
    return sets


def _holds_elements(line: str) -> bool:
    mostly_digits = len(line) >= _WIDTH - 1 and sum(map(str.isdigit, line)) > _WIDTH / 2
    return mostly_digits or bool(_ELEMENT_LINE.match(line))


def _name(title: str) -> str:
    sizes = _SIZES.search(title[:200])
    return title[: sizes.start()] if sizes else title


def _sets_of(title: str, pair: list[_Line]) -> Iterator[ElementSet]:
    """The set on these lines, or its fault for each craft that they name."""
    launch = pair[0][1][9:17].strip()
    century = "19" if launch[:2] >= "57" else "20"
    aliases = title, launch, f"{century}{launch[:2]}-{launch[2:]}"
    numbers = dict.fromkeys(line[2:7] for _, line in pair)
    crafts = [Craft.catalogued(number, _name(title), *aliases) for number in numbers]
    try:
        yield _element_set(crafts[0], pair[0], pair[1] if pair[1:] else (pair[0][0] + 1, ""))
    except ValueError as error:
        yield from (ElementSet(craft, fault=str(error)) for craft in crafts)


def _element_set(craft: Craft, *pair: _Line) -> ElementSet:
    (_, first), (number, second) = pair
    # One line of a pair that lacks a checksum has lost a column.
    width = _WIDTH - (len(first) == len(second) == _WIDTH - 1)
    for which, line in zip("12", pair, strict=True):
        _check_line(*line, which, width)
    if first[2:7] != second[2:7]:
        raise ValueError(
            f"line {number} is for satellite {second[2:7]}, and the line before it for "
            f"{first[2:7]}. Give both lines of one set."
        )
    require_sgp4_type(first[62], craft)
    powers = map(_one_digit_power, (first[44:52], first[53:61]))
    first = first[:44] + " ".join(powers) + first[61:]
    record = sgp4().Satrec.twoline2rv(first[:_WIDTH], second[:_WIDTH])
    epoch = utc_days_to_seconds(record.jdsatepoch, record.jdsatepochF)
    return ElementSet(craft, epoch, record, number=record.elnum)


def _one_digit_power(field: str) -> str:
    """The sgp4 package misreads an exponent of two digits, which takes the place of the sign."""
    if not field[0].isdigit():
        return field
    return f" {round(int(field[:5]) * 10.0 ** (9 - int(field[6:]))):05d}-9"


def _check_line(number: int, line: str, which: str, width: int) -> None:
    if not line.startswith(which) and (not line or _ELEMENT_LINE.match(line)):
        raise ValueError(
            f"line {which} of an element set is missing at line {number}, so it is cut short or "
            "garbled. Fetch it again."
        )
    if len(line) < width:
        raise ValueError(
            f"line {number} has {len(line)} columns where a TLE has {_WIDTH}, so it is cut short "
            "or has lost spaces. Fetch it again."
        )
    if not (line.isascii() and _LAYOUT[which].match(line)):
        raise ValueError(
            f"line {number} does not fit the columns of a TLE's line {which}, so it is garbled: "
            f"{line[:80]!r}. Fetch it again."
        )
    tally = import_extra("sgp4.io", "tle").compute_checksum(line)
    if width == _WIDTH and tally != int(line[_WIDTH - 1]):
        raise ValueError(
            f"line {number} has checksum {line[_WIDTH - 1]} but adds up to {tally}, so it is "
            "garbled. Fetch it again."
        )
