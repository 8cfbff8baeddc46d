"""LDA and QDA with Student-t classes."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gencls.compute.batches import Batches
from gencls.data.schema import Schema
from gencls.data.winsorised import some_rows
from gencls.families.family import Rows
from gencls.families.normal import Normal
from gencls.families.records import Record
from gencls.families.student_classes import StudentClasses
from gencls.fitted.boundary import Boundary
from gencls.fitted.normal_model import NormalModel
from gencls.hyperparameters import Flat
from gencls.inference.problem import Problem
from gencls.models.program import Program
from gencls.models.student import FoldedDegrees, student
from gencls.result import Params
from gencls.tails import Tails

NO_FORMULA = "The log odds of Student-t classes are {}. Use decision_function, or leave df as None."


@dataclass(frozen=True, eq=False)
class StudentModel(NormalModel):
    families: tuple[StudentClasses]

    kind: ClassVar[str] = "student"

    @property
    def tails(self) -> Tails:
        return self.families[0].tails

    def working_program(self) -> Program:
        normal = super().working_program()
        return Program(
            student, self.prior, (*normal.settings, ("story", normal.story), ("tails", self.tails))
        )

    def _sums_out_cells(self, rows: Rows) -> bool:
        """Even under a diagonal scale, since a row's cells share its weight."""
        return bool(np.isnan(rows.Z).any())

    def problem(self, rows: Rows, method: str) -> Problem:
        problem = super().problem(rows, method)
        if self.tails.df is None and isinstance(self.prior.pi, Flat):
            return replace(problem, coordinates=problem.coordinates | {"df": FoldedDegrees()})
        return problem

    def publish_changes(self, changes: Params, schema: Schema) -> Params:
        """Degrees of freedom that lie on a bound cannot move, which is not to say that they are certain."""
        found = super().publish_changes(changes, schema)
        if "df" in found:
            found["df"] = np.where(np.abs(found["df"]).max(0) < 1e-5, np.nan, found["df"])
        return found

    def stand_in(self, rows: Batches, compressed: Rows | None) -> Rows:
        X, y, weight = some_rows(rows, rows.fold(lambda batch: len(batch.y)))
        return Rows(np.nan_to_num(self.standardise(X)), np.zeros_like(y), weight)

    @property
    def why_not_linear(self) -> str:
        return NO_FORMULA.format("not linear")

    def boundary(self, params: Params, i: int, j: int) -> Boundary:
        raise ValueError(NO_FORMULA.format("not quadratic"))

    def record(self) -> Record:
        return super().record() | {"df": self.tails.df or "auto", "df_is_shared": self.tails.is_shared}

    @classmethod
    def _family_from(cls, normal: Normal, record: Record) -> StudentClasses:
        return StudentClasses(**vars(normal), tails=Tails.of(record["df"], record["df_is_shared"]))
