"""What a caller passes as a matrix, turned into the form that one call needs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.budget import DENSE_BYTES, streaming_budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenSparse, Pattern, check_values, keep_dense
from fxsvd.operators.kept.matrix import SmallMatrix
from fxsvd.operators.kept.stack import KeptStack, keep_each
from fxsvd.operators.kept.values import NotFiniteError
from fxsvd.operators.mapped import streamed_memmap
from fxsvd.operators.stack import Stack
from fxsvd.operators.stored import check_shape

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
        return from_dask_array(A, hold=False)
    if hasattr(A, "matvec"):
        raise FxTypeError(
            f"a {type(A).__name__} computes in floats; build it from fxsvd.operator, or give "
            "fxsvd.top_svd two functions on FxArray"
        )
    if isinstance(A, np.ndarray | FxArray):
        check_shape(A.shape)  # before a huge array is converted
    if isinstance(A, np.memmap) and (streamed := streamed_if_large(A, None)):
        return streamed
    values = dense_values(A)
    if isinstance(values, FxArray):
        return DenseMatrix(values.scaled)
    if values.ndim == 0:
        check_values(values)  # Of something that is not even a number, that is the thing to say.
    return GivenDense(values)


def as_operator(A: Any) -> Operator:
    """`as_given`, rounded to the grid."""
    with naming("A", A):
        return forms.rounded(as_given(A))


def as_kept(A: Any) -> Operator:
    """`as_given`, with each matrix kept to 2^-51 of its largest entry."""
    with naming("A", A):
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
        with naming("A", A):
            check_values(values)
            raise


def dense_values(A: Any) -> FxArray | NDArray[Any]:
    """Dense input as one array, with no value changed."""
    if isinstance(A, FxArray) or (isinstance(A, list | tuple) and are_like_rows(A)):
        return asarray(A)
    if type(A) is np.ndarray:
        return gathered(A)
    with naming("A", A):
        return gathered(A)


def from_dask_array(array: Any, hold: bool) -> Operator:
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
        *sorted_entries(gathered(entries.data), entries.row, entries.col, shape)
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
def naming(name: str, x: object) -> Iterator[None]:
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
    with naming(name, x):
        return scaled_from(x, refuse_loss=True)


def is_mapped(x: object) -> TypeGuard["np.memmap[Any, Any]"]:
    """Whether `x` is a matrix of real numbers in a file. A copy of a memmap has no mode."""
    return isinstance(x, np.memmap) and bool(x.mode) and x.ndim == 2 and x.dtype.kind in "biuf"


def streamed_if_large(A: object, memory: object) -> Operator | None:
    if is_mapped(A) and A.size and (budget := streaming_budget(memory, DENSE_BYTES * A.size)):
        return streamed_memmap(A, budget)
    return None


def sorted_entries(
    values: Any, rows: object, columns: object, shape: tuple[int, int]
) -> tuple[Ints, Any]:
    """The row-major places, ascending, and the values in their order."""
    row, column = _indices("rows", rows, shape[0]), _indices("columns", columns, shape[1])
    if not values.shape == row.shape == column.shape == (row.size,):
        raise FxValueError(
            "values, rows and columns must be flat and of one length, and their shapes are "
            f"{values.shape}, {row.shape} and {column.shape}"
        )
    return sort_by_place(row * shape[1] + column, values)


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
