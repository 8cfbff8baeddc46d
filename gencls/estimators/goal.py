"""An estimator's settings, checked and made definite: which reading, which prior and which solver."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gencls.checks import check_choice, listing
from gencls.priors import Conjugate, Gaussian
from gencls.solvers import EM, LBFGS, NUTS, SVI, ClosedForm, Laplace, Optax

Prior = Gaussian | Conjugate
Solver = ClosedForm | EM | LBFGS | Optax | NUTS | SVI | Laplace
METHODS = ("mle", "map", "bayes")
SOLVERS: dict[str, Solver] = {
    "closed_form": ClosedForm(),
    "em": EM(),
    "lbfgs": LBFGS(),
    "adam": Optax("adam"),
    "sgd": Optax("sgd", steps=50_000, batch_size=32),
    "nuts": NUTS(),
    "svi": SVI(),
    "laplace": Laplace(),
}
OPTIMISERS, SAMPLERS = ("lbfgs", "adam", "sgd"), ("nuts", "svi", "laplace")


@dataclass(frozen=True)
class Goal:
    """`prior` is None only under MLE, and `solver` is None for "auto"."""

    method: str
    prior: Prior | None
    solver: Solver | None
    random_state: Any

    @classmethod
    def checked(
        cls, method: Any, prior: Any, solver: Any, random_state: Any, default_prior: Prior | None
    ) -> "Goal":
        check_choice("method", method, METHODS)
        if not isinstance(prior, Prior | None):
            raise ValueError(
                f"prior must be priors.Gaussian(...), priors.Conjugate(...) or None, but is {prior!r}."
            )
        if method == "mle" and prior is not None:
            raise ValueError(
                "method='mle' takes no prior. Use method='map' or 'bayes', or leave prior as None."
            )
        if method == "bayes" and isinstance(prior, Gaussian) and prior.lam == 0:
            raise ValueError(
                "lam=0 is a flat prior, under which the posterior need not exist. Use a positive lam."
            )
        if not isinstance(solver, Solver):
            check_choice("solver", solver, ("auto", *SOLVERS))
            solver = SOLVERS.get(solver)
        check_seed(random_state)
        return cls(method, None if method == "mle" else prior or default_prior, solver, random_state)

    @property
    def is_flat(self) -> bool:
        return self.prior is None or (isinstance(self.prior, Gaussian) and self.prior.lam == 0)

    def choose_solver(self, analytic: tuple[str, ...], situation: str) -> Any:
        """The solver asked for, or the first that works. `analytic` names the analytic ones that do."""
        names = analytic + (SAMPLERS if self.method == "bayes" else OPTIMISERS)
        if self.solver is None:
            return SOLVERS[names[0]]
        if not any(type(self.solver) is type(SOLVERS[name]) for name in names):
            asked = next((name for name, solver in SOLVERS.items() if solver == self.solver), self.solver)
            raise ValueError(
                f"solver={asked!r} cannot fit {situation} by method={self.method!r}. "
                f"These can: {listing(names, most=10)}."
            )
        return self.solver


def check_seed(random_state: Any) -> None:
    is_seed = isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    if not is_seed and not isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        raise ValueError(
            "random_state must be None, a whole number from 0 to 2**32 − 1 or a NumPy generator, "
            f"but is {random_state!r}."
        )


def seed_from(random_state: Any) -> int:
    check_seed(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))
