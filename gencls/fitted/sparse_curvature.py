"""Logistic regression's Hessian on sparse rows, from a product for each pair of classes."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import softmax

from gencls.analytic.newton import class_scores
from gencls.families.family import Rows
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.model import Model
from gencls.inference.curvature import push_forward
from gencls.inference.objective import Objective
from gencls.result import Params
from gencls.sparse import Centred


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfSparseRows(Objective):
    """The problem has the prior and the coordinates, and one row of no weight."""

    rows: Rows

    def hessian(self, u: np.ndarray) -> np.ndarray:
        changes = push_forward(self.problem, u, np.eye(len(u)))
        intercept = changes.get("intercept", np.zeros(changes["coef"].shape[:2]))
        jacobian = np.concatenate([changes["coef"], intercept[..., None]], -1).reshape(len(u), -1)
        of_rows = jacobian @ _information(self.params(u), self.rows) @ jacobian.T
        return super().hessian(u) + of_rows / self.total_weight


def with_sparse_curvature(model: Model, rows: object, target: Objective) -> Objective | None:
    """None unless it applies. Differentiating the program would take a pass for each parameter."""
    is_sparse = isinstance(rows, Rows) and isinstance(rows.Z, Centred)
    if not (is_sparse and isinstance(model, LogisticModel) and model.prior.is_quadratic):
        return None
    assert isinstance(rows, Rows)
    one_row = model.term(Rows(np.zeros((1, rows.Z.shape[1])), np.zeros(1, np.int32), np.zeros(1)))
    return _OfSparseRows(replace(target.problem, terms=(one_row,)), (), target.total_weight, rows=rows)


def _information(params: Params, rows: Rows) -> np.ndarray:
    """Minus the log-likelihood's Hessian in the coefficients and intercept of each score."""
    design, n_scores = Centred(rows.Z.beside_ones(), np.r_[rows.Z.offset, 0.0]), len(params["coef"])
    p = softmax(class_scores(params, rows.Z), 1)[:, -n_scores:]
    blocks = np.empty((n_scores, design.shape[1]) * 2)
    for j, k in combinations_with_replacement(range(n_scores), 2):
        blocks[j, :, k] = blocks[k, :, j] = design.gram(rows.weight * p[:, j] * ((j == k) - p[:, k]))
    return blocks.reshape(n_scores * design.shape[1], -1)
