"""Memory follows the job, compiled code is bounded, and a fork never hangs."""

import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from examples import overlapping
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from gencls import QDA, DegenerateFitWarning, LogisticRegression
from gencls.analytic.separation import Separation
from gencls.compute import compiling
from gencls.compute.batches import Batch, Batches
from gencls.compute.precision import compiled, in_float64
from gencls.compute.rows import map_rows, sum_rows
from gencls.models.distributions import MultivariateNormal, log_density_by_class

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")
X, Y = overlapping()


def run(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout.split()


# Blocks of rows.


def block_rows(side, X):
    """Each row's total and the size of its block, by way of a square matrix for each row."""
    squares = X.sum(1)[:, None, None] * jnp.eye(len(side))
    return jnp.column_stack([squares.sum((1, 2)) / len(side), jnp.full(len(X), len(X))])


def weighted_total(side, X, y, weight):
    return weight @ block_rows(side, X)[:, 0]


@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize("n", [1, 300, 1100])
def test_a_block_shrinks_to_suit_its_kernel(n, on_cpu, monkeypatch):
    monkeypatch.setattr("gencls.compute.devices.on_cpu", lambda: on_cpu)
    monkeypatch.setattr("gencls.compute.blocks.ACCELERATOR_TEMPORARY_CELLS", 2**21)
    rows, side = np.resize(X, (n, 4)), np.empty(300)
    totals, sizes = map_rows(block_rows, side, rows).T
    assert_allclose(totals, rows.sum(1))
    assert (sizes == 16).all()
    assert_allclose(sum_rows(weighted_total, side, rows, np.zeros(n), np.ones(n)), rows.sum())


def test_a_block_does_not_shrink_for_what_is_as_large_without_rows():
    def kernel(vector, X):
        return jnp.full(len(X), len(X)) + jnp.outer(vector, vector).sum()

    assert (map_rows(kernel, np.zeros(2000), X) == 256).all()


def test_a_row_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="one row"):
        map_rows(block_rows, np.empty(2**21), X)


def test_small_blocks_give_the_same_fit_with_holes(monkeypatch):
    holed = np.where(np.random.RandomState(0).rand(*X.shape) < 0.2, np.nan, X)
    plain = QDA().fit(holed, Y)
    expected = plain.predict_proba(holed), plain.impute(holed)
    monkeypatch.setattr(compiling, "_kept", compiling._Kept())
    monkeypatch.setattr("gencls.compute.blocks.CPU_TEMPORARY_CELLS", 400)
    model = QDA().fit(holed, Y)
    assert_allclose(model.predict_proba(holed), expected[0], atol=1e-10)
    assert_allclose(model.impute(holed), expected[1], atol=1e-10)


def marginal(covariance, rows):
    classes = MultivariateNormal(jnp.eye(2, rows.shape[1]), covariance)
    return jax.nn.logsumexp(log_density_by_class(classes, rows, skip_missing=True), 1) @ jnp.arange(len(rows))


@in_float64
def test_the_program_s_marginal_is_the_same_in_groups(monkeypatch):
    arguments = np.stack([np.cov(X.T), np.eye(4)]), np.where(X > 1.5, np.nan, X)[:23]
    expected = jax.jit(jax.value_and_grad(marginal))(*arguments)
    monkeypatch.setattr("gencls.models.distributions.MOST_MARGINAL_CELLS", 5 * 32)
    jax.tree.map(assert_allclose, jax.jit(jax.value_and_grad(marginal))(*arguments), expected)


@in_float64
def test_the_program_s_curvature_holds_no_matrix_for_each_row():
    def curvature(covariance, rows, directions):
        return jax.lax.map(jax.linearize(lambda at: jax.grad(marginal)(at, rows), covariance)[1], directions)

    shapes = (
        jax.ShapeDtypeStruct(shape, float) for shape in [(2, 100, 100), (10_000, 100), (3, 2, 100, 100)]
    )
    needed = jax.jit(curvature).lower(*shapes).compile().memory_analysis().temp_size_in_bytes
    assert needed < 2**28  # One matrix for each row and class would take 1.6 GB.


@linux_only
@pytest.mark.slow
def test_a_row_of_holes_needs_little_memory():
    (growth,) = run("""
        import resource, numpy as np, gencls
        X, y = np.random.RandomState(0).normal(size=(1500, 300)), np.arange(1500) % 3
        model = gencls.QDA(method="map").fit(X, y)
        model.predict(X[:1])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        X[0, 1:] = np.nan
        model.predict(X[:1]), model.impute(X[:1]), model.fit(X, y)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """)
    assert int(growth) < 400 * 1024  # kB. One array of 256 such rows would take 550 MB.


# Separation.


