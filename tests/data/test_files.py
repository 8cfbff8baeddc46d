"""A file as people really save it gives the table that was typed, or a message that names the cause."""

import csv
import datetime
import decimal
import gzip
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gencls.data.files import FileWarning, Readers, open_table, read_table

CLEAN = "size,mass,site,kind\n1.5,3750,Nörd,a\n-2.25,950,Süd,b\n,1200,Süd,a\n0.001,4000,,b\n"
EXPECTED = pd.DataFrame(
    {
        "size": [1.5, -2.25, np.nan, 0.001],
        "mass": [3750.0, 950.0, 1200.0, 4000.0],
        "site": ["Nörd", "Süd", "Süd", np.nan],
        "kind": ["a", "b", "a", "b"],
    }
)
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace("\n,", "\nNA,").replace(",,", ",NA,").replace(",", " ")
ROWS = [list(EXPECTED.columns), *EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()]


@pytest.fixture(params=["at once", "in batches"])
def save(tmp_path, request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr("gencls.data.files.batch.BATCH_CELLS", 0)
        monkeypatch.setattr("gencls.data.files.batch.FEWEST_ROWS", 1)

    def save(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def save_workbook(tmp_path):
    def save(merge=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            page = book.create_sheet(name)
            for row in rows:
                page.append(row)
            if merge:
                page.merge_cells(merge)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save


def column_of(*cells):
    return "x,kind\n" + "".join(f'"{cell}",{"ab"[i % 2]}\n' for i, cell in enumerate(cells))


def as_fitted(path, names, levels):
    table = open_table(path, names)
    return pd.concat(table.frames(Readers(table, levels).as_fitted(names, levels)))


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CONTINENTAL,
    "thousands points": CONTINENTAL.replace("3750", "3.750"),
    "thousands spaces": CONTINENTAL.replace("3750", "3\xa0750"),
    "thousands commas": CLEAN.replace("3750", '"3,750"'),
    "separator line": "sep=;\n" + CONTINENTAL,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("a\n", "a\n\n  \n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("Nörd", '"Nörd"').replace("b\n", "b\xa0\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "NA and ?": CLEAN.replace("\n,", "\nNA,").replace(",,", ",?,"),
    "None among numbers": CLEAN.replace("\n,", "\nNone,"),
    "exponent and minus sign": CLEAN.replace("0.001", "1E-03").replace("-2", "−2"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "utf-32": CLEAN.encode("utf-32"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "DOS's last byte": CLEAN + "\x1a",
    "apostrophes": re.sub(r"([^\W\d]+)", r"'\1'", CLEAN),
    "all quoted": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "spaces": SPACED,
    "aligned spaces": "".join(
        "".join(f"{cell:>8}" for cell in line.split()) + " \n" for line in SPACED.split("\n")
    ),
    "tabs that align": SPACED.replace(" ", "\t").replace("950", "950\t"),
    "NumPy's header": "# " + SPACED,
    "a full stop among numbers": CLEAN.replace("\n,", "\n.,"),
    "SPSS's missing number": CLEAN.replace("\n,", "\n#NULL!,"),
    "target in capitals": CLEAN.replace("kind", "KIND"),
}


@pytest.mark.parametrize("form", SAME)
def test_another_form_gives_the_same_table(save, form):
    pd.testing.assert_frame_equal(read_table(save(SAME[form]), target="kind"), EXPECTED)


@pytest.mark.parametrize("target", [None, "kind"])
@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Survey of 2024\n\n" + CLEAN, "line 3 was taken as the header.*'Survey of 2024'"),
        ("Survey,,,\nRows,4,,\n" + CLEAN, "line 3 was taken as the header"),
        ("Body,,Place,Label\n" + CLEAN, "line 2 was taken as the header"),
        (CLEAN.encode("cp1252"), "read as windows-1252"),
        (EXPECTED.to_csv(), "skipped as row labels"),
    ],
)
def test_what_was_assumed_is_said(save, content, note, target):
    with pytest.warns(FileWarning, match=note):
        pd.testing.assert_frame_equal(read_table(save(content), target=target), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("950", "heavy"), r"line 3: 'heavy' in column 'mass' is not a number.*--missing"),
        ("\n\n" + CLEAN.replace("950", "inf"), r"line 5: 'inf' in column 'mass'"),
        (CLEAN.replace("950", "1e999"), "line 3: '1e999'.*infinite"),
        (column_of(1.5, "low", "low", "low", 2.5), "line 3: 'low'.*nor are 2 more"),
        (column_of("1_0", 2, 3), "line 2: '1_0'"),
        (column_of("1.5", "2,5"), "line 3: '2,5'.*decimal mark of '1.5'"),
        (column_of("950", "1,234"), "line 3: '1,234'.*--decimal"),
        ("x;kind\n950;a\n1.234;b\n", r"line 3: '1\.234'.*--decimal"),
        (column_of("12 kg", "7.5 kg"), "line 2: '12 kg'.*unit"),
        (column_of("$5", "$7"), r"line 2: '\$5'.*unit"),
        (column_of("2024-01-31", "2024-02-01"), "line 2: '2024-01-31'.*date.*--drop"),
        (column_of("01.02.2024", "13.02.2024"), "line 2.*date"),
        (column_of(*(f"P{i}" for i in range(12))), "12 different values in 12 rows.*--drop"),
        (column_of("EU", "NA", "AS"), "line 3: 'NA'.*--not-missing NA or --missing NA"),
        (CLEAN.replace("mass", "size"), "2 columns named 'size'"),
        (CLEAN.replace("mass", ""), "line 2: '3750' is in a column that has no name in the header on line 1"),
        (CLEAN.replace("950,", ""), "line 3.*3 fields, but the header on line 1 has 4"),
        (CLEAN.replace("-2.25", "-2,25"), "line 3.*5 fields"),
        (CLEAN.replace("-2.25,950,Süd,b", "-2,25,950,Süd,"), "line 3.*5 fields"),
        (CLEAN.replace(",b\n", ',"b\n', 1), "line 3: a quotation mark opens"),
        (CLEAN + CLEAN, "line 6 repeats the header"),
        (CLEAN + ",9900,,Total\n", "line 6: 'Total'.*total or a note"),
        (CLEAN + ",,,Source: our survey\n", "line 6: 'Source: our survey'"),
        (column_of(3, 1, 4, 1, 5, 9) + "23,\n", "line 8: '23'.*sum of the cells above"),
        (CLEAN.partition("\n")[2], "line 1 holds numbers.*--header-row 1"),
        (CLEAN.partition("\n")[0], "no rows of data"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"\xd0\xcf\x11\xe0....", "old or password-protected Excel"),
        (b"PK\x03\x04....", "not a readable xlsx"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or incomplete gzip"),
        (b"BZh91AY&SY", "compressed, and not with gzip"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        (b"<stata_dta><header>", "Stata"),
        (gzip.compress(b"RDX3\nX\n", mtime=0), "R data file"),
        ("+1 1:0.7 3:-1e-2\n-1\n-1 2:1 # a note\n", "LIBSVM"),
        ("x\tkind\ncontinuous\ta b\n\tclass\n1.5\ta\n", "Orange"),
        ("x\tkind\nc\td\n\t\n1.5\ta\n", "Orange"),
        (SPACED.replace("950 ", ""), "line 3: '-2.25 Süd b' has 3 fields"),
        (column_of("#DIV/0!", "#DIV/0!", "#DIV/0!", 1.5), "line 2: '#DIV/0!'.*not a number"),
        (b"PAR1....", "damaged or incomplete Parquet"),
    ],
)
def test_refusals_name_the_line_the_value_and_the_fix(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(content))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (column_of("950", "1,234"), {"decimal": "."}, [950, 1234]),
        (column_of("950", "1,234"), {"decimal": ","}, [950, 1.234]),
        (column_of("950", "1.234"), {}, [950, 1.234]),
        (column_of("0.1", "0.30000000000000004"), {}, [0.1, 0.1 + 0.2]),
        (column_of("-999.0", "2", "lost"), {"missing": ["-999", "lost"]}, [None, 2, None]),
        (column_of("EU", "NA"), {"not_missing": "NA"}, ["EU", "NA"]),
        (column_of("EU", "NA"), {"missing": "NA"}, ["EU", None]),
        (column_of("YES", "NO", "NA"), {}, ["YES", "NO", None]),
        (column_of("None", "Mild"), {}, ["None", "Mild"]),
        (column_of("30-39", "40-49", "0-2"), {}, ["30-39", "40-49", "0-2"]),
        (column_of("TRUE", "false"), {}, ["True", "False"]),
        (column_of("two\nlines", "one"), {}, ["two\nlines", "one"]),
        (column_of("01", "02", "3+"), {"categorical": "X"}, ["01", "02", "3+"]),
        (column_of("1.0", "2", ""), {"categorical": "x"}, ["1", "2", None]),
        (column_of("Да", "Нет").encode("cp1251"), {"encoding": "cp1251"}, ["Да", "Нет"]),
        ("a,b\nx,kind\n7,a\n", {"header_row": 2}, [7]),
        ("x\n1.5\n2.5\n", {}, [1.5, 2.5]),
        ("x\nNew York\nSan Jose\n", {}, ["New York", "San Jose"]),
        ("x\tthe kind\nPlot 1\ta\nPlot 2\tb\n", {}, ["Plot 1", "Plot 2"]),
        ('x,"b;c"\n"p;q",a\n"p;r",b\n', {}, ["p;q", "p;r"]),
        ("x,y\n'a, b',1\n'it\\'s',2\n'it''s',4\n", {}, ["a, b", "it's", "it's"]),
        ("x,y\n'90s,1\nJones',2\nrock 'n' roll,4\n", {}, ["'90s", "Jones'", "rock 'n' roll"]),
        ('y x\n1 "a  b"\n2 ""\n4 "5\\" wide"\n', {}, ["a  b", None, '5" wide']),
        ('a b c x\n1 2.5 3\t"ford torino"\n4 5.5 6\t"fiat"\n', {}, ["ford torino", "fiat"]),
        ("x y z kind\n1,5 2,5 7,25 a\n0,5 3,5 6,75 b\n", {}, [1.5, 0.5]),
        (column_of(".", "!"), {"not_missing": "."}, [".", "!"]),
        (column_of("two\r\nlines", 'a ""b"",""c""'), {}, ["two\r\nlines", 'a "b","c"']),
    ],
)
def test_values_of_one_column(save, content, options, expected):
    values = read_table(save(content), **options)["x"]
    assert [None if pd.isna(value) else value for value in values] == expected


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (column_of("Yes", "yes", "no", "yes"), "line 2: 'Yes'.*differs from 'yes' only in letter case"),
        (column_of(*range(1, 13)), "'x' looks like an ID"),
        (column_of("02134", "10027"), "line 2: '02134'.*--categorical"),
        (column_of(1, 2, 4, 5, 6, 9, 10, 11, 12, 14), "'x' looks like an ID"),
        (column_of("", ""), "'x'.*has no values"),
    ],
)
def test_suspicious_columns_are_pointed_out(save, content, note):
    with pytest.warns(FileWarning, match=note):
        read_table(save(content))


