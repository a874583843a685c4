"""Refusing a pseudoinverse that the grid cannot hold (specs/derived.md).

The entries of A⁺ are rounded to a unit, and A multiplies that error again. So a matrix with large
entries has a pseudoinverse that is all but zero on the grid, and no longer inverts it. Small
singular values and a large condition number do the same harm. One test catches all three: A⁺·A
must be the projector onto the singular vectors that were kept.
"""

import math

import numpy as np

from fxsvd.errors import FxError, FxOverflowError, FxPrecisionError
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import FRACTION_BITS, ONE
from fxsvd.numbers.messages import located
from fxsvd.operators.base import Operator
from fxsvd.operators.stack import Stack

# Each entry of A⁺·A may be 2^-this from the projector's.
PROJECTOR_BITS = 16
_ALLOWED = ONE >> PROJECTOR_BITS
# Below a condition number of 2^this, a better scale is likely to be remedy enough.
_SCALABLE_BITS = 12
# The entries of A⁺·A that are held at one time.
_BAND_ENTRIES = 1 << 22


def check_inverse(
    given: Operator | Stack,
    inverse: FxArray,
    triples: tuple[FxArray, FxArray, FxArray],
    ranks: int | Ints,
) -> None:
    """Refuse `inverse` unless it inverts `given`, all of whose triples (u, sigma, v) are known."""
    for number, index in enumerate(np.ndindex(given.shape[:-2])):
        matrix = given.flattened().matrix(number) if isinstance(given, Stack) else given
        u, sigma, v = (part[index] for part in triples)
        try:
            _check_one(matrix, inverse[index], u, sigma, v, int(np.asarray(ranks)[index]))
        except FxError as error:
            raise located(error, index) from None


def _check_one(
    matrix: Operator, inverse: FxArray, u: FxArray, sigma: FxArray, v: FxArray, kept: int
) -> None:
    m, n = matrix.shape
    try:
        if m >= n:
            holds = _projects(matrix, inverse, v[:, :kept], np.arange(n))
        else:
            # The entries of a wide matrix's projector may all be too small to show a fault, so
            # A·A⁺ is tested too.
            holds = _projects(matrix.T, inverse.T, u[:, :kept], np.arange(m)) and _projects(
                matrix, inverse, v[:, :kept], _doubtful_rows(matrix, inverse, u * sigma, v, kept)
            )
    except FxOverflowError:  # A projector's entries are at most 1, so this product is far off.
        holds = False
    if not holds:
        raise _refusal(sigma.scaled[:kept])


def _projects(matrix: Operator, inverse: FxArray, basis: FxArray, rows: Ints) -> bool:
    """Whether these rows of inverse·matrix are near enough to those of basis·basisᵀ."""
    step = max(_BAND_ENTRIES // len(basis), 1)
    bands = (rows[start : start + step] for start in range(0, len(rows), step))
    gaps = (inverse[band] @ matrix - basis[band] @ basis.T for band in bands)
    return all(np.abs(gap.scaled).max() <= _ALLOWED for gap in gaps)


def _doubtful_rows(matrix: Operator, inverse: FxArray, b: FxArray, v: FxArray, kept: int) -> Ints:
    """The rows of a wide matrix's A⁺·A that a bound cannot clear. Nearly always there are none.

    To form all n rows would cost far more than the SVD did. With A = B·Vᵀ + R for any B, here U·Σ,
    and K for V with the columns that were not kept set to zero,

        A⁺·A − K·Vᵀ = (A⁺·B − K)·Vᵀ + A⁺·R,

    and Cauchy-Schwarz bounds each entry by the lengths of rows and columns.
    """
    misfit = inverse @ b
    misfit[:, :kept] -= v[:, :kept]
    remainder = asarray(np.eye(len(b))) @ matrix - b @ v.T
    bounds = _lengths(misfit) * _lengths(v).max() + _lengths(inverse) * _lengths(remainder.T).max()
    # One unit is left for the two roundings of `_projects`, so the bound never overrules it.
    return np.flatnonzero(bounds > (_ALLOWED - 1) << FRACTION_BITS)


def _lengths(rows: FxArray) -> BigInts:
    """Upper bounds, in units, on the rows' lengths, even if each entry is a unit out."""
    count, width = rows.shape
    squares = row_squares(np.arange(count + 1) * width, rows.scaled.flatten())
    return np.array([math.isqrt(square) + math.isqrt(width) + 2 for square in squares], object)


def _refusal(sigma: Ints) -> FxPrecisionError:
    largest, smallest = (int(value).bit_length() for value in sigma[[0, -1]])
    # The two roundings, of σ and of 1/σ, cost least when the values lie about 1.
    scale = ONE.bit_length() - (largest + smallest) // 2
    remedy = f"multiply A by 2**{scale}"
    if largest - smallest > _SCALABLE_BITS or scale == 0:
        remedy = f"A's condition number is about 2**{largest - smallest}, so raise tol"
    return FxPrecisionError(
        f"on the grid of 2**-32, pinv(A) @ A would be off by over 2**-{PROJECTOR_BITS}; {remedy}, "
        "or solve with fxsvd.lstsq(A, b), which rounds only the solution"
    )
