"""A batch of LDA, QDA or Gaussian naive Bayes fits: the analytic twin under `vmap`."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gencls.analytic.generative import ByBlock, Twin
from gencls.analytic.moments import Moments
from gencls.analytic.normal import Normal
from gencls.analytic.normal_rows import Factored
from gencls.analytic.structure import Structure
from gencls.compute.devices import on_cpu
from gencls.compute.precision import compiled
from gencls.data.units import Units
from gencls.estimators.goal import Goal
from gencls.estimators.many_batch import (
    Batch,
    Fitter,
    conclude,
    is_well_conditioned,
    penalty,
    penalty_settings,
    standardise,
)
from gencls.estimators.normal_block import NormalBlock
from gencls.hyperparameters import Dirichlet, Flat, GenerativePrior, NormalInverseWishart, Penalty
from gencls.priors import Conjugate
from gencls.solvers import ClosedForm

SCORE_ERROR = 1e-8
CONJUGATE_SETTINGS = {"class_concentration", *NormalBlock.conjugate_settings}


class _Survey(NamedTuple):
    statistics: ByBlock
    centre: Any
    scale: Any
    is_regular: Any

    def provided(self, condition: Any) -> "_Survey":
        return self._replace(is_regular=self.is_regular & condition)


def normal_fitter(goal: Goal, structure: Structure, n_classes: int, width: int) -> Fitter | None:
    twin, prior = Twin(n_classes, (Normal(width, structure),)), goal.prior
    if not isinstance(goal.solver, ClosedForm | None):
        return None
    if isinstance(prior, Conjugate):
        given = {name for name, value in vars(prior).items() if value is not None}
        if given - CONJUGATE_SETTINGS or (prior.class_concentration or 1) < 1:
            return None
    elif goal.method == "bayes" or (prior is not None and prior.penalize_intercept):
        return None

    def predict(batch: Batch) -> tuple[Any, Any]:
        surveys = _survey(twin, batch._replace(held_out=None))
        if not isinstance(prior, Conjugate):
            return _by_penalty(twin, *penalty_settings(prior), surveys, batch.held_out)
        filled_in, is_regular = _conjugate_priors(prior, structure, surveys)
        solve = _by_posterior if goal.method == "bayes" else _by_mode
        return solve(twin, filled_in, surveys.provided(is_regular), batch.held_out)

    return Fitter(predict, n_classes * width, n_classes * width ** (1 if structure.diagonal else 2))


@compiled
def _survey(twin: Twin, batch: Batch) -> _Survey:
    """Apart from the rest, which then compiles once for all training sizes and priors."""
    (family,) = twin.families

    def of_one(rows: Batch) -> _Survey:
        Z, centre, scale, is_regular = standardise(rows)
        membership = (rows.y[:, None] == jnp.arange(twin.n_classes)) * rows.weight[:, None]
        counts = membership.sum(0)
        pivot = Factored(membership.T @ Z / counts[:, None], None)
        moments = family.statistics(pivot, family.sums(pivot, Z, membership, 0))
        return _Survey(ByBlock(counts, (moments,)), centre, scale, is_regular)

    return jax.vmap(of_one)(batch)


def _conjugate_priors(
    settings: Conjugate, structure: Structure, surveys: _Survey
) -> tuple[GenerativePrior, np.ndarray]:
    """Tuned on the host, one fit at a time: another search might end on another peak of the evidence."""
    n_fits, width = surveys.centre.shape
    columns, is_regular = np.arange(width), surveys.is_regular.copy()
    psi = np.ones(width) if structure.diagonal else np.eye(width)
    priors = [NormalInverseWishart(np.zeros(width), 1.0, width + 2.0, psi)] * n_fits  # For the irregular.
    for fit in np.flatnonzero(is_regular):
        block = NormalBlock(columns, structure, Units(surveys.centre[fit], surveys.scale[fit], columns))
        moments = Moments(*(part[fit] for part in surveys.statistics.blocks[0]))
        try:
            priors[fit] = block.conjugate_prior(settings, moments, True)
        except ValueError:  # A single fit will say what is wrong.
            is_regular[fit] = False
    of_pi = Dirichlet(np.full(n_fits, float(settings.class_concentration or 1)))
    stacked = NormalInverseWishart(*(np.array(part, float) for part in zip(*priors, strict=True)))
    return GenerativePrior(of_pi, (stacked,)), is_regular


@compiled
def _by_penalty(twin: Twin, lam: Any, is_raw: Any, surveys: _Survey, held_out: Any) -> tuple[Any, Any]:
    flat = GenerativePrior(Flat(0.0), (Flat(0.0),))
    scorers, surveys = jax.vmap(partial(_mode, twin, flat))(surveys)

    def penalised(survey: _Survey) -> tuple[ByBlock, _Survey]:
        # NaN ends the iteration at once, where a singular covariance would use up every step.
        of_normal = penalty(jnp.where(survey.is_regular, lam, jnp.nan), is_raw, survey.centre, survey.scale)
        return _mode(twin, GenerativePrior(Penalty(lam), (of_normal,)), survey)

    # This prior does not cure a singular covariance, so a fit stays irregular if its MLE was.
    # Its mode takes iterating, and under vmap a CPU would repeat every fit until the slowest settled.
    if lam is not None:
        scorers, surveys = jax.lax.map(penalised, surveys) if on_cpu() else jax.vmap(penalised)(surveys)
    return jax.vmap(partial(_predict, twin))(scorers, surveys, held_out)


@compiled
def _by_mode(twin: Twin, priors: GenerativePrior, surveys: _Survey, held_out: Any) -> tuple[Any, Any]:
    return jax.vmap(partial(_predict, twin))(*jax.vmap(partial(_mode, twin))(priors, surveys), held_out)


@compiled
def _by_posterior(twin: Twin, priors: GenerativePrior, surveys: _Survey, held_out: Any) -> tuple[Any, Any]:
    def of_one(prior: Any, survey: _Survey, X: Any) -> tuple[Any, Any]:
        ((family, moments, of_normal),) = twin.each(survey.statistics, prior)
        normal = family.posterior(moments, of_normal)
        scorer = twin.predictive_scorer(ByBlock(survey.statistics.pi + prior.pi.concentration, (normal,)))
        has_mean = (normal.nu > normal.psi.shape[-1] + 1).all()
        return _predict(twin, scorer, _mode(twin, prior, survey)[1].provided(has_mean), X)

    return jax.vmap(of_one)(priors, surveys, held_out)


def _mode(twin: Twin, prior: GenerativePrior, survey: _Survey) -> tuple[ByBlock, _Survey]:
    params, reached = twin.mode(survey.statistics, prior)
    scorer = twin.scorer(params)
    return scorer, survey.provided(reached & is_well_conditioned(scorer.blocks[0].whitener))


def _predict(twin: Twin, scorer: ByBlock, survey: _Survey, X: Any) -> tuple[Any, Any]:
    return conclude(
        twin.log_score(scorer, (X - survey.centre) / survey.scale), SCORE_ERROR, survey.is_regular
    )
