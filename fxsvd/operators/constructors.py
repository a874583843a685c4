"""The public constructors, whose operators are checked and outlive the call."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.types import ArrayLike, IntegersLike
from fxsvd.operators.base import Operator
from fxsvd.operators.build import (
    as_given,
    from_dask_array,
    is_dask,
    is_mapped,
    naming,
    sorted_entries,
    streamed_if_large,
)
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenSparse, Pattern, check_values
from fxsvd.operators.mapped import GivenMapped
from fxsvd.operators.readable import Readable
from fxsvd.operators.stakes import Stakes, are_python_ints
from fxsvd.operators.stored import check_shape
from fxsvd.operators.types import MatrixLike


def operator(A: MatrixLike, *, memory: int | str | None = None) -> Operator:
    """A dense or sparse matrix as a lazy operator.

    Its values are not rounded to the grid. `@` and the profile "fx2" keep them to 2^-51 of the
    largest, at any size. "fx1" rounds them, and refuses what the grid cannot hold.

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
        return from_dask_array(A, hold=True)
    with naming("A", A):
        return _checked_copy(streamed_if_large(A, memory) or as_given(A))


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
    places, entries = sorted_entries(entries, rows, columns, shape)
    pattern = Pattern.of(shape, places)
    if divisor is not None or are_python_ints(entries):
        return Stakes(pattern, entries, 1 if divisor is None else divisor)
    return _sparse_matrix(pattern, entries)


def _sparse_matrix(pattern: Pattern, values: FxArray | NDArray[Any]) -> Readable:
    if isinstance(values, FxArray):
        return pattern.on_grid(values)
    pattern.check(values)
    return GivenSparse(pattern, values.copy())


def _whole_shape(shape: object) -> tuple[int, int]:
    sides = np.asarray(shape)
    if sides.ndim != 1 or sides.dtype.kind not in "iu" or (sides < 0).any():
        raise FxValueError(f"shape is {shape!r}; give two whole numbers, rows and columns")
    return check_shape(tuple(sides.tolist()))
