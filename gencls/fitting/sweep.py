"""Starting each fit of a sweep of λ from the answer to the last, where the loss is convex."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gencls.result import Params

LAST_ANSWER: ContextVar[Params | None] = ContextVar("last_answer", default=None)


@contextmanager
def sweeping(last_answer: Params) -> Iterator[None]:
    """A lasso that is fitted within starts from these parameters, in working units, and replaces them.

    They must be empty, or from the same model and rows.
    """
    token = LAST_ANSWER.set(last_answer)
    try:
        yield
    finally:
        LAST_ANSWER.reset(token)
