"""Gravity field files in the format of the International Centre for Global Earth Models."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from ftjax.core.truncation import require_whole_number

_LONGEST_LINE = 10_000  # characters
_MOST_HEADER_LINES = 10_000
_STATIC = "gfc", "gfct"
_CHANGES = "trnd", "dot", "acos", "asin"  # in time, which a static field leaves out
_NORMS = "fully_normalized", "unnormalized"
_LARGEST_TERM = 1e-3  # twice the Earth's C20, which is the largest of either body
_NOT_A_BODY = "Give a body's whole gravity field, not a topography or the potential of one."

_Lines = Iterator[tuple[int, str]]


class Coefficients(NamedTuple):
    """A field's `gm` (km³/s²), `radius` (km), and normalised C and S by degree and order."""

    name: str
    gm: float
    radius: float
    cosines: np.ndarray
    sines: np.ndarray


def read_icgem(file: TextIO, degree: int) -> Coefficients:
    """The terms from degree 2 to `degree`. Those that the file skips are zero.

    A term that varies in time has its value at its reference epoch, the latest if it has several.
    """
    lines = enumerate(iter(lambda: file.readline(_LONGEST_LINE).lower(), ""), start=1)
    header = _header(lines)
    if not (product := header.get("product_type", "gravity")).startswith("gravity"):
        raise ValueError(f"its product_type is {product!r:.40}. {_NOT_A_BODY}")
    gm, radius, highest = (
        _size(header, key) for key in ("gravity_constant", "radius", "max_degree")
    )
    if (norm := header.get("norm", _NORMS[0]).replace("ised", "ized")) not in _NORMS:
        raise ValueError(f"its norm is {norm!r:.40}. Give a field that is {' or '.join(_NORMS)}.")
    if degree > highest:
        raise ValueError(f"degree is {degree}, and it ends at {highest:g}. Ask for no more.")
    terms = _terms(lines, degree, header.get("format") == "icgem2.0")
    if norm == "unnormalized":
        n, m = np.tril_indices(degree + 1)
        factorials = np.array([math.lgamma(k + 1) for k in range(2 * degree + 1)])
        root = np.exp(np.minimum(0.5 * (factorials[n + m] - factorials[n - m]), 700.0))
        terms[:, n, m] *= root / np.sqrt((2 - (m == 0)) * (2 * n + 1))
    if (sizes := np.abs(terms).max(axis=0)).max() > _LARGEST_TERM:
        at = np.unravel_index(sizes.argmax(), sizes.shape)
        raise ValueError(
            f"its term of degree {at[0]}, order {at[1]} has a size of {sizes.max():.3g}, and none "
            f"of the Earth's or the Moon's is over {_LARGEST_TERM:g}. {_NOT_A_BODY}"
        )
    return Coefficients(header.get("modelname", ""), gm / 1e9, radius / 1e3, *terms)


def _header(lines: _Lines) -> dict[str, str]:
    header: dict[str, str] = {}
    for number, text in lines:
        words = text.split()
        if words and words[0].startswith("end_of_head"):
            return header
        if number > _MOST_HEADER_LINES:
            break
        if words and words[0].startswith("begin_of_head"):
            header.clear()  # what came before is prose
        elif len(words) > 1:
            key = "gravity_constant" if words[0].endswith("gravity_constant") else words[0]
            header[key] = words[1]
    raise ValueError("it has no end_of_head line. Give a gravity field in ICGEM's .gfc format.")


def _size(header: dict[str, str], key: str) -> float:
    try:
        if (size := _number(header[key])) > 0:
            return size
    except (KeyError, ValueError):
        pass
    raise ValueError(f"its header has no {key} above zero. Add that line, in SI units.")


def _number(word: str) -> float:
    if not math.isfinite(number := float(word.replace("d", "e"))):  # Fortran's exponent
        raise ValueError(word)
    return number


def _terms(lines: _Lines, degree: int, in_spans: bool) -> np.ndarray:
    terms = np.zeros((2, degree + 1, degree + 1))
    epochs = dict[tuple[int, int], float]()
    wanted = (degree + 1) * (degree + 2) // 2 - 3
    reached = 0, 0
    central = 1.0
    for number, text in lines:
        words = text.split()
        if not words or words[0] in _CHANGES or words[0].startswith("#"):
            continue
        try:
            n, m = int(words[1]), int(words[2])
            if words[0] not in _STATIC or not 0 <= m <= n:
                raise ValueError(words)
            reached = max(reached[0], n), max(reached[1], m)
            central = _number(words[3]) if n == 0 else central
            if n > degree and len(epochs) == wanted and not in_spans:
                break  # the rest of a large file would take seconds
            if not 2 <= n <= degree:
                continue
            values = _number(words[3]), _number(words[4]) if m else 0.0
            epoch = _number(words[-2]) if in_spans and words[0] == "gfct" else 0.0
        except (IndexError, ValueError):
            raise ValueError(
                f"line {number} is {' '.join(words)!r:.80}. Write a term as: gfc degree order C S."
            ) from None
        if len(words) <= 5 and not text[-1].isspace():
            require_whole_number(words[-1], words[3:-1], number)
        if epochs.get((n, m)) == epoch and values != tuple(terms[:, n, m]):
            raise ValueError(f"line {number} gives degree {n}, order {m} again. Keep one of them.")
        if epoch >= epochs.get((n, m), 0.0):
            terms[:, n, m] = values
            epochs[n, m] = epoch
    # Some archives write zero for the term that GM stands for.
    if central and abs(central - 1) > _LARGEST_TERM:
        raise ValueError(f"its term of degree 0 is {central:g}, and not 1. {_NOT_A_BODY}")
    # Whether rows go by degree or by order, every wanted term comes before one of such an order.
    if reached[1] < degree:
        raise ValueError(
            f"it stops at degree {reached[0]} and order {reached[1]}, short of {degree}, as if "
            f"cut. Fetch the whole file or, if the rest is zero, add: gfc {degree} {degree} 0 0"
        )
    return terms
