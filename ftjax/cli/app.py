"""The commands put together, and every failure turned into one line and an exit status."""

import contextvars
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import ftjax
from ftjax.cli.compiling import compilation_cached
from ftjax.cli.events import events
from ftjax.cli.export import export
from ftjax.cli.fly import fly
from ftjax.cli.front import front
from ftjax.cli.groups import with_flag_groups
from ftjax.cli.operations import avoid, maintain
from ftjax.cli.outputs import ClashError
from ftjax.cli.plan import plan
from ftjax.cli.report import report
from ftjax.cli.stations import stations
from ftjax.cli.terminal import BAD_INPUT, DONE, tell
from ftjax.cli.windows import windows


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, by default the process's own, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        gc.freeze()  # or the collector walks all of JAX's modules, most of all as the process ends
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every terminal can encode Δ
    try:
        run = contextvars.copy_context().run
        return run(_command(), arguments or ["--help"], "ftjax", standalone_mode=False) or DONE
    except (typer.TyperException, ClashError, ValueError, OSError, ImportError) as error:
        tell(f"ftjax: {' '.join(_explained(error).split())}")
        return BAD_INPUT


def _command() -> typer.core.TyperGroup:
    app = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_ftjax)
    for command in (plan, windows, front, avoid, maintain, fly, export, events, report, stations):
        app.command()(with_flag_groups(command))
    return typer.main.get_group(app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"ftjax {ftjax.__version__}")
        raise typer.Exit


def _ftjax(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Plan finite-burn flights between stations about the Earth and the Moon.

    Exit status: 0 done, 1 no route, no docking or too small a tank, 2 bad input.
    FTJAX_CACHE_DIR moves the compilation cache.

    Examples:
      ftjax stations
      ftjax plan leo geo --date 2026-10-07 --cargo 5000 -o plan.json
      ftjax fly plan.json --plot flight.png
      ftjax export plan.json --oem plan.oem
      ftjax windows leo llo --start 2026-10-07 --days 90
    """
    context.with_resource(compilation_cached())


def _explained(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "ftjax")
        return f"{error.format_message().rstrip('.')} (see '{command} --help')."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path and the disk."
    return str(error)
