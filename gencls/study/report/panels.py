"""The sections of a comparison's report that are made of figures."""

from functools import cache, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes

from gencls.study.figures.calibration import calibration_by_class, reliability
from gencls.study.figures.confusion import confusion_matrix
from gencls.study.figures.estimates import draw_estimates, labelled, summaries_of
from gencls.study.figures.learning import draw_curves
from gencls.study.figures.style import METHOD_NAMES
from gencls.study.figures.thresholds import precision_recall_curves, roc_curves
from gencls.study.report.gallery import Gallery
from gencls.study.report.page import paragraph, side_by_side
from gencls.study.results.display import heading
from gencls.study.results.tables import KEYS
from gencls.study.rivals.candidates import BASELINE
from gencls.text import for_html

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

ENTRIES_SHOWN = 14
MOST_CURVES_TOGETHER = 8
SPREADS_AND_SHARES = ("Sigma", "var", "pi")


def learning(comparison: "Comparison", gallery: Gallery) -> str:
    curves = comparison.curves
    if curves is None:
        return paragraph("None were asked for. Give train_sizes, or --train-sizes, to add them.")
    groups = {"": curves}
    if len(curves.drop_duplicates(KEYS)) > MOST_CURVES_TOGETHER:
        groups = {
            f", {METHOD_NAMES.get(method, 'baselines')}": rows
            for method, rows in curves.groupby("method", sort=False)
        }
    body = paragraph(
        "Fits to nested subsets of each training set, scored on the same held-out rows. "
        "Bars are one standard error. Panels of one score share their scale."
    )
    scores = [comparison.rank_by, *(["log_loss", "accuracy"] if comparison.classes else [])]
    for score in list(dict.fromkeys(scores))[:2]:
        for which, rows in groups.items():
            draw = partial(draw_curves, comparison, score, rows, curves)
            body += gallery.image(draw, f"Learning curves of {heading(score)}{which}", (9.0, 3.6))
    return body


def calibration(comparison: "Comparison", gallery: Gallery) -> str:
    """A panel for each model, and one that the baselines share."""
    bins = comparison.calibration
    if bins is None:
        return ""
    is_baseline = bins["method"] == BASELINE
    groups = [[model] for model in bins["model"][~is_baseline].unique()]
    groups += [bins["model"][is_baseline].unique().tolist()] if is_baseline.any() else []
    images = [
        gallery.image(partial(reliability, comparison, model=group), f"Reliability of {', '.join(group)}")
        for group in groups
    ]
    return paragraph(
        "Held-out predictions, in ten bins of confidence, with bins of under ten rows merged. "
        "Below the dashed line a model is overconfident. "
        "A marker's area follows its bin's share of the rows, so the small ones are noisy."
    ) + side_by_side(images)


def by_class(comparison: "Comparison", gallery: Gallery) -> str:
    if comparison.classes is None or comparison.predictions.empty:
        return ""
    figures = {
        "ROC curves": roc_curves,
        "Precision-recall curves": precision_recall_curves,
        "Calibration by class": calibration_by_class,
    }
    images = [gallery.image(partial(plot, comparison), what) for what, plot in figures.items()]
    matrices = [
        gallery.image(partial(confusion_matrix, comparison, model=model), f"Confusion matrix of {model}")
        for model in comparison.predictions["model"].unique()
    ]
    curves = "each model's best row" if len(comparison.classes) == 2 else "each class of the best row"
    return (
        paragraph(
            f"One class against the rest, for {curves}. The held-out predictions of all splits are pooled, "
            "so an area here can differ from a mean over splits."
        )
        + side_by_side(images)
        + paragraph("Held-out rows by true and predicted class, for each model's best row.")
        + side_by_side(matrices)
    )


def estimates(comparison: "Comparison", gallery: Gallery) -> str:
    if not comparison.fits:
        return ""
    bars = (
        " Bars are 95% posterior intervals. A second figure measures from the posterior mean, to show how "
        "far the methods differ: zero there is agreement, not a null effect."
    )
    body = paragraph("Fits to all rows." + bars * any(key[1] == "bayes" for key in comparison.fits))
    for model in dict.fromkeys(key[0] for key in comparison.fits):
        body += f"<h3>{for_html(model)}</h3>\n{_estimates_of(model, labelled(comparison, model), gallery)}"
    return body


def _estimates_of(model: str, fits: dict[str, Any], gallery: Gallery) -> str:
    summaries = cache(partial(summaries_of, fits))  # Late, so that the gallery catches one too large to make.

    def draw(ax: Axes, relative: bool) -> Axes:
        shown = None if relative else _of_first_interest(next(iter(summaries().values())))
        return draw_estimates(fits, summaries(), shown, relative=relative, most=ENTRIES_SHOWN, ax=ax)

    body = gallery.image(partial(draw, relative=False), f"Estimates of {model} by method", (9.0, 4.4))
    if len(fits) > 1 and any(fit.method == "bayes" for fit in fits.values()):
        body += gallery.image(
            partial(draw, relative=True), f"Estimates of {model} in posterior sds", (9.0, 4.4)
        )
    return body


def _of_first_interest(summary: pd.DataFrame) -> list[str] | None:
    """Means and coefficients, where there is no room for everything."""
    names = summary.index.get_level_values("parameter").unique()
    chosen = [name for name in names if name not in SPREADS_AND_SHARES]
    return chosen if chosen and len(summary) > ENTRIES_SHOWN else None
