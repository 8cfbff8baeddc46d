"""Is a column numbers, categories, or something that no model should be given?"""

import re

import numpy as np
import pandas as pd

from gencls.data.files.column import Column, quote, warn
from gencls.data.files.numbers import NUMBER, without_missing_words

_DATE = (
    r"(?i)(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}:[0-9]{2}|[0-9]+ days "
    r"|(?:[0-9]{1,2}[- ]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+[0-9]{1,2})"
)
_WITH_UNIT = re.compile(f"(?:[-+]?([$€£¥]) ?{NUMBER.pattern}|{NUMBER.pattern}[ \xa0]?([^-+.,0-9][^0-9]*))")
_ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|index)|row|no\.?|#)|.*[a-z]I[Dd]")
FEWEST_ROWS_FOR_AN_ID = 10  # Below this, distinct values prove nothing.


def holds_numbers(column: Column) -> bool:
    """True also where some cells are words: those are then reported, and never become categories."""
    if column.is_category:
        return False
    text = without_missing_words(column).text
    is_number = text.str.fullmatch(NUMBER.pattern)
    numbers, words = text[is_number], text[~is_number]
    if numbers.empty and column.stored.empty:
        return False
    # The second test catches measurements of which most are, say, "below limit".
    return len(numbers) + len(column.stored) >= len(words) or bool(
        numbers.nunique() + column.stored.nunique() > words.nunique()
    )


def refuse_false_categories(column: Column) -> None:
    """Dates, amounts and IDs are text too, but a level for each value would be nonsense."""
    if column.is_category or column.text.empty:
        return
    distinct = column.text.drop_duplicates()
    options = "leave it out with --drop, or keep its values as levels with --categorical"
    is_date = distinct.str.match(_DATE)
    if is_date.mean() > 0.5:
        raise ValueError(
            f"{column.at(is_date.idxmax())} is a date or a time; convert the column to numbers, {options}."
        )
    sample = distinct.head(100)
    units = pd.Series(
        {line: match[1] or match[2] for line, cell in sample.items() if (match := _WITH_UNIT.fullmatch(cell))}
    )
    if len(units) > 1 and units.value_counts().iloc[0] > len(sample) / 2:
        raise ValueError(
            f"{column.at(units.index[0])} is a number with a unit; remove the column's units, {options}."
        )
    if len(column.text) >= FEWEST_ROWS_FOR_AN_ID and len(distinct) > 0.9 * len(column.text):
        raise ValueError(
            f"{column.at(distinct.index[0])} is one of {len(distinct)} different values in "
            f"{len(column.text)} rows, like an ID or free text; {options}."
        )


def warn_of_row_numbers(name: str, values: pd.Series) -> None:
    """In a file sorted by class, an ID predicts perfectly."""
    numbers = values.to_numpy()
    if len(numbers) < FEWEST_ROWS_FOR_AN_ID or (numbers % 1 != 0).any():
        return
    if (np.diff(numbers) == 1).all() or (_ID_NAME.fullmatch(name) and values.is_unique):
        warn(f"Column {quote(name)} looks like an ID, which can give the class away; omit it with --drop.")


def warn_of_codes(column: Column) -> None:
    padded = column.text.str.fullmatch("0[0-9]+")
    if padded.any():
        warn(f"{column.at(padded.idxmax())} was read as a quantity; if it is a code, use --categorical.")


def refuse_doubtful_na(column: Column) -> None:
    """Among EU, AS and SA, the letters NA may well be North America."""
    is_na = column.text == "NA"
    if is_na.any() and column.stored.empty:
        others = column.text[~is_na & ~column.text.isin(["YES", "NO"])]
        if len(others) and others.str.fullmatch("[A-Z]{2,5}").all() and (others.str.len() == 2).any():
            raise ValueError(
                f"{column.at(is_na.idxmax())} could be a code like {quote(others.iloc[0])} or a missing "
                "value; say which with --not-missing NA or --missing NA."
            )
