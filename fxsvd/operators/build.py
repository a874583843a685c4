"""Operators from what callers hold."""

import sys
from typing import Any, TypeGuard

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.group_sums import scaled_sums
from fxsvd.numbers.types import ArrayLike, IntegersLike
from fxsvd.operators.base import Operator
from fxsvd.operators.budget import DENSE_BYTES, streaming_budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.mapped import streamed_memmap
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stack import Stack
from fxsvd.operators.stored import check_shape
from fxsvd.operators.types import MatrixLike


def is_sparse(x: object) -> bool:
    """Whether `x` is a scipy sparse matrix. No such thing exists until scipy is imported."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def is_dask(x: object) -> bool:
    """Whether `x` is a dask array. No such thing exists until dask is imported."""
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_array(x: object) -> bool:
    """Whether `x` can only be meant as dense input for `asarray`."""
    return not (isinstance(x, Operator) or is_sparse(x) or is_dask(x) or hasattr(x, "matvec"))


def as_operator(A: Any) -> Operator:
    """`operator`, for use during one call: an `FxArray` is not copied."""
    if isinstance(A, Operator):
        return A
    if is_sparse(A):
        shape, entries = check_shape(A.shape), A.tocoo(copy=False)
        return sparse(entries.data, entries.row, entries.col, shape)
    if is_dask(A):
        from fxsvd.operators.cluster.chunks import from_dask

        return from_dask(A)
    if hasattr(A, "matvec"):
        raise FxTypeError(
            f"a {type(A).__name__} computes in floats; build it from fxsvd.operator, or give "
            "fxsvd.top_svd two functions on FxArray"
        )
    if isinstance(A, np.ndarray | FxArray):
        check_shape(A.shape)  # before a huge array is converted
    if isinstance(A, np.memmap) and (streamed := _streamed(A, None)):
        return streamed
    return DenseMatrix(dense_input("A", A))


def rounded_to_grid(A: object) -> Operator | Stack:
    """`as_operator`, for input that may also be a stack (…, m, n) of dense matrices."""
    if not is_array(A) or is_mapped(A):
        return as_operator(A)
    return dense_or_stack(dense_input("A", A))


def dense_or_stack(scaled: Ints) -> DenseMatrix | Stack:
    return Stack(scaled) if scaled.ndim > 2 else DenseMatrix(scaled)


def dense_input(name: str, x: object) -> Ints:
    """An argument's scaled integers. An error in nested lists, such as a short row, names it."""
    try:
        return scaled_from(x, refuse_loss=True)
    except FxValueError as error:
        if not isinstance(x, list | tuple):
            raise
        raise type(error)(f"{name}: {error}") from None


def is_mapped(x: object) -> TypeGuard["np.memmap[Any, Any]"]:
    """Whether `x` is a matrix of real numbers in a file. A copy of a memmap has no mode."""
    return isinstance(x, np.memmap) and bool(x.mode) and x.ndim == 2 and x.dtype.kind in "biuf"


def _streamed(A: object, memory: object) -> Operator | None:
    if is_mapped(A) and A.size and (budget := streaming_budget(memory, DENSE_BYTES * A.size)):
        return streamed_memmap(A, budget)
    return None


def operator(A: MatrixLike, *, memory: int | str | None = None) -> Operator:
    """A dense or sparse matrix as a lazy operator.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        Later changes to it do not reach the operator. The exception is a `numpy.memmap`, which must
        not change while it is in use.
    memory : int or str, optional
        A budget, such as "1GB", within which a memmap is streamed. The default is FXSVD_MEMORY.
        With neither, a memmap is streamed only if it is too large to load.

    Returns
    -------
    Operator

    Raises
    ------
    FxValueError
        If `A` is not a finite matrix, or there is a `memory` and `A` is no memmap.
    FxOverflowError
        If an entry is outside the range of about ±2^31.
    FxPrecisionError
        If the grid would cost `A` over 1% of its norm.

    Examples
    --------
    >>> import fxsvd
    >>> A = fxsvd.operator([[1, 2], [3, 4]])
    >>> (A.T @ A @ [1, 0]).to_float()
    array([10., 14.])
    """
    if memory is not None and not is_mapped(A):
        raise FxValueError(
            "memory is the budget for a numpy.memmap of a real matrix, and this is not one; use "
            "numpy.load(path, mmap_mode='r'), or fxsvd.read_matrix(path, memory=...)"
        )
    return _streamed(A, memory) or as_operator(A.copy() if isinstance(A, FxArray) else A)


