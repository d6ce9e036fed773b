"""Columns of cells as text: aligned for a terminal, or as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ftjax.core.time import iso_dates

_FORMULA = "=", "+", "-", "@"  # a spreadsheet would run text that starts so


def aligned(rows: Sequence[Sequence[str]], words: int) -> str:
    """`rows` as a table, whose first `words` columns are set left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * words + ">" * (len(widths) - words)
    line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(line.format(*row).rstrip() for row in rows)


def csv_text(columns: Mapping[str, Sequence[Any]]) -> str:
    """The `columns` under their names. NaN is blank, and text stays text in a spreadsheet."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return "'" * value.lstrip().startswith(_FORMULA) + value
        return "" if value != value else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(cell, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def utc_column(t: np.ndarray) -> list[str]:
    """Dates to the millisecond, with a blank for NaN."""
    known = np.isfinite(t)
    dates = iter(iso_dates(t[known], 3))
    return [next(dates) if own else "" for own in known]