@pytest.mark.parametrize("cell", [".", "#NULL!", "#REF!", "#DIV/0!", "#WERT!", "#¡VALOR!", "#NV", "Err:502"])
@pytest.mark.parametrize("target", [None, "x"])
def test_a_program_s_mark_for_no_value_is_no_label(save, cell, target):
    with pytest.warns(FileWarning, match=f"line 3: '{re.escape(cell)}'.*missing label") as said:
        values = read_table(save(column_of("elm", cell, "oak")), target=target)["x"]
    assert (len(said), values.fillna("").tolist()) == (1, ["elm", "", "oak"])


def test_a_long_field_is_read_and_the_csv_module_s_limit_is_put_back(save):
    limit, long = csv.field_size_limit(), 'w, ""w"" ' * 30_000
    assert read_table(save(column_of(long, "k")))["x"][0] == long.replace('""', '"').strip()
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("label", ["é", "€", "“a”", "Müller", "±µ§¶", "naïve – café"])
def test_short_text_is_read_in_each_promised_encoding(save, label):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        assert read_table(save(column_of(label, "z").encode(encoding)))["x"][0] == label
    with pytest.warns(FileWarning, match="windows-1252"):
        assert read_table(save(column_of(label, "z").encode("cp1252")))["x"][0] == label


