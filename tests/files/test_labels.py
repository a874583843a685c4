"""Labelled tables, edge lists and ratings, as R, pandas, SNAP, KONECT and networkx write them."""

import contextlib
import io
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.files import records
from fxsvd.files.read import read_matrix
from fxsvd.files.rows import Rows
from fxsvd.operators.build import as_operator

TABLE = [[3, 0], [0, 2.5]]
TRIANGLE = [[0, 1, 1], [1, 0, 1], [1, 1, 0]]


def read(text, **options):
    """The matrix as floats, its row labels and column labels, and the reader's notes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        matrix, labels = read_matrix(io.BytesIO(text.encode()), labels=True, **options)
    values = as_operator(matrix).dense_rows(0, matrix.shape[0]) / 2**32
    rows, columns = (None if side is None else side.tolist() for side in labels)
    return values.tolist(), rows, columns, " ".join(str(note.message) for note in caught)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name,a,b\nx,3,0\ny,0,2.5", ["x", "y"]),
        ("a\tb\n7157\t3\t0\n1956\t0\t2.5", ["7157", "1956"]),
        ('"a" "b"\n"1" 3 0\n"2" 0 2.5', ["1", "2"]),
        ('"";"a";"b"\n"1";3;0\n"2";0;2,5', ["1", "2"]),
        ("a b\nx 3 0\ny 0 2.5", ["x", "y"]),
        (",a,b\n0,3,0\n1,0,2.5", ["0", "1"]),
        ("Unnamed: 0,a,b\n0,3,0\n1,0,2.5", ["0", "1"]),
        ("day,a,b\n2024-01-31 10:00,3,0\n01.02.2024,0,2.5", ["2024-01-31 10:00", "01.02.2024"]),
        ('name, a, b\n"x, ""1""", 3, 0\n "y\n2" , 0, 2.5', ['x, "1"', "y 2"]),
        ('name,a,b\n5" disk,3,0\n"Weird Al" Y,0,2.5', ['5" disk', '"Weird Al" Y']),
        ("gene\ta\tb\nTP53|7157, 1.5\t3\t0\nA;B\t0\t2,5", ["TP53|7157, 1.5", "A;B"]),
        ("gene a b\nTP53|7157 3 0\nA,B 0 2.5", ["TP53|7157", "A,B"]),
        ('name,a,b\n"% fat",3,0\n# so far\n#2,0,2.5', ["% fat", "#2"]),
        ("Sales 2024,,\nRows:,2,\n\nname,a,b,\n,kg,kg,\nx,3,0,\n,,,\ny,0,2.5,\n,,,", ["x", "y"]),
        (",,\n,name,a,b\n,x,3,0\n,y,0,2.5", ["x", "y"]),
    ],
)
def test_row_labels_are_left_out_and_given_back(text, rows):
    *found, notes = read(text)
    assert found == [TABLE, rows, ["a", "b"]] and "row labels" in notes


def test_headers_that_are_missing_or_numbers():
    assert read("x,3,0\ny,0,2.5")[:3] == (TABLE, ["x", "y"], None)
    assert read("2024,a,b\nx,3,0\ny,0,2.5", skip_columns=1)[:3] == (TABLE, ["x", "y"], ["a", "b"])
    assert read("3,0\n0,2.5")[:3] == (TABLE, None, None)
    assert read(",0,1\n0,3,0\n1,0,2.5")[:3] == (TABLE, ["0", "1"], ["0", "1"])
    assert read("in,2019,2020\nx,3,0\ny,0,2.5", skip_rows=1)[2] == ["2019", "2020"]


def test_a_title_is_not_a_header_that_lacks_a_name():
    assert read("Results\n3,0\n3,2.5")[0] == [[3, 0], [3, 2.5]]
    assert read("Results\n1,0\n2,2.5")[0] == [[1, 0], [2, 2.5]]
    assert read("Exported,2024\n0.5,1,2\n4,5,6")[0] == [[0.5, 1, 2], [4, 5, 6]]
    assert read("First run, final\n0.5,1,2\n4,5,6")[0] == [[0.5, 1, 2], [4, 5, 6]]


