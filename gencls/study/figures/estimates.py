"""Point estimates beside posterior intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from gencls.estimators.access import fit_of
from gencls.fitted.summary import summary_without_errors
from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.options import whole_number
from gencls.study.rivals.named_priors import prior_name
from gencls.study.rivals.pipelines import last_step
from gencls.text import for_matplotlib

LINEAR_SDS = 3  # Beyond this, a relative axis is logarithmic.


def estimates(
    fits: Any,
    parameter: str | Sequence[str] | None = None,
    *,
    model: str | None = None,
    relative: bool = False,
    most: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """One model's estimates by method: MLE and MAP as points, posteriors as means with 95% intervals.

    Args:
        fits: A comparison, or fitted estimators in a list or a dict by label.
        parameter: Which names in `summary()` to draw, such as `"mu"`. Default: all.
        model: Which of a comparison's models to draw, if it has several.
        relative: Measure from the posterior mean in posterior sds, so that all units share one axis.
        most: How many entries to draw. If there are more, those on which the fits differ most.
    """
    most = whole_number("most", most, 1)
    fits = labelled(fits, model)
    if relative and all(fit.method != "bayes" for fit in fits.values()):
        raise ValueError("relative=True measures in posterior sds, so it needs a fit with method='bayes'.")
    return draw_estimates(fits, summaries_of(fits), parameter, relative=relative, most=most, ax=ax)


def summaries_of(fits: dict[str, Any]) -> dict[str, pd.DataFrame]:
    return {label: summary_without_errors(fit_of(fit)) for label, fit in fits.items()}


def draw_estimates(
    fits: dict[str, Any],
    summaries: dict[str, pd.DataFrame],
    parameter: str | Sequence[str] | None,
    *,
    relative: bool,
    most: int,
    ax: Axes | None,
) -> Axes:
    posteriors = [label for label, fit in fits.items() if fit.method == "bayes"]
    summaries = _aligned(summaries, parameter)
    reference = summaries[(posteriors or list(fits))[0]]
    points = pd.DataFrame({label: summary["estimate"] for label, summary in summaries.items()})
    unit = reference["std_error"] if posteriors else _sizes(points)
    spread = (points.max(axis=1) - points.min(axis=1)) / unit.where(unit > 0)
    if relative:
        spread = spread.dropna()  # An entry that is fixed has no sd to measure in.
    rows = spread.index[np.sort(np.argsort(-spread.fillna(0).to_numpy(), kind="stable")[:most])]
    centre, scale = (reference["estimate"][rows], unit[rows]) if relative else (0.0, 1.0)

    ax = style.axes(ax, (7.0, 1.9 + 0.26 * len(rows)))
    looks = style.series_looks(summaries)
    handles, labels, farthest = [], [], 0.0
    for index, (label, summary) in enumerate(summaries.items()):
        value, lower, upper = (
            (summary[end][rows] - centre) / scale for end in ("estimate", "lower", "upper")
        )
        height = np.arange(len(rows)) + 0.5 * ((index + 0.5) / len(fits) - 0.5)
        look = looks[index]
        if label in posteriors:
            ax.hlines(height, lower, upper, color=look["color"], linewidth=3, alpha=0.45)
        handles += ax.plot(value, height, linestyle="", markersize=4.5, zorder=3, **look)
        labels.append(label + (" (degenerate)" if fits[label].report_.degenerate else ""))
        farthest = max(farthest, value.abs().max())
        ends = {"estimate": value, "lower": lower, "upper": upper}
        ends = {f"{end}_in_sds": values for end, values in ends.items()} if relative else ends
        keep(ax, pd.DataFrame({"fit": label, **ends}).reset_index())
    ax.set_yticks(range(len(rows)), [for_matplotlib(_entry_name(*row)) for row in rows], fontsize="small")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_ylabel(
        "Parameter" if len(rows) == len(spread) else f"The {most} of {len(spread):,} that differ most"
    )
    ax.set_xlabel("Posterior sds from the posterior mean" if relative else "Estimate")
    if relative:
        ax.axvline(0, color=style.GUIDE, linewidth=0.8, zorder=0)
    if relative and farthest > 4 * LINEAR_SDS:
        _log_tails(ax, farthest)
    if not relative:
        _make_readable(ax, reference.loc[rows], (posteriors or list(fits))[0])
    ax.grid(axis="y", color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    # A wide legend overhangs on the left, where the entries' names have made room.
    style.legend(ax, handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax


def _sizes(points: pd.DataFrame) -> pd.Series:
    """With its parameter's usual size added, or entries near zero would always seem to differ most."""
    sizes = points.abs().max(axis=1)
    return sizes + sizes.groupby(level="parameter", sort=False).transform("median")