def test_the_target_is_whole_numbers_or_text(save):
    assert read_table(save(column_of("10", "9.0", "-1")), target="x")["x"].tolist() == [10, 9, -1]
    assert read_table(save(column_of("01", "02")), target="x")["x"].tolist() == ["01", "02"]
    assert read_table(save(column_of("1", "", "2")), target="x")["x"].tolist() == [1, pd.NA, 2]
    with pytest.warns(FileWarning, match=r"line 3: 'NA'.*missing label.*--not-missing"):
        assert read_table(save(column_of("ill", "NA")), target="x")["x"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match=r"line 3: '2\.5'.*measurement"):
        read_table(save(column_of("1", "2.5")), target="x")
    with pytest.raises(ValueError, match="line 4: 'maybe'"):
        read_table(save(column_of("0", "1", "maybe")), target="x")


def test_dropped_columns_are_never_judged(save):
    frame = read_table(save(CLEAN.replace("950", "heavy")), drop=["Mass"])
    pd.testing.assert_frame_equal(frame, EXPECTED.drop(columns="mass"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "knd"}, r"no column 'knd' \(did you mean 'kind'\?\)"),
        ({"target": "kind", "drop": "Kind"}, "is the target"),
        ({"decimal": ","}, r"line 2: '1\.5'.*--decimal ','"),
        ({"sheet": "one"}, "--sheet does not apply"),
        ({"encoding": "ascii"}, "is not ascii text"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"header_row": 1, "header": False}, "cannot go with --no-header"),
        ({"header_row": 9}, "line 9 is blank"),
    ],
)
def test_options_that_do_not_fit_are_refused(save, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(CLEAN), **options)


