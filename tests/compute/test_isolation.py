"""The user's JAX settings, their files' permissions, and a damaged compile cache."""

import os
import stat
import subprocess
import sys
import zlib
from contextlib import ExitStack, contextmanager

import jax
import numpy as np
import pytest
import scipy.sparse
from examples import overlapping
from numpy.testing import assert_array_equal

from gencls import LDA, LogisticRegression, NaiveBayes, solvers
from gencls.atomic import replacing
from gencls.compute import cache, compiling
from gencls.compute.chunks import sparse_block

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
X, Y = overlapping()
UNUSUAL = {
    "default_matmul_precision": "BF16_BF16_F32",
    "numpy_dtype_promotion": "strict",
    "numpy_rank_promotion": "raise",
    "debug_nans": True,
    "debug_infs": True,
    "debug_key_reuse": True,
    "check_tracer_leaks": True,
    "disable_jit": True,
    "no_tracing": True,
    "default_prng_impl": "rbg",
    "threefry_partitionable": False,
    "legacy_prng_key": "error",
    "transfer_guard": "disallow_explicit",
}


@contextmanager
def in_context():
    with ExitStack() as stack:
        stack.enter_context(jax.set_mesh(jax.make_mesh((1,), ("rows",))))
        for name, value in UNUSUAL.items():
            stack.enter_context(getattr(jax, name)(value))
        yield


@contextmanager
def globally():
    usual = dict(jax.config.values)
    try:
        for name, value in UNUSUAL.items():
            jax.config.update(f"jax_{name}", value)
        yield
    finally:
        for name, value in usual.items():
            if jax.config.values[name] != value:
                jax.config.update(name, value)


def with_holes():
    holed = np.where(X > 2, np.nan, X)
    model = LDA().fit(holed, Y)
    return model.predict_proba(holed), model.impute(holed), model.sample(5, random_state=0)[0]


def in_threads():
    rows = np.tile(X, (250, 1))
    return (LDA(method="bayes").fit(rows, np.tile(Y, 250)).predict_proba(rows),)


def by_minibatches():
    solver = solvers.Optax(steps=20, batch_size=8, tol=1e9)
    model = LogisticRegression(method="map", solver=solver, random_state=0).fit(X, Y)
    return model.coef_, model.summary()["std_error"]


def on_sparse_rows():
    counts = scipy.sparse.csr_array(np.abs(X).round() + 0.1)
    return (NaiveBayes(method="map", solver="lbfgs").fit(counts, Y).predict_proba(counts),)


@pytest.mark.parametrize("job", [with_holes, in_threads, by_minibatches, on_sparse_rows])
@pytest.mark.parametrize("unusual", [in_context, globally])
def test_the_user_s_settings_neither_reach_a_fit_nor_change(job, unusual, monkeypatch):
    expected = job()
    monkeypatch.setattr(compiling, "_kept", compiling._Kept())
    with unusual():
        settings = dict(jax.config.values)
        found = job()
        assert jax.config.values == settings
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)


def test_sparse_rows_keep_their_precision_for_a_generic_solver():
    assert sparse_block(scipy.sparse.csr_array([[0.1]]), 1).data.tolist()[0] == 0.1


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o400])
def test_a_replaced_file_keeps_its_permissions_and_its_draft_is_private(mode, tmp_path):
    target = tmp_path / "model"
    target.touch()
    target.chmod(mode)
    with replacing(target) as draft:
        assert os.fstat(draft.fileno()).st_mode & 0o777 == mode & 0o600
        draft.write(b"new")
    assert (mode_of(target), target.read_bytes()) == (mode, b"new")


@posix_only
def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "model"):
        pass
    assert mode_of(tmp_path / "model") == mode_of(tmp_path / "usual")


@pytest.mark.parametrize("damage", [lambda whole: whole[:-1], lambda _: b"", lambda whole: bytes(len(whole))])
def test_only_broken_cache_entries_are_removed(damage, tmp_path):
    good, bad = (tmp_path / f"jit_f-{digit * 64}-cache" for digit in "0a")
    whole, foreign = zlib.compress(b"machine code"), tmp_path / "some-other-cache"
    for entry in good, bad:
        entry.write_bytes(whole)
    foreign.write_bytes(b"not JAX's")
    cache.remove_broken_entries(tmp_path)
    assert bad.exists()
    bad.write_bytes(damage(whole))
    os.utime(bad, (0, 0))  # Two writes may fall within one tick of the file system's clock.
    cache.remove_broken_entries(tmp_path)
    assert [entry.exists() for entry in (good, bad, foreign)] == [True, False, True]


@pytest.mark.slow
def test_the_command_mends_its_cache_without_a_warning(tmp_path):
    def fit():
        command = [sys.executable, "-m", "gencls", "fit", "wine", "--model", "lda", "-o", tmp_path / "model"]
        settings = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
        assert "cache" not in done.stderr
        return {entry.name: entry.stat().st_size for entry in (tmp_path / "cache").glob("*-cache")}

    first = fit()
    for file in (tmp_path / "cache").iterdir():
        os.truncate(file, 50)
    mended = fit()
    assert mended.keys() == first.keys()
    assert min(mended.values()) > 50
