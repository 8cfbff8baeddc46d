"""What first shows in a late batch is read, or refused, as it would be in the first."""

import gzip
import os
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gencls
from gencls.cli import main
from gencls.cli.options import Columns, Reading
from gencls.cli.rows import open_rows
from gencls.data.files import FileWarning, Readers, open_table, read_table

N, LATE = 400, 350  # By then the columns of numbers are no longer read as text.
LINE = LATE + 2
_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "real": _rng.normal(size=N),
        "whole": _rng.integers(100, 1000, N).astype(float),
        "site": _rng.choice(["north", "south"], N),
        "kind": _rng.choice(["b", "c"], N),
    }
)


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gencls.data.files.batch.BATCH_CELLS", 0)
    monkeypatch.setattr("gencls.data.files.batch.FEWEST_ROWS", 60)
    monkeypatch.setattr("gencls.cli.fit.MOST_CELLS_AT_ONCE", 0)
    monkeypatch.setattr("gencls.compute.cache.enable_compile_cache", lambda: None)


def save(late=None, separator=",", encoding="utf-8", every=lambda line: line):
    """TABLE as data.csv, with `late` in place of one line."""
    lines = [every(separator.join([repr(a), f"{b:.0f}", c, d])) for a, b, c, d in TABLE.to_numpy().tolist()]
    lines[LATE] = lines[LATE] if late is None else late
    Path("data.csv").write_bytes("\n".join([separator.join(TABLE), *lines, ""]).encode(encoding))
    return "data.csv"


def with_late(*cells):
    expected = TABLE.copy()
    expected.loc[LATE] = cells
    return expected


@pytest.mark.parametrize(
    ("late", "cells"),
    [
        ("NA,None,west,a", (np.nan, np.nan, "west", "a")),
        ("NA,?,,", (np.nan, np.nan, None, None)),
        ('−2,"1,234.5","a, b",c', (-2, 1234.5, "a, b", "c")),
        ('1.5,"2,5",north,b', (1.5, 2.5, "north", "b")),
        ('1.5,2,"two\nlines",b\n\n,,,', (1.5, 2, "two\nlines", "b")),
        ("1.5,2,north,b\n,,,", (1.5, 2, "north", "b")),
        ("-999.0,-999,north,b", (np.nan, np.nan, "north", "b")),
    ],
)
def test_a_late_oddity_is_read(late, cells):
    frame = read_table(save(late), missing="-999")
    pd.testing.assert_frame_equal(frame, with_late(*cells), check_exact=True)


@pytest.mark.parametrize(
    ("late", "options", "message"),
    [
        ("heavy,2,north,b", {}, ": 'heavy' in column 'real' is not a number"),
        ("inf,2,north,b", {}, ": 'inf' in column 'real' is not a number"),
        ("1,1e999,north,b", {}, ": '1e999' in column 'whole' is infinite"),
        ('"2,5",2,north,b', {}, ": '2,5' in column 'real' does not have the decimal mark"),
        ("1,2.5,north,b", {"decimal": ",", "drop": "real"}, ": '2.5' in column 'whole' is not a number with"),
        ("1,2.5,north,b", {"target": "whole"}, ": '2.5' in column 'whole' is a measurement"),
        ("1,2,north", {}, ": '1,2,north' has 3 fields"),
        ('1,2,"north,b"', {}, ": '1,2,north,b' has 3 fields"),
        ("1,2,north,b,", {}, ": '1,2,north,b,' has 5 fields"),
        ("1,2,north,b,c\n1,2,north", {}, ": '1,2,north,b,c' has 5 fields"),
        ('1,2,"north,b', {}, ": a quotation mark opens"),
        ("real,whole,site,kind", {}, " repeats the header"),
    ],
)
def test_a_late_fault_is_refused_with_its_line(late, options, message):
    with pytest.raises(ValueError, match=f"data.csv, line {LINE}{message}"):
        read_table(save(late), **options)


def test_a_late_comma_decides_what_the_points_above_it_meant():
    thousands = [f"{1000 + 7 * i:,}".replace(",", ".") for i in range(N)]
    Path("data.csv").write_text("\n".join(["x\tkind", *(f"{cell}\ta" for cell in thousands), "2,5\tb"]))
    assert read_table("data.csv")["x"].tolist() == [*range(1000, 1000 + 7 * N, 7), 2.5]


def test_decimal_commas_throughout():
    frame = read_table(save("1.234,5;1.000;north;b", ";", every=lambda line: line.replace(".", ",")))
    pd.testing.assert_frame_equal(frame, with_late(1234.5, 1000, "north", "b"), check_exact=True)


def test_a_late_byte_decides_the_encoding():
    with pytest.warns(FileWarning, match="read as windows-1252"):
        frame = read_table(save("1,2,Süd,b", encoding="cp1252"))
    pd.testing.assert_frame_equal(frame, with_late(1, 2, "Süd", "b"))


def test_a_character_that_straddles_the_sampled_bytes_is_still_utf_8():
    Path("data.csv").write_text("x\n" + "a\n" * (2**15 - 2) + "aé\n", "utf-8")
    assert read_table("data.csv")["x"].iloc[-1] == "aé"


def test_spaces_and_gzip_in_batches():
    Path("data.gz").write_bytes(gzip.compress(Path(save('1.5   2\t"far west" b ', " ")).read_bytes()))
    pd.testing.assert_frame_equal(read_table("data.gz"), with_late(1.5, 2, "far west", "b"), check_exact=True)


