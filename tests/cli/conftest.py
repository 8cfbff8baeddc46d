"""The command, run in this process on tiny tables."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from gencls.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The cache is a setting of the whole process, which other tests share.
    monkeypatch.setattr("gencls.compute.cache.enable_compile_cache", lambda: None)

    def run(line, *more):
        return Run(main([*line.split(), *more]), *capsys.readouterr())

    return run


@pytest.fixture
def table(run):
    """Two overlapping classes, saved as data.csv."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 2)) + np.repeat([[0], [1]], 20, axis=0), columns=["u", "v"])
    frame["kind"] = np.repeat(["a", "b"], 20)
    frame.to_csv("data.csv", index=False)
    return frame
