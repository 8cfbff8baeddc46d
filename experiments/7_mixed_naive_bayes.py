"""How does naive Bayes weigh a number against a category, and what does each add on a real table?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import GUIDE, LOOKS, arguments, panels, publish
from matplotlib.figure import Figure
from scipy.stats import norm

from gencls import NaiveBayes, compare, load_bundled

PATIENTS = pd.DataFrame({"age": [25, 40, 35, 50, 45, 60], "exercise": ["Low", "Medium", "High"] * 2})
DIABETES = pd.Series(["No", "Yes", "No", "Yes", "Yes", "No"])
AGE, EXERCISE = 30, "Low"
METHODS = {"mle": "MLE", "map": "MAP", "bayes": "Bayes"}


def step_by_step() -> pd.DataFrame:
    """Bayes' rule for one new patient, in plain arithmetic, and then the library's answer."""
    ages = PATIENTS["age"].groupby(DIABETES)
    prior, mean, variance = ages.size() / len(PATIENTS), ages.mean(), ages.var(ddof=0)
    age_density = norm.pdf(AGE, mean, np.sqrt(variance))
    exercise_share = (PATIENTS["exercise"] == EXERCISE).groupby(DIABETES).mean()
    joint = prior * age_density * exercise_share
    patient = pd.DataFrame({"age": [AGE], "exercise": [EXERCISE]})
    steps = {
        "p(y)": prior,
        "mean age": mean,
        "variance of age": variance,
        f"p(age {AGE} | y)": age_density,
        f"p({EXERCISE} | y)": exercise_share,
        "joint": joint,
        "posterior": joint / joint.sum(),
        "NaiveBayes": NaiveBayes().fit(PATIENTS, DIABETES).predict_proba(patient)[0],
    }
    return pd.DataFrame(steps).T.rename_axis("step")


def penguins(seed: int, quick: bool) -> Iterator[pd.DataFrame]:
    X, y = load_bundled("penguins")
    choices = {"text": X.select_dtypes(exclude="number"), "numbers": X.select_dtypes("number"), "both": X}
    for name, columns in choices.items():
        result = compare(
            columns, y, models=["nb"], methods=["mle", "map"] if quick else None, priors="default",
            repeats=1 if quick else 10, random_state=seed,
        )  # fmt: skip
        scores = result.table[["method", "accuracy", "accuracy_se", "log_loss", "log_loss_se", "status"]]
        yield scores.assign(columns=name, method=scores["method"].map(METHODS))


def draw(steps: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    figure, (example, accuracy, loss) = panels(1, 3)
    ages = np.linspace(10, 75, 200)
    for (label, step), look in zip(steps.items(), LOOKS, strict=False):
        density = norm(step["mean age"], np.sqrt(step["variance of age"])).pdf
        example.plot(ages, density(ages), color=look["color"])
        seen = PATIENTS.loc[DIABETES.eq(label), "age"]
        example.plot(seen, density(seen), linestyle="", label=label, **look)
    example.axvline(AGE, label="new patient", **GUIDE)
    example.set(title="The diabetes example", xlabel="Age", ylabel="p(age | diabetes)")
    example.legend(fontsize="small", frameon=False)
    for ax, score, label in (
        (accuracy, "accuracy", "Held-out accuracy"),
        (loss, "log_loss", "Held-out log-loss"),
    ):
        methods = zip(scores.groupby("method", sort=False), LOOKS, strict=False)
        for offset, ((method, rows), look) in enumerate(methods, start=-1):
            places = np.arange(len(rows)) + 0.15 * offset
            ax.errorbar(
                places, rows[score], rows[f"{score}_se"], label=method, linestyle="", capsize=3, **look
            )
        ax.set_xticks(range(3), scores["columns"].unique())
        ax.set(title="Penguin species", xlabel="Columns used", ylabel=label, xmargin=0.12)
        ax.legend(fontsize="small", frameon=False)
    loss.set_ylim(bottom=0)
    return figure


def findings(steps: pd.DataFrame, scores: pd.DataFrame) -> Iterator[str]:
    yield f"Diabetes, for age {AGE} and {EXERCISE} exercise:"
    yield steps.rename_axis(None).to_string(float_format="{:.6g}".format)
    yield f"Predict {steps.loc['NaiveBayes'].idxmax()}."
    yield "Penguins, by the columns used."
    for row in scores.itertuples():
        remark = "" if row.status == "ok" else f" ({row.status})"
        yield (
            f"  {row.columns}, {row.method}: accuracy {row.accuracy:.3f} ± {row.accuracy_se:.3f}, "
            f"log-loss {row.log_loss:.3f} ± {row.log_loss_se:.3f}{remark}."
        )


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    steps, scores = step_by_step(), pd.concat(penguins(options.seed, options.quick))
    publish(
        options.out, pd.concat([steps.reset_index(), scores]), draw(steps, scores), findings(steps, scores)
    )
