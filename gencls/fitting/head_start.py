"""A start and coordinates for logistic regression on many rows, from a sample of them.

The sample is first given the class means and the scatter of all rows. Its optimum and curvature then differ
from theirs only through higher moments, which saves about half of the passes.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from gencls.analytic.moments import Moments
from gencls.analytic.newton import class_scores
from gencls.compute.batches import Batch, Batches, Place
from gencls.compute.blas import one_blas_thread
from gencls.compute.matrix import read
from gencls.fitted.logistic_curvature import LogisticObjective
from gencls.fitted.scoring import Standardiser
from gencls.inference import lbfgs
from gencls.inference.curvature import principal_curvatures
from gencls.inference.objective import Objective, Pass
from gencls.inference.problem import cold_start
from gencls.result import Params
from gencls.solvers import LBFGS

ROWS_PER_PARAMETER, FEWEST_ROWS, LEAST_THINNING = 20, 8000, 8
MOST_PARAMETERS = 1000  # Beyond these, the sample's Hessian costs more than the passes that it saves.
ROUGHLY = LBFGS(max_iter=30, tol=1e-2)
FLATTEST = 1e-3  # A direction that the sample hardly sees, such as a rare level, would be thrown far out.
BLOCK_ROWS = 2048
MOST_STRETCH = 2.0  # A sample that must be stretched further is too unlike the rows to be mended.


def thinning(n_rows: int, n_parameters: int) -> int | None:
    """The sample has one row in so many. None if it would not repay its cost."""
    step = n_rows // max(FEWEST_ROWS, ROWS_PER_PARAMETER * n_parameters)
    return step if step >= LEAST_THINNING and n_parameters <= MOST_PARAMETERS else None


def with_head_start(target: Objective, n_rows: int, by_class: Moments | None) -> Objective:
    """The same objective, centred on the sample's optimum and whitened by its curvature.

    `by_class` holds the moments of all rows in working units, with one scatter for all classes.
    """
    start = cold_start(target.problem)
    if (step := thinning(n_rows, len(start))) is None:
        return target
    ((program, standardise, rows),) = target.passes
    some = rows.sample(step).map(lambda batch: batch._replace(X=standardise(batch.X)))
    if by_class is not None and some.place is not Place.PROCESSES:
        with one_blas_thread:
            some = Batches.of(_matched(batch, by_class) for batch in some)
    sample = _Sample.of(replace(target, passes=(Pass(program, Standardiser(), some.for_many_passes()),)))
    rough = lbfgs.minimise(sample, ROUGHLY, start, whitenings=0)
    with one_blas_thread:  # Its threads would go on spinning through the first passes.
        found = principal_curvatures(sample, rough.u) if rough.converged else None
    if found is None or found[0][0] < FLATTEST * found[0][-1]:
        return target
    axes = found[1] / np.sqrt(found[0])
    newton_step = axes @ (sample.loss_and_gradient(rough.u)[1] @ axes)
    return target.rebased(rough.u - newton_step, axes)


class _Sample(LogisticObjective):
    """Its curvature only sets the coordinates, so float32 and a symmetric product serve."""

    def information(self, params: Params) -> np.ndarray:
        return self.passes[0].rows.fold(partial(_rough_information, params))


def _rough_information(params: Params, sample: Batch) -> np.ndarray:
    Z, n_scores = read(sample.X), len(params["coef"])
    p = softmax(class_scores(params, Z), 1).astype(np.float32)
    design = np.ones((len(Z), Z.shape[1] + 1), np.float32)
    design[:, :-1] = Z
    heaviest = sample.weight.max(initial=0) or 1.0
    design *= np.sqrt(sample.weight / heaviest, dtype=np.float32)[:, None]
    if n_scores == 1:
        design *= np.sqrt(p[:, :1] * p[:, 1:])
        return heaviest * (design.T @ design).astype(float)
    outer = np.zeros((n_scores * design.shape[1],) * 2)
    for start in range(0, len(Z), BLOCK_ROWS):
        span = slice(start, start + BLOCK_ROWS)
        by_class = (p[span, :, None] * design[span, None]).reshape(-1, len(outer))
        outer += by_class.T @ by_class
    # As a row's probabilities sum to 1, a class's own block is the sum of its blocks with every class.
    own = outer.reshape(n_scores, design.shape[1], n_scores, -1).sum(2)
    return heaviest * (block_diag(*own) - outer)


def _matched(sample: Batch, by_class: Moments) -> Batch:
    """With these moments, if a modest change of its rows and weights gives it them. It is used up."""
    Z, y, weight = sample
    members = (y == np.arange(len(by_class.mean))[:, None]) * weight
    if not (sizes := members.sum(1)).all():
        return sample
    counts, means = by_class.seen[:, 0], members @ Z / sizes[:, None]
    weight = weight * (counts / sizes)[y]
    moved = Z * np.sqrt(weight)[:, None]  # Its room is used twice, as fresh pages cost more than the sums.
    scatter = moved.T @ moved - means.T * counts @ means
    try:
        own, wanted = np.linalg.cholesky(np.stack([scatter, by_class.scatter[0]]))
    except np.linalg.LinAlgError:
        return sample
    if np.linalg.norm(np.linalg.solve(own, wanted), 2) > MOST_STRETCH:
        return sample
    change = np.linalg.solve(own.T, wanted.T)
    np.matmul(Z, change, out=moved)
    moved += np.take(by_class.mean - means @ change, y, 0, out=Z, mode="clip")
    return Batch(moved, y, weight)
