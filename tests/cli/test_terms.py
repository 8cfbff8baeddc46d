"""One message, in Python's terms and in the command's."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest

import gencls
from gencls.cli.terms import Lines, Terms
from gencls.messages import Column, ModelName, Row, Wording, message_of, say


@pytest.mark.parametrize(
    ("message", "python", "command"),
    [
        (say("Raise {foo_bar}.", foo_bar=3), "Raise foo_bar=3.", "Raise --foo-bar 3."),
        (say("Use {method}.", method=("a", "b")), "Use method='a' or 'b'.", "Use --method a or b."),
        (say("{X} lacks {y}."), "X lacks y.", "The data lacks the target."),
        (say("Use {}.", ModelName("GaussianNB")), "Use GaussianNB.", "Use gnb."),
        (say("So: {}", say("use {}.", Wording("fit", "it"))), "So: use fit.", "So: use it."),
        (say("Bad{}.", Row(0)), "Bad in row 0.", "Bad in row 1."),
        (say("{} is bad.", Row(0, is_subject=True)), "Row 0 of X is bad.", "Row 1 is bad."),
        (say("{} {}", "{X} n_init in row 2", Column("LDA")), *["{X} n_init in row 2 LDA"] * 2),
    ],
)
def test_a_message_reads_both_ways_even_after_pickling(message, python, command):
    error = pickle.loads(pickle.dumps(ValueError(message)))
    assert (str(error), type(str(error)), repr(error)) == (python, str, repr(ValueError(python)))
    assert Terms()(message_of(error)) == command


def test_a_row_is_found_in_its_own_file():
    terms = Terms(Lines("a.csv, line", [2, 5].__getitem__), Lines("b.csv, line", [3, 9].__getitem__))
    assert terms(say("Bad{}.", Row(1))) == "a.csv, line 5: Bad."
    assert terms(say("Bad{}.", Row(1, is_of_test_set=True))) == "b.csv, line 9: Bad."


def test_no_template_is_an_f_string():
    """A brace in a user's name would be taken for a field."""
    templates = []
    for path in Path(gencls.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name("say"), [template, *_]) | ast.Assign([ast.Name("template")], template):
                    templates.append((path.name, type(template)))
    assert templates
    assert [name for name, kind in templates if kind is ast.JoinedStr] == []


def test_a_study_in_python_names_the_users_own_row():
    X, y = np.random.default_rng(0).poisson(3, (30, 2)).astype(float), np.arange(30) % 2
    bad, weights = X.copy(), np.arange(30) % 3
    bad[22, 1] = -1
    settings = {"models": gencls.NaiveBayes(families="poisson"), "methods": "mle"}
    study = gencls.compare(bad, y, sample_weight=weights, **settings)
    assert study.splits["note"].str.startswith("Column 1 holds -1 in row 22. ").all()
    study = gencls.compare(X, y, test=(bad, y, weights), **settings)
    assert study.splits["note"][0].startswith("In the test set: Column 1 holds -1 in row 22. ")
