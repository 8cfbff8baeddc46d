"""From format 1 to format 2, JSON to JSON. It is frozen: it imports nothing of gencls, and never changes.

Format 1 wrapped every value but a scalar in an object with one tag, and held the fields of private classes.
"""

from typing import Any

Json = Any
_TAG = "$was"
_KEPT_TAGS = {"array", "timestamp", "date", "duration", "decimal", "bytes", "float"}
_PRIOR_KINDS = {"flat": "flat", "penalty": "gaussian"}
_COVARIANCES: dict[tuple[bool, ...], str] = {  # By whether it is diagonal, shared and spherical.
    (False, False, False): "full",
    (False, True, False): "tied",
    (True, False, False): "diag",
    (True, True, False): "shared_diag",
    (True, False, True): "spherical",
}


def to_format_2(manifest: Json) -> Json:
    state = _value(manifest["state"])
    upgraded = {
        "format_version": 2,
        "written_by": manifest["written_by"],
        "estimator": manifest["estimator"],
        "settings": _value(manifest["settings"]),
        "probe_scores": _value(manifest.get("probe_scores")),
        "columns": _fields(state["schema"]),
        "classes": state["classes"],
        "target": state["target_name"],
        "seed": state["seed"],
        "totals": state["ledger"] and _totals(state["ledger"]),
    }
    if state[_TAG] == "fitted":
        return upgraded | {"fit": _fit(state)}
    return upgraded | {
        "fit": None,
        "varies": any(one["found"] for one in state["ledger"]["surveys"].values()),
    }


def _value(node: Json) -> Json:
    """In format 2's tags. A record becomes an object of its fields, which remembers its tag."""
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag in _KEPT_TAGS:
        return {f"${tag}": content}
    if tag == "mapping":
        pairs = [[_value(key), _value(item)] for key, item in content]
        is_plain = all(isinstance(key, str) and not key.startswith("$") for key, _ in pairs)
        return dict(pairs) if is_plain else {"$mapping": pairs}
    if isinstance(content, list):
        items = list(map(_value, content))
        return items if tag == "list" else {f"${tag}": items}
    fields = {name: _value(item) for name, item in content.items()}
    return {"$settings": [tag, fields]} if tag.startswith(("priors.", "solvers.")) else fields | {_TAG: tag}


def _fields(record: Json) -> Json:
    return {name: value for name, value in record.items() if name != _TAG}


def _totals(ledger: Json) -> Json:
    families = {
        name: {"columns": survey["columns"], "sums": _sums(name, survey["totals"])}
        for name, survey in ledger["surveys"].items()
    }
    return _fields(ledger["census"]) | {"families": families}


def _sums(family: str, totals: Json) -> Json:
    if family == "gaussian":
        others = {"extent": totals["ends"], "findings": totals["findings"], "distinct": totals["distinct"]}
        return _fields(totals["moments"]) | others
    if family == "poisson":
        tally, ends = totals["$tuple"]
        return _fields(tally) | {"extent": ends}
    if family == "multinomial":
        return {"counts": totals["counts"], "constant": totals["constant"]}
    return {"counts": totals}


def _fit(state: Json) -> Json:
    result = state["result"]
    return {
        "method": state["method"],
        "prior": state["prior"],
        "class_prior": state["class_prior"],
        "predictive": "average" if state["average"] else "joint",
        "model": _model(state["model"]),
        "parameters": result["params"],
        "standard_errors": state["known_errors"],
        "statistics": _by_family(state["statistics"]),
        "posterior": _by_family(result["posterior"]),
        "draws": result["draws"],
        "diverging": result["diverging"],
        "log_evidence": result["log_evidence"],
        "report": _fields(result["report"]),
    }


def _by_family(parts: Json) -> Json:
    return parts and {"pi": parts["pi"], "families": list(map(_fields, parts["blocks"]["$tuple"]))}


def _model(model: Json) -> Json:
    if model[_TAG] == "model.logistic":
        prior = {
            "name": "gaussian",
            "penalty": _prior(model["prior"]),
            "penalize_intercept": model["penalize_intercept"],
        }
        return {
            "kind": "logistic",
            "units": _fields(model["units"]),
            "prior": prior,
            "fit_intercept": model["fit_intercept"],
        }
    if model[_TAG] == "model.user":
        flags = {"generative": model["is_generative"], "prior_reads_rows": model["prior_reads_rows"]}
        return {"kind": "program", "shapes": model["shapes"], "free_parameters": model["size"]} | flags
    families = [
        _family(block) | {"prior": _prior(prior)}
        for block, prior in zip(model["blocks"]["$tuple"], model["prior"]["blocks"]["$tuple"], strict=True)
    ]
    is_normal = [one["family"] for one in families] == ["gaussian"]
    return {
        "kind": "mixture" if model["is_mixture"] else "normal" if is_normal else "naive_bayes",
        "constants": model["constants"],
        "missing_labels": model["missing_labels"],
        "missing_cells": model["missing_cells"],
        "pi_prior": _prior(model["prior"]["pi"]),
        "families": families,
    }


def _family(block: Json) -> Json:
    name, fields = block[_TAG].removeprefix("block."), _fields(block)
    if name != "normal":
        return {"family": name} | {
            "levels" if word == "n_levels" else word: value for word, value in fields.items()
        }
    covariance = _COVARIANCES[tuple(block["structure"][flag] for flag in ("diagonal", "shared", "spherical"))]
    return {
        "family": "gaussian",
        "columns": block["columns"],
        "covariance": covariance,
        "units": _fields(block["units"]),
    }


def _prior(prior: Json) -> Json:
    return {"kind": _PRIOR_KINDS.get(prior[_TAG], "default")} | _fields(prior)
