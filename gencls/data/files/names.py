"""Finding a column whose name was typed a little differently."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from gencls.data.files.column import PADDING, quote

MOST_LISTED = 12


def tidy_name(name: object) -> str:
    """The name with composed accents and single spaces; a wrapped header cell holds a line break."""
    return " ".join(unicodedata.normalize("NFC", str(name)).strip(PADDING).split())


def loose_name(name: object) -> str:
    """What two names share if they differ only in letter case, spaces for underscores, or quotes."""
    return re.sub("[ _]+", " ", tidy_name(name).casefold()).strip("'")


def list_names(names: Sequence[object]) -> str:
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(quote, names[:MOST_LISTED])) + more


def find_name(wanted: object, names: Sequence[str], source: str, kind: str = "column") -> str:
    """The one of `names` that is meant by `wanted`."""
    if tidy_name(wanted) in names:
        return tidy_name(wanted)
    matches = [name for name in names if loose_name(name) == loose_name(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{quote(wanted)} could be any of {list_names(matches)} in {source}; be exact.")
    close = difflib.get_close_matches(str(wanted), names, n=1, cutoff=0.7)
    guess = f" (did you mean {quote(close[0])}?)" if close else ""
    raise ValueError(f"{source} has no {kind} {quote(wanted)}{guess}; it has {list_names(names)}.")
