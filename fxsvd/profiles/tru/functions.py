"""The functions that `fxsvd.tru` offers."""

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers import units
from fxsvd.numbers.array import FxArray, asarray, wrapped
from fxsvd.numbers.elementwise import apply
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.types import ArrayLike
from fxsvd.operators.build import as_operator
from fxsvd.operators.types import MatrixLike
from fxsvd.profiles.tru import wrapping
from fxsvd.profiles.tru.iteration import tru_product
from fxsvd.profiles.tru.products import column_dots, combine, sweep_columns
from fxsvd.profiles.tru.series import exponentials, logarithms, series


def add(a: ArrayLike, b: ArrayLike) -> Fx | FxArray:
    """a + b, wrapped.

    Parameters
    ----------
    a, b : array-like
        Numbers, or arrays that broadcast.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand, or the shapes do not broadcast.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.add(2**30, 2**30 + 1))
    -2147483646.0
    """
    return _elementwise(wrapping.ADD, a, b)


def sub(a: ArrayLike, b: ArrayLike) -> Fx | FxArray:
    """a − b, wrapped.

    Parameters
    ----------
    a, b : array-like
        Numbers, or arrays that broadcast.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand, or the shapes do not broadcast.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.sub(1, 2.5))
    -1.5
    """
    return _elementwise(wrapping.SUBTRACT, a, b)


def neg(a: ArrayLike) -> Fx | FxArray:
    """−a, which never wraps.

    Parameters
    ----------
    a : array-like
        A number or an array.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.neg(2))
    -2.0
    """
    return _elementwise(wrapping.SUBTRACT, 0, a)


def mul(a: ArrayLike, b: ArrayLike) -> Fx | FxArray:
    """a·b, to nearest with ties away from zero, wrapped.

    Parameters
    ----------
    a, b : array-like
        Numbers, or arrays that broadcast.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand, or the shapes do not broadcast.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.mul(1.5, -3))
    -4.5
    """
    return _elementwise(wrapping.MULTIPLY, a, b)


def div(a: ArrayLike, b: ArrayLike) -> Fx | FxArray:
    """a / b, wrapped. It is 0 for b = 0, and about one unit too near zero for b < 0.

    Parameters
    ----------
    a, b : array-like
        Numbers, or arrays that broadcast.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand, or the shapes do not broadcast.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.div(1, 0))
    0.0
    """
    return _elementwise(wrapping.DIVIDE, a, b)


def sqrt(a: ArrayLike) -> Fx | FxArray:
    """√a rounded down, and 0 for a < 0.

    Parameters
    ----------
    a : array-like
        A number or an array.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.sqrt(2.25))
    1.5
    """
    result: Fx | FxArray = wrapped(apply(units.sqrt, np.maximum(asarray(a).scaled, 0))[()])
    return result


def exp(a: ArrayLike) -> Fx | FxArray:
    """The crate's series for e^a. From about a = 20.8 up, it gives one fixed negative number.

    Parameters
    ----------
    a : array-like
        A number or an array.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand.

    Examples
    --------
    >>> from fxsvd import tru
    >>> hex(tru.exp(1).raw)
    '0x2b7e15160'
    """
    result: Fx | FxArray = wrapped(series(exponentials, asarray(a).scaled)[()])
    return result


def ln(a: ArrayLike) -> Fx | FxArray:
    """The crate's series for the natural logarithm, and 0 for a ≤ 0.

    Parameters
    ----------
    a : array-like
        A number or an array.

    Returns
    -------
    Fx or FxArray

    Raises
    ------
    FxError
        If `asarray` refuses an operand.

    Examples
    --------
    >>> from fxsvd import tru
    >>> tru.ln(2).raw
    2977044472
    """
    result: Fx | FxArray = wrapped(series(logarithms, asarray(a).scaled)[()])
    return result


def dot(x: ArrayLike, y: ArrayLike) -> Fx:
    """The sum of the products of two vectors' entries, each rounded on its own, wrapped.

    Parameters
    ----------
    x, y : array-like
        Vectors of one length.

    Returns
    -------
    Fx

    Raises
    ------
    FxValueError
        If they are not vectors of one length.

    Examples
    --------
    >>> from fxsvd import tru
    >>> float(tru.dot([1, 2], [3, 4]))
    11.0
    """
    left, right = asarray(x).scaled, asarray(y).scaled
    if left.ndim != 1 or left.shape != right.shape:
        raise FxValueError(
            f"dot needs two vectors of one length, and the shapes are {left.shape} and "
            f"{right.shape}; use matvec for a matrix"
        )
    return Fx.from_scaled(int(column_dots(left[:, None], right[:, None])[0]))


def matvec(matrix: MatrixLike, x: ArrayLike) -> FxArray:
    """A `dot` of each row of a matrix with x, or with each column of a block x.

    Parameters
    ----------
    matrix : array-like or sparse matrix
        Of shape (m, n).
    x : array-like
        Of shape (n,) or (n, k).

    Returns
    -------
    FxArray
        Of shape (m,) or (m, k).

    Raises
    ------
    FxTypeError
        If `matrix` is a composed operator.
    FxValueError
        If the shapes do not fit.

    Examples
    --------
    >>> from fxsvd import tru
    >>> tru.matvec([[1, 2], [3, 4]], [1, 1]).to_float()
    array([3., 7.])
    """
    stored, block = as_operator(matrix), asarray(x).scaled
    if stored.entries is None:
        raise FxTypeError(
            f"matvec needs a dense or sparse matrix, not a {type(stored).__name__}; "
            "apply the matrices one at a time"
        )
    if block.ndim not in (1, 2) or len(block) != stored.shape[1]:
        raise FxValueError(
            f"x has shape {block.shape}; a matrix of shape {stored.shape} needs a vector or "
            f"block with {stored.shape[1]} rows"
        )
    image = tru_product(stored)(block if block.ndim == 2 else block[:, None])
    return FxArray.adopt(image if block.ndim == 2 else image[:, 0])


def orthonormalize(block: ArrayLike) -> FxArray:
    """One Gram-Schmidt pass over the columns of a block.

    Parameters
    ----------
    block : array-like
        Of shape (n, k).

    Returns
    -------
    FxArray
        A new block. As in the crate, each column has a largest entry of 1, not a length of 1.

    Raises
    ------
    FxValueError
        If `block` is not a matrix.

    Examples
    --------
    >>> from fxsvd import tru
    >>> tru.orthonormalize([[2, 3], [2, 1]]).to_float().tolist()
    [[1.0, 1.0], [1.0, -1.0]]
    """
    scaled = asarray(block).scaled
    if scaled.ndim != 2:
        raise FxValueError(f"block has shape {scaled.shape}; give it one column for each vector")
    return FxArray.adopt(sweep_columns(scaled))


def _elementwise(operation: int, a: ArrayLike, b: ArrayLike) -> Fx | FxArray:
    left, right = asarray(a).scaled, asarray(b).scaled
    try:
        np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        raise FxValueError(f"shapes {left.shape} and {right.shape} do not broadcast") from None
    result: Ints = combine(operation, left, right)
    return FxArray.adopt(result) if result.ndim else Fx.from_scaled(int(result))
