"""`read_matrix`: telling a file's format from its contents, and reading its matrix."""

import re
import warnings
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal, TypeAlias, TypedDict, Unpack, overload

from fxsvd.api.checks import whole_number
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.files.delimited import read_delimited
from fxsvd.files.entries import Entries, FileMatrix
from fxsvd.files.kinds import FLOAT_KINDS, float_entries
from fxsvd.files.labels import Labels
from fxsvd.files.limits import check_shape
from fxsvd.files.mapped import GivenFile, open_streamed
from fxsvd.files.matrix_market import BANNER, read_matrix_market
from fxsvd.files.numpy_files import NPY_MAGIC, ZIP_MAGIC, read_npy, read_npz
from fxsvd.files.options import Note, ReadOptions, ReadWarning
from fxsvd.files.safetensors import is_safetensors, read_tensor
from fxsvd.files.source import Source, decode, naming, read_bytes, source_name
from fxsvd.files.stored import contents, document_in, is_stored
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.messages import shown
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix

Matrix: TypeAlias = FxArray | Operator

MAX_SCALE = 20_000  # past the exponent of any float
_PICKLE = re.compile(rb"\x80[\x02-\x05]")


class _Keywords(TypedDict, total=False):
    """The keywords of `read_matrix` that have no bearing on the type that it returns."""

    scale: int
    format: str | None
    separator: str | None
    decimal: str | None
    skip_rows: int | None
    skip_columns: int | None
    skip_footer: int | None
    columns: Iterable[int | str] | None
    undirected: bool | None
    sum_reverse: bool
    ids: str | None
    encoding: str | None
    tensor: str | None
    memory: int | str | None
    as_given: bool


@overload
def read_matrix(
    source: Source, *, labels: Literal[False] = False, **keywords: Unpack[_Keywords]
) -> Matrix: ...
@overload
def read_matrix(
    source: Source, *, labels: Literal[True], **keywords: Unpack[_Keywords]
) -> tuple[Matrix, Labels]: ...
def read_matrix(
    source: Source,
    *,
    scale: int = 0,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    skip_columns: int | None = None,
    skip_footer: int | None = None,
    columns: Iterable[int | str] | None = None,
    undirected: bool | None = None,
    sum_reverse: bool = False,
    ids: str | None = None,
    encoding: str | None = None,
    tensor: str | None = None,
    memory: int | str | None = None,
    as_given: bool = False,
    labels: bool = False,
) -> Matrix | tuple[Matrix, Labels]:
    """Read the matrix in a file.

    The keywords are the command line's options of the same names. One that is left out is told
    from the file, and an error names it where the file leaves a doubt.

    Parameters
    ----------
    source : str, path-like or binary stream
        A table, an edge list, ratings, Matrix Market, .npy, .npz or the stored form, gzipped or
        not; or a .safetensors file.
    scale : int
        The matrix is multiplied by 2^scale, exactly, before any rounding.
    format : {"table", "edges", "ratings", "mtx", "npy", "npz", "safetensors", "fxsvd"}, optional
        What the file holds.
    separator : {"comma", "semicolon", "tab", "pipe", "space"}, optional
        What separates the cells of a row.
    decimal : {"point", "comma"}, optional
        The decimal mark.
    skip_rows : int, optional
        How many lines to drop from the top.
    skip_columns : int, optional
        How many columns to drop from the left. The first of them gives a table's row labels.
    skip_footer : int, optional
        How many rows to drop from the bottom, not counting empty ones and comments.
    columns : iterable of int or str, optional
        The columns to read, in order: names, numbers from 1, or ranges such as "2-5". For an edge
        list or ratings they are the two ids and perhaps the value.
    undirected : bool, optional
        Whether each edge goes both ways. By default it does if the file's header says so.
    sum_reverse : bool
        In an undirected graph, add an edge and its reverse up, rather than take them as one.
    ids : {"exact", "loose"}, optional
        Whether ids that differ only in letter case, in width or in a final full stop are two or
        one.
    encoding : str, optional
        The encoding of text, if it is not UTF-8.
    tensor : str, optional
        Which matrix of a safetensors file to read. Without it, the error lists them.
    memory : int or str, optional
        A budget in bytes, or such as "1GB", within which to stream a .npy file or a binary stored
        matrix. FXSVD_MEMORY sets one too, and a file that is too large to load is streamed without
        one. A streamed file must not change while the matrix is in use.
    as_given : bool
        Whether a dense file too gives an operator of its values, unrounded, as the command reads
        it. `svd` then gives the command's bits under every profile.
    labels : bool
        Whether to return the labels too.

    Returns
    -------
    matrix : FxArray or Operator
        A dense file gives its values on the grid: an array, or an operator if it is streamed. A
        sparse one, floats that `save` stored, or any with `as_given`, gives an operator of the
        values as given.
    labels : Labels
        Only with `labels=True`. `labels.rows[i]` goes with row i of the matrix and of a result's
        `u`, and `labels.columns[j]` with column j and with row j of `v`. Each is a numpy array, or
        None if the file has no such labels or ids.

    Raises
    ------
    FxFormatError
        If the file is damaged or ambiguous, or is past a limit. The message names the line.
    FxOverflowError, FxPrecisionError
        If an array is too large or too small for fixed point. The message names a `scale`.
    FxValueError
        If a keyword does not fit the file, or an entry is not finite.
    OSError
        If the file cannot be read.

    Warns
    -----
    ReadWarning
        For each part of the file that is skipped or reinterpreted.

    Examples
    --------
    >>> text = io.BytesIO(b"name,a,b\\nx,3,0\\ny,0,2\\n")
    >>> matrix, labels = fxsvd.read_matrix(text, labels=True)
    >>> matrix.to_float().tolist(), labels.rows.tolist(), labels.columns.tolist()
    ([[3.0, 0.0], [0.0, 2.0]], ['x', 'y'], ['a', 'b'])
    """
    if columns is not None and (isinstance(columns, str) or not isinstance(columns, Iterable)):
        raise FxTypeError(f"columns is {shown(columns)}; give a list of names or numbers")
    options = ReadOptions(
        format=format,
        separator=separator,
        decimal=decimal,
        skip_rows=skip_rows,
        skip_columns=skip_columns,
        skip_footer=skip_footer,
        columns=None if columns is None else tuple(columns),
        undirected=None if undirected is None else bool(undirected),
        sum_reverse=bool(sum_reverse),
        ids=ids,
        encoding=encoding,
        tensor=tensor,
    )
    notes: list[str] = []
    found, found_labels = read_noting(source, options, scale, notes.append, memory)
    with naming(source):
        matrix = found if as_given else _array_if_dense(found)
    for note in notes:
        warnings.warn(f"{source_name(source)}: {note}", ReadWarning, stacklevel=2)
    return (matrix, found_labels) if labels else matrix


