"""Shared-variance Gaussian naive Bayes has LR's form. Does it find LR's coefficients?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import GUIDE, arguments, curves, estimate, panels, publish, standings
from matplotlib.figure import Figure
from scipy.special import expit, softmax

from gencls import LDA, QDA, GaussianNB, LogisticRegression

ROWS = 256
SHARED = "shared GNB"
MODELS = {
    SHARED: GaussianNB(shared_variance=True),
    "LR": LogisticRegression(),
    "GNB": GaussianNB(),
    "LDA": LDA(),
    "QDA": QDA(),
}


def simulate(correlation: float, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Only x₁ differs between the classes. x₂ is of use just for cancelling the noise in x₁."""
    y = np.arange(n) % 2
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n) + np.outer(y, [1, 0]), y


def gap_to_sigmoid(model: GaussianNB, X: np.ndarray) -> float:
    """How far Bayes' rule on the model's densities is from the sigmoid of its logistic twin's score."""
    twin = model.to_logistic()
    by_bayes_rule = softmax(model.predict_joint_log_proba(X), axis=1)[:, 1]
    return np.abs(by_bayes_rule - expit(X @ twin.coef_[0] + twin.intercept_[0])).max()


def measure(seed: int, quick: bool) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    for correlation in [0, 0.4, 0.8] if quick else [0, 0.2, 0.4, 0.6, 0.7, 0.8]:
        for repeat in range(8 if quick else 50):
            train, (X_test, y_test) = simulate(correlation, ROWS, rng), simulate(correlation, 10_000, rng)
            for name, model in MODELS.items():
                model.fit(*train)
                row = {
                    "model": name,
                    "correlation": correlation,
                    "repeat": repeat,
                    "parameters": model.n_parameters_,
                }
                row["error"] = 1 - model.score(X_test, y_test)
                if name in (SHARED, "LR"):
                    row["theta_1"], row["theta_2"] = model.coef_[0]
                if name == SHARED:
                    row["gap_to_sigmoid"] = gap_to_sigmoid(model, X_test)
                yield row


def draw(table: pd.DataFrame) -> Figure:
    figure, (coefficient, error, counts) = panels(1, 3)
    pair = table.dropna(subset="theta_2")
    rho = np.linspace(0, pair["correlation"].max())
    coefficient.plot(rho, -rho / (1 - rho**2), label="truth, −ρ/(1 − ρ²)", **GUIDE)
    curves(coefficient, pair, "correlation", "theta_2", by="model")
    coefficient.set(title="One form, two solutions", xlabel="Correlation ρ", ylabel="Coefficient of x₂")
    curves(error, pair, "correlation", "error", by="model")
    error.set(title=f"Trained on {ROWS} rows", xlabel="Correlation ρ", ylabel="Test error")
    sizes = table.groupby("model")["parameters"].first().sort_values()
    counts.bar_label(counts.barh(sizes.index, sizes, color="#999999"), padding=3)
    counts.set(title="Two classes, two columns", xlabel="Free parameters", ylabel="Model", yinverted=True)
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    yield f"Form: shared GNB's p(y | x) and a sigmoid differ by at most {table['gap_to_sigmoid'].max():.0e}."
    pair = table.dropna(subset="theta_2")
    for correlation in pair["correlation"].agg(["min", "max"]):
        rows = pair[pair["correlation"] == correlation]
        thetas = [f"{name} {estimate(at['theta_2'], 2)}" for name, at in rows.groupby("model", sort=False)]
        yield f"At ρ = {correlation:g}, the coefficient of x₂: {', '.join(thetas)}."
        yield f"  Test error: {standings(rows, 'model', 'error', digits=4)}."
    sizes = table.groupby("model")["parameters"].first().sort_values()
    yield f"Free parameters: {', '.join(f'{name} {size}' for name, size in sizes.items())}."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
