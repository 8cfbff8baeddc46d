"""Naive Bayes with a family for each column."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils import Tags

from gencls.estimators.generative import GenerativeClassifier
from gencls.fitting.assignment import ByColumn
from gencls.settings import Prior


class NaiveBayes(GenerativeClassifier):
    """Naive Bayes on mixed columns: given the class they are independent, each in its own family.

    It takes the arguments of `LDA`, and `families`: a mapping from column name or position to `"gaussian"`,
    `"categorical"`, `"bernoulli"`, `"poisson"` or `"multinomial"`, or one of these for every column.
    By default numbers are Gaussian, booleans Bernoulli, text and categories categorical, and a sparse X
    multinomial. All multinomial columns form one block of counts.

    `params_` holds `pi` (K,), and for the families present: `mu` and `var` (K, Gaussian columns);
    `probs_<column>` (K, levels); and `p`, `rate` and `theta` (K, Bernoulli, Poisson and multinomial columns).
    """

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
        families: Mapping[Any, str] | str | None = None,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
        )
        self.families = families

    def _assignment(self) -> ByColumn:
        return ByColumn.of(self.families)

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return "naive_bayes", "diag"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.families in (None, "multinomial")
        return tags
