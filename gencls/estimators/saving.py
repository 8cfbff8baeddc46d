"""One versioned file for a fitted model: a zip of JSON and .npy arrays."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np

from gencls.atomic import replacing
from gencls.estimators import scoring
from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.codec import Codec
from gencls.estimators.fitted import Fitted
from gencls.estimators.gaussian import LDA, QDA, GaussianNB
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.stream import Stream
from gencls.estimators.user_model import UserModel, identify
from gencls.exceptions import warn

FORMAT_VERSION = 1
MANIFEST = "gencls.json"
ESTIMATORS = {
    kind.__name__: kind
    for kind in (LogisticRegression, LDA, QDA, GaussianNB, NaiveBayes, GaussianMixture, Classifier)
}


def save(estimator: Estimator, path: str | os.PathLike[str]) -> None:
    # A stream that has too few rows for a model is saved as it stands, so that it can go on.
    is_unfinished = isinstance(estimator._seen, Stream) and estimator._seen.shortage
    fitted = replace(estimator._seen, estimator=None) if is_unfinished else estimator._fitted.without_rows()
    codec = Codec()
    kind = next(name for name, kind in ESTIMATORS.items() if isinstance(estimator, kind))
    manifest = {"format_version": FORMAT_VERSION, "written_by": version("gencls"), "estimator": kind}
    manifest["settings"] = codec.encode(_settings(estimator, ESTIMATORS[kind]))
    if isinstance(fitted, Fitted) and isinstance(fitted.model, UserModel):
        manifest["probe_scores"] = codec.encode(_probe_scores(fitted))
        fitted = replace(fitted, model=replace(fitted.model, user_program=None, coordinates={}))  # type: ignore[arg-type]
    manifest["state"] = codec.encode(fitted)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED)
        for index, array in enumerate(codec.arrays):
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _settings(estimator: Estimator, kind: Any) -> dict[str, Any]:
    """The constructor's arguments, without those that are code or a generator's state."""
    settings = {
        name: getattr(estimator, name)
        for name in kind._get_param_names()
        if name not in ("program", "coordinates")
    }
    if not isinstance(settings["random_state"], Integral | None):
        settings["random_state"] = estimator._seen.seed
    if not isinstance(getattr(settings["solver"], "optimizer", ""), str):
        warn(
            "An optax object cannot be saved. The fit is saved whole, "
            "but a refit of it will use solver='auto'."
        )
        settings["solver"] = "auto"
    return settings


def _probe_scores(fitted: Fitted) -> np.ndarray:
    """Scores of made-up rows, by which `load` knows that it was given the same program."""
    model: Any = fitted.model
    X = np.random.RandomState(0).randint(2, size=(8, fitted.schema.width)).astype(float)
    return model.raw_scores(X, replace(fitted.result, draws=None), scoring.as_is)


def load(path: str | os.PathLike[str], program: Callable[..., Any] | None = None) -> Any:
    """Open a model that `save` wrote, in this release or any earlier one.

    Args:
        program: For a `Classifier`, the program that it was fitted with, since code is never saved.
    """
    kind, settings, fitted, probe_scores = _read(path)
    if (kind is Classifier) != (program is not None):
        need = "needs its program again: load(path, program=...)" if program is None else "takes no program"
        raise ValueError(f"{os.fspath(path)!r} holds a {kind.__name__}, which {need}.")
    if program is not None:
        settings["program"] = program
        fitted = replace(
            fitted, model=replace(fitted.model, user_program=identify(program, fitted.schema.width))
        )
        try:
            is_same = np.allclose(_probe_scores(fitted), probe_scores, rtol=1e-8, equal_nan=True)
        except (KeyError, TypeError, ValueError):
            is_same = False
        if not is_same:
            raise ValueError(f"This program is not the one that {os.fspath(path)!r} was fitted with.")
    estimator = kind(**settings)
    estimator._state = fitted.settled_by(estimator) if isinstance(fitted, Stream) else fitted
    return estimator


def _read(path: str | os.PathLike[str]) -> tuple[Any, ...]:
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        start = file.read(30 + len(MANIFEST))  # A zip's first header, and then its first member's name.
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                if manifest["format_version"] <= FORMAT_VERSION:
                    return _decode(manifest, archive)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            if start.endswith(MANIFEST.encode()) or (
                len(start) < 30 + len(MANIFEST) and b"PK".startswith(start[:2])
            ):
                raise ValueError(f"{name} is truncated or damaged. Copy or save the model again.") from error
            raise ValueError(
                f"{name} is not a gencls model file. Such files come from model.save(path)."
            ) from None
    raise ValueError(
        f"{name} has format version {manifest['format_version']}, "
        f"and this release reads up to {FORMAT_VERSION}. "
        "Upgrade gencls to open this newer file."
    )


def _decode(manifest: dict[str, Any], archive: zipfile.ZipFile) -> tuple[Any, ...]:
    members = (archive.read(f"arrays/{index}.npy") for index in range(len(archive.namelist()) - 1))
    codec = Codec([np.load(io.BytesIO(member), allow_pickle=False) for member in members])
    return ESTIMATORS[manifest["estimator"]], *(
        codec.decode(manifest.get(key)) for key in ("settings", "state", "probe_scores")
    )
