"""What `gencls fit` prints."""

from typing import Any

from gencls.cli.output import counted
from gencls.cli.rows import Rows


def account(title: str, estimator: Any, rows: Rows) -> Any:
    """What was fitted to what, so that a column read the wrong way is seen at once."""
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    from gencls.data.files.names import list_names
    from gencls.priors import Lasso
    from gencls.text import printable

    report, categorical = estimator.report_, list(estimator.levels_)
    holes = rows.counts.holes
    facts = {
        "rows": f"{rows.n_rows:,}" + (f", with {counted(holes, 'missing cell')}" if holes else ""),
        "numeric": list_names([name for name in rows.features if name not in categorical]),
        "categorical": list_names(categorical),
        "classes": ", ".join(f"{label} ({count:,})" for label, count in sorted(rows.counts.classes.items())),
        "parameters": f"{estimator.n_parameters_:,}",
        "solver": report.solver + (f", {counted(report.n_iter, 'step')}" if report.n_iter else ""),
        "converged": "yes" if report.converged else "no",
        "log-likelihood": f"{report.log_likelihood:.3f}",
    }
    if hasattr(estimator, "weights_"):
        facts["weights"] = ", ".join(f"{name} {weight:.3f}" for name, weight in estimator.weights_.items())
        facts["log-likelihood"] += ", of each row left out"
    if getattr(estimator.prior, "lam", None) == "evidence":
        facts["lam"] = f"{estimator.prior_.lam:.4g}, chosen by the evidence"
    if isinstance(estimator.prior, Lasso) and estimator.method == "map":
        facts["coefficients"] = f"{(estimator.coef_ != 0).sum():,} of {estimator.coef_.size:,} are not zero"
    if getattr(estimator, "log_evidence_", None) is not None:
        facts["log evidence"] = f"{estimator.log_evidence_:.3f}"
    if report.r_hat is not None:
        facts["chains"] = (
            f"R-hat at most {report.r_hat:.3f}, ESS at least {report.ess:.0f}, "
            f"{counted(report.divergences or 0, 'divergence')}"
        )
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        if fact:
            table.add_row(name, Text(printable(fact)))
    return Group(Text(printable(title), style="bold"), table)
