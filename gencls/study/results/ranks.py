"""Mean ranks over data sets, and whether they differ: the procedure of Demšar (2006, JMLR 7)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gencls.study.results.tables import KEYS
from gencls.study.scoring.scorers import as_loss

LEVEL = 0.05
TIE_DIGITS = 12  # Equal accuracies can differ in their last bits by the order of a sum.


@dataclass(frozen=True)
class RankTest:
    """A test that all rows have the same expected rank.

    Attributes:
        name: `"Friedman"`, or `"sign"` for two rows.
        statistic: Friedman's χ², corrected for ties; or the number of sets that the leading row won.
        p_value: Two-sided, for the sign test.
        critical_difference: Nemenyi's: the least gap in mean rank that counts at the 5% level.
            NaN for two rows.
        n_sets: How many data sets were ranked.
    """

    name: str
    statistic: float
    p_value: float
    critical_difference: float
    n_sets: int


def ranks_within_sets(tables: list[pd.DataFrame], score: str) -> pd.DataFrame:
    """A line for each row that every table has, and a column for each table. A missing score ranks last."""
    scores = pd.concat([table.set_index(KEYS)[score] for table in tables], axis=1, join="inner")
    losses = as_loss(score, scores).fillna(np.inf)
    return losses.map(lambda loss: float(f"{loss:.{TIE_DIGITS}g}")).rank()


def mean_ranks(ranks: pd.DataFrame) -> pd.DataFrame:
    means = ranks.mean(axis=1).astype(float).sort_values(kind="stable")
    return means.rename("mean_rank").reset_index()


def rank_test(ranks: pd.DataFrame) -> RankTest | None:
    n_rows, n_sets = ranks.shape
    if min(n_rows, n_sets) < 2:
        return None
    if n_rows == 2:
        wins = (ranks == 1).sum(axis=1).tolist()  # A tie counts for neither.
        p_value = stats.binomtest(max(wins), sum(wins)).pvalue if sum(wins) else 1.0
        return RankTest("sign", float(max(wins)), float(p_value), np.nan, n_sets)
    is_all_ties = (ranks.nunique() == 1).all()
    statistic, p_value = (0.0, 1.0) if is_all_ties else stats.friedmanchisquare(*ranks.to_numpy())
    spread = np.sqrt(n_rows * (n_rows + 1) / (12 * n_sets))
    difference = stats.studentized_range.ppf(1 - LEVEL, n_rows, np.inf) * spread
    return RankTest("Friedman", float(statistic), float(p_value), float(difference), n_sets)


def level_groups(sorted_ranks: np.ndarray, test: RankTest) -> list[tuple[int, int]]:
    """The first and last of each longest run of rows that the test cannot tell apart."""
    if test.p_value >= LEVEL:  # Pairs are only compared once the test has found a difference.
        return [(0, len(sorted_ranks) - 1)]
    if test.name == "sign":
        return []
    lasts = np.searchsorted(sorted_ranks, sorted_ranks + test.critical_difference) - 1
    return [
        (at, int(last)) for at, last in enumerate(lasts) if last > at and (not at or last > lasts[at - 1])
    ]


def verdict(test: RankTest | None) -> str:
    if test is None:
        return "A test needs two data sets, and two rows that all sets share."
    p_value = f"p = {test.p_value:.2g}"
    if test.name == "sign":
        found = f"Sign test: the leading row wins on {test.statistic:.0f} of {test.n_sets} sets, {p_value}."
    else:
        found = f"Friedman's test over {test.n_sets} sets: chi-squared {test.statistic:.2f}, {p_value}."
        found += " With under ten sets that p is rough." * (test.n_sets < 10)
    if test.p_value >= LEVEL:
        return f"{found} No row is shown to be better than another."
    if test.name == "sign":
        return found
    return (
        f"{found} Mean ranks {test.critical_difference:.2f} or more apart differ at the 5% level (Nemenyi)."
    )
