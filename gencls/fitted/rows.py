"""Training rows as the generic solvers get them: a private copy if they are few, else where they lie."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from gencls.compute.batches import Batches, Place
from gencls.compute.matrix import MOST_CELLS_COPIED, is_intact
from gencls.compute.shards import spread
from gencls.data.dataset import Dataset
from gencls.exceptions import warn
from gencls.families.family import Rows
from gencls.fitted.model import Model
from gencls.fitted.sparse_curvature import with_sparse_curvature
from gencls.inference.blend import blended
from gencls.inference.curvature import error_loadings
from gencls.inference.objective import Objective, Pass
from gencls.inference.problem import Term, unconstrain
from gencls.result import Params

CHANGED = "X has been changed in place since the fit, so the standard errors cannot be worked out. Refit."


@dataclass(frozen=True, eq=False)
class ManyRows:
    """Rows that are not copied. They may be the user's own array, which can change after the fit.

    Attributes:
        stand_in: A few rows in working units, from which the model can work out its coordinates.
        log_likelihood: Theirs at the estimate, in working units. It shows whether they have changed.
    """

    data: Dataset
    stand_in: Rows
    log_likelihood: float = np.nan

    @property
    def place(self) -> Place:
        return self.data.batches.place


def are_few(data: Dataset) -> bool:
    """Whether a copy is best. Sparse rows are always copied, since only their values take room."""
    return data.schema.container == "sparse" or (data.is_small and not data.batches.place.is_sharded)


def in_memory(model: Model, rows: Rows | ManyRows) -> Rows:
    return rows if isinstance(rows, Rows) else model.rows(rows.data)


def to_keep(
    model: Model, rows: Rows | ManyRows, method: str, log_likelihood: float
) -> Rows | ManyRows | None:
    """What a fit holds on to, for standard errors or, under Bayes, for the pointwise log-likelihood."""
    if method != "bayes":
        return rows if isinstance(rows, Rows) else replace(rows, log_likelihood=log_likelihood)
    if isinstance(rows, Rows):
        return rows if rows.Z.size <= MOST_CELLS_COPIED else None
    return model.rows(rows.data) if rows.data.is_small and rows.place is not Place.PROCESSES else None


def objective(model: Model, rows: Rows | ManyRows, method: str, makes_passes: bool) -> Objective:
    """What a solver works on. One that cannot make passes needs all rows in memory, or in shards."""
    return blended(_as_written(model, rows, method, makes_passes), model.generative_weight, model.n_classes)


def _as_written(model: Model, rows: Rows | ManyRows, method: str, makes_passes: bool) -> Objective:
    if isinstance(rows, Rows) or not (makes_passes or rows.place.is_sharded):
        return Objective(model.problem(in_memory(model, rows), method))
    outline, batches = model.problem(rows.stand_in, method), rows.data.batches.for_many_passes()
    one_row = Rows(rows.stand_in.Z[:1], np.zeros(1, np.int32), np.zeros(1))
    groups = [(model.term(example).program, group) for example, group in model.groups(batches, one_row)]
    if makes_passes:
        passes = tuple(Pass(program, model.standardiser, group) for program, group in groups)
        return Objective(
            replace(outline, terms=(model.term(one_row),)), passes, rows.data.census.weight.sum()
        )
    terms = tuple(Term(program, *_on_devices(model, group, one_row)) for program, group in groups)
    return Objective(replace(outline, terms=terms), total_weight=rows.data.census.weight.sum())


def _on_devices(model: Model, group: Batches, one_row: Rows) -> list[jax.Array]:
    X, y, weight = group.local_rows()
    return spread([model.standardise(X), y, weight], [one_row.Z, 0, 0], group.place is Place.PROCESSES)


def curvature_errors(model: Model, params: Params, rows: Rows | ManyRows, method: str) -> Params | None:
    """Independent errors along a leading axis, from the objective's curvature; None if it has none to use."""
    # A temporary file is private, and rows in several processes are used at once.
    lent = rows if isinstance(rows, ManyRows) and rows.place not in (Place.SPOOL, Place.PROCESSES) else None
    if lent and not all(is_intact(batch.X) for batch in lent.data.batches):
        warn(CHANGED)
        return None
    target = objective(model, rows, method, makes_passes=True)
    u = unconstrain(target.problem, params)
    if lent and not np.isclose(target.evaluate(u)[1], lent.log_likelihood, rtol=1e-9, atol=1e-6):
        warn(CHANGED)
        return None
    return error_loadings(with_sparse_curvature(model, rows, target) or model.with_curvature(target), u)