def test_a_late_leading_zero_is_pointed_out():
    with pytest.warns(FileWarning, match=f"line {LINE}: '007' in column 'whole'.*--categorical"):
        read_table(save("1,007,north,b"))


def test_line_breaks_in_quotes_straddle_every_edge():
    def broken(line):
        return line.replace("north", '"north\n\n\npole"').replace("south", '"south\n\n\npole"')

    expected = TABLE.assign(site=TABLE["site"] + "\n\n\npole")
    pd.testing.assert_frame_equal(read_table(save(every=broken)), expected, check_exact=True)
    with pytest.raises(ValueError, match=f"line {4 * LATE + 2}: 'heavy'"):
        read_table(save("heavy,2,north,b", every=broken))


def test_a_row_of_totals_is_known_by_sums_over_all_batches():
    with Path(save()).open("a") as file:
        file.write(f"{TABLE['real'].sum()},{TABLE['whole'].sum():.0f},,\n")
    with pytest.raises(ValueError, match=f"line {N + 2}: .* is the sum of the cells above"):
        read_table("data.csv")


def test_parquet_in_batches():
    table = with_late(np.nan, np.nan, "west", "a").rename_axis("row")
    table.astype({"whole": "Int64", "site": "category"}).to_parquet("data.parquet", row_group_size=170)
    pd.testing.assert_frame_equal(read_table("data.parquet"), table.rename_axis(None))
    assert read_table("data.parquet", target="row")["row"].tolist() == list(range(N))
    with_late(np.inf, 1, "north", "b").to_parquet("data.parquet")
    with pytest.raises(ValueError, match=f"row {LATE + 1}: 'inf' in column 'real' is infinite"):
        read_table("data.parquet")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_though_it_gives_its_bytes_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[Path(save()).read_bytes()], daemon=True).start()
    pd.testing.assert_frame_equal(read_table("pipe"), TABLE)


def test_a_file_that_changes_between_passes_is_refused():
    table = open_table(save())
    readers = Readers(table, []).for_fitting(None, [], [])
    save("heavy,2,north,b")
    with pytest.raises(ValueError, match="changed while it was being read"):
        list(table.frames(readers))


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("gencls.data.files.batch.FEWEST_ROWS", 2000)
    monkeypatch.setattr("gencls.data.files.tally.MOST_LEVELS", 100)

    def peak(n):
        Path("data.csv").write_text("x,note\n" + "".join(f"{i * 0.37},n{i}\n" for i in range(n)))
        tracemalloc.start()
        table = open_table("data.csv")
        assert sum(map(len, table.frames(Readers(table, []).for_fitting(None, ["note"], [])))) == n
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30_000) < 1.5 * peak(6000)


def test_fit_and_predict_in_batches_match_scikit_learn(capsys):
    table = with_late(0.5, 300, "west", "a").assign(id=[f"{i:04}" for i in range(N)])
    table.loc[LATE:, "kind"] = "a"  # A class and a level that come late, and sort first and last.
    table.to_csv("data.csv", index=False)
    assert main(["fit", "data.csv", "--target", "kind", "--drop", "id", "--model", "lda", "-o", "model"]) == 0
    counts = ", ".join(f"{kind} ({sum(table['kind'] == kind)})" for kind in "abc")
    assert counts in capsys.readouterr().out

    assert main(["predict", "model", "data.csv", "--keep", "id", "-o", "out.csv"]) == 0
    assert capsys.readouterr().err == f"Wrote {N} rows to out.csv.\n"
    X = pd.get_dummies(table[["real", "whole", "site"]], drop_first=True)
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(X, table["kind"])
    predicted = pd.read_csv("out.csv", dtype={"id": str})
    np.testing.assert_allclose(predicted[["p_a", "p_b", "p_c"]], oracle.predict_proba(X), rtol=1e-8)
    assert predicted["predicted"].tolist() == oracle.predict(X).tolist()
    assert predicted["id"].tolist() == table["id"].tolist()

    before = {path: path.read_bytes() for path in Path().iterdir() if path.name != "data.csv"}
    assert main(["predict", "model", save("\n1e200,2,north,b"), "-o", "out.csv"]) == 2
    assert f"data.csv, line {LINE + 1}: This row lies too far" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir() if path.name != "data.csv"} == before


def test_rows_are_counted_once_over_several_passes(capsys):
    rows = open_rows(save("NA,2,north,"), Columns(target="kind"), Reading(), needs_target=True)
    next(rows.batches())  # A pass that is given up, as when a closed form turns out not to apply.
    for _ in range(2):
        assert sum(len(batch.X) for batch in rows.batches()) == N
    assert (rows.counts.holes, rows.counts.classes) == (1, Counter(TABLE["kind"].drop(LATE)))
    assert capsys.readouterr().err == f"Column 'kind' has no label in 1 row of {N}.\n"


def test_the_account_and_the_errors_cover_every_batch(capsys):
    line = ["--target", "kind", "--model", "nb", "--family", "whole=poisson", "-o", "model"]
    assert main(["fit", save("NA,2,,b\n1,2,north,b"), *line]) == 0
    assert f"{N + 1}, with 2 missing cells" in capsys.readouterr().out
    assert gencls.load("model").levels_ == {"site": ["north", "south"]}

    assert main(["fit", save("\n1,-2,north,b"), *line]) == 2
    assert f"data.csv, line {LINE + 1}: Column 'whole' holds -2." in capsys.readouterr().err
