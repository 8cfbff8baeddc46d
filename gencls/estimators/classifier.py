"""A classifier from the user's own NumPyro program."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpyro.distributions.transforms import Transform
from scipy.special import logsumexp
from sklearn.utils.metaestimators import available_if

from gencls.checks import check_flag
from gencls.estimators.base import ClassifierBase
from gencls.families.records import Record
from gencls.fitted.program_model import Scaling
from gencls.fitted.sampling import sample
from gencls.fitted.site_axes import read_dims
from gencls.fitted.user_program import CONTRACT
from gencls.fitting.blend import blend_of
from gencls.fitting.plan import Recipe
from gencls.fitting.program import ProgramRecipe


def _models_x(classifier: "Classifier") -> bool:
    return not classifier.__sklearn_is_fitted__() or classifier._fitted.model.likelihood_of == "xy"


class Classifier(ClassifierBase):
    """MLE, MAP, the posterior and predictions for any NumPyro program.

    Args:
        program: `program(X, y)`, for float X (n, d) and class codes y (n,). Its likelihood is the observed
            sites inside `numpyro.plate("rows", n)`: `y`, and those for x if it is generative. Everything
            else, factors included, is its prior.
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: Must be None, since the program states its own.
        solver: `"auto"`, a generic solver's name, or settings from `gencls.solvers`.
        random_state: Seeds a sampler or minibatches.
        coordinates: Optional whitening: for a site's name, a NumPyro transform from unconstrained values onto
            its support. Solvers start near zero and work best where a step of 1 is a moderate change.
        generative_weight: As for `LDA`, if the program observes x.
        dims: For a site's name, what each of its axes runs over: `"feature"`, `"class"` or None. `summary()`
            and ArviZ then use the columns' and classes' names.
        standardize: Hand the program each column less its training mean, over its sd. Its parameters are
            then in those units, while densities and samples are in the data's.

    `params_` holds the program's own sites in their own shapes, and then those `numpyro.deterministic` sites
    that do not depend on X or y.
    """

    def __init__(
        self,
        program: Callable[..., Any],
        *,
        method: str = "mle",
        prior: None = None,
        solver: Any = "auto",
        random_state: Any = None,
        coordinates: Mapping[str, Transform] | None = None,
        generative_weight: float = 1.0,
        dims: Mapping[str, Sequence[str | None]] | None = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.program = program
        self.coordinates = coordinates
        self.generative_weight = generative_weight
        self.dims = dims
        self.standardize = standardize

    def _recipe(self) -> Recipe:
        goal = self._goal()
        if not callable(self.program):
            raise ValueError(f"program must be a function, but is {self.program!r}. {CONTRACT}")
        if goal.prior is not None:
            raise ValueError(
                "A Classifier takes no prior, since its program states one. Leave prior as None."
            )
        check_flag("standardize", self.standardize)
        coordinates, dims = dict(self.coordinates or {}), read_dims(self.dims)
        joint = ProgramRecipe(type(self).__name__, goal, self.program, coordinates, dims, self.standardize)
        return blend_of(joint, self.generative_weight)

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return ("program",)

    @property
    def mean_(self) -> np.ndarray:
        """What `standardize=True` takes from each column of `design_matrix(X)`, shape (d,)."""
        return self._scaling.mean.copy()

    @property
    def scale_(self) -> np.ndarray:
        """What it then divides each by, shape (d,): the weighted sd over n, or 1 for a constant column."""
        return self._scaling.scale.copy()

    @property
    def _scaling(self) -> Scaling:
        if (scaling := self._fitted.model.scaling) is None:
            raise AttributeError("mean_ and scale_ belong to a fit with standardize=True.")
        return scaling

    def _record(self) -> Record:
        fitted = self._fitted
        return super()._record() | {
            "probe_scores": fitted.model.probe_scores(fitted.result, fitted.schema.width)
        }

    @available_if(_models_x)
    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log p(x, y = k), shape (n, K), if the program observes x. Under Bayes it is the predictive."""
        fitted = self._fitted
        return fitted.model.log_joint(fitted.read(X), fitted.result)

    @available_if(_models_x)
    def score_samples(self, X: Any) -> np.ndarray:
        """log p(x), shape (n,), if the program observes x."""
        return logsumexp(self.predict_joint_log_proba(X), 1)

    @available_if(_models_x)
    def sample(self, n: int, y: Any = None, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """Draw X (n, d) and y (n,). The program must observe x, and run as `program(None, y)`."""
        try:
            return sample(self._fitted, n, y, random_state)
        except (AttributeError, TypeError) as error:
            if "NoneType" not in str(error):
                raise
            raise ValueError(
                "To be sampled, the program must run with X=None: size its plate by len(y)."
            ) from error
