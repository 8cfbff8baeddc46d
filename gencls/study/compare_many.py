"""`compare_many`: one comparison on each of several data sets, and the ranks across them."""

import inspect
import os
import traceback
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gencls.messages import for_reader
from gencls.study.compare import compare
from gencls.study.comparison import Comparison
from gencls.study.multi_comparison import MultiComparison, save_set, save_summary
from gencls.study.options import read_seed
from gencls.study.results.files import results_folder

OF_ONE_SET = ("X", "y", "groups", "sample_weight", "test")
OF_ALL_SETS = ("scoring", "rank_by")


def compare_many(
    sets: Mapping[str, Any], *, out: str | os.PathLike[str] | None = None, **settings: Any
) -> MultiComparison:
    """Run `compare` on each data set, and rank its rows across the sets.

    A set that fails is reported, and the others go on. After Ctrl-C, the finished sets are returned.

    Args:
        sets: `(X, y)` by name. In its place, a dict of `compare`'s arguments for that set, such as
            `{"X": X, "y": y, "groups": patient}`.
        out: A folder to save in after each set, so that even a killed run keeps what it has finished.
        settings: `compare`'s arguments for every set.
    """
    if not isinstance(sets, Mapping) or not sets or not all(isinstance(name, str) and name for name in sets):
        raise ValueError('sets must be a dict of data sets by name, as in {"iris": (X, y)}.')
    _refuse(settings, OF_ONE_SET, "belongs to one set. Give it in a dict for that set, beside its X and y")
    settings["random_state"] = read_seed(settings.get("random_state", 0))
    jobs = {name: partial(compare, **settings | _own(name, data), name=name) for name, data in sets.items()}
    keeper = Keeper(out)
    study = compare_each(jobs, keeper)
    troubles = [
        f"The data set {name!r} failed, and is not ranked: {why}" for name, why in study.failures.items()
    ]
    troubles += [f"Interrupted before these sets were done: {study.unfinished}."] * bool(study.unfinished)
    troubles += [f"The results are not all saved: {keeper.error}"] * bool(keeper.error)
    for trouble in troubles:
        warnings.warn(trouble, stacklevel=2)
    return study


def _own(name: str, data: Any) -> dict[str, Any]:
    if isinstance(data, tuple | list) and len(data) == 2:
        return {"X": data[0], "y": data[1]}
    if not isinstance(data, Mapping) or "X" not in data:
        raise ValueError(
            f"The data set {name!r} must be (X, y), or a dict of compare's arguments that has X."
        )
    _refuse(data, OF_ALL_SETS, f"must be the same for every set. Give it to compare_many, not to {name!r}")
    return dict(data)


def _refuse(arguments: Mapping[str, Any], misplaced: tuple[str, ...], why: str) -> None:
    known = [name for name in inspect.signature(compare).parameters if name != "name"]
    for name in arguments:
        if name not in known:
            raise TypeError(f"compare_many has no argument {name!r}. It takes {', '.join(known)} and out.")
        if name in misplaced:
            raise ValueError(f"{name} {why}.")


class Keeper:
    """Saves a study as it grows. A full disk is kept in `error`, as it must not end the study."""

    def __init__(self, out: str | os.PathLike[str] | None) -> None:
        self.folder = None if out is None else results_folder(out)
        self.error: OSError | None = None
        self._saved: set[str] = set()

    def __call__(self, study: MultiComparison) -> None:
        if self.folder is None:
            return
        try:
            save_summary(study, self.folder)
            for name in [name for name in study.comparisons if name not in self._saved]:
                save_set(study, name, self.folder)
                self._saved.add(name)
            self.error = None
        except OSError as error:
            self.error = error


def compare_each(jobs: Mapping[str, Callable[[], Comparison]], keep: Keeper) -> MultiComparison:
    comparisons: dict[str, Comparison] = {}
    errors: dict[str, Exception] = {}

    def so_far() -> MultiComparison:
        return MultiComparison(list(jobs), comparisons, {name: for_reader(e) for name, e in errors.items()})

    try:
        for name, job in jobs.items():
            try:
                comparisons[name] = _like_the_others(job(), comparisons)
                _refuse_unscored(comparisons[name])
            except Exception as error:  # Whatever is wrong with one set, the others are still worth having.
                errors[name] = error
                traceback.clear_frames(error.__traceback__)  # They hold the set's working copies.
            if comparisons.keys() - errors.keys():
                keep(so_far())
    except KeyboardInterrupt:
        if not comparisons.keys() - errors.keys():
            raise
        keep(so_far())
    if not comparisons.keys() - errors.keys():
        if len({str(error) for error in errors.values()}) == 1:  # The fault is in the settings.
            raise next(iter(errors.values()))
        causes = " ".join(f"{name}: {for_reader(error)}" for name, error in errors.items())
        raise ValueError(f"Every data set failed. {causes}")
    return so_far()


def _like_the_others(one: Comparison, earlier: dict[str, Comparison]) -> Comparison:
    for name, other in earlier.items():
        if (other.classes is None) != (one.classes is None):
            raise ValueError(f"It is scored by {one.rank_by}, but {name} by {other.rank_by}.")
    return one


def _refuse_unscored(one: Comparison) -> None:
    if one.table[one.rank_by].isna().all():
        raise ValueError(f"No row has a {one.rank_by}. {next(filter(None, one.table['note']), '')}".strip())
