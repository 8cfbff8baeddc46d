"""Solver settings. Pass one of these as `solver=`, or just its name for the defaults."""

from dataclasses import dataclass as _dataclass
from typing import Any as _Any

from gencls import checks as _checks
from gencls.settings import Solver as _Solver

__all__ = ["EM", "HMC", "LBFGS", "NUTS", "SVI", "ClosedForm", "Gibbs", "Laplace", "Optax", "Quadrature"]


@_dataclass(frozen=True)
class ClosedForm(_Solver):
    """`"closed_form"`: the analytic estimate or the exact posterior, from sufficient statistics."""


@_dataclass(frozen=True)
class Quadrature(_Solver):
    """`"quadrature"`: the posterior of a `Pool`'s weights, from quasi-random points that need no seed.

    Args:
        points: At how many points the density is worked out, rounded up to a power of two.
        draws: How many equally weighted draws are kept, in all. Predictions average over them.
    """

    points: int = 2048
    draws: int = 512

    def __post_init__(self) -> None:
        _checks.check_count("points", self.points)
        _checks.check_count("draws", self.draws)


@_dataclass(frozen=True)
class EM(_Solver):
    """`"em"`: expectation-maximisation, for mixtures, missing labels and missing cells.

    Args:
        max_iter: The most steps from any one start.
        tol: Stop once a step moves no standardised parameter, nor the objective per row, by this much.
            Zero runs all the steps.
    """

    max_iter: int = 2000
    tol: float = 1e-10

    def __post_init__(self) -> None:
        _checks.check_count("max_iter", self.max_iter)
        _checks.check_number("tol", self.tol, zero_allowed=True)


@_dataclass(frozen=True)
class LBFGS(_Solver):
    """`"lbfgs"`: optax's L-BFGS on the model's program, in whitened coordinates.

    Args:
        max_iter: The most steps.
        tol: Stop once the estimated distance to the optimum, in whitened coordinates, is below this.
        memory: How many past steps shape the next one.
    """

    max_iter: int = 5000
    tol: float = 1e-9
    memory: int = 30

    def __post_init__(self) -> None:
        _checks.check_count("max_iter", self.max_iter)
        _checks.check_number("tol", self.tol, zero_allowed=True)
        _checks.check_count("memory", self.memory)


@_dataclass(frozen=True)
class Optax(_Solver):
    """Any optax optimiser, for a fixed number of steps.

    `"adam"` is `Optax("adam")`, and `"sgd"` is `Optax("sgd", steps=50_000, batch_size=32)`.

    Args:
        optimizer: An optax optimiser, used as it is, or the name of one. Only a name can be pickled.
        steps: How many steps to take.
        batch_size: Rows per step, drawn at random. None uses them all.
        learning_rate: For a name only: the peak of a schedule that warms up and decays to zero.
            Default: 0.02.
        tol: The fit counts as converged if it ends this close to the optimum in whitened coordinates.
    """

    optimizer: _Any = "adam"
    steps: int = 10_000
    batch_size: int | None = None
    learning_rate: float | None = None
    tol: float = 0.05

    def __post_init__(self) -> None:
        _check_descent(self)
        _checks.check_number("tol", self.tol)


@_dataclass(frozen=True)
class HMC(_Solver):
    """`"hmc"`: Hamiltonian Monte Carlo in whitened coordinates. It is exact, and compiles far less than NUTS.

    Args:
        warmup: Steps of adaptation per chain, which are discarded.
        draws: Draws kept per chain.
        chains: Independent chains.
        target_accept: The acceptance rate to adapt to. Raise it against divergences.
        max_leaps: A draw takes at most this many gradients.
        min_ess: Run twice as long and keep every other draw, up to five times over, until every parameter
            has this many effective draws and the chains agree. None keeps every step, and stops at `draws`.
    """

    warmup: int = 400
    draws: int = 1000
    chains: int = 4
    target_accept: float = 0.85
    max_leaps: int = 128
    min_ess: int | None = None

    def __post_init__(self) -> None:
        _check_hamiltonian(self)
        _checks.check_count("max_leaps", self.max_leaps)
        _check_min_ess(self)


