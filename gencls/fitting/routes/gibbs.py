"""Gibbs sampling on the analytic twin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gencls.analytic import gibbs
from gencls.compute.batches import Batch, Batches, Place, stack
from gencls.compute.blas import one_blas_thread
from gencls.compute.matrix import missing_per_row, pieces, select
from gencls.compute.memory import memory_limit
from gencls.fitting.generative import GenerativePlan, with_twin
from gencls.fitting.plan import Need, Plan
from gencls.fitting.routes.generic import require_room, unmixed
from gencls.fitting.routes.route import Route, register
from gencls.inference.diagnostics import diagnose
from gencls.messages import Wording, say
from gencls.progress import progress
from gencls.result import Params, Report, Result, mean_of
from gencls.solvers import Gibbs

MOST_DOUBLINGS = 5
FEW_COPIES = 10_000
MOST_COPIES_A_ROW = 30  # NUTS reads a weighted row once, though some tens of times for each draw.
WORKING_COPIES = 4


@dataclass(frozen=True)
class GibbsRoute(Route[Gibbs]):
    rank, methods, has_chains = 50, ("bayes",), True

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return Need.M_STEP, Need.CONJUGACY, Need.ROWS

    def obstacle(self, plan: Plan) -> str | None:
        return super().obstacle(plan) or self._obstacle_in_rows(with_twin(plan))

    def _obstacle_in_rows(self, plan: GenerativePlan) -> str | None:
        if plan.data.batches.place is Place.PROCESSES:
            return "it cannot draw for rows that are spread over processes"
        n_classes, is_sparse = (
            len(plan.data.classes) * plan.components_each,
            plan.data.schema.container == "sparse",
        )
        width = 1 if is_sparse else plan.data.schema.width

        def totals(batch: Batch) -> np.ndarray:
            weight, n_holes = batch.weight, _holes_to_draw(plan, batch)
            n_floats = weight @ (width + n_holes.astype(float) ** 2) * n_classes * self.settings.chains
            return np.array([np.count_nonzero(weight % 1), len(weight), weight.sum(), n_floats])

        n_fractional, n_rows, n_copies, n_floats = _rows(plan, incomplete=True).fold(totals)
        if n_fractional:
            return "an incomplete row of weight k counts as k rows, and one has a fractional weight"
        if n_copies > max(FEW_COPIES, MOST_COPIES_A_ROW * n_rows):
            return (
                f"by their weights, {n_rows:,.0f} incomplete rows count as {n_copies:,.0f}, which is too many"
            )
        if 8 * WORKING_COPIES * n_floats > memory_limit():
            return f"its draws for {n_copies:,.0f} incomplete rows would not fit in memory"
        return None

    def run(self, plan: Plan) -> Result:
        plan = with_twin(plan)
        model, census = plan.model, plan.data.census
        size = sum(int(np.prod(shape)) for shape in model.shapes.values())
        require_room(self.settings.chains * self.settings.draws, size)
        # Where most rows have no label, a chain from anywhere else could settle on a negligible local peak.
        peak = plan.peak() if plan.has_components or census.weight[-1] > census.counts.sum() else None
        try:
            with one_blas_thread, np.errstate(divide="raise", over="raise", invalid="raise"):
                result = self._sample(plan, peak.params if peak else None)
                rows = _pieces(plan, plan.data.batches)
                return result.reporting(log_likelihood=gibbs.log_likelihood(model.twin, result.params, rows))
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            raise ValueError(
                "Under so weak a prior, a draw left the range of float64 or had a singular covariance. "
                "Raise nu, psi or kappa."
            ) from error

    def _sample(self, plan: GenerativePlan, peak: Params | None) -> Result:
        own, twin = self.settings, plan.model.twin
        known = gibbs.posterior_given(twin, plan.model.prior, _pieces(plan, _rows(plan, incomplete=False)))
        incomplete = _piece(plan, stack(*_on_host(_rows(plan, incomplete=True))))
        chains = gibbs.Chains(twin, known, incomplete, own.chains, peak, plan.seed)
        with progress("Gibbs", own.warmup + own.draws) as advance:
            chains.warm_up(own.warmup, advance)
            result = _judged(plan, chains.sample(own.draws, 1, advance), peak, own.warmup + own.draws)
        for doubling in range(MOST_DOUBLINGS):
            if own.min_ess is None or self._has_enough(result.report):
                break
            spacing, n_more = 2 ** (doubling + 1), own.draws - own.draws // 2
            with progress("Gibbs, for more effective draws", n_more) as advance:
                more = chains.sample(n_more, spacing, advance)
            draws = {
                name: np.concatenate([value[:, own.draws % 2 + 1 :: 2], more[name]], 1)
                for name, value in (result.draws or {}).items()
            }
            result = _judged(plan, draws, peak, result.report.n_iter + spacing * n_more)
        return result.reporting(converged=self._has_enough(result.report))

    def _has_enough(self, report: Report) -> bool:
        return report.converged and (report.ess or 0) >= (self.settings.min_ess or 0)

    def for_study(self) -> Gibbs:
        return Gibbs(warmup=30, draws=150, chains=4, min_ess=200)

    def for_witness(self) -> Gibbs:
        return Gibbs(min_ess=400)

    def describe(self) -> str:
        own = self.settings
        thinned = "" if own.min_ess is None else f", thinned until {own.min_ess} are effective"
        return f"Gibbs, {own.chains} chains of {own.draws} draws after {own.warmup} of warm-up{thinned}"

    def trouble(self, report: Report) -> str:
        more = Wording("Give solvers.Gibbs more warmup and draws or a min_ess", "Raise --warmup and --draws")
        return unmixed(report, say("{}, try {solver}", more, solver="nuts"))


def _judged(plan: Plan, draws: Params, peak: Params | None, n_sweeps: int) -> Result:
    draws = (peak and plan.relabelled(draws, peak)) or draws
    return diagnose(Result(mean_of(draws), Report("gibbs", n_iter=n_sweeps), draws), draws)


def _holes_to_draw(plan: GenerativePlan, batch: Batch) -> np.ndarray:
    """For each row, how many cells it lacks in families that cannot skip them."""
    unskippable = (select(batch.X, columns=one.family.kept) for one in plan.found if not one.is_sufficient)
    return sum(map(missing_per_row, unskippable), np.zeros(len(batch.y), int))


def _rows(plan: GenerativePlan, incomplete: bool) -> Batches:
    return plan.data.batches.where(
        lambda batch: ((batch.y < 0) | (_holes_to_draw(plan, batch) > 0) | plan.has_components) == incomplete
    )


def _on_host(rows: Batches) -> Iterator[Batch]:
    return (Batch(X, batch.y[span], batch.weight[span]) for batch in rows for span, X in pieces(batch.X))


def _piece(plan: GenerativePlan, batch: Batch) -> gibbs.Piece:
    possible = gibbs.possible_classes(batch.y, plan.model.n_classes)
    return gibbs.Piece(plan.model.standardiser(batch.X), possible, batch.weight)


def _pieces(plan: GenerativePlan, rows: Batches) -> Iterator[gibbs.Piece]:
    return (_piece(plan, batch) for batch in _on_host(rows))


register("gibbs", GibbsRoute(Gibbs()))
