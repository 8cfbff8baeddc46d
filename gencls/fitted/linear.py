"""What a shared covariance gives: a logistic regression with the same probabilities, and Fisher's axes."""

from typing import Any

import numpy as np
import scipy.linalg

from gencls.compute.matrix import pieces
from gencls.fitted.fit import Fitted
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.normal_model import NormalModel
from gencls.result import Report, Result


def logistic_twin(fitted: Fitted[NormalModel], refusal: type[Exception]) -> Fitted[LogisticModel]:
    if why := fitted.model.why_not_linear:
        raise refusal(why)
    (model, params), own = fitted.model.as_logistic(fitted.params), fitted.result.report
    result = Result(
        params, Report("closed_form", own.converged, degenerate=own.degenerate, device=own.device)
    )
    seen = fitted.schema, fitted.classes, fitted.target_name, fitted.seed, None
    return Fitted(*seen, "LogisticRegression", "mle", None, model, result)


def discriminant_coordinates(fitted: Fitted[NormalModel], X: Any) -> np.ndarray:
    model, params, table = fitted.model, fitted.params, fitted.read(X)
    centre = params["pi"] @ params["mu"]
    offsets = params["mu"] - centre
    _, axes = scipy.linalg.eigh((offsets.T * params["pi"]) @ offsets, params["Sigma"])
    axes = axes[:, ::-1][:, : model.n_classes - 1]
    axes *= np.where(offsets[0] @ axes > 0, -1, 1)  # The first class is on the negative side.

    def coordinates(span: slice, X: np.ndarray) -> np.ndarray:
        Z = model.standardise(X)
        Z = Z if np.isfinite(Z).all() else model.completed(table.take(span), fitted.result, fitted.shift)
        return (Z - centre) @ axes

    return np.concatenate([coordinates(*piece) for piece in pieces(table.X)])