@_dataclass(frozen=True)
class Gibbs(_Solver):
    """`"gibbs"`: Gibbs sampling under the conjugate prior, for mixtures, missing labels and missing cells.

    Args:
        warmup: Sweeps per chain that are discarded.
        draws: Draws kept per chain.
        chains: Independent chains.
        min_ess: Run twice as long and keep every other draw, up to five times over, until every parameter
            has this many effective draws and the chains agree. None keeps every sweep, and stops at `draws`.
    """

    warmup: int = 200
    draws: int = 1000
    chains: int = 4
    min_ess: int | None = None

    def __post_init__(self) -> None:
        _checks.check_count("warmup", self.warmup, least=0)
        _checks.check_count("draws", self.draws, least=4)
        _checks.check_count("chains", self.chains)
        _check_min_ess(self)


@_dataclass(frozen=True)
class NUTS(_Solver):
    """`"nuts"`: NumPyro's No-U-Turn sampler.

    Args:
        warmup: Steps of adaptation per chain, which are discarded.
        draws: Draws kept per chain.
        chains: Independent chains.
        target_accept: The acceptance rate to adapt to. Raise it against divergences.
        max_tree_depth: A draw takes at most 2 to this power gradients.
    """

    warmup: int = 500
    draws: int = 1000
    chains: int = 4
    target_accept: float = 0.8
    max_tree_depth: int = 10

    def __post_init__(self) -> None:
        _check_hamiltonian(self)
        _checks.check_count("max_tree_depth", self.max_tree_depth)


@_dataclass(frozen=True)
class SVI(_Solver):
    """`"svi"`: stochastic variational inference with a NumPyro autoguide and optax.

    Args:
        guide: `"multivariate"`, `"low_rank"` or `"diagonal"`: the covariance of the normal that is
            fitted. `"auto"` is the first up to 200 parameters and the last above.
        optimizer: An optax optimiser or the name of one, as in `Optax`.
        steps: How many steps to take.
        batch_size: Rows per step, drawn at random. None uses them all.
        learning_rate: As in `Optax`.
        draws: Draws kept from the fitted guide.
    """

    guide: str = "auto"
    optimizer: _Any = "adam"
    steps: int = 5000
    batch_size: int | None = None
    learning_rate: float | None = None
    draws: int = 4000

    def __post_init__(self) -> None:
        _checks.check_choice("guide", self.guide, ("auto", "multivariate", "low_rank", "diagonal"))
        _check_descent(self)
        _checks.check_count("draws", self.draws, least=4)


@_dataclass(frozen=True)
class Laplace(_Solver):
    """`"laplace"`: the normal that matches the posterior's peak in unconstrained coordinates.

    Args:
        draws: Draws kept from that normal.
    """

    draws: int = 4000

    def __post_init__(self) -> None:
        _checks.check_count("draws", self.draws, least=4)


def _check_hamiltonian(settings: HMC | NUTS) -> None:
    _checks.check_count("warmup", settings.warmup, least=0)
    _checks.check_count("draws", settings.draws, least=4)
    _checks.check_count("chains", settings.chains)
    _checks.check_number("target_accept", settings.target_accept)
    if settings.target_accept >= 1:
        raise ValueError(f"target_accept must be below 1, but is {settings.target_accept!r}.")


def _check_min_ess(settings: HMC | Gibbs) -> None:
    if settings.min_ess is not None:
        _checks.check_count("min_ess", settings.min_ess)
        if settings.min_ess > (kept := settings.chains * settings.draws):
            raise ValueError(
                f"min_ess={settings.min_ess} is more than the {kept} draws that are kept. "
                "Raise draws or chains."
            )


def _check_descent(settings: Optax | SVI) -> None:
    import optax

    _checks.check_count("steps", settings.steps)
    if settings.batch_size is not None:
        _checks.check_count("batch_size", settings.batch_size)
    if isinstance(settings.optimizer, str):
        maker = getattr(optax, settings.optimizer, None)
        if "learning_rate" not in getattr(maker, "__annotations__", {}):
            raise ValueError(
                f"optimizer {settings.optimizer!r} is not an optax optimiser. "
                "Name one, such as 'adam', 'sgd' or 'rmsprop'."
            )
        if settings.learning_rate is not None:
            _checks.check_number("learning_rate", settings.learning_rate)
    elif not isinstance(settings.optimizer, optax.GradientTransformation):
        raise ValueError(
            "optimizer must be a name such as 'adam' or an object such as optax.adam(0.01), "
            f"but is {settings.optimizer!r}."
        )
    elif settings.learning_rate is not None:
        raise ValueError(
            "learning_rate goes with an optimiser's name; an optax object carries its own. Set it there."
        )
