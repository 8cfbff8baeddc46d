"""Formats that are not read, but named, so that nobody is told to correct a file that is sound."""

import re

_TYPE, _ROLE = r"(?:[cdst]|continuous|discrete|string|time)(?=[\t,\n])", r"(?:class|meta|ignore|weight)\b"
_ROLES = rf"[\t, miw]*{_ROLE}(?:[\t, miw]|{_ROLE})*"
_PAIR = r"(?:qid|\d+):[-+.\deE]+"
SIGNATURES = {
    r"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    r"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x9d|7z\xbc\xaf": "compressed, and not with gzip",
    r"\$FL[23]@|<stata_dta>|[\x6e-\x73][\01\02]\01|HEADER RECORD\*|\0{12}\xc2": "an SPSS, Stata or SAS file",
    r"RD[AX][23]\n|X\n\0\0\0[\02\03]": "an R data file",
}
LAYOUTS = {
    rf"(?:#.*\n)*(?=[^#]*\d:)(?:[-+.,\d]+(?:[ \t]+{_PAIR})*[ \t]*(?:#.*)?\n+)+\Z": "a LIBSVM (SVMlight) file",
    # Below the names come a row of types, and a row of roles that may be empty.
    rf".*\n(?:{_TYPE}(?:\t{_TYPE})+\n\t*|(?:.*[\t,])?{_TYPE}.*\n{_ROLES})\n": "an Orange file",
}


def refuse_foreign(start: str, title: str, formats: dict[str, str]) -> None:
    for pattern, kind in formats.items():
        if re.match(pattern, start):
            raise ValueError(f"{title} is {kind}; save the table as CSV, TSV, ARFF, Parquet or xlsx.")
