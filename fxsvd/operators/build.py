"""Operators from what callers hold."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxTypeError, FxValueError
from fxsvd.exact.settings import interpret_if_sooner
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.convert import are_like_rows, scaled_from
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.sparse_operand import is_sparse, join_booleans, sort_by_place
from fxsvd.numbers.types import ArrayLike, IntegersLike
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.budget import DENSE_BYTES, streaming_budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenSparse, Pattern, check_values, keep_dense
from fxsvd.operators.kept.matrix import SmallMatrix
from fxsvd.operators.kept.stack import KeptStack, keep_each
from fxsvd.operators.kept.values import NotFiniteError
from fxsvd.operators.mapped import GivenMapped, streamed_memmap
from fxsvd.operators.readable import Readable
from fxsvd.operators.stack import Stack
from fxsvd.operators.stakes import Stakes, are_python_ints
from fxsvd.operators.stored import check_shape
from fxsvd.operators.types import MatrixLike

# A matrix of up to this many entries is likely to be solved directly.
SMALL_ENTRIES = 1 << 13


def is_dask(x: object) -> bool:
    """Whether `x` is a dask array. No such thing exists until dask is imported."""
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_array(x: object) -> bool:
    """Whether `x` can only be meant as dense input for `asarray`."""
    return not (isinstance(x, Operator) or is_sparse(x) or is_dask(x) or hasattr(x, "matvec"))


def as_given(A: Any) -> Operator:
    """`operator`, for use during one call: nothing is copied, and values are not yet checked."""
    if isinstance(A, Operator):
        return A
    if is_sparse(A):
        return _from_scipy(A)
    if is_dask(A):
        return _from_dask(A, hold=False)
    if hasattr(A, "matvec"):
        raise FxTypeError(
            f"a {type(A).__name__} computes in floats; build it from fxsvd.operator, or give "
            "fxsvd.top_svd two functions on FxArray"
        )
    if isinstance(A, np.ndarray | FxArray):
        check_shape(A.shape)  # before a huge array is converted
    if isinstance(A, np.memmap) and (streamed := _streamed(A, None)):
        return streamed
    values = dense_values(A)
    if isinstance(values, FxArray):
        return DenseMatrix(values.scaled)
    if values.ndim == 0:
        check_values(values)  # Of something that is not even a number, that is the thing to say.
    return GivenDense(values)


def as_operator(A: Any) -> Operator:
    """`as_given`, rounded to the grid."""
    with _naming("A", A):
        return forms.rounded(as_given(A))


def as_kept(A: Any) -> Operator:
    """`as_given`, with each matrix kept to 2^-51 of its largest entry."""
    with _naming("A", A):
        return forms.kept(as_given(A))


def kept_as_given(A: Any) -> Operator | Stack:
    """`as_kept`, for input that may also be a stack (…, m, n) of dense matrices."""
    if not is_array(A) or is_mapped(A):
        return as_kept(A)
    given = dense_values(A)
    values, exponent = (given.scaled, -FRACTION_BITS) if isinstance(given, FxArray) else (given, 0)
    interpret_if_sooner(values.size * min(values.shape[-2:], default=1))
    try:
        if values.ndim > 2:
            return KeptStack(*keep_each(values, exponent))
        if values.ndim == 2 and values.size <= SMALL_ENTRIES:
            ints, (own,) = keep_each(values, exponent)
            return SmallMatrix(ints, int(own))
        check_shape(values.shape)
        return keep_dense(values, exponent, hashed=True)
    except (NotFiniteError, FxError):
        with _naming("A", A):
            check_values(values)
            raise


def dense_values(A: Any) -> FxArray | NDArray[Any]:
    """Dense input as one array, with no value changed."""
    if isinstance(A, FxArray) or (isinstance(A, list | tuple) and are_like_rows(A)):
        return asarray(A)
    if type(A) is np.ndarray:
        return gathered(A)
    with _naming("A", A):
        return gathered(A)


def _from_dask(array: Any, hold: bool) -> Operator:
    from fxsvd.operators.cluster.given import from_dask

    return from_dask(array, hold)


def _from_scipy(matrix: Any) -> Operator:
    shape = check_shape(matrix.shape)
    if matrix.format == "csc":
        matrix = matrix.tocsr()  # It adds up no duplicates.
    if matrix.format == "csr" and _is_canonical(matrix.indptr, matrix.indices, shape[1]):
        pattern = Pattern(shape, matrix.indptr.astype(np.int64), matrix.indices)
        return GivenSparse(pattern, gathered(matrix.data))
    entries = matrix.tocoo(copy=False)
    places, values = join_booleans(
        *_sorted(gathered(entries.data), entries.row, entries.col, shape)
    )
    return GivenSparse(Pattern.of(shape, places), values)


def _is_canonical(starts: NDArray[Any], columns: NDArray[Any], width: int) -> bool:
    """Whether each row's columns ascend within the shape. scipy's own flag can be out of date."""
    if starts[0] != 0 or starts[-1] != len(columns) or (starts[1:] < starts[:-1]).any():
        return False
    ascends = np.ones(len(columns) + 1, bool)
    np.greater(columns[1:], columns[:-1], out=ascends[1:-1])
    ascends[starts] = True
    return bool(ascends.all() and columns.min(initial=0) >= 0 and columns.max(initial=-1) < width)


@contextmanager
def _naming(name: str, x: object) -> Iterator[None]:
    """An error in nested lists, such as a short row, names the argument."""
    try:
        yield
    except FxValueError as error:
        if not isinstance(x, list | tuple) or str(error).startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error}") from None


def rounded_to_grid(A: object) -> Operator | Stack:
    """`as_operator`, for input that may also be a stack (…, m, n) of dense matrices."""
    if not is_array(A) or is_mapped(A):
        return as_operator(A)
    return dense_or_stack(dense_input("A", A))


def dense_or_stack(scaled: Ints) -> DenseMatrix | Stack:
    return Stack(scaled) if scaled.ndim > 2 else DenseMatrix(scaled)


def dense_input(name: str, x: object) -> Ints:
    """An argument's scaled integers."""
    with _naming(name, x):
        return scaled_from(x, refuse_loss=True)


