"""What every command shares: its exit statuses, its remarks and its columns."""

import typer

DONE, FAILED, BAD_INPUT = 0, 1, 2


def tell(remark: str) -> None:
    """Print a line on standard error, which leaves standard output to the results."""
    typer.echo(remark, err=True)
