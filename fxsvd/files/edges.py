"""Edge lists and ratings: two ids and perhaps a value on each line.

The ids of an edge list name the nodes of one graph, so its matrix is square. Ratings have one set
of ids for the rows and another for the columns.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.files import words
from fxsvd.files.entries import Entries
from fxsvd.files.graph_headers import konect_kind, says_undirected
from fxsvd.files.labels import Labels, look_alikes, numbered, numbered_words
from fxsvd.files.layout import Layout
from fxsvd.files.options import Note
from fxsvd.files.rows import Columns, Floats
from fxsvd.numbers.messages import shown

# Past this, two whole numbers can share a double, so such ids are compared as text.
_EXACT_INTEGERS = 2**53
_UNDECODED = "\ufffd"


def read_edges(layout: Layout, note: Note) -> Entries:
    """The adjacency matrix, with a row and a column for each id that occurs."""
    columns = _columns(layout, words.named_ends(layout.names), "edges", note)
    ends, texts, weights = _parse(layout, columns, note)
    ids, ends = _numbered(layout, ends, texts, "nodes", note)
    entries = Entries((len(ids), len(ids)), weights, (ends[:, 0], ends[:, 1]))
    undirected = layout.options.undirected
    if undirected is None and (undirected := says_undirected(layout.preamble)):
        note("read the graph as undirected, as its header says; --directed takes edges as listed")
    if undirected:
        # KONECT lists no edge twice: there, a line and its reverse are two events.
        if not (layout.options.sum_reverse or konect_kind(layout.preamble) == "sym"):
            entries = _each_edge_once(entries, layout, note)
        entries = entries.mirrored(1)
    elif layout.options.sum_reverse:
        raise FxValueError("--sum-reverse applies to an undirected graph; pass --undirected too")
    return replace(entries, labels=Labels(ids, ids))


def read_ratings(layout: Layout, note: Note) -> Entries:
    """The matrix with a row for each first id that occurs, and a column for each second."""
    named = words.named_user_and_item(layout.names) or words.named_ends(layout.names)
    pairs, texts, values = _parse(layout, _columns(layout, named, "ratings", note), note)
    row_ids, rows = _numbered(layout, pairs[:, 0], texts, "rows", note)
    column_ids, columns = _numbered(layout, pairs[:, 1], texts, "columns", note)
    shape = len(row_ids), len(column_ids)
    return Entries(shape, values, (rows, columns), labels=Labels(row_ids, column_ids))


def _columns(layout: Layout, named: list[int], kind: str, note: Note) -> list[int]:
    """The columns of the two ids, and of the value if there is one."""
    if picked := layout.picked():
        if len(picked) not in (2, 3):
            raise FxValueError(
                f"--columns picks {len(picked)}; {kind} take two ids and perhaps a value"
            )
        return picked
    available, line = layout.columns, layout.rows.first_line
    if len(available) < 2:
        raise FxFormatError(f"line {line} has one cell, not two ids; check --separator")
    ends = named or list(available[:2])
    if ends != list(available[:2]):
        note(f"by the header, the ids are in columns {ends[0] + 1} and {ends[1] + 1}")
    times, weights = (words.called(name, layout.names) for name in (words.TIME, words.WEIGHT))
    others = [column for column in available if column not in ends + times]
    if len(weights := [column for column in others if column in weights]) == 1:
        others = weights
    elif konect_kind(layout.preamble) or (kind == "ratings" and _is_timed(layout, others)):
        others = others[:1]
    elif len(others) > 1 or (others and words.mostly_times(layout.cells(others[0]))):
        raise FxFormatError(
            f"line {line}: it is unclear which column, if any, holds the values; "
            f"pass {_column_options(layout, ends, others)}"
        )
    if left_out := [str(column + 1) for column in available if column not in ends + others]:
        note(f"left out column {', '.join(left_out)}; --columns picks others")
    return ends + others


def _is_timed(layout: Layout, others: list[int]) -> bool:
    """Whether these columns are a value and then a time, as in MovieLens."""
    return len(others) == 2 and not words.mostly_times(layout.cells(others[0]))


def _column_options(layout: Layout, ends: list[int], others: list[int]) -> str:
    ids = f"--columns {ends[0] + 1},{ends[1] + 1}"
    # Gephi says in a column, not in the header, that edges have no direction.
    if "undirected" in map(str.lower, layout.sample[0].cells):
        ids = f"--undirected {ids}"
    numeric = [column + 1 for column in others if not words.mostly_text(layout.cells(column))]
    options = [f"{ids},{column} to take them from column {column}" for column in numeric[:1]]
    return ", or ".join([*options, f"{ids} to count each line as 1"])


def _parse(layout: Layout, columns: list[int], note: Note) -> tuple[Ints, list[str], Floats]:
    """The pairs of ids and the values. If there are any texts, the ids are indices into them."""
    rows, ends, valued = layout.rows, columns[:2], columns[2:]

    def remedy(line: int, column: int | None) -> str:
        if column is not None and words.mostly_text(layout.cells(column)):
            return f"pass {_column_options(layout, ends, [])}"
        return layout.remedy(line, column)

    remarks: list[str] = []
    numbers = None
    # No number begins with a letter, and `parse` is slow to find that out.
    if not any(cell[:1].isalpha() for end in ends for cell in layout.cells(end)[:1]):
        # Either an id is text, or the parse below meets the same fault and reports it.
        with suppress(FxFormatError):
            numbers = rows.parse(columns, note=remarks.append).numbers
    if numbers is not None:
        ids = numbers[:, :2]
        fractions = (ids != np.floor(ids)).any(axis=1)
        if not fractions.any() and np.abs(ids).max() < _EXACT_INTEGERS:
            for remark in remarks:
                note(remark)
            return ids.astype(np.int64), [], numbers[:, 2] if valued else np.ones(len(ids))
        if layout.options.columns is None:
            listed = ",".join(str(column + 1) for column in columns)
            cause = f"an id is not a whole number; pass --columns {listed} if ids are written so"
            rows.refuse_where(fractions, cause)
    found = rows.parse(valued, ends, note, remedy)
    _refuse_false_ids(layout, found)
    _refuse_unknown_header(layout, found)
    return found.texts, found.words, found.numbers[:, 0] if valued else np.ones(len(found.texts))


def _refuse_false_ids(layout: Layout, found: Columns) -> None:
    """Any text can be an id, so refuse what would pass for one unseen."""

    def refuse(bad_words: list[bool], cause: str) -> None:
        bad = np.asarray(np.array(bad_words)[found.texts].any(axis=1))
        if bad[-1] and not bad[:-1].any():
            cause += f", or pass {layout.footer_option(1)} if the line is a footer"
        layout.rows.refuse_where(bad, cause)

    refuse([not word for word in found.words], "an id is empty; correct the file")
    # Two names that differ only in bytes that could not be decoded would become one.
    encoding = layout.options.encoding or "UTF-8"
    refuse(
        [_UNDECODED in word for word in found.words],
        f"an id is not {encoding} text; pass --encoding cp1252 or whichever it is",
    )
    stray = [bool(words.MISSING.fullmatch(w) or words.TOTAL.fullmatch(w)) for w in found.words]
    if all(flag or words.is_whole(word) for flag, word in zip(stray, found.words, strict=True)):
        refuse(stray, "the other ids are numbers, and one here is not; correct the file")


def _refuse_unknown_header(layout: Layout, found: Columns) -> None:
    """With no value to tell them by, two names that never occur again may be a header."""
    if layout.names or layout.options.skip_rows is not None or found.numbers.size:
        return
    first, second = (found.words[index] for index in found.texts[0])
    if len(found.texts) == 1 or words.is_datum(first) or words.is_datum(second):
        return
    line = layout.rows.first_line
    # Programs that separate with blanks, as networkx does, write no header. People may: a title
    # of two words with an empty line below it, or a pair such as "node1 node2".
    apart = layout.sample[1].line > line + 1
    paired = first[:-1] == second[:-1] and first[:-1].isalpha() and len(first) > len("id1")
    if (layout.rows.separator or apart or paired) and not np.isin(
        found.texts[1:], found.texts[0]
    ).any():
        raise FxFormatError(
            f"the names on line {line} occur nowhere else; pass --skip-rows {line} if it is a "
            f"header, or --skip-rows {line - 1} if they are ids"
        )


def _numbered(
    layout: Layout, ids: Ints, texts: list[str], what: str, note: Note
) -> tuple[NDArray[Any], Ints]:
    """The distinct ids, and the number that each of `ids` gets."""
    loose = layout.options.ids == "loose"
    distinct, places = numbered_words(ids, texts, loose) if texts else numbered(ids)
    if texts and layout.options.ids is None and (twins := look_alikes(distinct.tolist())):
        # Of two spellings, the rarer is the likelier slip.
        rarer = min(twins[::-1], key=lambda twin: np.count_nonzero(places == twin))
        layout.rows.refuse_where(
            np.asarray((places == rarer).reshape(len(places), -1).any(axis=1)),
            f"{shown(distinct[twins[0]])} and {shown(distinct[twins[1]])} may be one id; "
            "pass --ids loose if they are, or --ids exact if they are two",
        )
    if texts or (distinct[0], distinct[-1]) != (0, len(distinct) - 1):
        note(
            f"numbered the {len(distinct)} {what} from 0, in the order of their ids "
            f"{shown(distinct[0])} to {shown(distinct[-1])}"
        )
    return distinct, places


def _each_edge_once(entries: Entries, layout: Layout, note: Note) -> Entries:
    """An undirected graph's edges, without the second listing of those listed both ways."""
    assert entries.places is not None
    (sources, targets), weights = entries.places, entries.values
    direction = np.sign(targets - sources)
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    pairs = numbered(low * entries.shape[0] + high)[1]
    # The directions of a pair's lines partly cancel if, and only if, it is listed both ways.
    twice = (np.abs(_sums(pairs, direction)) < _sums(pairs, np.abs(direction)))[pairs]
    if not twice.any():
        return entries
    # They must then cancel wholly among the lines of each weight.
    levels, level = np.unique(weights[twice], return_inverse=True)
    alike = numbered(pairs[twice] * len(levels) + level)[1]
    unmatched = np.zeros(len(pairs), bool)
    unmatched[twice] = _sums(alike, direction[twice])[alike] != 0
    layout.rows.refuse_where(
        unmatched,
        "this edge is also listed in reverse, with another weight or another number of times; "
        "correct the file, or pass --sum-reverse to add the two directions up",
    )
    kept = ~twice | (direction > 0)
    note(f"took each edge that is listed both ways once ({np.count_nonzero(~kept)} of them)")
    return Entries(entries.shape, weights[kept], (sources[kept], targets[kept]))


def _sums(groups: Ints, terms: Ints) -> Ints:
    sums = np.zeros(groups.max() + 1, np.int64)
    np.add.at(sums, groups, terms)
    return sums
