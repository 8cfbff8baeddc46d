"""Every file that a release has written opens whole, and answers as it did then."""

import json
import warnings
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from saved_cases import CASES, answers

import gencls

FILES = sorted((Path(__file__).parents[1] / "saved").glob("format_*/cases/*.gencls"))


def assert_same_answers(found, expected):
    assert found["texts"] == expected["texts"]
    assert found["numbers"].keys() == expected["numbers"].keys()
    for name, value in expected["numbers"].items():
        assert_allclose(found["numbers"][name], value, rtol=1e-10, atol=1e-12, err_msg=name)


def test_every_case_has_a_file():
    assert {path.stem for path in FILES} == set(CASES)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.parent.name}-{path.stem}")
def test_a_released_file_answers_as_it_did(path):
    case = CASES[path.stem]
    model = gencls.load(path, program=case.program)
    if not case.as_logistic:
        assert model.get_params() == case.estimator.get_params() | {"random_state": 0}
    with warnings.catch_warnings(action="ignore", category=gencls.DegenerateFitWarning):
        assert_same_answers(answers(model, case), json.loads(path.with_suffix(".json").read_text()))
