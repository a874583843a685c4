"""Tables, edge lists and Matrix Market files, clean, untidy and broken."""

import gzip
import io
import warnings

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxError, FxFormatError, FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.files import records
from fxsvd.files.options import ReadWarning
from fxsvd.files.read import read_matrix
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.operators.build import as_operator

MATRIX = [[1.5, -2, 1234.25], [0.1, 5, 6]]
BANNER = "%%MatrixMarket matrix "


def read(text, **options):
    """The matrix as floats, and the reader's notes."""
    data = text.encode() if isinstance(text, str) else text
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        matrix = read_matrix(io.BytesIO(data), **options)
    assert all(warning.category is ReadWarning for warning in caught)
    if not isinstance(matrix, FxArray):
        matrix = FxArray.adopt(as_operator(matrix).dense_rows(0, matrix.shape[0]))
    return matrix.to_float().tolist(), " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1.5,-2,1234.25\n0.1,5,6", ""),
        ("\ufeff1.5,-2,1234.25\r\n0.1,5,6\r\n", ""),
        ("1.5 -2 1234.25\r0.1 5 6\r", ""),
        ("  1.5   -2 1.23425E3 \n\n \n# a comment\n.1 +5 6.\n", ""),
        ("1.5\t−2\t1234.25\t\n\t\t\t\n0.1\t5\t6\t\n", "empty cells after column 3"),
        ("1,5;-2;1\u202f234,25\n0,1;5;6", "spaces as thousands"),
        ("1.5,-2,1\xa0234.25\n0.1,5,6", "spaces as thousands"),
        ("1.5, -2,\t1234.25\n,,\n0.1 , 5, 6\n", ""),
        ("1.5|-2|1234.25\n0.1|5|6", ""),
        ("1.5;-2;1234.25\n0.1;5;6", ""),
        ('"1.5","-2","1234.25"\n"","",""\n"0.1","5","6"', ""),
        ('"1.5" "-2" "1234.25"\n"0.1" "5" "6"', ""),
        ("1,5;-2;1234,25\n0,1;5;6", "commas as decimal"),
        ("1,5 -2 1234,25\n0,1 5 6", "commas as decimal"),
        ('"1,5",-2,"1234,25"\n"0,1",5,6', "commas as decimal"),
        ("1,5;-2;1.234,25\n0,1;5;6", "points as thousands"),
        ('1.5,-2,"1,234.25"\n0.1,5,6', "commas as thousands"),
        ("a,b,c\n1.5,-2,1234.25\n0.1,5,6", "skipped line 1"),
        ('Run 7; final\n\n"a, b",c,d\n1.5,-2,1234.25\n0.1,5,6', "skipped line 3"),
        ("Exported,2024,\nx,y,z\n1.5,-2,1234.25\n0.1,5,6", "skipped line 1"),
        ("sep=;\n1,5;-2;1234,25\n0,1;5;6", "skipped line 1"),
        (",1.5,-2,1234.25\n,0.1,5,6", "1 empty column"),
        (b"Gr\xf6\xdfe,b,c\n1.5,-2,1234.25\n0.1,5,6", "skipped line 1"),
        (gzip.compress(b"1.5,-2,1234.25\n0.1,5,6"), ""),
    ],
)
def test_untidy_tables_read_as_the_clean_one(text, note):
    found, notes = read(text)
    assert found == asarray(MATRIX).to_float().tolist()
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("1,234;2\n3;4", "line 1.*--decimal", {"decimal": "point"}, [[1234, 2], [3, 4]]),
        ("1;2\n3;1,250", "line 2.*--decimal", {"decimal": "comma"}, [[1, 2], [3, 1.25]]),
        ("1.250;2\n3;4", "--decimal", {"decimal": "comma"}, [[1250, 2], [3, 4]]),
        ("1 2\n3 4\n5 7", "--format table", {"format": "table"}, [[1, 2], [3, 4], [5, 7]]),
        ("1,5\n2,5\n4,25", "--separator space", {"separator": "space"}, [[1.5], [2.5], [4.25]]),
        ("x,1\n2,3", "--skip-rows 1", {"skip_rows": 1}, [[2, 3]]),
        ("2024\n2,3", "line 2.*--skip-rows 1", {"skip_rows": 1}, [[2, 3]]),
        ("1\t2".encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}, [[1, 2]]),
    ],
)
def test_doubt_names_the_option_that_settles_it(text, message, options, expected):
    with pytest.raises(FxFormatError, match=message):
        read(text)
    assert read(text, **options)[0] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("a,b\nc,d\n", "no row of numbers"),
        ("1,2,3\n\n4,5\n", "line 3: expected 3 cells, found 2"),
        ("1,2\n3,4,5\n", "line 2: expected 2 cells, found 3"),
        ("1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"),
        ("1\t\t3\n\t5\t6\n", "line 1, column 2: the cell is empty"),
        ("1,x,3\n4,5,6\n", "line 1, column 2: 'x'"),
        ("1,2\n#N/A,4\n", "line 2, column 1: '#N/A'"),
        ("NaN,NaN\n3,4\n", "line 1, column 1: 'NaN'"),
        ("1 2\n3 1e999\n", "line 2, column 2: '1e999' is not a finite"),
        ("1 2\n3 1_0\n", "line 2, column 2"),
        ('1,2\n3,4"5"\n', "line 2, column 2"),
        ("1,2\n3,4\nTotal,6\n", "line 3 is called 'Total'"),
        ("1,5;2\n3;4.5\n", "line 2, column 2: '4.5'"),
        (BANNER + "coordinate complex general\n1 1 1\n1 1 1 1\n", "complex"),
        (BANNER + "array pattern general\n1 1\n", "not a banner"),
        (BANNER + "coordinate real general\n", "before its size line"),
        (BANNER + "coordinate real general\n2 2\n", "line 2.*rows, columns and entries"),
        (BANNER + "coordinate real general\n2 2 1\n1 1 1,5\n", "line 3, column 3"),
        (BANNER + "coordinate real general\n2 2 1\n1 1 1 7\n", "line 3: expected 3"),
        (BANNER + "coordinate real general\n2 2 2\n1 1 1\n", "promises 2 entries and 1"),
        (BANNER + "coordinate real general\n2 2 2\n1 1 1\n%\n0 1 1\n", "line 5.*from 1 to 2"),
        (BANNER + "coordinate integer general\n2 2 1\n1 1 1.5\n", "line 3.*integer"),
        (BANNER + "coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "line 3.*mirror"),
        (BANNER + "coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "zero diagonal"),
        (BANNER + "coordinate real symmetric\n2 3 0\n", "cannot be symmetric"),
        (BANNER + "array real symmetric\n2 2\n1\n2\n", "promises 3 entries and 2"),
        (BANNER + "array real general\n999999999 999999999\n1\n", "promises"),
        (BANNER + "coordinate real general\n999999999999 2 1\n1 1 1\n", "past the limit"),
        (BANNER + "coordinate real general\n0 0 0\n", "empty"),
    ],
)
def test_faults_are_located(text, message):
    with pytest.raises(FxFormatError, match=message):
        read(text)


