"""Refusing a file whose fields contradict each other. Broadcasting would make wrong numbers of many such."""

import numpy as np

from gencls.data.cells import DURATION, FLAG, LEVELS, NUMBER, TIME
from gencls.families.family import FAMILIES
from gencls.families.records import defined, require, require_shapes
from gencls.fitted.fit import Fitted
from gencls.fitted.ledger import Seen


def check_seen(seen: Seen) -> None:
    schema, n_classes = seen.schema, len(seen.classes)
    require(set(schema.kinds) <= {NUMBER, FLAG, TIME, DURATION, LEVELS}, "a column is of no known kind")
    require(
        schema.names is None or len(set(schema.names)) == len(schema.kinds),
        "its names are not of its columns",
    )
    with_levels = {j for j, kind in enumerate(schema.kinds) if kind == LEVELS}
    require(set(schema.levels) == with_levels, "its levels are not of its columns")
    for labels in seen.classes.tolist(), *schema.levels.values():
        require(len(set(labels)) == len(labels), "it has a class or a level twice")
    if seen.ledger is None:
        return
    require_shapes(
        seen.ledger.census._asdict(), dict.fromkeys(("weight", "rows"), (n_classes + 1,)), "totals"
    )
    covered = np.concatenate([columns for columns, _ in seen.ledger.families.values()])
    require(sorted(covered) == list(range(len(schema.kinds))), "its totals are not of its columns")
    for name, (columns, sums) in seen.ledger.families.items():
        defined(name, FAMILIES, "family").check_totals(sums, columns, schema, n_classes)


def check_fit(fitted: Fitted) -> None:
    model, result, shapes = fitted.model, fitted.result, fitted.model.shapes
    require(fitted.method in ("mle", "map", "bayes"), "its method is unknown")
    require(
        result.is_point == (fitted.method != "bayes"), "it has a posterior only if its method is not Bayes"
    )
    is_blend = 0 <= model.generative_weight < 1 and model.likelihood_of == "xy" and result.posterior is None
    require(model.generative_weight == 1 or is_blend, "its model cannot have that generative_weight")
    require(set(result.params) == set(shapes), "its parameters are not those of its model")
    require_shapes(result.params, shapes, "parameters")
    require(all(np.isfinite(value).all() for value in result.params.values()), "a parameter is not finite")
    if result.draws is not None:
        leading = next(iter(result.draws.values())).shape[:2]
        require_shapes(result.draws, {name: leading + shape for name, shape in shapes.items()}, "draws")
        for name, value in result.draws.items():
            is_mean = np.allclose(
                value.mean((0, 1)), result.params[name], atol=1e-9 * np.abs(value).max(initial=0)
            )
            require(is_mean, f"its estimate of {name!r} is not the mean of its draws")
    if loadings := fitted.known_loadings:
        leading = next(iter(loadings.values())).shape[:1]
        require(set(loadings) == set(shapes), "its errors are not those of its parameters")
        require_shapes(loadings, {name: leading + shape for name, shape in shapes.items()}, "errors")
    if fitted.class_prior is not None:
        is_valid = fitted.class_prior.shape == (model.n_classes,) and np.isclose(fitted.class_prior.sum(), 1)
        require(is_valid and "pi" in shapes, "its class_prior is not of its classes")
    if fitted.fills is not None:
        require(fitted.fills.shape == (fitted.schema.width,), "its fills are not of its columns")
    model.check_saved(result, fitted.statistics)
