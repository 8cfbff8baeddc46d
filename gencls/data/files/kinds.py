"""Is a column numbers, categories, or something that no model should be given?"""

import re
from collections import Counter

from gencls.data.files.column import Column, quote, warn
from gencls.data.files.missing import MISSING_AMONG_NUMBERS
from gencls.data.files.numbers import NUMBER, first_fraction, is_number, is_padded, value_of
from gencls.data.files.tally import MOST_NUMBERS

_DATE = re.compile(
    r"(?i)(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}:[0-9]{2}|[0-9]+ days "
    r"|(?:[0-9]{1,2}[- ]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+[0-9]{1,2})"
)
_WITH_UNIT = re.compile(f"(?:[-+]?([$€£¥]) ?{NUMBER.pattern}|{NUMBER.pattern}[ \xa0]?([^-+.,0-9][^0-9]*))")
ROW_LABELS = re.compile(r"(?i:row[ _.]?(names?|labels?)|unnamed: 0(\.\d)?|\.\.\.1)")  # From R and pandas.
ID_NAME = re.compile(
    r"(?i:(.*[ _.])?(id|index)|(row|obs|case)([ _.]?(no|num|number))?|no\.?|#)|.*[a-z]I[Dd]|X"
)
FEWEST_ROWS_FOR_AN_ID = 10  # Below this, distinct values prove nothing.


def holds_numbers(column: Column) -> bool:
    """True also where some cells are words: those are then reported, and never become categories."""
    column = column.without(MISSING_AMONG_NUMBERS.__contains__)
    numbers = [cell for cell in column.cells if is_number(cell)]
    if column.declared or not numbers:
        return False
    are_most = 2 * (column.rows_with(numbers) + column.unlisted_numbers) >= column.n_filled
    # The second test catches measurements of which most are, say, "below limit".
    return are_most or len(numbers) > min(len(column.cells) - len(numbers), MOST_NUMBERS)


def reason_to_skip(column: Column) -> str | None:
    if ROW_LABELS.fullmatch(column.name) and first_fraction(column, ".") is None:
        return "holds row labels"
    return f"holds {column.declared} values" if column.declared in ("nested", "binary") else None


def refuse_false_categories(column: Column) -> None:
    """Dates, amounts and IDs are text too, but a level for each value would be nonsense."""
    distinct = column.text
    if column.declared or not distinct:
        return
    options = "leave it out with --drop, or keep its values as levels with --categorical"
    dates = list(filter(_DATE.match, distinct))
    if len(dates) > len(distinct) / 2:
        raise ValueError(f"{column.at(dates[0])} is a date or a time; convert it to numbers, {options}.")
    sample = distinct[:100]
    units = {cell: match[1] or match[2] for cell in sample if (match := _WITH_UNIT.fullmatch(cell))}
    if len(units) > 1 and max(Counter(units.values()).values()) > len(sample) / 2:
        raise ValueError(f"{column.at(next(iter(units)))} is a number with a unit; remove that, {options}.")
    rows = column.n_filled
    if column.unlisted_words or (rows >= FEWEST_ROWS_FOR_AN_ID and len(distinct) > 0.9 * rows):
        many = f"over {len(distinct) - 1:,}" if column.unlisted_words else f"{len(distinct):,}"
        raise ValueError(
            f"{column.at(distinct[0])} is one of {many} different values in {rows:,} rows, "
            f"like an ID or free text; {options}."
        )


def warn_of_false_quantities(column: Column, mark: str) -> None:
    """Whole numbers may be IDs, which predict perfectly in a file sorted by class, or codes."""
    if first_fraction(column, mark) is not None:
        return
    is_named_id = ID_NAME.fullmatch(column.name) and column.is_unique and column.n_filled == column.n_rows
    # Row numbers have gaps where rows were deleted.
    is_dense = column.rises and column.highest < value_of(column.first(is_number), mark) + 2 * column.n_rows
    if column.n_rows >= FEWEST_ROWS_FOR_AN_ID and (is_dense or is_named_id):
        warn(f"Column {quote(column.name)} looks like an ID, which can give the class away; see --drop.")
    if padded := column.first(is_padded):
        warn(f"{column.at(padded)} was read as a quantity; if it is a code, use --categorical.")


def refuse_doubtful_na(column: Column) -> None:
    """Among EU, AS and SA, the letters NA may well be North America."""
    if "NA" not in column.cells:
        return
    others = [str(cell) for cell in column.cells if cell not in ("NA", "YES", "NO")]
    if all(re.fullmatch("[A-Z]{2,5}", cell) for cell in others) and 2 in map(len, others):
        raise ValueError(
            f"{column.at('NA')} could be a code like {quote(others[0])} or a missing "
            "value; say which with --not-missing NA or --missing NA."
        )
