"""The norm, mean and variance of values as they are given."""

from typing import Any

import numpy as np

from fxsvd.errors import FxError
from fxsvd.exact.settings import with_settings
from fxsvd.numbers.array import FxArray, wrapped
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.statistics import Axes, Lines, as_rows
from fxsvd.numbers.types import ArrayLike
from fxsvd.operators.given import check_values
from fxsvd.operators.kept.stack import keep_each
from fxsvd.operators.kept.values import NotFiniteError


@with_settings
def norm(x: ArrayLike, *, axis: Axes = None, keepdims: bool = False) -> Any:
    """The square root of the sum of squares. Only the result is rounded, and must fit the range.

    Parameters
    ----------
    x : array-like
        Anything that `asarray` takes. Values that are finer than the grid are not rounded to it.
    axis : int or tuple of int, optional
        The axes to reduce; by default all, which gives a matrix's Frobenius norm.
    keepdims : bool
        Whether those axes stay, with length 1.

    Returns
    -------
    Fx or FxArray
        An `Fx` if no axis is left.

    Raises
    ------
    FxOverflowError
        If an entry or a result is outside the range.
    FxValueError, FxTypeError
        As `asarray` does, or if `x` has no such axis.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.norm([3e7, 4e7])
    Fx('50000000')
    """
    return wrapped(_lines(x, axis, keepdims).norms()[()])


@with_settings
def mean(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """The exact mean, rounded once. The sum need not fit the range.

    Parameters
    ----------
    x, axis, keepdims
        As for `norm`.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        As `norm` does, or if there are no entries.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.mean([2e9, 2e9, 5e8])
    Fx('1500000000')
    """
    return wrapped(_lines(x, axis, keepdims).means()[()])


@with_settings
def var(x: ArrayLike, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    """The exact variance, rounded once. Neither the mean nor any square is rounded on the way.

    Parameters
    ----------
    x, axis, keepdims
        As for `norm`.
    ddof : int
        The divisor is the number of entries less this.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        As `norm` does, or if there are no more than `ddof` entries.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.var([2e9, 2e9 + 1])
    Fx('0.25')
    """
    return wrapped(_lines(x, axis, keepdims).variances(ddof)[()])


def _lines(x: ArrayLike, axis: Axes, keepdims: bool) -> Lines:
    """The entries of each result, kept to 51 bits or on the grid, whichever is finer."""
    values = x if isinstance(x, FxArray) else gathered(x)
    if isinstance(values, FxArray) or values.size == 0 or values.dtype.kind in "biu":
        return Lines.on_grid(scaled_from(values), axis, keepdims)
    rows, shape = as_rows(values, axis, keepdims)
    try:
        kept, exponents = keep_each(rows[:, None], 0)
    except (NotFiniteError, FxError):
        check_values(values)
        raise
    ints, finer = kept[:, 0], -FRACTION_BITS - exponents
    if (coarse := finer < 0).any():
        ints[coarse] = as_rows(scaled_from(values), axis, keepdims)[0][coarse]
    return Lines(ints, np.maximum(finer, 0).astype(object), shape)
