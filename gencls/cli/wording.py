"""The library speaks of Python arguments and of rows from 0; the command, of options and lines."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gencls.cli.options import ESTIMATORS

_FLAGS = {
    "n_components": "--components",
    "n_init": "--n-init",
    "covariance_type": "--covariance-type",
    "learning_rate": "--learning-rate",
    "batch_size": "--batch-size",
    "train_sizes": "--train-sizes",
    "max_iter": "--steps",
    "random_state": "--seed",
    "sample_weight": "--weight",
}
_MODELS = {name: model for model, name in ESTIMATORS.items() if name.upper() != name}

# At each place in a message, the first that matches is used.
_REWRITES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\b(method|solver)='(\w+)' or '(\w+)'": r"--\1 \2 or \3",
    r"\b(method|solver)='(\w+)'": r"--\1 \2",
    r"\bsolver=\w+\(.*?\)(?= cannot)": "This --solver",
    r"Give solvers\.NUTS more warmup and draws or a higher target_accept": "Raise --warmup and --draws",
    r"Allow it more steps": "Raise --steps",
    r"Use priors\.Gaussian\(lam\), or prior=None": "Use --prior gaussian",
    r"Such files come from model\.save\(path\)": "Such files come from `gencls fit`",
    r"again: load\(path, program=\.\.\.\)": "again, so it opens only in Python",
    r"make it NaN if it is missing": "empty the cell",
    r"^priors and lam\b": "--prior and --lam",
    r"Drop repeats, or add train_sizes": "Omit --repeats, or add --train-sizes",
    r"give a test set": "give a --test file",
    r"^families\b": "--family",
    r"^(lam|folds|repeats|steps|warmup|draws|chains)(?:=| (?=must ))": r"--\1 ",
    rf"\b({'|'.join(_FLAGS)})\b(=?)": lambda match: _FLAGS[match[1]] + " " * len(match[2]),
    rf"\b({'|'.join(_MODELS)})\b": lambda match: _MODELS[match[1]],
    r"\b([LQ]DA)(?=,)": lambda match: match[1].lower(),
    r"^X(?= has| is| lacks)": "The data",
    r"(?<= )X(?= has| as| varies|\.$)": "the data",
    r"^y(?= has| holds)": "The target",
    r"""(?<!\w)(?:'[^']*'|"[^"]*")""": r"\g<0>",  # The user's own names and values.
}
_RULES = [(re.compile(pattern), rewrite) for pattern, rewrite in _REWRITES.items()]
_ROW = re.compile(r"^Row (\d+) of X| in row (\d+)(?=[.:] |\.$)")


def in_command_terms(problem: Exception | str) -> str:
    message = str(problem)
    if not _is_from_library(problem):
        return message
    pieces, position = [], 0
    while position < len(message):
        for pattern, rewrite in _RULES:
            if match := pattern.match(message, position):
                pieces.append(match.expand(rewrite) if isinstance(rewrite, str) else rewrite(match))
                position = match.end()
                break
        else:
            pieces.append(message[position])
            position += 1
    return "".join(pieces)


@contextmanager
def naming_lines(place: str, line_of: Callable[[int], int]) -> Iterator[None]:
    """Where the library refuses a row, say which line of the file that is."""
    try:
        yield
    except ValueError as error:
        message = in_command_terms(error)
        if not _is_from_library(error) or not (match := _ROW.search(message)):
            raise
        rest = message[: match.start()] + ("This row" if match[1] else "") + message[match.end() :]
        raise ValueError(f"{place} {line_of(int(match[1] or match[2]))}: {rest}") from error


def _is_from_library(problem: Exception | str) -> bool:
    """The command and the file reader already speak in these terms, and their paths must not change."""
    frames = [frame for frame, _ in traceback.walk_tb(getattr(problem, "__traceback__", None))]
    module = frames[-1].f_globals.get("__name__", "") if frames else type(problem).__module__
    return not module.startswith(("gencls.cli", "gencls.data.files"))
