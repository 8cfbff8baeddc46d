"""Mixture discriminant analysis."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gencls.checks import check_choice, check_count
from gencls.estimators.generative import GenerativeClassifier
from gencls.families.covariance import CODE_OF, COVARIANCES
from gencls.fitting.assignment import AllNormal
from gencls.fitting.discriminant import DiscriminantRecipe
from gencls.settings import Prior


class MixtureDiscriminant(GenerativeClassifier):
    """A classifier whose classes are each a mixture of normals.

    Args:
        n_components: G, for each class. A class's components are sorted by their means.
        covariance_type: `"full"`, `"diag"` or `"spherical"` for each component, or `"tied"`: one covariance
            for all components of all classes.
        n_init: How many starts to try.

    The other arguments are those of `LDA`, and `random_state` also seeds the starts. `params_` holds `pi`
    (K,), the components' shares `w` (K, G), `mu` (K, G, d), and `Sigma` ((K, G, d, d), or (d, d) if tied) or
    `var` (K, G, d).
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        covariance_type: str = "full",
        n_init: int = 10,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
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
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.n_init = n_init

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return ("mixture_discriminant",)

    def _assignment(self) -> AllNormal:
        check_choice("covariance_type", self.covariance_type, list(CODE_OF))
        return AllNormal(COVARIANCES[self.covariance_type])

    def _without_statistics(self) -> str:
        return "a mixture"

    @property
    def _recipe_type(self) -> Callable[..., DiscriminantRecipe]:
        check_count("n_components", self.n_components)
        check_count("n_init", self.n_init)
        return partial(DiscriminantRecipe, n_components=int(self.n_components), n_starts=int(self.n_init))