def _make_readable(ax: Axes, reference: pd.DataFrame, label: str) -> None:
    """Entries in different units share the axis, so one fit's values are also written beside it."""
    beside = ax.secondary_yaxis("right")
    ends = reference[["estimate", "lower", "upper"]].to_numpy()
    beside.set_ticks(range(len(ends)), [_interval(*entry) for entry in ends], fontsize="small")
    beside.set_ylabel(for_matplotlib(label), fontsize="small")
    beside.tick_params(length=0)
    beside.spines[:].set_visible(False)
    sizes = np.abs(ends[np.isfinite(ends[:, 0]) & (ends[:, 0] != 0), 0])
    reach = max(map(abs, ax.get_xlim()))
    if len(sizes) and reach > 30 * np.quantile(sizes, 0.25):
        linear = 10 ** np.ceil(np.log10(np.quantile(sizes, 0.25)))
        ax.set_xscale("symlog", linthresh=linear, linscale=max(1, np.log10(reach / linear) / 3))
        ax.locator_params(axis="x", numticks=7)
        ax.autoscale_view(scaley=False)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.set_xlabel(f"Estimate (log scale beyond ±{linear:g})")
    low, high = ax.get_xlim()
    if low < 0 < high:
        ax.axvline(0, color=style.GUIDE, linewidth=0.8, zorder=0)


def _interval(estimate: float, lower: float, upper: float) -> str:
    """With digits enough to tell the ends apart."""
    if not 0 < upper - lower < np.inf:
        return f"{estimate:.4g}"
    digits = int(np.clip(np.log10(max(abs(lower), abs(upper)) / (upper - lower)) + 3, 3, 9))
    return f"{estimate:.{digits}g} [{lower:.{digits}g}, {upper:.{digits}g}]"


def _log_tails(ax: Axes, farthest: float) -> None:
    decades = 10.0 ** np.arange(1, np.log10(farthest) + 1)
    ticks = np.concatenate([[2], decades[:: -(-len(decades) // 3)]])
    ax.set_xscale("symlog", linthresh=LINEAR_SDS, linscale=max(1, len(decades) / 3))
    ax.set_xticks([*-ticks[::-1], 0, *ticks])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.set_xlim(-1.5 * farthest, 1.5 * farthest)
    ax.set_xlabel(f"{ax.get_xlabel()} (log scale beyond ±{LINEAR_SDS})")


def labelled(fits: Any, model: str | None) -> dict[str, Any]:
    if hasattr(fits, "fits"):
        known = list(dict.fromkeys(key[0] for key in fits.fits))
        model = known[0] if model is None and len(known) == 1 else model
        if model not in known:
            raise ValueError(f"Say which model to draw: model= must be one of {known}, not {model!r}.")
        return {
            style.series_name(*key, with_model=False): last_step(fit)
            for key, fit in fits.fits.items()
            if key[0] == model
        }
    if model is not None:
        raise ValueError("model= chooses from a comparison. With fitted estimators, leave it out.")
    listed = list(fits.values() if isinstance(fits, Mapping) else [fits] if hasattr(fits, "fit") else fits)
    if not listed or not all(hasattr(fit, "report_") for fit in listed):
        raise ValueError("estimates needs a comparison, or gencls estimators that have been fitted.")
    if isinstance(fits, Mapping):
        return {str(label): fit for label, fit in fits.items()}
    several = len({type(fit) for fit in listed}) > 1
    named = {}
    for fit in listed:
        prior = "none" if getattr(fit, "prior_", None) is None else prior_name(fit.prior_)
        named[style.series_name(type(fit).__name__, fit.method, prior, with_model=several)] = fit
    if len(named) < len(listed):
        raise ValueError("Two of these fits share a method and a prior. Name them in a dict.")
    return named


def _aligned(summaries: dict[str, pd.DataFrame], parameter: Any) -> dict[str, pd.DataFrame]:
    """The entries of `parameter` that every fit has, in the first one's order."""
    shared = next(iter(summaries.values())).index
    for summary in summaries.values():
        shared = shared[shared.isin(summary.index)]
    if shared.empty:
        raise ValueError(
            "These fits have no parameter in common. Give fits of one model to the same columns."
        )
    if parameter is not None:
        names = shared.get_level_values("parameter")
        wanted = [parameter] if isinstance(parameter, str) else list(parameter)
        if not wanted or set(wanted) - set(names):
            raise ValueError(
                f"Cannot draw the parameter {parameter!r}. Choose from {names.unique().tolist()}."
            )
        shared = shared[names.isin(wanted)]
    return {label: summary.loc[shared] for label, summary in summaries.items()}


def _entry_name(parameter: str, *position: object) -> str:
    inside = ", ".join(str(part) for part in position if part != "")
    inside = inside if len(inside) <= 56 else f"{inside[:30]}…{inside[-25:]}"
    return f"{parameter}[{inside}]" if inside else parameter
