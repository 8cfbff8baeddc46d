"""Without an optional package, only what needs it fails, and it says what to install."""

import subprocess
import sys

WITHOUT_THEM = """
import sys
from pathlib import Path

sys.modules.update(arviz=None, openpyxl=None, pyarrow=None)
import gencls
from gencls.data.files import read_table

X, y = gencls.load_bundled("penguins")
model = gencls.NaiveBayes(method="bayes").fit(X, y)
assert model.score(X, y) > 0.95 and len(model.summary()) > 10
model.save("penguins.gencls")
X.to_csv("rows.csv", index=False)
assert (gencls.load("penguins.gencls").predict(read_table(Path("rows.csv"))) == model.predict(X)).all()
Path("rows.parquet").write_bytes(b"PAR1")
for job in model.to_arviz, lambda: read_table(Path("rows.parquet")):
    try:
        job()
    except ImportError as error:
        print(error)
"""


def test_the_rest_works_and_the_package_is_named(tmp_path):
    run = subprocess.run([sys.executable, "-c", WITHOUT_THEM], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "pip install arviz" in run.stdout
    assert "pip install 'gencls[parquet]'" in run.stdout