def is_mapped(x: object) -> TypeGuard["np.memmap[Any, Any]"]:
    """Whether `x` is a matrix of real numbers in a file. A copy of a memmap has no mode."""
    return isinstance(x, np.memmap) and bool(x.mode) and x.ndim == 2 and x.dtype.kind in "biuf"


def _streamed(A: object, memory: object) -> Operator | None:
    if is_mapped(A) and A.size and (budget := streaming_budget(memory, DENSE_BYTES * A.size)):
        return streamed_memmap(A, budget)
    return None


def operator(A: MatrixLike, *, memory: int | str | None = None) -> Operator:
    """A dense or sparse matrix as a lazy operator.

    Its values are not rounded to the grid. `@` and the profile "fx2" keep them to 2^-51 of the
    largest, at any size. "fx1", `lobpcg` and `save` round them, and refuse what the grid cannot
    hold.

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
    if isinstance(A, Operator):
        return A
    if is_dask(A):
        return _from_dask(A, hold=True)
    with _naming("A", A):
        return _checked_copy(_streamed(A, memory) or as_given(A))


def _checked_copy(matrix: Operator) -> Operator:
    """A matrix from `as_given` that shares no array with the caller, and has finite entries."""
    match matrix:
        case DenseMatrix():
            return DenseMatrix(matrix.scaled.copy())
        case GivenDense():
            check_values(matrix.values)
            return GivenDense(matrix.values.copy("K"))
        case GivenSparse(pattern=pattern):
            pattern.check(matrix.values)
            return GivenSparse(
                replace(pattern, columns=pattern.columns.copy()), matrix.values.copy()
            )
        case GivenMapped():
            matrix.check()
    return matrix


def diagonal(d: ArrayLike) -> Operator:
    """The operator with `d` on its diagonal.

    Parameters
    ----------
    d : array-like
        A vector. It is taken as given, like the matrix of `operator`.

    Returns
    -------
    Operator

    Raises
    ------
    FxValueError
        If `d` is not a finite vector.

    Examples
    --------
    >>> import fxsvd
    >>> (fxsvd.diagonal([2, 0.5]) @ [1, 1]).to_float()
    array([2. , 0.5])
    """
    values = d if isinstance(d, FxArray) else gathered(d)
    if values.ndim != 1:
        raise FxValueError(f"a diagonal has one dimension, and the shape of d is {values.shape}")
    if not isinstance(values, FxArray):
        check_values(values)
    places = np.arange((order := len(values)) + 1)
    return _sparse_matrix(Pattern(check_shape((order, order)), places, places[:-1]), values)


def sparse(
    values: ArrayLike,
    rows: IntegersLike,
    columns: IntegersLike,
    shape: tuple[int, int],
    *,
    divisor: int | None = None,
) -> Readable:
    """The sparse matrix with each value at its row and column.

    Parameters
    ----------
    values : array-like
        Of any type that `asarray` takes. Those that share a place are summed exactly, and the sums
        are taken as given, like the matrix of `operator`.
    rows, columns : array-like of int
        Each value's place, counted from 0.
    shape : (int, int)
    divisor : int, optional
        The values are whole numbers of any size, and each sum is divided by this, exactly.

    Returns
    -------
    Operator
        It gives its data back through `nnz`, `toarray` and `to_scipy`.

    Raises
    ------
    FxValueError
        If the three lists differ in length, or a place is outside the shape.
    FxTypeError
        If a place is not a whole number, or there is a divisor and a value is not.

    Examples
    --------
    >>> import fxsvd
    >>> A = fxsvd.sparse(["0.25", "0.25", "3"], [0, 0, 1], [1, 1, 0], (2, 2))
    >>> (A @ [1, 1]).to_float()
    array([0.5, 3. ])
    """
    entries = values if isinstance(values, FxArray) else gathered(values)
    shape = _whole_shape(shape)
    places, entries = _sorted(entries, rows, columns, shape)
    pattern = Pattern.of(shape, places)
    if divisor is not None or are_python_ints(entries):
        return Stakes(pattern, entries, 1 if divisor is None else divisor)
    return _sparse_matrix(pattern, entries)


def _sparse_matrix(pattern: Pattern, values: FxArray | NDArray[Any]) -> Readable:
    if isinstance(values, FxArray):
        return pattern.on_grid(values)
    pattern.check(values)
    return GivenSparse(pattern, values.copy())


def _sorted(values: Any, rows: object, columns: object, shape: tuple[int, int]) -> tuple[Ints, Any]:
    """The row-major places, ascending, and the values in their order."""
    row, column = _indices("rows", rows, shape[0]), _indices("columns", columns, shape[1])
    if not values.shape == row.shape == column.shape == (row.size,):
        raise FxValueError(
            "values, rows and columns must be flat and of one length, and their shapes are "
            f"{values.shape}, {row.shape} and {column.shape}"
        )
    return sort_by_place(row * shape[1] + column, values)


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
