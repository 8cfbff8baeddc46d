"""A fit, or an unfinished stream, in the words of the present format."""

from dataclasses import replace

import numpy as np

from gencls.analytic.generative import ByBlock
from gencls.data.dataset import Census
from gencls.data.schema import Schema
from gencls.families.records import Record, defined, require
from gencls.fitted.fit import Fitted
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.ledger import Ledger, Seen, Totals, Unfinished
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.mixture_model import DiscriminantModel, MixtureModel
from gencls.fitted.model import Model
from gencls.fitted.normal_model import NormalModel
from gencls.fitted.pool import PoolModel
from gencls.fitted.program_model import ProgramModel
from gencls.fitted.student_model import StudentModel
from gencls.result import Params, Report, Result
from gencls.store import consistency

MODELS: dict[str, type[Model]] = {
    model.kind: model
    for model in (
        LogisticModel,
        GenerativeModel,
        NormalModel,
        StudentModel,
        MixtureModel,
        DiscriminantModel,
        ProgramModel,
        PoolModel,
    )
}
COLUMNS = "names", "kinds", "levels", "dummies", "container", "zones", "unseen"


def record_of(state: Fitted | Unfinished) -> Record:
    record = {
        "columns": {word: getattr(state.schema, word) for word in COLUMNS},
        "classes": state.classes,
        "target": state.target_name,
        "seed": state.seed,
        "totals": state.ledger and _of_ledger(state.ledger),
    }
    return record | (
        {"fit": _of_fit(state)} if isinstance(state, Fitted) else {"fit": None, "varies": state.varies}
    )


def _of_ledger(ledger: Ledger) -> Record:
    families = {name: {"columns": columns, "sums": sums} for name, (columns, sums) in ledger.families.items()}
    return {"weight": ledger.census.weight, "rows": ledger.census.rows, "families": families}


def _of_fit(fitted: Fitted) -> Record:
    result = fitted.result
    return {
        "method": fitted.method,
        "prior": fitted.prior,
        "class_prior": fitted.class_prior,
        "predictive": "average" if fitted.average else "joint",
        "generative_weight": fitted.model.generative_weight,
        "model": {"kind": fitted.model.kind} | fitted.model.record(),
        "parameters": result.params,
        "standard_errors": fitted.known_errors,
        "error_loadings": fitted.known_loadings,
        "statistics": _by_family(fitted.statistics),
        "posterior": _by_family(result.posterior),
        "draws": result.draws,
        "diverging": result.diverging,
        "log_evidence": result.log_evidence,
        "fills": fitted.fills,
        "report": vars(result.report),
    }


def _by_family(parts: ByBlock | None) -> Record | None:
    return parts and {"pi": parts.pi, "families": [part._asdict() for part in parts.blocks]}


def _as_arrays(values: Record) -> Params:
    """A parameter with no axes may have been written as a plain number."""
    return {name: np.asarray(value) for name, value in values.items()}


def state_from(record: Record) -> Fitted | Unfinished:
    schema, totals, ledger = Schema(**record["columns"]), record["totals"], None
    if totals is not None:
        families = {name: Totals(one["columns"], one["sums"]) for name, one in totals["families"].items()}
        ledger = Ledger(Census(totals["weight"], totals["rows"]), families)
    seen = Seen(schema, record["classes"], record["target"], record["seed"], ledger)
    consistency.check_seen(seen)
    if (fit := record["fit"]) is None:
        require(ledger, "it has neither a fit nor totals")
        return Unfinished(**vars(seen), varies=record["varies"])
    model = defined(fit["model"]["kind"], MODELS, "model").from_record(
        fit["model"], schema, len(seen.classes)
    )
    model = replace(model, generative_weight=fit.get("generative_weight", 1.0))  # Format 1 had no blend.
    statistics, posterior = model.read_exact(fit["statistics"], fit["posterior"])
    report = Report(**fit["report"])
    params, errors = _as_arrays(fit["parameters"]), fit["standard_errors"]
    fitted = Fitted(
        **vars(seen),
        owner=record["estimator"],
        method=fit["method"],
        prior=fit["prior"],
        model=model,
        result=Result(params, report, fit["draws"], fit["diverging"], posterior, fit["log_evidence"]),
        class_prior=fit["class_prior"],
        average=fit["predictive"] == "average",
        statistics=statistics,
        known_errors=errors and _as_arrays(errors),
        known_loadings=fit.get("error_loadings"),  # An earlier release wrote none.
        fills=fit.get("fills"),
    )
    consistency.check_fit(fitted)
    return fitted
