"""Matrix Market files.

scipy's reader is not used because it guesses: it reads "1,5" as 1 and "1.5D3" as 1.5, and it pads
a symmetric array that is cut short with zeros.
"""

import re

import numpy as np

from fxsvd.errors import FxFormatError
from fxsvd.files.entries import Entries
from fxsvd.files.limits import check_shape
from fxsvd.files.options import Note
from fxsvd.files.records import data_lines
from fxsvd.files.rows import Floats, Rows
from fxsvd.numbers.messages import shown

BANNER = re.compile(r"\s*+%+MatrixMarket\b(.*)", re.IGNORECASE)
# The sign that an entry takes in its mirror place, or 0 where it has none.
_MIRRORS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")


def read_matrix_market(text: str, note: Note) -> Entries:
    coordinate, field, mirror = _banner(text)
    sizes, size_line, body = _sizes(text, 3 if coordinate else 2)
    m, n = sizes[:2]
    if mirror and m != n:
        raise FxFormatError(f"line {size_line}: a {m}x{n} matrix cannot be symmetric")
    count = sizes[2] if coordinate else n * (n + mirror) // 2 if mirror else m * n
    width = _pattern_width(body, note) if field == "pattern" else 2 * coordinate + 1
    rows = Rows(body, size_line, range(width), plain=True)
    table = rows.parse(rows.span).numbers
    if len(table) != count:
        raise FxFormatError(
            f"line {size_line} promises {count} entries and {len(table)} follow; "
            "the file is cut short or its size line is wrong"
        )
    check_shape((m, n), count)
    values = np.ones(count) if field == "pattern" else table[:, -1]
    if field.endswith("integer"):
        rows.refuse_where(values != np.floor(values), "the banner says integer; make it say real")
    if coordinate:
        return _coordinate((m, n), table[:, :2], values, mirror, rows)
    return Entries((m, n), _triangle(n, values, mirror) if mirror else values.reshape(n, m).T)


def _banner(text: str) -> tuple[bool, str, int]:
    banner = BANNER.match(text)
    match banner[1].lower().split() if banner else []:
        case [_, _, "complex", *_]:
            raise FxFormatError("the matrix is complex, and fxsvd takes real matrices only")
        case ["matrix", "coordinate" | "array" as layout, field, symmetry] if (
            field in _FIELDS and symmetry in _MIRRORS and (layout, field) != ("array", "pattern")
        ):
            return layout == "coordinate", field, _MIRRORS[symmetry]
    raise FxFormatError(
        f"the first line, {shown(text.lstrip()[:100].partition(chr(10))[0])}, is not a banner "
        "such as '%%MatrixMarket matrix coordinate real general'"
    )


def _sizes(text: str, count: int) -> tuple[list[int], int, str]:
    """The numbers on the size line, the number of that line, and the text from its end on."""
    for number, line in data_lines(text):
        words = line[0].split(maxsplit=count)
        if len(words) != count or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
            expected = "rows, columns and entries" if count == 3 else "rows and columns"
            raise FxFormatError(
                f"line {number}, {shown(line[0].strip())}: expected the numbers of {expected}"
            )
        return list(map(int, words)), number, text[line.end() :]
    raise FxFormatError("the file ends before its size line")


def _pattern_width(body: str, note: Note) -> int:
    """Some published pattern files list values too. As in scipy, the banner wins."""
    first = next(data_lines(body), None)
    if first is None or len(first[1][0].split(maxsplit=3)) != 3:
        return 2
    note(
        "the banner says pattern, so each listed value is read as 1; make it say real to keep them"
    )
    return 3


def _coordinate(
    shape: tuple[int, int], places: Floats, values: Floats, mirror: int, rows: Rows
) -> Entries:
    outside = (places < 1) | (places > shape) | (places != np.floor(places))
    cause = f"rows are numbered from 1 to {shape[0]} and columns from 1 to {shape[1]}"
    rows.refuse_where(np.asarray(outside.any(axis=1)), cause)
    i, j = places.T.astype(np.int64, order="C") - 1
    entries = Entries(shape, values, (i, j))
    if not mirror:
        return entries
    if mirror < 0:
        rows.refuse_where((i == j) & (values != 0), "a skew-symmetric matrix has a zero diagonal")
    if (i < j).any() and (i > j).any():
        twice = (i < j) & np.isin(j * shape[0] + i, i * shape[0] + j)
        cause = "its mirror entry is listed too; keep one, or make the banner say general"
        rows.refuse_where(twice, cause)
    return entries.mirrored(mirror)


def _triangle(n: int, values: Floats, mirror: int) -> Floats:
    """The matrix whose lower triangle, column by column, is `values`."""
    matrix = np.zeros((n, n))
    upper = ~np.tri(n, k=-1 if mirror > 0 else 0, dtype=bool)
    matrix[upper] = mirror * values
    matrix.T[upper] = values
    return matrix
