"""What the analytic twin of a family supplies, in three steps. Prediction needs only the first."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from jax.tree_util import register_static

from gencls.analytic.steps import Steps
from gencls.compute.matrix import Matrix
from gencls.result import Params


@dataclass(frozen=True)
class Scoring(ABC):
    """A block of `width` columns. Statistics, priors, posteriors and scorers are pytrees of its own choice.

    A scorer is parameters, or a posterior, made ready for scoring rows.
    A family is static under `jit`. All methods but `draw`, `gibbs_steps` and `standard_errors` are traced.
    """

    width: int

    runs_in_numpy: ClassVar[bool] = False
    """Whether its closed forms also take NumPy arrays, and all that an EM step calls a stack of starts."""

    def __init_subclass__(cls) -> None:
        register_static(cls)

    @property
    def working_width(self) -> int:
        """How many numbers a row becomes, for each class."""
        return self.width

    @abstractmethod
    def n_parameters(self, n_classes: int) -> int: ...

    @abstractmethod
    def scorer(self, params: Params) -> Any: ...

    @abstractmethod
    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        """For each row and class: the log product of the non-zero factors, and how many factors are zero."""

    @abstractmethod
    def expectation(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        """Σ_k membership_k E[cell | k, observed cells], (n, width); for levels, (n, width, level)."""


@dataclass(frozen=True)
class Exact(Scoring):
    """It has an M-step, which is usually its mode from sufficient statistics."""

    has_statistics: ClassVar[bool] = True
    """If not, its `sums` hang on the parameters even for labelled rows, as a Student-t's weights do. It is
    then always fitted by EM, and `mode` need only give a start from the survey's statistics."""
    reciprocals: ClassVar[tuple[str, ...]] = ()
    """Parameters that EM measures and extrapolates as 1/x, since the likelihood is all but flat in x."""

    @property
    def is_traceable(self) -> bool:
        """Whether `mode` and `step` may be traced. If not, they are called on the host."""
        return True

    @abstractmethod
    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        """Statistics that add over rows, for weighted class memberships of shape (n, K)."""

    def for_rows(self, scorer: Any, X: Any, most_missing: int) -> Any:
        """A scorer for these rows only, with the work that `log_density` and `sums` share already done."""
        return scorer

    def statistics(self, scorer: Any, sums: Any) -> Any:
        return sums

    def summarise(self, X: Any, membership: Any) -> Any:
        """The statistics of complete rows whose classes are known."""
        return self.sums(None, X, membership, 0)

    def is_clearly_regular(self, scorer: Any) -> Any:
        """Whether an estimate is so far from degenerate that rounding cannot matter."""
        return False

    @abstractmethod
    def mode(self, statistics: Any, prior: Any) -> tuple[Params, Any]:
        """The MLE or MAP, and whether it was reached."""

    def step(self, statistics: Any, prior: Any, params: Params) -> Params:
        """EM's next parameters. Where the mode takes iterating, any that are better than `params` will do."""
        return self.mode(statistics, prior)[0]

    def log_likelihood(self, params: Params, statistics: Any) -> Any:
        """Only a family that `has_statistics` is asked."""
        raise NotImplementedError

    @abstractmethod
    def log_prior(self, params: Params, prior: Any) -> Any:
        """Up to a constant."""

    def standard_errors(self, params: Params, statistics: Any, prior: Any) -> Params:
        """From the curvature at the mode. Only a model that `has_exact_errors` asks for them."""
        raise NotImplementedError


@dataclass(frozen=True)
class ConditionallyConjugate(Exact):
    """Its default prior has an exact posterior once whatever is hidden has been drawn."""

    @abstractmethod
    def gibbs_steps(self, X: Matrix) -> Steps:
        """For its columns of some rows, as a NumPy or CSR array."""


@dataclass(frozen=True)
class Conjugate(ConditionallyConjugate):
    """Its default prior has an exact posterior."""

    @abstractmethod
    def predictive_scorer(self, posterior: Any) -> Any: ...

    def has_mean(self, posterior: Any) -> Any:
        return True

    @abstractmethod
    def posterior(self, statistics: Any, prior: Any) -> Any: ...

    @abstractmethod
    def posterior_mean(self, posterior: Any) -> Params: ...

    @abstractmethod
    def log_evidence(self, statistics: Any, prior: Any) -> Any: ...

    @abstractmethod
    def draw(self, posterior: Any, n: int, rng: np.random.RandomState) -> Params: ...