def test_new_rows_are_read_as_the_model_saw_them(save):
    path = save("when,Zone,grade,Body Mass,region,paid\n1/2/24,1,02,5,NA,TRUE\n2/2/24,2.0,1,NA,eu,FALSE\n")
    names = ["body_mass", "zone", "grade", "region", "paid"]
    levels = {"zone": ["01", "02"], "grade": [1, 2], "region": ["EU", "NA"]}
    frame = as_fitted(path, names, levels)
    assert list(frame.columns) == names
    assert frame.to_numpy(object, na_value=-1).tolist() == [[5, "01", 2, "NA", 1], [-1, "02", 1, "EU", 0]]


def test_new_rows_that_do_not_fit_the_model(save):
    path = save(column_of("aa", "ab"))
    with pytest.warns(FileWarning, match=r"line 3: 'ab'.*did not occur in training"):
        assert as_fitted(path, ["x"], {"x": ["aa"]})["x"].tolist() == ["aa", "ab"]
    with pytest.raises(ValueError, match=r"line 2: 'aa'.*could be 'AA' or 'Aa'"):
        as_fitted(path, ["x"], {"x": ["AA", "Aa"]})
    with pytest.raises(ValueError, match=r"line 2: 'aa'.*not a number"):
        as_fitted(path, ["x"], {})
    with pytest.raises(ValueError, match="a column for each of 'x', 'X'"):
        as_fitted(path, ["x", "X"], {})


