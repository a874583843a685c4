"""Edge lists: a source node, a target node and perhaps a weight on each line."""

import re

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError
from fxsvd.files.entries import Entries
from fxsvd.files.options import Note
from fxsvd.files.rows import Floats
from fxsvd.files.table import Table

SUFFIXES = (".edges", ".edgelist", ".el", ".cites")
_SOURCE = r"(?:from|source|src)(?:[ _]?node)?(?:[ _]?id)?"
_TARGET = r"(?:to|target|dst|dest|destination)(?:[ _]?node)?(?:[ _]?id)?"
_EDGE_HEADER = re.compile(rf"\b{_SOURCE}\W{{1,9}}{_TARGET}(?:\b|_)|\bnodes: *\d+ +edges:", re.I)
_TWO_WHOLE_NUMBERS = re.compile(r"\s*+\d++[\s,;|]++\d++(?![.eE])")


def is_edge_list(table: Table) -> bool:
    """Whether the header says so. A table that could be one, and does not say, is refused."""
    count, width = table.values.shape
    if _named_ends(table) or (width in (2, 3) and _EDGE_HEADER.search(table.preamble)):
        return True
    if width not in (2, 3):
        return False
    written_as_ids = _TWO_WHOLE_NUMBERS.match(table.rows.text)
    if count > width and written_as_ids and not _bad_ids(table.values[:, :2]).any():
        commas = width == 2 and table.rows.separator == ","
        raise FxFormatError(
            f"these {count} rows could be a {count}x{width} matrix or an edge list; "
            "pass --format table or --format edges"
            + (", or --separator space if the commas are decimal marks" if commas else "")
        )
    return False


def adjacency(table: Table, undirected: bool, note: Note) -> Entries:
    """The matrix with a row and column for each node id that occurs, in ascending order."""
    count, width = table.values.shape
    if width not in (2, 3):
        raise FxFormatError(
            f"line {table.rows.first_line} has {width} numbers; an edge has a source, a target "
            "and perhaps a weight; --format table reads a matrix"
        )
    source, target = _named_ends(table) or (0, 1)
    if (source, target) != (0, 1):
        note(f"by the header, column {source + 1} is the source and column {target + 1} the target")
    pairs = table.values[:, [source, target]]
    cause = "a node id must be a whole number from 0 to 2^53 - 1"
    table.rows.refuse_where(_bad_ids(pairs), cause)
    ids, ends = np.unique(pairs.astype(np.int64).ravel(), return_inverse=True)
    if ids[-1] != len(ids) - 1:
        note(
            f"numbered the {len(ids)} nodes from 0, in the order of their ids {ids[0]} to {ids[-1]}"
        )
    weights = table.values[:, 3 - source - target] if width == 3 else np.ones(count)
    entries = Entries((len(ids), len(ids)), weights, (ends[0::2], ends[1::2]))
    return entries.mirrored(1) if undirected else entries


def _named_ends(table: Table) -> tuple[int, int] | None:
    """The columns that the header calls the source and the target, if it names both."""
    sources, targets = (
        [at for at, name in enumerate(table.names) if re.fullmatch(end, name, re.I)]
        for end in (_SOURCE, _TARGET)
    )
    return (sources[0], targets[0]) if sources and targets else None


def _bad_ids(ids: Floats) -> NDArray[np.bool_]:
    return np.asarray(((ids < 0) | (ids >= 2**53) | (ids != np.floor(ids))).any(axis=1))
