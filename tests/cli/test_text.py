import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from gencls import text


def written_rows(frame):
    stream = io.StringIO(newline="")
    text.write_csv(frame, stream)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def test_control_characters_are_spelled_out():
    assert text.printable("a\x1b[2J\n\u202e") == r"a\x1b[2J\n\u202e"


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t1"])
def test_formulas_become_text_in_cells_and_headers(cell, dtype):
    assert written_rows(pd.DataFrame({cell: pd.Series([cell], dtype=dtype)})) == [["'" + cell]] * 2


def test_numbers_and_plain_text_are_kept():
    frame = pd.DataFrame({"-1": ["-1", "+2.5e-3", 'a "b"\r=c', None], 7: [-0.1, -np.inf, 1 / 3, 2.0]})
    before = frame.copy()
    assert written_rows(frame) == [
        ["-1", "7"],
        ["-1", "-0.1"],
        ["+2.5e-3", "-inf"],
        ['a "b"\r=c', repr(1 / 3)],
        ["", "2.0"],
    ]
    pd.testing.assert_frame_equal(frame, before)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    text.write_csv(pd.DataFrame({"é": [1]}), path)
    with pytest.raises(UnicodeEncodeError):
        text.write_text("\ud800", path)
    assert path.read_bytes() == "é\n1\n".encode()
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.*does not exist"):
        text.write_text("", tmp_path / "nowhere" / "out.csv")


def test_html_round_trips_through_a_parser():
    label, seen = '<b class="x">&amp;</b>', []
    parser = HTMLParser()
    parser.handle_data = seen.append
    parser.feed(f"<p>{text.for_html(label)}</p>")
    assert seen == [label]


def test_latex_special_characters():
    assert text.for_latex(r"5% a_b \input{x} λ") == r"5\% a\_b \textbackslash{}input\{x\} $\lambda$"


def test_dollar_signs_do_not_start_mathematics():
    figure = Figure()
    label = figure.text(0, 0, r"$\nonsense$")
    with pytest.raises(ValueError, match="nonsense"):
        figure.draw_without_rendering()
    label.set_text(text.for_matplotlib(r"$\nonsense$"))
    figure.draw_without_rendering()
