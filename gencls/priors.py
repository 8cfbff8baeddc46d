"""The priors that `method="map"` and `method="bayes"` take."""

from dataclasses import dataclass as _dataclass
from typing import Any as _Any

import numpy as _np

from gencls import checks as _checks
from gencls.settings import Prior as _Prior

__all__ = ["Conjugate", "Gaussian"]


@_dataclass(frozen=True)
class Gaussian(_Prior):
    """The prior p(θ) ∝ exp(−λ‖θ‖²), restricted to valid parameters.

    For logistic regression θ is the coefficients, and this is ridge with scikit-learn's C = 1/(2λ).
    For a generative model θ is every entry of the means, covariances, probabilities and rates.

    Args:
        lam: λ. Zero is a flat prior, which has a mode but no posterior.
        standardize: Put the prior on the parameters of the centred, unit-variance columns.
            Results are still reported in the data's units.
        penalize_intercept: Count logistic regression's intercept in θ.
    """

    lam: float
    standardize: bool = False
    penalize_intercept: bool = False

    def __post_init__(self) -> None:
        _checks.check_number("lam", self.lam, zero_allowed=True)
        _checks.check_flag("standardize", self.standardize)
        _checks.check_flag("penalize_intercept", self.penalize_intercept)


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
