"""The public interface is exactly what `interface.txt` lists, and every later release must keep it.

After adding to it, run `python tests/test_interface.py` to rewrite the list. A line that vanishes or
changes in that diff, other than by a new optional argument, field or column, breaks someone's code.
"""

import dataclasses
import inspect
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import typer.main
from sklearn.dummy import DummyClassifier

import gencls
from gencls.cli.app import app
from gencls.fitted import summary
from gencls.study import verify

SNAPSHOT = Path(__file__).with_name("interface.txt")
MADE_ONLY_BY_GENCLS = ("Boundary", "Comparison", "MultiComparison", "Report", "Verification")


def is_ours(thing):
    return getattr(thing, "__module__", "").split(".")[0] == "gencls"


def public_objects(module=gencls):
    """(dotted name, object) for each exported name, and for what gencls defines in each class."""
    for name in sorted(module.__all__):
        thing, path = getattr(module, name), f"{module.__name__}.{name}".removeprefix("gencls.")
        yield path, thing
        if isinstance(thing, ModuleType):
            yield from public_objects(thing)
        elif isinstance(thing, type):
            yield from ((f"{path}.{member}", getattr(thing, member)) for member in members(thing))


def members(kind):
    fields = inspect.get_annotations(kind)
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        is_planted = type(vars(owner)[name]).__module__.startswith("sklearn") and name.endswith("_request")
        if not name.startswith("_") and is_ours(owner) and name not in fields and not is_planted:
            yield name


def signature(function):
    """Names, kinds and defaults. Annotations are left out, since Pythons print them differently."""
    found = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in found.parameters.values() if one.name != "self"]
    return str(inspect.Signature(bare))


def describe(path, thing):
    if isinstance(thing, ModuleType | property):
        return path
    if path in MADE_ONLY_BY_GENCLS:
        return f"{path} has {', '.join(inspect.get_annotations(thing))}"
    if isinstance(thing, type) and issubclass(thing, Warning):
        return f"{path} is a {thing.__base__.__name__}"
    is_frozen = dataclasses.is_dataclass(thing) and thing.__dataclass_params__.frozen
    return f"{path}{signature(thing)}{' is a frozen dataclass' * is_frozen}"


def pretend_to_fit(self, X, y=None, sample_weight=None):
    return self


class Guesser(gencls.GaussianNB):
    """It fills every table of a comparison, and compiles nothing."""

    classes_, prior_, log_evidence_, fit = np.arange(2), None, None, pretend_to_fit
    report_ = gencls.Report("nuts", r_hat=1.0, ess=400.0, divergences=0)

    def predict_log_proba(self, X):
        return np.log(np.full((len(X), 2), 0.5))


class FlatMixture(gencls.GaussianMixture):
    prior_, n_parameters_, report_, fit = None, 0, gencls.Report("em"), pretend_to_fit
    _fitted = SimpleNamespace(model=SimpleNamespace(kept=[0]))

    def score_samples(self, X):
        return np.zeros(len(X))

    def _criteria(self, X, sample_weight):
        return dict.fromkeys(("bic", "icl", "aic"), 0.0)


def tables():
    X, y = np.arange(20.0)[:, None], np.arange(20) % 2
    for what, model, labels in ("classifiers", Guesser(), y), ("mixtures", FlatMixture(), None):
        result = gencls.compare(X, labels, models=[model], methods="mle", train_sizes=[8])
        assert result.table["status"].tolist() == ["ok"], result.table["note"][0]
        assert [name for name in vars(result) if name[0] != "_"] == list(
            inspect.get_annotations(gencls.Comparison)
        )
        for name in "table", "splits", "curves", "predictions", "calibration", "diagnostics":
            if getattr(result, name) is not None:
                yield f"Comparison.{name} of {what}", getattr(result, name)
    yield "Comparison.record", result.record
    rivals = {"models": [Guesser()], "methods": "mle", "baselines": [DummyClassifier()]}
    many = gencls.compare_many({"a": (X, y), "b": (X, y)}, **rivals)
    yield from ((f"MultiComparison.{name}", getattr(many, name)) for name in ("table", "ranks", "record"))
    yield "MultiComparison.test", inspect.get_annotations(type(many.test))
    yield "Verification.table", verify.COLUMNS
    yield "learning_curve of a classifier", gencls.learning_curve(DummyClassifier(), X, y, train_sizes=[8])
    yield "learning_curve of a mixture", gencls.learning_curve(FlatMixture(), X, train_sizes=[8])
    with mock.patch("gencls.study.ranking.GaussianMixture", FlatMixture):
        yield "rank_mixtures", gencls.rank_mixtures(X, 1, "full")
    yield "summary", summary.COLUMNS


def commands():
    group = typer.main.get_command(app)
    return {"gencls": group} | {f"gencls {name}": command for name, command in group.commands.items()}


def usage(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar
    words = ["|".join(parameter.opts), parameter.metavar]
    words += ["required" * parameter.required, "repeatable" * parameter.multiple]
    if parameter.default is not None and not parameter.is_flag:
        words.append(f"= {parameter.default}")
    return " ".join(filter(None, words))


def interface():
    lines = ["# Python", *(describe(path, thing) for path, thing in public_objects())]
    lines += ["", "# Columns and keys", *(f"{name}: {', '.join(table)}" for name, table in tables())]
    lines += ["", "# Commands"]
    for name, command in commands().items():
        lines += [f"{name} {usage(parameter)}" for parameter in command.params]
    return lines


def test_the_interface_is_the_one_listed():
    assert interface() == SNAPSHOT.read_text("utf-8").splitlines()


def test_the_public_modules_show_nothing_that_they_do_not_export():
    for module in gencls, gencls.plots, gencls.priors, gencls.solvers:
        assert sorted(name for name in dir(module) if not name.startswith("_")) == sorted(module.__all__)


def test_every_public_object_has_a_docstring_of_its_own():
    # A dataclass without one is given its signature instead.
    docstrings = {path: thing.__doc__ or "" for path, thing in public_objects()}
    assert [
        path for path, text in docstrings.items() if not text or text.startswith(f"{path.split('.')[-1]}(")
    ] == []


def test_every_field_is_in_its_class_s_docstring():
    fields = [
        (path, name, thing.__doc__)
        for path, thing in public_objects()
        if isinstance(thing, type) and (dataclasses.is_dataclass(thing) or path in MADE_ONLY_BY_GENCLS)
        for name in inspect.get_annotations(thing)
    ]
    assert len(fields) > 40
    assert [(path, name) for path, name, text in fields if f" {name}: " not in text] == []


def test_every_option_has_help():
    options = [(name, one) for name, command in commands().items() for one in command.params]
    assert [(name, one.name) for name, one in options if not one.help] == []


@pytest.mark.parametrize(
    ("data", "remedy"), [(["wine"], "load_bundled"), ([np.eye(4), "kind"], r"X\.pop\('kind'\)")]
)
def test_the_command_s_arguments_given_in_python_get_their_python_spelling(data, remedy):
    with pytest.raises(TypeError, match=remedy):
        gencls.compare(*data)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(interface()) + "\n", "utf-8")
