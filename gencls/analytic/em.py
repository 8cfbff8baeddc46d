"""EM for missing labels, missing cells and mixtures: climbing from each start, and choosing among them.

A climb is a generator, which yields the parameters that it wants a step from and is sent what was found
there. So each start goes its own way, while one call takes the steps of many.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from gencls.analytic.em_step import SmallRows, StreamedRows
from gencls.analytic.generative import Twin
from gencls.compute.blas import one_blas_thread
from gencls.hyperparameters import GenerativePrior
from gencls.progress import progress
from gencls.result import Params, Report, Result
from gencls.solvers import EM

PLAIN_STEPS = 30  # Extrapolating any earlier could jump to another optimum than plain EM's.
SCREENING_TOLERANCE = 1e-4
LONGEST_JUMP = 1000.0
STUBBORN_STEPS = 60  # A climb this long is along a ridge, which two steps cannot describe.
CRAWLING_STEPS = 120  # Short leaps tried any earlier lead a mixture to another peak more often.
LEAST_SHARE = 1e-3
MOST_REMEMBERED, MOST_CELLS_REMEMBERED = 20, 2**22


class _Packing:
    """Parameters as one vector."""

    def __init__(self, like: Params, twin: Twin) -> None:
        self._inverted = {name for family, *_ in twin.each() for name in family.reciprocals}
        self._shapes, self.spans, end = {name: like[name].shape for name in like}, {}, 0
        for name in sorted(like):
            self.spans[name] = slice(end, end := end + like[name].size)

    def pack(self, params: Params) -> np.ndarray:
        stack = params["pi"].shape[:-1]
        return np.concatenate(
            [self._turned(name, params[name]).reshape(*stack, -1) for name in self.spans], -1
        )

    def unpack(self, vectors: np.ndarray) -> Params:
        stack = vectors.shape[:-1]
        return {
            name: self._turned(name, vectors[..., at]).reshape(stack + self._shapes[name])
            for name, at in self.spans.items()
        }

    def _turned(self, name: str, value: np.ndarray) -> np.ndarray:
        return 1 / value if name in self._inverted else value


class _Point(NamedTuple):
    params: np.ndarray
    objective: float
    log_likelihood: float
    is_clear: bool
    following: np.ndarray
    """Where one EM step leads from here."""
    stride: float
    """The most that this step moves any parameter."""


@dataclass(frozen=True)
class Climber:
    rows: SmallRows | StreamedRows
    prior: GenerativePrior
    total_weight: float
    has_collapsed: Callable[[Params], bool]

    def best_of(self, starts: Sequence[Params], settings: EM) -> Result:
        """Take every start roughly uphill, then finish the best one that does not collapse.

        If all collapse, the result holds collapsed parameters.
        """
        if len(starts) == 1:
            return self.climb(starts[0], settings)
        rough = replace(settings, tol=max(settings.tol, SCREENING_TOLERANCE))
        with progress("EM starts", len(starts)) as advance:
            screened = self._climb_all(starts, rough, (), advance)
        finished = screened[0]
        for result in sorted(screened, key=_height, reverse=True):
            if not self.has_collapsed(result.params):
                finished = self.climb(result.params, settings, result.report.trace)
                if not self.has_collapsed(finished.params):
                    break
        return finished

    def climb(self, start: Params, settings: EM, trace_so_far: Sequence[float] | np.ndarray = ()) -> Result:
        """Step until nothing moves. The objective never falls."""
        return self._climb_all([start], settings, trace_so_far, lambda climbs: None)[0]

    @np.errstate(all="ignore")
    def objective(self, params: Params) -> float:
        packing = _Packing(params, self.rows.twin)
        return self._visit(packing, [packing.pack(params)])[0].objective

    @np.errstate(all="ignore")  # Collapses and invalid guesses show as NaN.
    def _climb_all(
        self,
        starts: Sequence[Params],
        settings: EM,
        trace_so_far: Sequence[float] | np.ndarray,
        count_finished: Callable[[int], None],
    ) -> list[Result]:
        packing, results = _Packing(starts[0], self.rows.twin), {}
        climbs = [self._climbing(packing, start, settings, list(trace_so_far)) for start in starts]
        wanted = {index: next(climb) for index, climb in enumerate(climbs)}
        with progress("EM", settings.max_iter) as advance, one_blas_thread:
            while chosen := list(islice(wanted, self.rows.starts_at_once)):
                points = self._visit(packing, [wanted[index] for index in chosen])
                for index, point in zip(chosen, points, strict=True):
                    try:
                        wanted[index] = climbs[index].send(point)
                    except StopIteration as end:
                        del wanted[index]
                        results[index] = end.value
                        count_finished(1)
                advance(1)
        return [results[index] for index in range(len(starts))]

    def _climbing(
        self, packing: _Packing, start: Params, settings: EM, trace: list[float]
    ) -> Generator[np.ndarray, _Point, Result]:
        here = yield packing.pack(start)
        before, ahead, converged, share = None, None, False, 1.0
        path: deque[_Point] = deque(maxlen=min(MOST_REMEMBERED, MOST_CELLS_REMEMBERED // len(here.params)))
        while len(trace) < settings.max_iter and not converged:
            path.append(here)
            is_stubborn = (
                len(trace) >= STUBBORN_STEPS and len(path) > 2 and settings.tol < SCREENING_TOLERANCE
            )
            may_leap = is_stubborn and here.stride >= settings.tol  # Only a plain step shows convergence.
            may_jump = not is_stubborn and len(trace) >= PLAIN_STEPS
            if len(trace) < CRAWLING_STEPS:
                share = 1.0
            there = None
            if may_leap:
                there, share = yield from self._leaping(packing, path, share)
            if there:
                before, here, ahead = None, there, None
            elif may_jump and before and (jump := (yield from self._jumping(packing, before, here))):
                before, (here, ahead) = None, jump
                if ahead.objective < here.objective:  # The guess owes its height to leaving its structure.
                    before, here, ahead = here, ahead, None
            else:
                there, ahead = ahead or (yield here.following), None
                if self._is_collapsed(packing, there):
                    report = Report("em", False, len(trace), trace=np.array(trace))
                    return Result(packing.unpack(there.params.copy()), report)
                before, here = here, there
                gain = (here.objective - before.objective) / self.total_weight
                converged = max(gain, before.stride) < settings.tol
            trace.append(here.objective)
        if ahead:  # Only a real step is sure to have the structure.
            here, trace[-1] = ahead, ahead.objective
        report = Report("em", bool(converged), len(trace), here.log_likelihood, trace=np.array(trace))
        return Result(packing.unpack(here.params.copy()), report)

    def _jumping(
        self, packing: _Packing, before: _Point, here: _Point
    ) -> Generator[np.ndarray, _Point, tuple[_Point, _Point] | None]:
        """Varadhan and Roland's SQUAREM extrapolation of the last two steps, and the step after it.

        None if that step collapses, or unless both are uphill, since a guess may have left its structure.
        """
        first = here.params - before.params
        bend = here.following - here.params - first
        length = min(float(np.sqrt(first @ first) / (np.sqrt(bend @ bend) + 1e-300)), LONGEST_JUMP)
        for reach in length, length**0.5:
            if not reach >= 2:
                break
            guess = before.params + 2 * reach * first + reach**2 * bend
            guess[packing.spans["pi"]] /= guess[packing.spans["pi"]].sum()
            # An invalid guess, such as a negative probability, has a NaN objective.
            there = yield guess
            if there.objective > here.objective:
                ahead = yield there.following
                if ahead.objective > here.objective and not self._is_collapsed(packing, ahead):
                    return there, ahead
        return None

    def _leaping(
        self, packing: _Packing, path: deque[_Point], share: float
    ) -> Generator[np.ndarray, _Point, tuple[_Point | None, float]]:
        """Anderson's extrapolation, to the blend of the recent steps in which they most nearly cancel.

        Rounding can take a blend off the constraints, so what must be uphill is the step after it.
        On a curved ridge only a `share` of the leap is safe. The share to try next is returned too.
        """
        here, following = path[-1], np.array([point.following for point in path])
        moves = following - np.array([point.params for point in path])
        if not np.isfinite(moves).all():
            return None, share
        blend = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=1e-10)[0]
        leap = blend @ np.diff(following, axis=0)
        leap *= np.sign(leap @ moves[-1])  # Against EM's own direction lies a saddle, not a peak.
        for tried in share, 0.3 * share:
            guess = yield here.following + tried * leap
            if np.isfinite(guess.objective):
                there = yield guess.following
                if there.objective > here.objective and not self._is_collapsed(packing, there):
                    path.append(guess)
                    return there, min(1.0, 2 * tried)
        return None, 0.3 * tried if tried > LEAST_SHARE else 1.0

    def _is_collapsed(self, packing: _Packing, point: _Point) -> bool:
        return not point.is_clear and self.has_collapsed(packing.unpack(point.params))

    def _visit(self, packing: _Packing, wanted: list[np.ndarray]) -> list[_Point]:
        params = np.array(wanted)
        step = self.rows.step(self.prior, packing.unpack(params))
        following = packing.pack(step.following)
        numbers = step.log_likelihood + step.log_prior, step.log_likelihood, step.is_clear
        strides = np.abs(following - params).max(1).tolist()
        return list(map(_Point, wanted, *(part.tolist() for part in numbers), following, strides))


def _height(result: Result) -> float:
    trace = result.report.trace
    return trace[-1] if len(trace) and not np.isnan(trace[-1]) else -np.inf
