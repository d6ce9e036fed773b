"""What every command shares: its exit statuses, its remarks and its columns."""

from collections.abc import Sequence

import typer

DONE, FAILED, BAD_INPUT = 0, 1, 2


def tell(remark: str) -> None:
    """Print a line on standard error, which leaves standard output to the results."""
    typer.echo(remark, err=True)


def columns(rows: Sequence[Sequence[str]], words: int) -> str:
    """`rows` as a table, whose first `words` columns are set left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * words + ">" * (len(widths) - words)
    line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(line.format(*row).rstrip() for row in rows)
