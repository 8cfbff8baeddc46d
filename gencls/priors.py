"""The priors that `method="map"` and `method="bayes"` take."""

from collections.abc import Mapping as _Mapping
from dataclasses import dataclass as _dataclass
from typing import Any as _Any

import numpy as _np

from gencls import checks as _checks
from gencls import scalar_distributions as _scalars
from gencls.settings import Prior as _Prior

__all__ = ["Conjugate", "Gaussian", "Horseshoe", "Independent", "Jeffreys", "Lasso"]


@_dataclass(frozen=True)
class Gaussian(_Prior):
    """The prior p(θ) ∝ exp(−λ‖θ‖²), restricted to valid parameters.

    For logistic regression θ is the coefficients, and this is ridge with scikit-learn's C = 1/(2λ).
    For a generative model θ is every entry of the means, covariances, probabilities and rates.

    Args:
        lam: λ. Zero is a flat prior, which has a mode but no posterior. For logistic regression,
            `"evidence"` lets the data choose it, and `prior_.lam` is then the value chosen.
        standardize: Put the prior on the parameters of the centred, unit-variance columns.
            Results are still reported in the data's units. For logistic regression, `"numeric"` leaves
            dummy and boolean columns at 0 and 1.
        penalize_intercept: Count logistic regression's intercept in θ.
    """

    lam: float | str
    standardize: bool | str = False
    penalize_intercept: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.lam, str):
            _checks.check_number("lam", self.lam, zero_allowed=True)
        elif self.lam != "evidence":
            raise ValueError(f"lam must be a finite, non-negative number or 'evidence', but is {self.lam!r}.")
        _check_standardize(self.standardize)
        _checks.check_flag("penalize_intercept", self.penalize_intercept)


@_dataclass(frozen=True)
class Jeffreys(_Prior):
    """For logistic regression, p(θ) ∝ √det I(θ), where I is the Fisher information of all parameters.

    Its mode is Firth's estimate, which is finite even if the classes are separated. It has nothing to tune,
    and does not depend on the columns' units.
    """


@_dataclass(frozen=True)
class Lasso(_Prior):
    """For logistic regression, p(b) ∝ exp(−λ Σ|b| − ridge Σb²). Its mode has exact zeros.

    Args:
        lam: λ, which is 1/C in scikit-learn's terms.
        ridge: Above zero, this is the elastic net.
        standardize: Put the prior on the coefficients of the unit-variance columns. `"numeric"` leaves dummy
            and boolean columns at 0 and 1.
    """

    lam: float
    ridge: float = 0.0
    standardize: bool | str = True

    def __post_init__(self) -> None:
        _checks.check_number("lam", self.lam)
        _checks.check_number("ridge", self.ridge, zero_allowed=True)
        _check_standardize(self.standardize)


@_dataclass(frozen=True)
class Horseshoe(_Prior):
    """The regularised horseshoe, for a Bayesian logistic regression in which few columns matter.

    b_j ~ N(0, s_j²), where 1/s_j² = 1/(τ λ_j)² + 1/c². The scales τ and λ_j are half-Cauchy.

    Args:
        effects: How many columns are expected to matter, which sets the scale of τ. Default: a tenth of
            them, and at least one (or half of a lone column).
        slab_scale: The size of a large effect. Such an effect has about a Student-t prior of this scale.
        slab_df: The degrees of freedom of that t.
        standardize: As for `Lasso`.
    """

    effects: float | None = None
    slab_scale: float = 2.5
    slab_df: float = 4.0
    standardize: bool | str = True

    def __post_init__(self) -> None:
        if self.effects is not None:
            _checks.check_number("effects", self.effects)
        _checks.check_number("slab_scale", self.slab_scale)
        _checks.check_number("slab_df", self.slab_df)
        _check_standardize(self.standardize)