def test_line_numbers_hold_across_pieces(monkeypatch):
    monkeypatch.setattr(records, "_PIECE", 40)
    text = "title\n" + "1.5 2\n\n" * 100
    assert read(text)[0] == [[1.5, 2]] * 100
    with pytest.raises(FxFormatError, match="line 202, column 2"):
        read(text + "1 ?\n" + "1 2\n" * 30)


def test_numbering_is_kept_and_remarked_on():
    assert read("0,1,2\n5,7,9.5")[0] == [[0, 1, 2], [5, 7, 9.5]]
    assert "--skip-rows 1" in read("0,1,2\n5,7,9.5")[1]
    assert "--skip-columns 1" in read("id,x\n1,.5\n2,.5\n3,.5")[1]


def test_edge_lists(tmp_path):
    found, notes = read("# FromNodeId\tToNodeId\n10\t30\n30\t20\n10\t30\n")
    assert found == [[0, 0, 2], [0, 0, 0], [0, 1, 0]]
    assert "edge list" in notes and "3 nodes" in notes and "1 repeated" in notes
    assert read("0 1 2.5\n1 1 4\n", undirected=True) == ([[0, 2.5], [2.5, 4]], "")
    assert read("Source,Target,Weight\n0,1,3\n")[0] == [[0, 3], [0, 0]]
    (tmp_path / "g.EDGES").write_text("0 1\n1 2\n")
    assert read_matrix(tmp_path / "g.EDGES").shape == (3, 3)
    with pytest.raises(FxFormatError, match=r"line 3.*not a whole number"):
        read("0 1\n\n0.5 1\n", format="edges")


@pytest.mark.parametrize(
    "text",
    ["weight,target,source\n3,1,0", "# to from w\n1 0 3", '"From";"cost";"To"\n0;3;1'],
)
def test_an_edge_lists_header_orders_its_columns(text):
    found, notes = read(text)
    assert found == [[0, 3], [0, 0]] and "by the header" in notes


def test_an_edge_list_with_more_columns_is_not_taken_for_a_matrix():
    found, notes = read("source,target,time,weight,kind\n0,1,9,3,friend")
    assert found == [[0, 3], [0, 0]] and "left out column 3, 5" in notes


@pytest.mark.parametrize(
    ("terms", "scale", "units"),
    [
        ([0.375 / 2**32] * 4, 0, 2),
        ([0.375] * 4, -32, 2),
        ([1e300, 3, -1e300], 0, 3 << 32),
        ([1e308, 3, -1e308], 5, 96 << 32),
        ([0.5, -5e-324], -32, 0),
    ],
)
def test_repeated_entries_are_summed_exactly_and_rounded_once(terms, scale, units):
    text = "".join(f"0 0 {term!r}\n" for term in terms) + f"1 1 {2.0**-scale!r}\n"
    assert read(text, format="edges", scale=scale)[0] == [[units / 2**32, 0], [0, 1]]


