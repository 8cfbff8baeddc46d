"""Messages that keep their facts. As text they are in Python's terms; the command has its own."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from string import Formatter
from typing import LiteralString, Self


@dataclass(frozen=True)
class Setting:
    """An argument, perhaps with a value, or several to choose from."""

    name: str
    values: tuple[object, ...] = ()

    def __str__(self) -> str:
        return self.name + "=" * bool(self.values) + " or ".join(map(repr, self.values))


@dataclass(frozen=True)
class Wording:
    """What is put differently on the command line, such as a piece of advice."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


class ModelName(str):
    """The name of an estimator's class."""


class Column(str):
    """Its quoted name, or its position if it has none."""


@dataclass(frozen=True)
class Row:
    """Counted from 0. It reads " in row 3", or as a subject "Row 3 of X"."""

    position: int
    is_subject: bool = False
    is_of_test_set: bool = False

    def __str__(self) -> str:
        return f"Row {self.position} of X" if self.is_subject else f" in row {self.position}"


Part = str | Setting | Wording | Row
_TABLES = {"X": Wording("X", "the data"), "y": Wording("y", "the target")}


class Message(str):
    """Text that knows its `parts`. An f-string or `+` drops them, so nest messages here or in `say`."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        message.parts = tuple(one for part in nested for one in part)
        return message


class AboutTheData(Message):
    """A warning that any fit to these rows would give, and that a study therefore gives only once."""


def say(template: LiteralString, /, *values: object, **settings: object) -> Message:
    """Like `str.format`, but `{X}` is the data, `{y}` the target, and any other name a setting.

    A keyword gives a setting its value, or a tuple of them. Users' own words go in `values`, for each `{}`.
    """
    formatter, remaining, parts = Formatter(), iter(values), list[Part]()
    for text, name, spec, conversion in formatter.parse(template):
        parts.append(text)
        if name:
            given = settings.get(name, ())
            parts.append(_TABLES.get(name) or Setting(name, given if isinstance(given, tuple) else (given,)))
        elif name is not None:
            value = formatter.convert_field(next(remaining), conversion)
            parts.append(value if isinstance(value, Part) and not spec else format(value, spec or ""))
    return Message(*parts)


def message_of(problem: BaseException | str) -> str:
    """What an error or warning says, with its facts if it has any."""
    if isinstance(problem, str):
        return problem
    return problem.args[0] if problem.args and isinstance(problem.args[0], Message) else str(problem)


def with_rows(message: str, renamed: Callable[[Row], Row]) -> Message:
    return Message(*(renamed(part) if isinstance(part, Row) else part for part in Message(message).parts))


READERS_TERMS: ContextVar[Callable[[str], str]] = ContextVar("readers_terms", default=str)
"""How a message is put when it goes into a result, such as a study's notes. The command sets its own."""


def for_reader(problem: BaseException | str) -> str:
    return READERS_TERMS.get()(message_of(problem))
