"""`read_matrix`: telling a file's format from its contents, and reading it onto the grid."""

import re
import warnings
from pathlib import PurePath
from typing import TypeAlias

from fxsvd.api.checks import whole_number
from fxsvd.errors import FxFormatError, FxValueError
from fxsvd.files import edges
from fxsvd.files.entries import Entries
from fxsvd.files.limits import check_shape
from fxsvd.files.mapped import open_streamed
from fxsvd.files.matrix_market import BANNER, read_matrix_market
from fxsvd.files.numpy_files import NPY_MAGIC, ZIP_MAGIC, read_npy, read_npz
from fxsvd.files.options import Note, ReadOptions, ReadWarning
from fxsvd.files.source import Source, decode, naming, read_bytes, source_name
from fxsvd.files.stored import from_bytes, is_stored
from fxsvd.files.table import note_counters, read_table
from fxsvd.numbers.array import FxArray
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix

Matrix: TypeAlias = FxArray | SparseMatrix | StreamedMatrix

MAX_SCALE = 20_000  # past the exponent of any float
_PICKLE = re.compile(rb"\x80[\x02-\x05]")


def read_matrix(
    source: Source,
    *,
    scale: int = 0,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    skip_columns: int | None = None,
    undirected: bool = False,
    encoding: str | None = None,
    memory: int | str | None = None,
) -> Matrix:
    """The matrix in a file or binary stream, times 2^scale.

    It reads Matrix Market, .npy, .npz, CSV and whitespace text, edge lists and the stored form,
    each gzipped or not. The keywords are the command line's options of the same names. Whatever
    is skipped or reinterpreted is reported in a `ReadWarning`.

    A .npy file or a binary stored matrix is streamed if there is a budget (`memory`, such as "1GB",
    or FXSVD_MEMORY), or if it is too large to load. It must then not change while it is in use.
    """
    options = ReadOptions(
        format, separator, decimal, skip_rows, skip_columns, undirected or None, encoding
    )
    notes: list[str] = []
    matrix = read_noting(source, options, scale, notes.append, memory)
    for note in notes:
        warnings.warn(f"{source_name(source)}: {note}", ReadWarning, stacklevel=2)
    return matrix


def read_noting(
    source: Source, options: ReadOptions, scale: int, note: Note, memory: int | str | None = None
) -> Matrix:
    """`read_matrix`, with each remark passed to `note`."""
    scale = whole_number("scale", scale, -MAX_SCALE)
    if scale > MAX_SCALE:
        raise FxValueError(f"scale is {scale}; give the exponent of two, at most {MAX_SCALE}")
    with naming(source):
        if streamed := open_streamed(source, options, scale, memory):
            return streamed
        found = _read(read_bytes(source), source_name(source), options, note)
        if isinstance(found, Entries):
            return found.on_grid(scale, note)
        return Entries.of(found).on_grid(scale, note) if scale else found


def _read(
    data: bytes, name: str, options: ReadOptions, note: Note
) -> Entries | FxArray | SparseMatrix:
    kind = options.format or _binary_format(data)
    if kind in ("npy", "npz", "fxsvd"):
        options.allow_only(f"the {kind} format")
        return {"npy": read_npy, "npz": read_npz, "fxsvd": _stored_matrix}[kind](data)
    text = decode(data, options.encoding)
    del data
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if kind == "mtx" or (kind is None and (BANNER.match(text) or suffix == ".mtx")):
        options.allow_only("a Matrix Market file", "encoding")
        return read_matrix_market(text, note)
    if kind is None and (suffix in edges.SUFFIXES or options.undirected):
        kind = "edges"
    table = read_table(text, options, note)
    if kind is None and edges.is_edge_list(table):
        note("read as an edge list, as its header suggests; --format table reads a matrix")
        kind = "edges"
    if kind == "edges":
        return edges.adjacency(table, bool(options.undirected), note)
    if options.undirected:
        raise FxValueError("--undirected applies to an edge list, not to a table; leave it out")
    note_counters(table, options, note)
    return Entries(table.values.shape, table.values)


def _binary_format(data: bytes) -> str | None:
    if _PICKLE.match(data):
        raise FxFormatError("this is a pickle, and pickles are never loaded; use numpy.save")
    if is_stored(data):
        return "fxsvd"
    return "npy" if data.startswith(NPY_MAGIC) else "npz" if data.startswith(ZIP_MAGIC) else None


def _stored_matrix(data: bytes) -> FxArray | SparseMatrix:
    found = from_bytes(data)
    if not isinstance(found, FxArray | SparseMatrix):
        raise FxFormatError(f"the file holds an {type(found).__name__} result, not a matrix")
    check_shape(found.shape, found.scaled.size)
    return found