@_dataclass(frozen=True, eq=False, repr=False)
class Independent(_Prior):
    """For logistic regression, a scalar NumPyro distribution for each coefficient.

    Args:
        distribution: Of each coefficient that `columns` does not name, such as `dist.StudentT(3, 0, 2.5)`.
        columns: Distributions by column name, or by position if X has no names. A text column's applies
            to each of its dummies, and `"colour=red"` names one of them.
        intercept: Of the score at the columns' means, or at zero for those not standardised. Default: flat.
        standardize: As for `Lasso`. With False, each distribution is in its column's own units.
    """

    distribution: _Any
    columns: _Mapping[_Any, _Any] | None = None
    intercept: _Any = None
    standardize: bool | str = True

    def __post_init__(self) -> None:
        _scalars.check_scalar("distribution", self.distribution)
        if self.columns is not None:
            if not isinstance(self.columns, _Mapping):
                raise ValueError(f"columns must map names to distributions, but is {self.columns!r}.")
            object.__setattr__(self, "columns", dict(self.columns))
            for name, own in self.columns.items():
                _scalars.check_scalar(f"The prior of column {name!r}", own)
        if self.intercept is not None:
            _scalars.check_scalar("intercept", self.intercept)
            if _np.isfinite(_scalars.bounds(self.intercept)).any():
                raise ValueError("intercept must be a distribution on all real numbers, but has a bound.")
        _check_standardize(self.standardize)

    def _identity(self) -> tuple[_Any, ...]:
        """NumPyro's distributions compare by address."""

        def value(one: _Any) -> _Any:
            return one and (repr(named) if (named := _scalars.named(one)) else one)

        columns = frozenset((name, value(own)) for name, own in (self.columns or {}).items())
        return value(self.distribution), columns, value(self.intercept), self.standardize

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Independent) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        columns = ", ".join(
            f"{key!r}: {_scalars.described(own)}" for key, own in (self.columns or {}).items()
        )
        parts = [
            _scalars.described(self.distribution),
            columns and f"columns={{{columns}}}",
            self.intercept and f"intercept={_scalars.described(self.intercept)}",
            self.standardize is not True and f"standardize={self.standardize!r}",
        ]
        return f"Independent({', '.join(part for part in parts if part)})"


@_dataclass(frozen=True, kw_only=True, repr=False)
class Conjugate(_Prior):
    """The conjugate prior of a generative model. Whatever is left as None is set from the data.

    π ~ Dirichlet, Σ ~ inverse-Wishart(ν, Ψ) and μ | Σ ~ N(m, Σ/κ). A lone variance is the 1 × 1 case,
    inverse-gamma(ν/2, Ψ/2). Arrays are in the data's units and run over the d Gaussian columns.
    `kappa` and `nu` also apply to the logarithms of lognormal columns.

    Args:
        mean: m, a number or shape (d,). Default: the overall mean.
        kappa: κ, how many rows the prior mean is worth. Default: by maximum evidence; 1 if some labels are
            missing, and 0.01 in a mixture.
        nu: ν, the degrees of freedom. Default: by maximum evidence, and in a mixture d + 2 for a
            covariance matrix and 3 for a variance.
        psi: Ψ, as a number, its diagonal (d,) or a matrix (d, d). Default: a multiple of the column
            variances, by maximum evidence, and K^(−2/d) of them in a mixture.
        class_concentration: The Dirichlet parameter of π. Default: 1, which is flat.
        level_concentration: The Dirichlet parameter of a column's levels or a block of counts.
            Default: 2, whose mode is add-one smoothing. `"evidence"` chooses it from the labelled rows.
        poisson_shape: The shape of the gamma prior on a Poisson rate. Default: 2.
        poisson_rate: Its rate. Default: one over the column's mean.
    """

    mean: _Any = None
    kappa: float | None = None
    nu: float | None = None
    psi: _Any = None
    class_concentration: float | None = None
    level_concentration: float | str | None = None
    poisson_shape: float | None = None
    poisson_rate: float | None = None

    def __post_init__(self) -> None:
        for name, value in self._given().items():
            if name in ("mean", "psi"):
                object.__setattr__(self, name, _frozen_array(name, value))
            elif name == "level_concentration" and isinstance(value, str):
                _checks.check_choice(name, value, ("evidence",))
            else:
                _checks.check_number(name, value)
        if self.psi is not None and not _is_positive_definite(_np.array(self.psi)):
            raise ValueError("psi must be positive, and symmetric positive definite if it is a matrix.")

    def _given(self) -> dict[str, _Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        return f"Conjugate({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"


def _check_standardize(value: _Any) -> None:
    if not (isinstance(value, bool | _np.bool_) or (isinstance(value, str) and value == "numeric")):
        raise ValueError(f"standardize must be True or False, or 'numeric', but is {value!r}.")


def _frozen_array(name: str, value: _Any) -> _Any:
    """Nested tuples, so that priors compare and hash by value."""
    array = _np.asarray(value)
    if array.dtype.kind not in "iuf" or not _np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, but is {value!r}.")
    return float(array) if array.ndim == 0 else tuple(_frozen_array(name, part) for part in array)


def _is_positive_definite(psi: _np.ndarray) -> bool:
    if psi.ndim < 2:
        return bool((psi > 0).all())
    if psi.shape != (len(psi),) * 2 or (psi.diagonal() <= 0).any():
        return False
    unit = psi / _np.sqrt(_np.outer(psi.diagonal(), psi.diagonal()))
    return bool(_np.allclose(unit, unit.T) and _np.linalg.eigvalsh(unit)[0] > 0)
