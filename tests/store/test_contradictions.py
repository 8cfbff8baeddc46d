"""A saved file whose fields contradict each other is refused."""

import io
import json
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import gencls

CASES = Path(__file__).parents[1] / "saved" / "format_2" / "cases"
NORMAL = "fit", "model", "families", 0


def edited(name, keys, change, folder):
    """A copy of a committed file with one value, or one array, changed."""
    with zipfile.ZipFile(CASES / f"{name}.gencls") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    manifest = json.loads(members["gencls.json"])
    parent = reduce(getitem, keys[:-1], manifest)
    if isinstance(node := parent[keys[-1]], dict) and "$array" in node:
        member, buffer = f"arrays/{node['$array']}.npy", io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(members[member]))))
        members[member] = buffer.getvalue()
    else:
        parent[keys[-1]] = change(node)
    with zipfile.ZipFile(folder / "edited", "w") as archive:
        for member, content in (members | {"gencls.json": json.dumps(manifest)}).items():
            archive.writestr(member, content)
    return folder / "edited"


def first(array):
    return array[:1]


@pytest.mark.parametrize(
    ("name", "keys", "change"),
    [
        ("lda_mle", ("classes",), lambda classes: classes[:2]),
        ("lda_mle", ("classes",), np.zeros_like),
        ("lda_mle", ("estimator",), lambda _: "QDA"),
        ("lda_mle", ("fit", "method"), lambda _: "bayes"),
        ("lda_mle", ("fit", "parameters", "mu"), first),
        ("lda_mle", ("fit", "parameters", "pi"), lambda pi: 2 * pi),
        ("lda_mle", ("fit", "parameters", "Sigma"), np.triu),
        ("lda_mle", (*NORMAL, "covariance"), lambda _: "full"),
        ("lda_mle", (*NORMAL, "units", "centre"), first),
        ("lda_mle", (*NORMAL, "units", "kept"), lambda kept: kept + 1),
        ("lda_mle", ("totals", "weight"), first),
        ("lda_mle", ("totals", "families", "gaussian", "sums", "mean"), first),
        ("qda_bayes", ("fit", "posterior", "families", 0, "nu"), lambda nu: nu + 1),
        ("lda_dummies", ("fit", "class_prior"), first),
        ("lr_binary", ("columns", "names"), lambda names: {"$tuple": names["$tuple"][1:]}),
        ("lr_binary", ("fit", "model", "fit_intercept"), lambda _: False),
        ("families_mle", ("columns", "levels"), lambda _: {"$mapping": [[1, {"$tuple": ["red", "blue"]}]]}),
        ("solver_nuts", ("fit", "draws", "coef"), lambda coef: -coef),
        ("stream_one_class_families", ("totals", "families", "poisson", "sums", "counts"), first),
    ],
    ids=lambda part: ".".join(map(str, part)) if isinstance(part, tuple) else None,
)
def test_a_contradiction_is_refused(name, keys, change, tmp_path):
    gencls.load(edited(name, keys, lambda value: value, tmp_path))
    with pytest.raises(ValueError, match="contradicts itself"):
        gencls.load(edited(name, keys, change, tmp_path))
