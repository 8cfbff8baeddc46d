"""Where work runs, what crosses to the card and back, and how much of its memory a kernel asks for.

Without a GPU, these run in a process of their own, where a second CPU device plays the card.
"""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from examples import assert_same_fit, with_holes
from sklearn.base import clone

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, solvers
from gencls.compute import compiling, devices, matrix, placement

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
HAS_CARD = jax.default_backend() != "cpu" or jax.device_count() > 1


def classes(n, d, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    return rng.normal(size=(n, d)) + 0.3 * rng.normal(size=(n_classes, d))[y], y


X, Y = classes(140_000, 8, 3)


@pytest.mark.slow
@pytest.mark.skipif(HAS_CARD, reason="they run in this process")
def test_on_a_simulated_card():
    settings = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__], env=settings, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
    assert "passed" in run.stdout
    assert "skipped" not in run.stdout


@pytest.fixture
def card(monkeypatch):
    if not HAS_CARD:
        pytest.skip("test_on_a_simulated_card runs it")
    if placement.accelerator() is None:
        monkeypatch.setattr(placement, "accelerator", lambda: jax.devices()[1])
        monkeypatch.setattr(placement.is_accelerator, "__code__", (lambda device: device.id == 1).__code__)
    return placement.accelerator()


@pytest.fixture
def calls(monkeypatch):
    """The device of each call into compiled code, and the bytes that came with it from the host."""
    seen, run = [], compiling.Jitted._run

    def spy(self, cells, args, leaves, structure):
        sent = sum(leaf.nbytes for leaf in leaves if isinstance(leaf, np.ndarray))
        seen.append((placement.current(), sent))
        return run(self, cells, args, leaves, structure)

    monkeypatch.setattr(compiling.Jitted, "_run", spy)
    return seen


def put(array, device):
    with jax.enable_x64(True):
        return jax.device_put(array, device)


def test_small_work_stays_on_the_cpu_and_large_work_goes_to_the_card(card, calls):
    LogisticRegression().fit(X[:500], Y[:500]).predict_proba(X[:500])
    assert {device for device, _ in calls} == {jax.devices("cpu")[0]}
    assert LDA().fit(X, Y).report_.device == card.device_kind
    assert card in {device for device, _ in calls}


@pytest.mark.parametrize("is_card_chosen", [True, False])
def test_the_user_s_default_device_decides(is_card_chosen, card, calls):
    chosen, n = (card, 500) if is_card_chosen else (jax.devices("cpu")[0], len(X))
    with jax.default_device(chosen):
        LogisticRegression().fit(X[:n], Y[:n]).predict_proba(X[:n])
        assert devices.in_parallel(lambda _: placement.current(), range(4)) == [chosen] * 4
    assert {device for device, _ in calls} == {chosen}


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (LDA(), X),
        (QDA(), X),
        (GaussianNB(), with_holes(X)),
        (NaiveBayes(families="poisson"), np.floor(np.exp(X / 2))),
        (LogisticRegression(method="map"), X),
    ],
    ids=["lda", "qda", "holes", "poisson", "lr"],
)
def test_rows_on_the_card_are_not_fetched(model, rows, card, monkeypatch):
    with jax.default_device("cpu"):
        expected = clone(model).fit(rows, Y)
    fetched, fetch = [], matrix._from_device
    monkeypatch.setattr(matrix, "_from_device", lambda part: fetched.append(len(part.rows)) or fetch(part))
    on_card = put(rows, card)
    found = clone(model).fit(on_card, Y)
    found.predict_proba(on_card)
    assert sum(fetched) < len(rows) / 4  # A sample of them may be.
    assert_same_fit(found, expected, rows[:500], rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda steps: LogisticRegression(solver=solvers.LBFGS(max_iter=steps, tol=1e-14)),
        lambda steps: GaussianMixture(3, n_init=1, solver=solvers.EM(steps, tol=0), random_state=0),
    ],
    ids=["lbfgs", "em"],
)
def test_a_further_pass_sends_no_rows_labels_or_weights(make, card, calls):
    def on_card(steps):
        calls.clear()
        make(steps).fit(X, Y)
        return [sent for device, sent in calls if device == card]

    short, long = on_card(2), on_card(8)
    assert len(long) > len(short)
    assert sum(long) - sum(short) < len(X)  # Under a byte a row.


@pytest.mark.parametrize(
    ("model", "shape", "holes"),
    [
        (QDA(), (20_000, 50, 100), 0),
        (GaussianNB(), (20_000, 50, 100), 0.3),
        (GaussianMixture(100, n_init=1, solver=solvers.EM(1), random_state=0), (20_000, 20, 100), 0),
        (QDA(solver=solvers.EM(1)), (9000, 40, 3), 0.5),
    ],
    ids=["qda", "gnb", "mixture", "holes"],
)
def test_no_kernel_asks_for_more_than_two_gigabytes(model, shape, holes, card, monkeypatch):
    needs, first_run = [], compiling._Version.first_run

    def spy(version, kinds, args):
        answer = first_run(version, kinds, args)
        needs.append(version.run.lower(*args).compile().memory_analysis().temp_size_in_bytes)
        return answer

    monkeypatch.setattr(compiling._Version, "first_run", spy)
    monkeypatch.setattr("gencls.compute.chunks.ACCELERATOR_ROWS", (2**18,))  # As if the rows were many.
    rows, y = classes(*shape)
    on_card = put(with_holes(rows, holes), card)
    model.fit(on_card, y).predict_proba(on_card)
    assert 2**20 < max(needs) < 2**31