def _array_if_dense(matrix: Operator) -> Matrix:
    if isinstance(matrix, FileMatrix | GivenFile) and not (matrix.all_sparse or matrix.is_saved):
        matrix = forms.rounded(matrix)
    return FxArray.adopt(matrix.scaled) if isinstance(matrix, DenseMatrix) else matrix


def read_noting(
    source: Source, options: ReadOptions, scale: int, note: Note, memory: int | str | None = None
) -> tuple[Operator, Labels]:
    """`read_matrix` as given, with its labels, and with each remark passed to `note`."""
    scale = whole_number("scale", scale, -MAX_SCALE)
    if scale > MAX_SCALE:
        raise FxValueError(f"scale is {scale}; give the exponent of two, at most {MAX_SCALE}")
    with naming(source):
        if streamed := open_streamed(source, options, scale, memory):
            return streamed, Labels()
        if is_safetensors(source, options):
            return read_tensor(source, options).scaled(scale, note), Labels()
        found = _read(read_bytes(source), source_name(source), options, note)
        if isinstance(found, Entries):
            return found.scaled(scale, note), found.labels
        return Entries.of(found).scaled(scale, note) if scale else found, Labels()


def _read(
    data: bytes, name: str, options: ReadOptions, note: Note
) -> Entries | DenseMatrix | SparseMatrix:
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
    return read_delimited(text, suffix, options, note)


def _binary_format(data: bytes) -> str | None:
    if _PICKLE.match(data):
        raise FxFormatError("this is a pickle, and pickles are never loaded; use numpy.save")
    if is_stored(data):
        return "fxsvd"
    return "npy" if data.startswith(NPY_MAGIC) else "npz" if data.startswith(ZIP_MAGIC) else None


def _stored_matrix(data: bytes) -> Entries | DenseMatrix | SparseMatrix:
    if (document := document_in(data)).kind in FLOAT_KINDS:
        return float_entries(document)
    found = contents(document)
    if isinstance(found, dict):
        raise FxFormatError("the file holds a dict of named values; save the matrix on its own")
    if not isinstance(found, FxArray | SparseMatrix):
        raise FxFormatError(f"the file holds an {type(found).__name__} result, not a matrix")
    check_shape(found.shape, found.scaled.size)
    return DenseMatrix(found.scaled) if isinstance(found, FxArray) else found
