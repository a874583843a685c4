"""Least squares for one or many right-hand sides."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxTypeError, FxValueError
from fxsvd.exact.settings import with_settings
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.reals import exact_ratio
from fxsvd.numbers.types import ArrayLike, RealLike
from fxsvd.operators.base import Operator
from fxsvd.operators.build import kept_as_given
from fxsvd.operators.given import check_values
from fxsvd.operators.kept.stack import keep_each
from fxsvd.operators.kept.values import NotFiniteError
from fxsvd.operators.types import MatrixLike
from fxsvd.solvers.least_squares import least_squares
from fxsvd.solvers.memory import check_cells

# Keeping a matrix moves an entry by up to 2^-51 of the largest. This is twice that.
EPSILON = Fraction(1, 1 << 50)
# The matrix, the direct solver's two copies of it, and its vectors.
_COPIES = 4


class LeastSquares(NamedTuple):
    """The four values of `numpy.linalg.lstsq`."""

    x: FxArray
    """The solution: (n,) for a vector b, and (n, p) for p right-hand sides."""
    residuals: NDArray[np.object_]
    """‖b − A·x‖² for each right-hand side, before x is rounded; empty unless rank = n < m.

    They are `Fraction`s, since sums of squares so often leave the range of `Fx`.
    """
    rank: int
    s: FxArray
    """All the singular values of A, descending."""


@with_settings
def lstsq(A: MatrixLike, b: ArrayLike, rcond: RealLike | None = None) -> LeastSquares:
    """The shortest x that minimizes ‖b − A·x‖. Only the results are rounded to the grid.

    Parameters
    ----------
    A : array-like or sparse matrix
        An m×n matrix, with n up to 131,072. It is solved as a dense one.
    b : array-like
        Of shape (m,), or (m, p) for p right-hand sides. Each gets the bits that it gets alone.
    rcond : number, optional
        Singular values up to this times the largest count as zero. The default is
        max(m, n)·2^-50, and a negative number means 2^-50.

    Returns
    -------
    LeastSquares
        It unpacks as ``x, residuals, rank, s``.

    Raises
    ------
    FxOverflowError
        If an entry of x or a singular value is outside the range of about ±2^31.
    FxPrecisionError
        If the grid would cost a solution over 1% of its length.
    FxMemoryError
        Before any work, if A cannot be held in full.
    FxValueError, FxTypeError
        If A is empty, a stack or a composed operator, the shapes do not fit, or an entry is not
        a finite real number.

    Examples
    --------
    >>> import fxsvd
    >>> x, residuals, rank, s = fxsvd.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> x, rank
    (FxArray([1, 2]), 2)
    """
    matrix = kept_as_given(A)
    if not isinstance(matrix, Operator) or 0 in matrix.shape:
        raise FxValueError(f"A has shape {matrix.shape}; pass one matrix that is not empty")
    if (entries := matrix.entries) is None:
        raise FxTypeError("A is a composed operator; pass its entries, as A @ numpy.eye(n)")
    m, n = matrix.shape
    check_cells(_COPIES * m * n, f"least squares on a {m}×{n} matrix", "use fewer rows or columns")
    sides, exponents, is_vector = _right_sides(b, m)
    cutoff = _cutoff(rcond, max(m, n))
    fit = least_squares(entries.dense_rows(0, m), entries.exponent, sides, exponents, cutoff)
    x = FxArray.adopt(fit.x[:, 0] if is_vector else fit.x)
    return LeastSquares(x, np.array(fit.squares, object), fit.rank, FxArray.adopt(fit.sigma))


def _right_sides(b: ArrayLike, m: int) -> tuple[Ints, Ints, bool]:
    """The columns of b, each kept by itself; their exponents; and whether b is a vector."""
    values, exponent = (b.scaled, -FRACTION_BITS) if isinstance(b, FxArray) else (gathered(b), 0)
    if values.ndim not in (1, 2) or len(values) != m or values.size == 0:
        raise FxValueError(
            f"b has shape {values.shape}, and A has {m} rows; pass ({m},) or ({m}, p)"
        )
    try:
        kept, exponents = keep_each(values.reshape(m, -1).T[:, None], exponent)
    except (NotFiniteError, FxError):
        try:
            check_values(values)
        except FxError as error:
            raise type(error)(f"b: {error}") from None
        raise
    return kept[:, 0].T, exponents, values.ndim == 1


def _cutoff(rcond: RealLike | None, longer_side: int) -> Fraction:
    if rcond is None:
        return longer_side * EPSILON
    try:
        cutoff = Fraction(*exact_ratio(rcond))
    except FxError as error:
        raise type(error)(f"rcond: {error}") from None
    return EPSILON if cutoff < 0 else cutoff
