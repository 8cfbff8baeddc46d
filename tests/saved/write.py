"""Write a model of each kind in the present format, with its predictions. Existing files are never replaced.

Run `python tests/saved/write.py` once after raising the format version, and commit the new folder.
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from examples import diagonal_program, saved_model_rows

import gencls
from gencls import priors, solvers
from gencls.estimators.saving import FORMAT_VERSION

FEW_DRAWS = solvers.Laplace(draws=20)
MODELS = {
    "lr": gencls.LogisticRegression(),
    "lr_bayes": gencls.LogisticRegression(method="bayes", solver=FEW_DRAWS),
    "lda": gencls.LDA(class_prior={"a": 0.5, "b": 0.3, "c": 0.2}),
    "qda": gencls.QDA(method="bayes", predictive="average"),
    "gnb": gencls.GaussianNB(method="map", prior=priors.Gaussian(0.5), shared_variance=True),
    "nb": gencls.NaiveBayes(
        method="bayes", families={"visits": "poisson", "u": "multinomial", "v": "multinomial"}
    ),
    "gmm": gencls.GaussianMixture(2, covariance_type="spherical", method="map"),
    "classifier": gencls.Classifier(diagonal_program),
}

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    expected = {}
    for name, model in MODELS.items():
        X, y = saved_model_rows(name)
        model.set_params(random_state=0).fit(X, y).save(folder / f"{name}.gencls")
        errors = model.summary()["std_error"]
        expected[name] = {
            "proba": model.predict_proba(X[:3]).tolist(),
            "total_error": float(np.nansum(errors)),
        }
    X, y = saved_model_rows("nb")
    gencls.NaiveBayes(method="bayes").partial_fit(X[y == "a"], y[y == "a"]).save(folder / "one_class.stream")
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
