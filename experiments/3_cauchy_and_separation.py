"""When does LR beat LDA, and do heavy tails let LDA catch up? What cures LR of separation?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from common import (
    arguments,
    count_axis,
    curves,
    estimate,
    expecting_troubled_fits,
    panels,
    publish,
    standings,
    verdict,
)
from matplotlib.figure import Figure

from gencls import LDA, Classifier, LogisticRegression, priors

N_CLASSES = 2
FEWEST = 10
ROBUST = 'LDA(df="auto")'
LAMS = np.logspace(-8, 0, 5)


def student_t(X: Any, y: Any) -> None:
    """Each column is a Student-t about its class's centre. The tails' weight is learnt too."""
    d = X.shape[1]
    pi = numpyro.sample("pi", dist.Dirichlet(np.ones(N_CLASSES)))
    centre = numpyro.sample("centre", dist.Normal(0, 10).expand([N_CLASSES, d]).to_event())
    scale = numpyro.sample("scale", dist.LogNormal(0, 2).expand([d]).to_event())
    nu = numpyro.sample("nu", dist.Gamma(2, 0.1))
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", dist.StudentT(nu, centre[y], scale).to_event(1), obs=X)


def simulate(classes: str, per_class: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two independent columns: standard Cauchy with modes 0 and 2, or standard normal with means 0 and 4."""
    y = np.repeat([0, 1], per_class)
    noise, shift = (rng.standard_cauchy, 2) if classes == "Cauchy" else (rng.standard_normal, 4)
    return noise((len(y), 2)) + shift * y[:, None], y


def how_it_went(model: Any) -> dict[str, bool]:
    return {"separated": model.report_.degenerate is not None, "converged": model.report_.converged}


def measure(seed: int, quick: bool) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    rivals = {"LDA": LDA(), "LR": LogisticRegression(), ROBUST: LDA(df="auto")}
    contests = {"Cauchy": rivals | {"t by column": Classifier(student_t, method="map")}, "Gaussian": rivals}
    for classes, models in contests.items():
        for repeat in range(6 if quick else 60):
            X_test, y_test = simulate(classes, 10_000, rng)
            for per_class in [FEWEST] if quick else [FEWEST, 100, 1000]:
                X, y = simulate(classes, per_class, rng)
                case = {"classes": classes, "per_class": per_class, "repeat": repeat}
                for name, model in models.items():
                    error = 1 - model.fit(X, y).score(X_test, y_test)
                    yield case | {"model": name, "error": error} | how_it_went(model)
                if per_class == FEWEST and repeat < 20:
                    yield from (case | step for step in weaken_the_prior(X, y))


def weaken_the_prior(X: np.ndarray, y: np.ndarray) -> Iterator[dict[str, Any]]:
    """As λ → 0 the MAP tends to the MLE if there is one, and else to infinity."""
    separated = LogisticRegression().fit(X, y).report_.degenerate is not None
    for lam in LAMS:
        fit = LogisticRegression(method="map", prior=priors.Gaussian(lam, standardize=True)).fit(X, y)
        norm = np.linalg.norm(fit.coef_ * X.std(axis=0))
        yield {"model": "LR, MAP", "lam": lam, "norm": norm} | how_it_went(fit) | {"separated": separated}


def parts(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The contests' rows, and those of the sweep over λ."""
    sweep = table.dropna(subset="lam")
    kinds = np.where(sweep["separated"], "separated samples", "overlapping samples")
    return table[table["lam"].isna()], sweep.assign(kind=kinds)


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3)
    contests, sweep = parts(table)
    for ax, (classes, rows) in zip(axes, contests.groupby("classes"), strict=False):
        curves(ax, rows, "per_class", "error", by="model")
        count_axis(ax, rows["per_class"], "Training rows per class")
        ax.set(title=f"{classes} classes", ylabel="Test error")
    curves(axes[2], sweep, "lam", "norm", by="kind")
    axes[2].set(title=f"LR on {FEWEST} rows per class", ylabel="‖θ‖, on standardised columns")
    axes[2].set(xscale="log", xlabel="λ (the prior weakens to the right)", xinverted=True)
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    contests, sweep = parts(table)
    yield "Test error."
    for (classes, per_class), rows in contests.groupby(["classes", "per_class"]):
        separated = rows.loc[rows["model"] == "LR", "separated"]
        yield f"  {classes}, {per_class} a class: {standings(rows, 'model', 'error')}."
        errors = rows.pivot(index="repeat", columns="model", values="error")
        for pair in ["LDA", "LR"], [ROBUST, "LR"], [ROBUST, "LDA"]:
            yield f"    {verdict(errors[pair])}."
        if separated.any():
            yield f"    {separated.sum()} of {len(separated)} samples are separated, so LR has no MLE."
    yield f"LR's ‖θ‖ at λ = {', '.join(f'{lam:g}' for lam in LAMS[::-1])}."
    for kind, rows in sweep.groupby("kind"):
        norms = [estimate(at["norm"], digits=1) for _, at in rows.groupby("lam")]
        yield f"  On {kind}: {', '.join(reversed(norms))}."
    if stopped := (~table["converged"] & ~(table["separated"] & table["lam"].isna())).sum():
        yield f"{stopped} of {len(table)} fits stopped short of their tolerance."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with expecting_troubled_fits():
        table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