def test_workbook(save_workbook):
    path = save_workbook(notes=[["Collected in May"]], data=[[], *([None, *row] for row in ROWS)])
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_workbook_with_two_tables(save_workbook):
    path = save_workbook(train=ROWS[:3], test=ROWS)
    with pytest.raises(ValueError, match="'train', 'test'; choose one with --sheet"):
        read_table(path, target="kind")
    pd.testing.assert_frame_equal(read_table(path, sheet="Test"), EXPECTED)


def test_stored_numbers_ignore_the_decimal_mark_of_typed_ones(save_workbook):
    path = save_workbook(data=[["x", "kind"], [1.234, "a"], ["2,5", "b"]])
    assert read_table(path)["x"].tolist() == [1.234, 2.5]


def test_a_merged_label_covers_its_rows(save_workbook):
    path = save_workbook("B2:B3", data=[["x", "kind"], [5, "a"], [2, None], [4, "b"]])
    assert read_table(path, target="kind")["kind"].tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", "row 3: '#DIV/0!'"),
        ("=A2*2", "cell A3: the formula has no saved value"),
        (datetime.datetime(2024, 5, 1), "row 3: '2024-05-01"),
    ],
)
def test_workbook_cells_that_are_not_numbers(save_workbook, cell, message):
    with pytest.raises(ValueError, match=message):
        read_table(save_workbook(data=[["x", "kind"], [1.5, "a"], [cell, "b"], [2, "a"]]))


def test_parquet(tmp_path):
    path = tmp_path / "data.parquet"
    EXPECTED.astype({"mass": "int32"}).set_axis([7, 3, 9, 1]).to_parquet(path)
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)

    types = {"code": pd.Categorical(["1", None, "2"]), "price": [decimal.Decimal("1.250"), None, None]}
    pd.DataFrame(types | {"day": pd.date_range("2024-01-01", periods=3)}).to_parquet(path)
    assert read_table(path, drop="day").dropna().to_numpy().tolist() == [["1", 1.25]]
    with pytest.raises(ValueError, match=r"row 1.*date"):
        read_table(path)


def test_a_parquet_decimal_ignores_the_mark_of_text(tmp_path):
    amounts = [decimal.Decimal("1.234"), decimal.Decimal("0.007")]
    pd.DataFrame({"amount": amounts, "typed": ["1,5", "2,5"]}).to_parquet(tmp_path / "data")
    assert read_table(tmp_path / "data", decimal=",").to_numpy().tolist() == [[1.234, 1.5], [0.007, 2.5]]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([[1.0], [2.0]], "nested"),
        ([{"a": 1}, None], "nested"),
        ([b"\xff", b"a"], "binary"),
        ([b"\1", b"\2"], "binary"),
    ],
)
def test_parquet_columns_that_are_neither_numbers_nor_text(tmp_path, cells, kind):
    pd.DataFrame({"odd": cells, "text": ["é".encode(), b"dog"]}).to_parquet(tmp_path / "data")
    with pytest.warns(FileWarning, match=f"'odd'.*holds {kind} values and was left out"):
        assert read_table(tmp_path / "data").to_dict("list") == {"text": ["é", "dog"]}
    with pytest.warns(FileWarning, match=f"target column 'odd' holds {kind}"):
        read_table(tmp_path / "data", target="odd")
    assert list(read_table(tmp_path / "data", drop="odd")) == ["text"]


def test_a_workbook_s_escapes_and_far_formats_change_nothing(save_workbook):
    path = save_workbook(data=[[*row[:3], row[3] + "_x000D_"] for row in ROWS])
    book = openpyxl.load_workbook(path)
    book["data"]["XFD1048576"].number_format = "0.0"
    book.save(path)
    pd.testing.assert_frame_equal(read_table(path, target="kind"), EXPECTED)


def test_a_workbook_without_a_header(save_workbook):
    frame = read_table(save_workbook(data=ROWS[1:]), header=False)
    pd.testing.assert_frame_equal(frame, EXPECTED.set_axis(["V1", "V2", "V3", "V4"], axis=1))


def test_a_missing_extra_is_named(save_workbook, monkeypatch):
    path = save_workbook(data=ROWS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"gencls\[excel\]"):
        read_table(path)
