"""A fitted model's state as JSON and plain arrays. Only the types listed here can be built from a file.

The tags and their fields are the saved format. Renaming one needs a new format version and a migration.
"""

import datetime
from dataclasses import dataclass, field, fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gencls import hyperparameters, priors, solvers
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.discrete import Tally
from gencls.analytic.generative import ByBlock
from gencls.analytic.moments import Moments
from gencls.analytic.structure import Structure
from gencls.data.dataset import Census
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.estimators import discrete_blocks
from gencls.estimators.fitted import Fitted
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.logistic_model import LogisticModel
from gencls.estimators.normal_block import NormalBlock
from gencls.estimators.normal_survey import NormalTotals
from gencls.estimators.stream import Stream
from gencls.estimators.survey import Ledger, Survey, Surveyed
from gencls.estimators.user_model import UserModel
from gencls.result import Report, Result

RECORDS: dict[str, Any] = {
    "fitted": Fitted,
    "stream": Stream,
    "ledger": Ledger,
    "census": Census,
    "survey": Survey,
    "surveyed": Surveyed,
    "normal_totals": NormalTotals,
    "schema": Schema,
    "units": Units,
    "result": Result,
    "report": Report,
    "model.logistic": LogisticModel,
    "model.generative": GenerativeModel,
    "model.user": UserModel,
    "block.normal": NormalBlock,
    "block.categorical": discrete_blocks.CategoricalBlock,
    "block.bernoulli": discrete_blocks.BernoulliBlock,
    "block.poisson": discrete_blocks.PoissonBlock,
    "block.multinomial": discrete_blocks.MultinomialBlock,
    "structure": Structure,
    "by_block": ByBlock,
    "moments": Moments,
    "tally": Tally,
    "normal_posterior": NormalPosterior,
    "generative_prior": hyperparameters.GenerativePrior,
    "flat": hyperparameters.Flat,
    "penalty": hyperparameters.Penalty,
    "dirichlet": hyperparameters.Dirichlet,
    "gamma": hyperparameters.Gamma,
    "normal_inverse_wishart": hyperparameters.NormalInverseWishart,
    "priors.Gaussian": priors.Gaussian,
    "priors.Conjugate": priors.Conjugate,
    **{f"solvers.{name}": getattr(solvers, name) for name in solvers.__all__},
}
TAGS = {kind: tag for tag, kind in RECORDS.items()}

# Labels and levels that JSON lacks: tag, type, to text, and back. Subclasses come first.
TEXTS: list[tuple[str, type, Any, Any]] = [
    ("timestamp", datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    ("date", datetime.date, lambda value: value.isoformat(), datetime.date.fromisoformat),
    ("duration", datetime.timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    ("decimal", Decimal, str, Decimal),
    ("bytes", bytes, bytes.hex, bytes.fromhex),
    ("float", float, repr, float),
]


@dataclass
class Codec:
    """Arrays are kept beside the JSON, which refers to them by position."""

    arrays: list[np.ndarray] = field(default_factory=list)

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value)):
            return value
        if type(value) in TAGS:
            names = [item.name for item in fields(value)] if is_dataclass(value) else value._fields
            return {TAGS[type(value)]: {name: self.encode(getattr(value, name)) for name in names}}
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, dict | pd.Series):
            return {"mapping": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, pd.Interval):
            return {"interval": [self.encode(part) for part in (value.left, value.right, value.closed)]}
        if isinstance(value, np.ndarray | tuple | list):
            tag = (
                "objects"
                if isinstance(value, np.ndarray)
                else "tuple"
                if isinstance(value, tuple)
                else "list"
            )
            return {tag: [self.encode(item) for item in value]}
        for tag, kind, to_text, _ in TEXTS:
            if isinstance(value, kind):
                return {tag: to_text(value)}
        raise TypeError(
            f"{value!r}, of type {type(value).__name__}, cannot be saved without pickle. "
            "Use text, numbers or dates for labels, levels and column names."
        )

    def decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag in RECORDS:
            return RECORDS[tag](**{name: self.decode(item) for name, item in content.items()})
        match tag:
            case "array":
                return self.arrays[content]
            case "mapping":
                return {self.decode(key): self.decode(item) for key, item in content}
            case "interval":
                return pd.Interval(*map(self.decode, content))
            case "objects":
                return np.fromiter(map(self.decode, content), object)
            case "tuple":
                return tuple(map(self.decode, content))
            case "list":
                return list(map(self.decode, content))
        return {name: from_text for name, _, _, from_text in TEXTS}[tag](content)