def test_the_suggested_scale_fits_a_sum_of_repeats():
    text = "0 0 2e9\n" * 100
    with pytest.raises(FxOverflowError, match="sum of repeated") as caught:
        read(text, format="edges")
    scale = int(str(caught.value).split("--scale=")[1].split()[0])
    assert read(text, format="edges", scale=scale)[0] == [[2e11 * 2.0**scale]]


def test_values_under_a_pattern_banner_are_remarked_on():
    found, notes = read(BANNER + "coordinate pattern general\n1 2 1\n1 2 7\n")
    assert found == [[0, 1]] and "read as 1" in notes


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("kind", ["array real", "array integer", "real", "integer", "pattern"])
def test_every_matrix_market_kind_reads_as_scipy_reads_it(symmetry, kind):
    a = np.random.default_rng(1).integers(-3, 4, (5, 5)) / (4 if "real" in kind else 1)
    a = {"general": a[:4], "symmetric": a + a.T, "skew-symmetric": a - a.T}[symmetry]
    a = a if "real" in kind else a.astype(int)
    stream = io.BytesIO()
    stored = a if "array" in kind else scipy.sparse.coo_array(a)
    scipy.io.mmwrite(stream, stored, field=kind.split()[-1], symmetry=symmetry)
    expected = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(stream.getvalue()))).toarray()
    assert read(stream.getvalue()) == (expected.tolist(), "")
    assert read(stream.getvalue().upper().replace(b"\n", b"\r\n\r\n"))[0] == expected.tolist()


@pytest.mark.filterwarnings("ignore:.*banner says pattern")
def test_public_files_read_as_scipy_reads_them(shared, cases):
    for path in (shared / "data").glob("*.mtx"):
        expected = as_operator(scipy.io.mmread(path) / 16).digest()
        assert as_operator(read_matrix(path, scale=-4)).digest() == expected, path.name
    with pytest.warns(ReadWarning, match="2708 nodes"):
        cora = read_matrix(shared / "data" / "cora.cites")
    assert as_operator(cora).digest() == as_operator(cases.read_graph("cora.cites")).digest()


@pytest.mark.parametrize(
    ("value", "error"),
    [(3e9, FxOverflowError), (1e308, FxOverflowError), (3e-12, FxPrecisionError)],
)
def test_the_suggested_scale_fits(value, error):
    with pytest.raises(error, match="--scale=") as caught:
        read(f"0 {value!r}")
    scale = int(str(caught.value).split("--scale=")[1].split()[0])
    assert read(f"0 {value!r}", scale=scale)[0][0][1] == pytest.approx(value * 2.0**scale)
    for far, refusal in ((5000, FxOverflowError), (-5000, FxPrecisionError)):
        with pytest.raises(refusal, match=f"--scale={scale}"):
            read(f"0 {value!r}", scale=far)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BANNER + "array real general\n1 1\n1\n", {"skip_rows": 1}),
        ("1 2", {"format": "table", "undirected": True}),
        ("1 2", {"format": "xlsx"}),
        ("1 2", {"skip_rows": -1}),
        ("1 2", {"encoding": "nonesuch"}),
        ("1 2", {"encoding": 3}),
    ],
)
def test_no_option_is_ignored(text, options):
    with pytest.raises(FxValueError, match=next(reversed(options)).replace("_", ".")):
        read(text, **options)


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=4, max_size=4), min_size=1, max_size=5))
def test_a_number_means_its_nearest_double(table):
    table = [[1.0625] * 4, *table]
    for separator, mark in (",.", " .", "\t.", ";,", "\t,"):
        lines = (separator.join(repr(x).replace(".", mark) for x in row) for row in table)
        assert read("\n".join(lines))[0] == asarray(table).to_float().tolist()


PIECES = [*'0123-.,;\t |"#%e\n\n\r\x0c\x1c\xa0٣x', "1,234", "nan", "1e400", "1 1 1\n", "2 2 1\n"]
PIECES += ["from,to\n", "a,b\n", "x,1,2\n", " {}\n", "Total"]
OPTIONS = [{}, {"skip_columns": 1}, {"decimal": "comma"}, {"undirected": True}, {"skip_rows": 1}]
OPTIONS += [{"format": "ratings"}, {"columns": [2, 1]}, {"skip_footer": 1}]


@given(
    st.sampled_from(
        ["", BANNER + "coordinate real symmetric\n", BANNER + "array integer general\n"]
    ),
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.sampled_from(OPTIONS),
)
def test_any_text_gives_a_matrix_or_a_clear_error(start, text, options):
    try:
        found, _ = read(start + text, **options)
    except FxError as error:
        # Sparse values are read as given, so it is `read` above that finds them unfit for the grid.
        assert str(error).startswith("<stream>: ") or "--scale=" in str(error)
    else:
        assert np.ndim(found) == 2 and np.size(found) > 0
