"""Simulated devices, and two real processes on this machine, against the fit in one process."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import jax
import numpy as np
import pandas as pd
import pytest
import sharded_fits
from examples import assert_same_fit, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sharded_fits import CASES, WEIGHT, X, Y
from sklearn.base import clone

import gencls


def start(stack, folder, *arguments, **environment):
    cache = {
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [sys.executable, sharded_fits.__file__, str(folder), *map(str, arguments)]
    process = subprocess.Popen(
        command, env=os.environ | cache | environment, stderr=subprocess.PIPE, text=True
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def start_two(stack, folder, task, **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return [start(stack, folder, task, port, process, **environment) for process in range(2)]


def succeed(*processes):
    for process in processes:
        errors = process.communicate(timeout=400)[1]
        assert process.returncode == 0, errors


def assert_as_in_one_process(path, name):
    model, rows, labels = CASES[name]
    found, expected = gencls.load(path), clone(model).fit(rows, labels, WEIGHT)
    assert_same_fit(found, expected, rows, 1e-9 if expected.report_.solver == "closed_form" else 1e-6)
    if name == "lr":
        assert_frame_equal(found.summary(), expected.summary(), rtol=1e-6)


@pytest.mark.slow
def test_several_devices(tmp_path):
    with ExitStack() as stack:
        succeed(start(stack, tmp_path, "on_devices"))
    for name in "qda_bayes", "lr":
        assert_as_in_one_process(tmp_path / f"{name}.gencls", name)
    expected = gencls.GaussianNB().fit(with_holes(X), Y).predict_proba(with_holes(X))
    assert_allclose(np.load(tmp_path / "proba.npy"), expected, atol=1e-12)
    assert (tmp_path / "refusal").read_text().count("holds inf") == 2


@pytest.mark.slow
def test_two_processes(tmp_path):
    with ExitStack() as stack:
        succeed(*start_two(stack, tmp_path, "in_processes"))
    for name in [*CASES, "nuts"]:
        first, second = (gencls.load(tmp_path / f"{name}{process}.gencls") for process in range(2))
        for key, value in first.params_.items():
            assert_array_equal(second.params_[key], value)
    for name in CASES:
        assert_as_in_one_process(tmp_path / f"{name}0.gencls", name)
    # 500 draws place a mean to about 0.05 sd, and this posterior is close to its Laplace approximation.
    laplace = (
        gencls.LogisticRegression(method="bayes", solver="laplace", random_state=0).fit(X, Y == 1).summary()
    )
    assert (abs(first.summary()["estimate"] - laplace["estimate"]) < 0.5 * laplace["std_error"]).all()
    assert "Process 1 refused its rows. Column 0 holds inf" in (tmp_path / "refusal0").read_text()
    assert (tmp_path / "refusal1").read_text().startswith("Column 0 holds inf")


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_if_one_process_dies_the_other_ends_with_an_error(victim, tmp_path):
    with ExitStack() as stack:
        processes = start_two(stack, tmp_path, "losing_one", VICTIM=str(victim))
        assert processes[victim].wait(200) == 9
        processes[1 - victim].communicate(timeout=sharded_fits.HEARTBEAT_SECONDS + 20)
        assert processes[1 - victim].returncode != 0
    assert not (tmp_path / "finished").exists()


def test_what_a_device_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="Number the classes"):
        gencls.shard_rows(X, Y.astype(str))
    with pytest.raises(ValueError, match="numeric array"):
        gencls.shard_rows(X.astype(str), Y)


def test_sharding_over_one_device_keeps_float64_and_the_labels():
    assert_same_fit(gencls.QDA().fit(*gencls.shard_rows(X + 1e4, Y)), gencls.QDA().fit(X + 1e4, Y), X + 1e4)


def test_masks_are_kept_and_names_are_not_lost_in_silence():
    masked = np.ma.masked_equal(np.nan_to_num(with_holes(X), nan=-9999), -9999)
    assert_same_fit(
        gencls.GaussianNB().fit(*gencls.shard_rows(masked, Y)), gencls.GaussianNB().fit(with_holes(X), Y), X
    )
    with pytest.raises(TypeError, match="column names"):
        gencls.shard_rows(pd.DataFrame(X), Y)
