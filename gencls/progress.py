"""A progress bar on stderr, for runs that last long enough to need one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

QUIET_SECONDS = 1.0
_outermost = threading.Lock()


class Advance(Protocol):
    def __call__(self, steps: int, now: str = "", /) -> None:
        """`now` says what is being worked on."""


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    """Yield `advance(steps)`. Only the outermost run draws, and only on a terminal."""
    if not _outermost.acquire(blocking=False):
        yield lambda steps, now="": None
        return
    started, done, label, lock = time.monotonic(), 0, description, threading.Lock()
    bar: Progress | None = None

    def advance(steps: int, now: str = "") -> None:
        with lock:
            show(steps, now)

    def show(steps: int, now: str) -> None:
        nonlocal bar, done, label
        done, label = done + steps, f"{description} {now}" if now else label
        if bar is None and time.monotonic() - started > QUIET_SECONDS:
            console = Console(stderr=True)
            bar = Progress(
                console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
            )
            bar.add_task(escape(description), total=total)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, description=escape(label))

    try:
        yield advance
    finally:
        if bar is not None and not bar.disable:
            bar.stop()
        _outermost.release()
