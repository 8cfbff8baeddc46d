"""Weka's ARFF: columns that are declared, above rows that are nearly CSV."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from gencls.data.files.batch import Header
from gencls.data.files.column import quote
from gencls.data.files.dialect import FIELD_END, Dialect
from gencls.data.files.names import tidy_name

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)\s*(\{.*\}|\w+)""")


@dataclass(frozen=True)
class Arff(Dialect):
    omitted: tuple[str, ...] = ()  # What a sparse row leaves out: zeros and first levels.

    def _needs_parsing(self, marked: str) -> bool:
        return marked.count(FIELD_END) != len(self.omitted) - 1 or bool(re.search("[%{'\"\n]", marked))

    def _parse(self, line: str, following: Iterator[str]) -> tuple[list[str], int]:
        if not line.lstrip().startswith("{"):
            return _words(line), 1
        words = _words(line, "{}")
        given = dict(zip(words[::2], words[1::2], strict=False))
        fields = [given.pop(str(j), usual) for j, usual in enumerate(self.omitted)]
        if given or len(words) % 2:
            raise ValueError("a sparse ARFF row must be pairs of a column's number and a value; correct it.")
        return fields, 1


def read_declarations(lines: Iterable[str], title: str) -> tuple[Arff, Header] | None:
    """None if the text is not ARFF."""
    rows = ((line, text) for line, text in enumerate(lines, 1) if text.strip()[:1] not in "%")
    if not re.match(r"(?i)\s*@relation\s", next(rows, (0, ""))[1]):
        return None
    names, levels = list[str](), dict[int, list[str]]()
    for line, text in rows:
        if names and text.lower().split()[0] == "@data":
            omitted = tuple((levels.get(j) or ["0"])[0] for j in range(len(names)))
            return Arff(",", "'", omitted), Header(names, line, "the list of ARFF attributes", levels)
        if (match := _ATTRIBUTE.match(text)) and match[2].lower() != "relational":
            if match[2].startswith("{"):
                levels[len(names)] = _words(match[2][1:-1])
            names.append(tidy_name(" ".join(_words(match[1])) if match[1][0] in "'\"" else match[1]))
        elif not text.lower().startswith(("@input", "@output")):  # KEEL adds these.
            raise ValueError(f"{title}, line {line}: {quote(text.strip())} does not declare an ARFF column.")
    raise ValueError(f"{title} is an ARFF file with no @data line; add it above the rows.")


def _words(text: str, brackets: str = "") -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace, lexer.whitespace_split = ", \t\r\n" + brackets, True
    lexer.commenters, lexer.escapedquotes = "", "'\""
    return [word.replace("\\%", "%") for word in takewhile(lambda word: word[:1] != "%", lexer)]
