"""Row blocks, precision and progress."""

import io
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

from gencls import LDA, QDA, GaussianNB, progress
from gencls.analytic import discrete
from gencls.analytic.moments import accumulate, compress
from gencls.analytic.structure import DIAGONAL, FULL, TIED
from gencls.compute.matrix import select
from gencls.compute.rows import map_rows, sum_rows
from gencls.hyperparameters import Flat, Penalty
from gencls.models.whitening import WhitenedCovariance, WhitenedMatrix

RNG = np.random.RandomState(0)
X, Y, WEIGHT = RNG.normal(size=(40_001, 4)), RNG.randint(3, size=40_001).astype(np.int32), RNG.rand(40_001)


def weighted_total(scale, X, y, weight):
    return scale * (weight * y) @ X


def doubled(_, X):
    return 2 * X


@pytest.mark.parametrize("n", [1, 255, 256, 257, 16_384, 40_001])
def test_every_row_counts_once(n):
    assert_allclose(sum_rows(weighted_total, 3.0, X[:n], Y[:n], WEIGHT[:n]), 3 * (WEIGHT * Y)[:n] @ X[:n])
    assert_array_equal(map_rows(doubled, None, np.asfortranarray(X[:n])), 2 * X[:n])
    rows = np.arange(n)[::-2]
    assert_allclose(
        sum_rows(weighted_total, 1.0, select(X, rows), Y[rows], WEIGHT[rows]), (WEIGHT * Y)[rows] @ X[rows]
    )
    assert_array_equal(map_rows(doubled, None, select(X, rows)), 2 * X[rows])


@pytest.mark.parametrize("offset", range(8))
def test_rows_are_read_in_place_at_every_alignment(offset):
    rows = np.empty(3 * X.size + 8)[offset : offset + 3 * X.size].reshape(-1, 4)
    rows[:] = np.tile(X, (3, 1))
    assert_array_equal(map_rows(doubled, None, rows), 2 * rows)
    assert_array_equal(map_rows(doubled, None, rows[::-1]), 2 * rows[::-1])


def test_statistics_far_from_the_origin_keep_their_precision():
    far = X + 1e9
    expected = np.cov((far - 1e9)[Y == 2].T, aweights=WEIGHT[Y == 2], ddof=0)
    assert_allclose(QDA().fit(far, Y, WEIGHT).params_["Sigma"][2], expected, atol=1e-12)


@pytest.mark.parametrize("structure", [FULL, TIED, DIAGONAL])
def test_compressed_rows_have_the_same_statistics(structure):
    moments = accumulate(structure, X, Y, WEIGHT, 3)
    few = compress(moments)
    assert len(few[0]) <= 24
    for found, expected in zip(accumulate(structure, *few, 3), moments, strict=True):
        assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("kind", [LDA, QDA, GaussianNB])
def test_a_closed_form_does_not_copy_its_input(kind, monkeypatch):
    monkeypatch.setattr("gencls.compute.devices.worker_count", lambda: 1)  # Each worker has a buffer.
    rows, labels = (
        np.tile(X, (5, 12)).astype(np.float32) + RNG.rand(200_005, 48).astype(np.float32),
        np.tile(Y, 5),
    )
    kind().fit(rows[:500], labels[:500])
    tracemalloc.start()
    kind().fit(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize(
    "pair",
    [
        (Flat(0.0), Penalty(0.0)),
        (WhitenedMatrix(np.eye(2)), WhitenedCovariance(np.eye(2))),
        (discrete.Poisson(2), discrete.Multinomial(2, "theta")),
    ],
    ids=["priors", "coordinates", "families"],
)
def test_what_compiles_differently_is_never_the_same_key_in_jax_s_cache(pair):
    assert jax.tree.structure(pair[0]) != jax.tree.structure(pair[1])


def test_the_user_s_settings_are_left_alone():
    threads = [library["num_threads"] for library in threadpool_info()]
    with jax.numpy_rank_promotion("raise"):
        LDA(method="bayes").fit(X[:, :3], Y).predict_proba(X[:5, :3])
    assert jnp.zeros(1).dtype == np.float32
    assert [library["num_threads"] for library in threadpool_info()][: len(threads)] == threads


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    for name in "FORCE_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(name, raising=False)
    with progress.progress("outer", 2) as advance, progress.progress("inner", 2) as inner:
        advance(1)
        inner(1)
    assert ("outer" in screen.getvalue()) == is_terminal
    assert "inner" not in screen.getvalue()
