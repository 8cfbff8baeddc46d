"""The library's messages in the command's terms: options for arguments, and lines for rows from 0."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from gencls.cli.options import ESTIMATORS, flag
from gencls.messages import READERS_TERMS, Column, Message, ModelName, Part, Row, Setting, Wording, message_of

# Any other setting has an option of its own name.
_OPTIONS = {
    "n_components": "components",
    "max_iter": "steps",
    "random_state": "seed",
    "sample_weight": "weight",
    "groups": "group",
    "families": "family",
    "priors": "prior",
}
_MODELS = {name: model for model, name in ESTIMATORS.items()}


class Lines(NamedTuple):
    """Where rows came from: `place` is like "data.csv, line", and `line_of` takes a row from 0."""

    place: str
    line_of: Callable[[int], int]


@dataclass(frozen=True)
class Terms:
    """`columns` has the file's name for each column that the model knows only by position."""

    lines: Lines | None = None
    test_lines: Lines | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, message: str) -> str:
        place, text = "", ""
        for part in Message(message).parts:
            if isinstance(part, Row) and (lines := self.test_lines if part.is_of_test_set else self.lines):
                place = f"{lines.place} {lines.line_of(part.position)}: "
                text += "This row" if part.is_subject else ""
            elif isinstance(part, Wording) and not text:
                text = part.command[:1].upper() + part.command[1:]
            else:
                text += self._word(part)
        return place + text

    def _word(self, part: Part) -> str:
        match part:
            case Setting(name, values):
                return f"{flag(_OPTIONS.get(name, name))} {' or '.join(map(str, values))}".rstrip()
            case Wording(_, command):
                return command
            case ModelName():
                return _MODELS.get(part, part)
            case Column():
                return self.columns.get(part, part)
            case Row(position, is_subject):
                return f"{'Row' if is_subject else ' in row'} {position + 1}"
        return part


@contextmanager
def speaking(terms: Terms) -> Iterator[None]:
    """Notes, warnings and errors from within are put in these terms."""
    token = READERS_TERMS.set(terms)
    try:
        yield
    except Exception as error:
        if isinstance(message := message_of(error), Message):
            error.args = (terms(message),)
        raise
    finally:
        READERS_TERMS.reset(token)
