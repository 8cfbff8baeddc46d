"""Which line names the columns, and which column only labels the rows."""

from pathlib import Path

import pytest

from gencls import FileWarning, read_table

TREES = {"width": [1.5, 4.25, 2.0, 5.5], "rings": [30, 12, 41, 9], "kind": ["elm", "oak", "elm", "oak"]}
ROWS = [list(map(str, row)) for row in zip(*TREES.values(), strict=True)]


@pytest.fixture(autouse=True)
def _in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def read(rows, delimiter=",", **options):
    Path("data").write_text("".join(delimiter.join(row) + "\n" for row in rows))
    return read_table("data", **options).to_dict("list")


def labelled(labels):
    return [[label, *row] for label, row in zip(labels, ROWS, strict=True)]


@pytest.mark.parametrize("delimiter", [",", ", ", "\t", ";", " ", "   "])
def test_without_a_header_the_columns_are_numbered(delimiter):
    expected = dict(zip(["V1", "V2", "V3"], TREES.values(), strict=True))
    assert read(ROWS, delimiter, header=False, target="V3") == expected
    with pytest.warns(FileWarning, match="line 2 was taken as the first row.*'Trees'"):
        assert read([["Trees"], *ROWS], delimiter, header=False) == expected
    with pytest.raises(ValueError, match=r"line 1 holds numbers.*--no-header"):
        read(ROWS, delimiter)


def test_without_a_header_a_short_row_is_refused():
    with pytest.raises(ValueError, match="line 5: '1,2' has 2 fields, but the data from line 1 has 3"):
        read([*ROWS, ["1", "2"]], header=False)


@pytest.mark.parametrize("header", [None, 0, "no"])
def test_header_is_not_pandas_s_argument(header):
    with pytest.raises(TypeError, match="True or False"):
        read(ROWS, header=header)


@pytest.mark.parametrize(
    ("rows", "target"),
    [
        (ROWS, "elm"),
        ([["1", "14.2", "3.5"], ["2", "13.1", "2.5"], ["1", "12.9", "2.25"]], "1"),
        ([["1", "5", "9"], ["2", "7", "3"], ["1", "4", "8"]], "1"),
        ([["low", "red", "yes"], ["low", "blue", "no"], ["high", "grey", "no"]], None),
        ([["-", "2.5", "1.5", "elm"], *labelled("7395")], "elm"),
    ],
)
def test_a_row_of_data_is_not_silently_the_header(rows, target):
    with pytest.warns(FileWarning, match=r"line 1 is the header, but .* looks like data; pass --no-header"):
        read(rows, target=target)
    assert list(read(rows, header_row=1)) == rows[0]


@pytest.mark.parametrize("names", [["2019", "2020", "kind"], ["width", "rings", "elm"]])
def test_names_that_only_resemble_data_pass(names):
    assert read([names, *ROWS], target=names[-1]) == dict(zip(names, TREES.values(), strict=True))


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("labels", [['"1"', '"2"', '"5"', '"3"'], ['"Fiat 128"', "Volvo", "Saab", "Opel"]])
@pytest.mark.parametrize("above_them", [[], ['""'], ["row.names"], ["rownames"]])
def test_r_s_row_names_are_no_feature(delimiter, labels, above_them):
    with pytest.warns(FileWarning, match="row labels"):
        assert read([[*above_them, *(f'"{name}"' for name in TREES)], *labelled(labels)], delimiter) == TREES


def test_named_row_labels_can_still_be_dropped_or_used():
    rows = [["row.names", *TREES], *labelled("1253")]
    assert read(rows, drop="row.names") == TREES
    assert read(rows, categorical="row.names") == {"row.names": list("1253"), **TREES}


def test_a_short_header_shifts_no_measurements():
    with pytest.raises(ValueError, match=r"line 2.*3 fields, but the header on line 1 has 2"):
        read([["width", "rings"], *ROWS], target="rings")
    assert read([list(TREES), *([*row, ""] for row in ROWS)]) == TREES


def test_a_title_of_one_word_fewer_is_not_r_s_header():
    with pytest.warns(FileWarning, match="line 2 was taken as the header"):
        assert read([["Some", "trees"], list(TREES), *ROWS], " ") == TREES
