"""What it takes to repeat a study: its seed, settings, priors, data and versions."""

import hashlib
import platform
from dataclasses import fields, is_dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gencls.study.design.dataset import StudyData
from gencls.study.running.study import Record, Study
from gencls.study.scoring.replay import is_replayable
from gencls.version import VERSION

PACKAGES = ("gencls", "jax", "jaxlib", "numpyro", "optax", "numpy", "scipy", "pandas", "scikit-learn")


def study_record(study: Study, name: str | None, notes: list[str]) -> dict[str, Any]:
    plan = study.plan
    return {
        "name": _plain(name),
        "random_state": study.seed,
        "folds": plan.folds,
        "repeats": plan.repeats,
        "groups": None if plan.groups is None else _groups(plan.groups),
        "scoring": {name: _scorer(scorer) for name, scorer in study.scoring.scorers.items()},
        "rank_by": study.scoring.rank_by,
        "train_sizes": list(plan.curves),
        "data": _data(plan.data),
        "test": None if plan.test_set is None else _data(plan.test_set),
        "rows": [_row(record) for record in study.records],
        "notes": notes,
        "versions": {"python": platform.python_version()} | {name: _version(name) for name in PACKAGES},
    }


def _groups(groups: np.ndarray) -> dict[str, Any]:
    codes, found = pd.factorize(groups)
    return {"count": len(found), "fingerprint": _fingerprint(codes.astype(np.int64))}


def _scorer(scorer: Any) -> str:
    return repr(scorer) if is_replayable(scorer) else getattr(scorer, "__qualname__", type(scorer).__name__)


def _fingerprint(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def _row(record: Record) -> dict[str, Any]:
    candidate = record.candidate
    return {
        "model": candidate.model,
        "method": candidate.method,
        "prior": candidate.prior,
        "estimator": _plain(candidate.estimator),
        "prior_on_all_rows": _filled_in_prior(record.last_step),
    }


def _filled_in_prior(fitted: Any) -> Any:
    """With the values that the data set, in the data's units."""
    if fitted is None or fitted.prior_ is None:
        return None
    return _plain(fitted.program_.prior)


def _data(data: StudyData) -> dict[str, Any]:
    if sparse.issparse(data.X):
        cells = [data.X.data, data.X.indices, data.X.indptr]
    else:
        cells = [pd.util.hash_pandas_object(pd.DataFrame(data.X), index=False).to_numpy()]
    return {
        "rows": len(data),
        "columns": data.schema.feature_names,
        "classes": _plain(data.classes),
        "weighted": data.weighted,
        "fingerprint": _fingerprint(*cells, data.codes.astype(np.int64), data.weights),
    }


def _plain(value: Any) -> Any:
    """`value` in the types of strict JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if hasattr(value, "__qualname__"):  # A function or a class, whose repr would hold an address.
        return value.__qualname__
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return {"class": type(value).__name__} | _plain(value._asdict())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__} | _plain(value.get_params(deep=False))
    if is_dataclass(value):
        return {"class": type(value).__name__} | {
            f.name: _plain(getattr(value, f.name)) for f in fields(value)
        }
    return str(value)


def _version(package: str) -> str:
    try:
        return VERSION if package == "gencls" else version(package)
    except PackageNotFoundError:  # Run from a source folder, or not installed.
        return "unknown"
