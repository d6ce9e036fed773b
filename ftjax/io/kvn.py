"""Tidying and checking CCSDS key-value text, where the parser is too strict or too trusting."""

import re

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?"
_USED_NUMBER = re.compile(r"([XYZ]|[XYZ]_DOT|MASS)\s*=\s*(.*?)\s*(?:\[.*\])?")


def tidy(text: str) -> str:
    """`text` in the letter case and spacing that the standard asks for, line for line."""
    lines = [" ".join(line.split()) for line in text.upper().split("\n")]
    _check_numbers(lines)
    if not text[-1].isspace() and _ends_inside_a_number(lines):
        raise ValueError(
            f"it seems to stop in the middle of a number on line {len(lines)}, as if cut short. "
            "Fetch it again or, if it is whole, end that line with a line break."
        )
    return re.sub(r"\[.*\]", lambda units: units[0].lower(), "\n".join(lines) + "\n")


def _check_numbers(lines: list[str]) -> None:
    """The parser keeps the last of a repeated key, and blames a bad number on the next key."""
    seen: set[str] = set()
    for number, line in enumerate(lines, 1):
        if line.startswith("CCSDS_"):
            seen.clear()
        elif match := _USED_NUMBER.fullmatch(line):
            key, value = match.groups()
            if key in seen:
                raise ValueError(f"line {number} gives {key} a second time. Keep only one.")
            if not re.fullmatch(_NUMBER, value):
                raise ValueError(
                    f"line {number} gives {key} as {value!r}. Write a number, as in -1234.5."
                )
            seen.add(key)


def _ends_inside_a_number(lines: list[str]) -> bool:
    """A cut number still parses. A velocity then has fewer digits than the two before it."""
    if lines[-1].startswith("Z_DOT"):
        numbers = [line.rpartition("=")[2].partition("[")[0] for line in lines[-3:]]
    elif lines[-1][0].isdigit():
        numbers = lines[-1].split()[4:7]
    else:
        return bool(re.fullmatch(r"MASS ?= ?\d+", lines[-1]))
    digits = [len(number.strip().partition(".")[2]) for number in numbers]
    return len(digits) == 3 and digits[0] == digits[1] > max(digits[2], 3)