def diagonal(d: ArrayLike) -> SparseMatrix:
    """The operator with `d` on its diagonal.

    Parameters
    ----------
    d : array-like
        A vector.

    Returns
    -------
    Operator

    Raises
    ------
    FxValueError
        If `d` is not a finite vector.
    FxOverflowError, FxPrecisionError
        As `operator` does.

    Examples
    --------
    >>> import fxsvd
    >>> (fxsvd.diagonal([2, 0.5]) @ [1, 1]).to_float()
    array([2. , 0.5])
    """
    scaled = scaled_from(d, refuse_loss=True)
    if scaled.ndim != 1:
        raise FxValueError(f"a diagonal has one dimension, and the shape of d is {scaled.shape}")
    order = len(scaled)
    return _compressed(check_shape((order, order)), np.arange(order) * (order + 1), scaled)


def sparse(
    values: ArrayLike, rows: IntegersLike, columns: IntegersLike, shape: tuple[int, int]
) -> SparseMatrix:
    """The sparse matrix with each value at its row and column.

    Parameters
    ----------
    values : array-like
        Of any type that `asarray` takes. Those that share a place are summed exactly, and the sum
        is rounded once.
    rows, columns : array-like of int
        Each value's place, counted from 0.
    shape : (int, int)

    Returns
    -------
    Operator

    Raises
    ------
    FxValueError
        If the three lists differ in length, or a place is outside the shape.
    FxTypeError
        If a place is not a whole number.
    FxOverflowError, FxPrecisionError
        As `operator` does.

    Examples
    --------
    >>> import fxsvd
    >>> A = fxsvd.sparse(["0.25", "0.25", "3"], [0, 0, 1], [1, 1, 0], (2, 2))
    >>> (A @ [1, 1]).to_float()
    array([0.5, 3. ])
    """
    m, n = _whole_shape(shape)
    entries: Any = values if isinstance(values, FxArray) else gathered(values)
    row, column = _indices("rows", rows, m), _indices("columns", columns, n)
    if not entries.shape == row.shape == column.shape == (row.size,):
        raise FxValueError(
            "values, rows and columns must be flat and of one length, and their shapes are "
            f"{entries.shape}, {row.shape} and {column.shape}"
        )
    places = row * n + column
    if (places[1:] < places[:-1]).any():
        order = np.argsort(places)
        places, entries = places[order], entries[order]
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    places = places[starts]
    sums = scaled_sums(
        entries, starts, refuse_loss=True, index_of=lambda i: divmod(int(places[i]), n)
    )
    return _compressed((m, n), places, sums)


def _whole_shape(shape: object) -> tuple[int, int]:
    sides = np.asarray(shape)
    if sides.ndim != 1 or sides.dtype.kind not in "iu" or (sides < 0).any():
        raise FxValueError(f"shape is {shape!r}; give two whole numbers, rows and columns")
    return check_shape(tuple(sides.tolist()))


def _indices(name: str, given: object, side: int) -> Ints:
    indices = np.asarray(given)
    if indices.size and indices.dtype.kind not in "iu":
        raise FxTypeError(f"{name} must be whole numbers, not {indices.dtype}")
    if indices.size and (indices.min() < 0 or indices.max() >= side):
        first = int(np.argmax((indices < 0) | (indices >= side)))
        raise FxValueError(
            f"{name}[{first}] is {indices.flat[first]}, and the shape allows 0 to {side - 1}"
        )
    return indices.astype(np.int64, copy=False)


def _compressed(shape: tuple[int, int], places: Ints, scaled: Ints) -> SparseMatrix:
    """The matrix with `scaled` at the ascending row-major `places`."""
    kept = scaled != 0
    rows, columns = np.divmod(places[kept], max(shape[1], 1))
    indptr = np.append(0, np.cumsum(np.bincount(rows, minlength=shape[0])))
    return SparseMatrix(shape, indptr, columns, scaled[kept])