@pytest.mark.parametrize("is_separated", [False, True])
def test_the_separation_check_needs_little_memory_for_many_classes(is_separated):
    y = np.arange(2400) % 120
    rows = np.column_stack([np.ones(2400), is_separated * (np.arange(2400) == 0) + 0.0])
    theta = np.zeros((120, 2))
    theta[0, 1] = 30
    separation = Separation(Batches.of([Batch(rows, y, np.ones(2400))]), np.asarray, theta)
    tracemalloc.start()
    direction = separation.direction(2400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (direction is not None) == is_separated
    assert peak < 50 * 2**20  # 120⁴ numbers would take 1.6 GB.


def fit_with_failing(methods, monkeypatch):
    """On three rows that two rare columns separate, though not in the direction that gains most."""

    def programme(*args, method, **options):
        tried.append(method)
        return (
            SimpleNamespace(success=False) if method in methods else linprog(*args, method=method, **options)
        )

    tried = []
    monkeypatch.setattr("gencls.analytic.separation.linprog", programme)
    rare, y = np.zeros((150, 2)), Y == 0
    rare[np.flatnonzero(y)[:3]] = [1, 0], [1, 40], [0.1, -5]
    return LogisticRegression().fit(np.column_stack([X, rare]), y), tried


def test_a_failed_programme_is_tried_another_way(monkeypatch):
    with pytest.warns(DegenerateFitWarning, match="separated"):
        _, tried = fit_with_failing({"highs"}, monkeypatch)
    assert "highs-ipm" in tried


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_programme_that_always_fails_is_reported(monkeypatch):
    with pytest.warns(ConvergenceWarning, match="may be separated"):
        fit_with_failing({"highs", "highs-ipm", "highs-ds"}, monkeypatch)


# Compiled code.


@pytest.fixture
def compiler_options(monkeypatch):
    """Those of each version that is made, starting from none kept."""
    seen, configure = [], compiling._Version._configure
    monkeypatch.setattr(compiling, "_kept", compiling._Kept())
    monkeypatch.setattr(
        compiling._Version,
        "_configure",
        lambda self, options: (seen.append(options), configure(self, options)),
    )
    return seen


cpu_only = pytest.mark.skipif(jax.default_backend() != "cpu", reason="only the CPU's compiler has a choice")


@cpu_only
def test_only_small_jobs_are_compiled_quickly(compiler_options):
    few, many = np.resize(X, (1000, 4)), np.resize(X, (50_000, 4))
    for rows in few, many:
        assert_allclose(compiled(jnp.exp)(rows), np.exp(rows), rtol=1e-14)
        assert_allclose(map_rows(block_rows, np.empty(1), rows)[:, 0], rows.sum(1))
    compiled(jnp.exp, quick_code=True)(few)
    Batches.of([Batch(few, np.zeros(1000), np.ones(1000))] * 50).sum(weighted_total, np.empty(1))
    compiled(jnp.exp, runs_once=True)(many)
    is_unoptimised = [options.get("xla_backend_optimization_level") == 0 for options in compiler_options]
    assert is_unoptimised == [True, True, False, False, False, False, True]
    assert list(map(bool, compiler_options)) == [True, True, False, False, True, False, True]


@cpu_only
def test_an_option_that_the_compiler_lacks_is_dropped(monkeypatch):
    options = {"xla_backend_optimization_level": 0, "xla_retired": 1}
    monkeypatch.setattr(compiling, "_quick_compile", options)
    assert compiled(jnp.negative)(1.0) == -1
    assert list(options) == ["xla_backend_optimization_level"]


def test_the_least_recently_used_code_goes_first(compiler_options, monkeypatch):
    monkeypatch.setattr(compiling, "MOST_VERSIONS", 2)
    negative, made = compiled(jnp.negative), []
    for n in 1, 2, 1, 3, 1, 2:
        negative(np.ones(n))
        made.append(len(compiler_options))
    assert made == [1, 2, 2, 3, 3, 4]


def test_threads_may_drop_each_other_s_code(compiler_options, monkeypatch):
    monkeypatch.setattr(compiling, "MOST_VERSIONS", 2)
    total, lengths = compiled(jnp.sum), np.arange(40) % 5 + 1
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(total, map(np.ones, lengths))), lengths)


@linux_only
@cpu_only
def test_dropped_code_frees_its_maps_and_the_user_s_stays(compiler_options, monkeypatch):
    def maps_of_code():
        return 3 * Path("/proc/self/maps").read_text().count(" r-xp 00000000 00:00 0")

    traces = []
    users_own = jax.jit(lambda x: traces.append(x) or x + 1)
    users_own(1.0)
    monkeypatch.setattr(compiling, "MOST_MAPS", 60)
    monkeypatch.setattr(compiling, "FEWEST_VERSIONS", 1)
    softmax, before = compiled(jax.nn.softmax), maps_of_code()
    for n in range(2, 50):
        softmax(np.ones(n))
    assert maps_of_code() - before <= 90
    users_own(1.0)
    assert len(traces) == 1


# Forks.


@linux_only
@pytest.mark.slow
@pytest.mark.parametrize(
    ("in_parent", "expected"),
    [
        ("pass", "answered"),
        ("import gencls; gencls.LDA()", "answered"),
        ("import jax; jax.numpy.ones(3).sum()", "spawn"),
        ("fit()", "spawn"),
    ],
)
def test_a_fork_answers_unless_jax_had_started(in_parent, expected):
    assert [expected] == run(f"""
        import multiprocessing

        def fit():
            import gencls
            try:
                gencls.LDA().fit(*gencls.load_bundled("iris"))
            except RuntimeError as error:
                return "spawn" if "spawn" in str(error) else repr(error)
            return "answered"

        {in_parent}
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(fit).get(300))
    """)
