"""A progress bar on stderr, for runs that last long enough to need one."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

QUIET_SECONDS = 1.0
_outermost = threading.Lock()


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. Only the outermost run draws, and only on a terminal."""
    if not _outermost.acquire(blocking=False):
        yield lambda steps: None
        return
    started, done = time.monotonic(), 0
    bar: Progress | None = None

    def advance(steps: int) -> None:
        nonlocal bar, done
        done += steps
        if bar is None and time.monotonic() - started > QUIET_SECONDS:
            console = Console(stderr=True)
            bar = Progress(
                console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
            )
            bar.add_task(escape(description), total=total)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None and not bar.disable:
            bar.stop()
        _outermost.release()