def test_labels_at_any_line_length():
    names = [f"sample {number}" for number in range(2000)]
    table = np.arange(4000).reshape(2, -1) % 7
    lines = [["name", *names], ["x", *map(str, table[0])], ["y", *map(str, table[1])]]
    assert read("\n".join(map(",".join, lines)))[:3] == (table.tolist(), ["x", "y"], names)


def test_columns_by_name_number_and_range():
    text = "name,a,B,kind,c\nx,1,2,big,3\ny,4,5,small,6"
    assert read(text, columns=["c", 2])[:3] == ([[3, 1], [6, 4]], ["x", "y"], ["c", "a"])
    assert read(text, columns=["2-3"])[0] == read(text, columns=["A", "b"])[0] == [[1, 2], [4, 5]]
    assert read(text, columns=["kind", "name", "c"], format="ratings")[0] == [[3, 0], [0, 6]]
    for columns, message in (
        (["d"], "no column is called 'd'.*1 to 5.*kind"),
        ([0], "no column"),
        ([6], "no column"),
        ([2, "a"], "twice"),
        ([], "empty"),
    ):
        with pytest.raises(FxValueError, match=message):
            read(text, columns=columns)
    with pytest.raises(FxTypeError, match="list"):
        read(text, columns="a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\n1,2,\n2,3,2", "line 2, column 3: the cell is empty"),
        ("source,target,weight\na,b,\nb,c,2", "line 2, column 3: the cell is empty"),
        ("source target weight\n1 2\n2 3 2", "line 2: expected 3"),
        ("source,target\na,b\n,c\nc,a", "line 3.*id is empty"),
        ("source,target\n1,2\nNaN,3\n3,1", "line 3.*other ids are numbers"),
        ("name,a,b\nx,,0\ny,0,2\nz,1,1", "line 2, column 2: the cell is empty"),
        ("name,a,b\nx,,\ny,0,2\nz,1,1", "line 2, column 2: the cell is empty"),
        ("x,3,\ny,0,2\nz,1,1", "line 1, column 3: the cell is empty"),
        ('name,a\n"x\ny",1\nz,?', "line 4, column 2"),
        ("price,a\n$3,1\n$4,2", r"line 2, column 1: '\$3'"),
        ("a,b\n1,2\nabout 3,4\n5,6", "line 3, column 1"),
        (",1,2\n" * 130 + "3,4,5", "line 131"),
    ],
)
def test_a_row_at_fault_is_named_and_not_dropped(text, message):
    with pytest.raises(FxFormatError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("# Undirected graph\n# FromNodeId ToNodeId\n0 1\n0 2\n1 2", {}),
        ("# Undirected graph\n# FromNodeId ToNodeId\na b\na c\nb c", {}),
        ("# Undirected graph\n0 1\n0 2\n1 2", {}),
        ("# Undirected graph\n0 1 1\n1 0 1\n1 1 0", {}),
        ("% sym unweighted\n% 3 3 3\n1 2\n1 3\n2 3", {}),
        ("% sym positive\n1 2 1 900000000\n3 1 .5 900000001\n1 3 .5 900000001\n2 3 1 9", {}),
        ("0 1\n1 0\n0 2\n2 0\n1 2\n2 1", {"undirected": True}),
        ("0 1\n1 0\n2 0\n1 2", {"undirected": True}),
        ("a b\nb c\nc a", {"undirected": True}),
        ("FROM;TO\nNew York;b\nb;c\nc;New York", {"undirected": True}),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n"3" "c" "a"', {"undirected": True}),
        (",source,target\n0,a,b\n1,b,c\n2,c,a", {"undirected": True}),
        ("gene1,gene2,score\na,b,1\nb,c,1\nc,a,1", {"undirected": True}),
        ("source,target,timestamp\n0,1,900000000\n1,2,900000000\n2,0,9", {"undirected": True}),
    ],
)
def test_undirected_graphs(text, options):
    assert read(text, **options)[0] == TRIANGLE


