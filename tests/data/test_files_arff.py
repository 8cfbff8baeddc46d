"""ARFF as Weka, OpenML and KEEL write it."""

import gzip

import pytest

from gencls import read_table

HEAD = """% Trees, and what's known of them
@RELATION 'some trees'

@attribute 'leaf width' REAL % in cm
@attribute	zone	{1, 2, NA}
@Attribute "owner's note" string
@attribute kind{elm,'red oak'}

@data
"""
DENSE = """1.5,1,'tall, thin',elm
% it's a comment
?, NA, "it's 5% dead", 'red oak' % so is this
-2e-1	2	'a \\'b\\' 5\\%'	elm
0,?,?,'red oak'
"""
EXPECTED = {
    "leaf width": [1.5, None, -0.2, 0],
    "zone": ["1", "NA", "2", None],
    "owner's note": ["tall, thin", "it's 5% dead", "a 'b' 5%", None],
    "kind": ["elm", "red oak", "elm", "red oak"],
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        frame = read_table(tmp_path / "data", **options).astype(object)
        return frame.where(frame.notna(), None).to_dict("list")

    return read


@pytest.mark.parametrize(
    "content",
    [
        HEAD + DENSE,
        (HEAD + DENSE).replace("\n", "\r\n"),
        "% a long preface\n" * 300 + HEAD + DENSE,
        HEAD.replace("REAL", "real [0, 2]").replace("@data", "@inputs zone\n@outputs kind\n@data") + DENSE,
        gzip.compress((HEAD + DENSE).encode()),
    ],
    ids=["plain", "windows", "preface", "keel", "gzip"],
)
def test_dense_rows(read, content):
    assert read(content, target="kind") == EXPECTED


def test_a_sparse_row_omits_zeros_and_first_levels(read):
    rows = read(HEAD + "{0 2.5, 3 'red oak'}\n{}\n{0 ?,1 2}\n", drop="owner's note")
    assert rows == {"leaf width": [2.5, 0, None], "zone": ["1", "1", "2"], "kind": ["red oak", "elm", "elm"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "1.5,1,elm\n", "line 10.*3 fields, but the list of ARFF attributes has 4"),
        (HEAD + DENSE + "wide,1,a,elm\n", "line 15: 'wide' in column 'leaf width' is not a number"),
        (HEAD + DENSE + "1,1,'a,elm\n", "line 15.*quotation"),
        (HEAD + "{7 1}\n", "line 10: a sparse ARFF row"),
        (HEAD.replace("string", "relational"), "line 6.*does not declare an ARFF column"),
        (HEAD.replace("@data", ""), "no @data line"),
        (HEAD, "no rows of data"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_its_names_cannot_be_overruled(read):
    with pytest.raises(ValueError, match="is ARFF, so omit --no-header"):
        read(HEAD + DENSE, header=False)
