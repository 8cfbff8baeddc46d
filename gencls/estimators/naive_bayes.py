"""Naive Bayes with a family for each column."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils import Tags

from gencls.estimators.generative import GenerativeClassifier
from gencls.families.family import FAMILIES
from gencls.fitting.assignment import ByColumn
from gencls.settings import Prior


class NaiveBayes(GenerativeClassifier):
    """Naive Bayes on mixed columns: given the class they are independent, each in its own family.

    It takes the arguments of `LDA` but `df`, and `families`: a mapping from column name or position to a
    family, or one family for every column. By default numbers are Gaussian, booleans Bernoulli, text and
    categories categorical, and a sparse X multinomial. A sparse X may also be all Bernoulli.

    `params_` holds `pi` (K,), and for each family present these, of shape (K, that family's columns):

    | family | `params_` |
    |---|---|
    | `"gaussian"` | `mu`, `var` |
    | `"categorical"` | `probs_<column>`, of shape (K, levels) |
    | `"bernoulli"` | `p` |
    | `"poisson"` | `rate` |
    | `"multinomial"`, all of whose columns form one block of counts | `theta` |
    | `"lognormal"` | `lognormal_mu`, `lognormal_var`: those of log x |
    | `"gamma"` | `gamma_mean`, `gamma_dispersion`, which is 1/shape |
    | `"negative_binomial"` | `negative_binomial_mean`, `negative_binomial_dispersion`, which is 1/size |
    | `"student_t"`, with 4 degrees of freedom | `student_t_loc`, `student_t_scale` |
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
        generative_weight: float = 1.0,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
            generative_weight=generative_weight,
        )
        self.families = families

    def _without_statistics(self) -> str | None:
        named = self.families.values() if isinstance(self.families, Mapping) else [self.families]
        for name in named:
            if isinstance(name, str) and name in FAMILIES and not FAMILIES[name].has_totals:
                return f"the family {name!r}"
        return None

    def _assignment(self) -> ByColumn:
        return ByColumn.of(self.families)

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return "naive_bayes", "diag"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        lone = FAMILIES.get(self.families) if isinstance(self.families, str) else None
        tags.input_tags.sparse = self.families is None or bool(lone and lone.takes_sparse)
        tags.input_tags.positive_only = bool(lone and lone.refuses_negatives)
        return tags
