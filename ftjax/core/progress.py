"""A progress bar on standard error, for runs that turn out to be long."""

import contextlib
import contextvars
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 1.0  # seconds before the bar appears
_inside = contextvars.ContextVar("inside a bar", default=False)


@contextlib.contextmanager
def progress_bar(label: str, total: float, show: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much more of `total` is done."""
    from rich.console import Console  # here, since most programs never show a bar
    from rich.progress import Progress

    console = Console(stderr=True)
    # Show one bar at a time: the outermost, which covers the whole job.
    drawn = show and not _inside.get() and (console.is_terminal or console.is_jupyter)
    bar = Progress(console=console, transient=True, disable=not drawn, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    began = time.monotonic()

    def advance(amount: float) -> None:
        bar.advance(task, amount)
        if time.monotonic() - began > _PATIENCE:
            bar.start()

    outer = _inside.set(True)
    try:
        yield advance
    finally:
        _inside.reset(outer)
        if bar.live.is_started:
            bar.stop()


def counted(label: str, items: Sequence[T], show: bool = True) -> Iterator[T]:
    """`items` in turn, with a bar if there are several."""
    if len(items) < 2:
        yield from items
        return
    with progress_bar(label, len(items), show) as advance:
        for item in items:
            yield item
            advance(1)
