"""Whether a file that ends on a number, with no line break, was cut inside it."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"[-+]?\d*(?:\.(?P<decimals>\d*))?(?:[ED][-+]?(?P<exponent>\d*))?", re.I)
_FINE = 9  # decimals that suffice where the format varies: a cut after them loses nothing of note


def require_whole_number(last: str, alike: Sequence[str], line: int) -> None:
    """Refuse a file's `last` word unless it is surely whole, since a cut number still parses.

    `alike` are the numbers that were written in the same format, if there are any.
    """
    if (own := _NUMBER.fullmatch(last)) and not _is_whole(own, alike):
        raise ValueError(
            f"it seems to stop in the middle of a number on line {line}, as if cut short. "
            "Fetch it again or, if it is whole, end that line with a line break."
        )


def _is_whole(own: re.Match[str], alike: Sequence[str]) -> bool:
    others = [match for word in alike if (match := _NUMBER.fullmatch(word))]
    exponents = [len(other["exponent"]) for other in others if other["exponent"]]
    if own["exponent"] is not None:
        return len(own["exponent"]) >= min(max(exponents, default=2), 2)
    if len(exponents) == len(others) or not own["decimals"]:
        return False
    decimals = {len(other["decimals"] or "") for other in others}
    fixed = len(decimals) == 1 and len(others) > 1
    return len(own["decimals"]) >= (max(decimals) if fixed else min(max(decimals), _FINE))