@pytest.mark.parametrize("header", ["# Directed graph", "# undirected: false", "% asym unweighted"])
def test_a_graph_is_otherwise_directed(header):
    assert read(f"{header}\n0 1", format="edges")[0] == [[0, 1], [0, 0]]
    assert read("% sym unweighted\n0 1", undirected=False)[0] == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    "attributes",
    [
        "{'weight': 2.0}",
        "{'weight': np.float64(2.0), 'kind': 'a b'}",
        """{'note': "'weight': 7", 'inner': {'weight': 9}, 'weight': 2}""",
    ],
)
def test_networkx_attributes(attributes):
    for gap in " ,\t":
        text = f"0{gap}1{gap}{{}}\n1{gap}2{gap}{attributes}\n"
        assert read(text)[0] == [[0, 1, 0], [0, 0, 2], [0, 0, 0]]


@pytest.mark.parametrize(
    "ids",
    [
        [-4, 9, 10],
        ["10", "9", "B"],
        ["B", "a", "é"],
        ["9", "9007199254740992", "9007199254740993"],
    ],
)
def test_numbering_follows_the_ids_and_not_the_lines(ids):
    lines = [f"{ids[0]} {ids[1]} 0.5", f"{ids[1]} {ids[2]} 2", f"{ids[2]} {ids[0]} 1"]
    for order in (lines, lines[::-1], lines[1:] + lines[:1]):
        found = read("\n".join(order), format="edges")
        assert found[:3] == ([[0, 0.5, 0], [0, 0, 2], [1, 0, 0]], ids, ids)


def test_no_advice_drops_a_row_of_data():
    with pytest.raises(FxFormatError, match=r"line 2, column 2.*; correct the file$"):
        read("name,a,b\nx,n/a,0\ny,0,2")


def test_an_accented_id_is_one_node_however_it_is_stored():
    assert read("\xe9 a\na e\u0301", format="edges")[:2] == ([[0, 1], [1, 0]], ["a", "\xe9"])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1\t10\t3\t881250949\n7\t20\t2\t891717742\n1\t30\t1\t878887116", {"format": "ratings"}),
        ("1::10::3::881250949\n7::20::2::891717742\n1::30::1::878887116", {}),
        ("userId,movieId,rating,timestamp\n1,10,3,9\n7,20,2,9\n1,30,1,9", {}),
        ("date,item,rating,user\n2005-09-06,10,3,1\n2005-09-07,20,2,7\n2005-09-08,30,1,1", {}),
        ("% bip posweighted\n1 10 3\n7 20 2\n1 30 1", {}),
    ],
)
def test_ratings_have_ids_of_their_own_on_each_side(text, options):
    assert read(text, **options)[:3] == ([[3, 0, 1], [0, 2, 0]], [1, 7], [10, 20, 30])


def test_a_piece_does_not_end_inside_quotes(monkeypatch):
    monkeypatch.setattr(records, "_PIECE", 5)
    assert read('"a long\nlabel",1.5\n' * 9)[:2] == ([[1.5]] * 9, ["a long label"] * 9)


CELLS = ["1", "-2.5", " 3 ", '"4"', "a", "b c", '"d,e"', '"f""g"', 'h"', '"', ' "i"', "", "% j"]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=3), min_size=1, max_size=3),
    st.sampled_from([",", "\t", None]),
    st.sampled_from([([1], [0]), ([], [0, 1]), ([1], []), ([1, 0], [])]),
)
def test_numpy_and_csv_agree_on_every_piece(table, separator, columns):
    text = "".join((separator or " ").join(row) + "\n" for row in table)

    def parsed(text):
        with contextlib.suppress(FxFormatError):
            found = Rows(text, 1, range(2), separator).parse(*columns)
            return found.numbers.tolist(), [found.words[index] for index in found.texts.flat]

    # A comment makes the piece untidy.
    assert parsed(text) == parsed("# comment\n" + text)
