"""numpy's .npy and scipy's .npz. Sizes are checked before memory is taken; pickles never load."""

import io
import math
import mmap
import warnings
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxFormatError
from fxsvd.exact.types import Ints
from fxsvd.files.entries import Entries
from fxsvd.files.limits import check_expansion, check_shape
from fxsvd.numbers.messages import shown

NPY_MAGIC, ZIP_MAGIC = b"\x93NUMPY", b"PK\x03\x04"
Arrays = dict[str, NDArray[Any]]

_PLACES = {"indices", "row", "col", "coords"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def read_npy(data: bytes | mmap.mmap) -> Entries:
    return _dense(_array(data))


def read_npz(data: bytes) -> Entries:
    """A matrix from `scipy.sparse.save_npz`, or the one array of a `numpy.savez`."""
    arrays = _members(data)
    if len(arrays) == 1:
        return _dense(*arrays.values())
    if not {"format", "shape", "data"} <= arrays.keys():
        raise FxFormatError(
            f"the archive holds the arrays {shown(sorted(arrays))}; save the matrix on its own"
        )
    try:
        return _sparse(arrays)
    except FxError:
        raise
    except (KeyError, ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise FxFormatError(f"the sparse matrix is damaged: {shown(error)}") from None


def _array(data: bytes | mmap.mmap) -> NDArray[Any]:
    stream: Any = io.BytesIO(data) if isinstance(data, bytes) else data
    try:
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy.read_magic(stream)
            read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            shape, fortran_order, dtype = read_header(stream)
    except Exception as error:  # numpy lets through whatever Python's own parser raises
        raise FxFormatError(f"the .npy header is damaged: {shown(str(error))}") from None
    if dtype.hasobject:
        raise FxFormatError("the array holds pickled objects, which are never loaded; save floats")
    promised, present = math.prod(shape) * dtype.itemsize, len(data) - stream.tell()
    if promised != present:
        raise FxFormatError(
            f"the .npy header promises {shown(promised)} bytes and {present} follow; "
            "the file is cut short or holds more than one array"
        )
    try:
        flat = np.frombuffer(data, dtype, offset=stream.tell())
        return flat.reshape(shape, order="F" if fortran_order else "C")
    except (ValueError, TypeError) as error:
        raise FxFormatError(f"the .npy header is damaged: {shown(str(error))}") from None


def _members(data: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if not all(member.filename.endswith(".npy") for member in members):
                raise FxFormatError("this zip archive is no .npz; save a spreadsheet as CSV")
            check_expansion("npz", len(data), sum(member.file_size for member in members))
            return {member.filename[:-4]: _array(_unzip(archive, member)) for member in members}
    except FxError:
        raise
    except _ZIP_ERRORS as error:
        raise FxFormatError(f"the .npz is damaged or cut short: {shown(str(error))}") from None


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile stops at the size that it is asked for under these two methods alone.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FxFormatError("the archive uses a compression that numpy does not write")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _real(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise FxFormatError(f"the array holds {shown(array.dtype)}, and fxsvd takes real numbers")
    if array.dtype.itemsize > np.dtype(np.float64).itemsize:
        # The header gives the size alone: 80 bits and padding on x86, and 128 bits on Arm.
        raise FxFormatError(
            "the array holds longdouble, whose bytes mean different numbers on different "
            "machines; save array.astype(numpy.float64) on the machine that wrote it"
        )
    return array


def _dense(array: NDArray[Any]) -> Entries:
    return Entries(array.shape, _real(array))


def _sparse(arrays: Arrays) -> Entries:
    import scipy.sparse

    layout, values = arrays["format"].astype(str).item(), _real(arrays["data"])
    for name in arrays.keys() & {"shape", "indptr", "offsets", *_PLACES}:
        if arrays[name].dtype.kind not in "iu":
            raise ValueError(f"{name} holds {arrays[name].dtype}")
    shape = tuple(arrays["shape"].tolist())
    check_shape(shape, values.size)
    if values.size == 0 and not any(arrays[name].size for name in arrays.keys() & _PLACES):
        # scipy would take memory for a block of whatever shape the empty array claims.
        nowhere = np.zeros(0, np.int64)
        return Entries(shape, nowhere, (nowhere, nowhere))
    if layout == "dia":
        return _diagonals(shape, values, arrays["offsets"])
    build: Any = getattr(scipy.sparse, f"{layout}_array", None)
    if layout in ("csr", "csc", "bsr"):
        matrix = build((values, arrays["indices"], arrays["indptr"]), shape=shape, copy=True)
        # scipy's compiled loops trust the indices, and its own check passes over some of them.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any() or len(matrix.data) != len(values):
            raise ValueError("indptr does not rise to the number of entries")
        matrix.check_format(full_check=True)
    elif layout == "coo":
        places = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        matrix = build((values, tuple(places)), shape=shape)
    else:
        raise ValueError(f"unknown format {layout}")
    found = matrix.tocoo()
    return _at_places(shape, found.data, found.row.astype(np.int64), found.col.astype(np.int64))


def _diagonals(shape: tuple[int, ...], values: NDArray[Any], offsets: NDArray[Any]) -> Entries:
    """scipy's DIA form. Its own conversion takes time for every row of every diagonal."""
    if values.ndim != 2 or offsets.shape != values.shape[:1]:
        raise ValueError("there must be one offset for each diagonal")
    # scipy allows a diagonal that misses the matrix. Its offset could overflow below, so it goes.
    crossing = (offsets > -shape[0]) & (offsets < shape[1])
    values, offsets = values[crossing], offsets[crossing]
    columns = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    rows = columns - offsets.astype(np.int64)[:, None]
    inside = (rows >= 0) & (rows < shape[0]) & (columns < shape[1])
    return _at_places(shape, values[inside], rows[inside], columns[inside])


def _at_places(shape: tuple[int, ...], values: NDArray[Any], rows: Ints, columns: Ints) -> Entries:
    """Sparse entries. Booleans that share a place make one True, as in scipy's `toarray`."""
    if values.dtype.kind == "b":
        rows, columns = np.divmod(np.unique(rows[values] * shape[1] + columns[values]), shape[1])
        values = np.ones(len(rows), bool)
    return Entries(shape, values, (rows, columns))
