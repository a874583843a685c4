"""The functions that `fxsvd.tru` offers."""

from typing import Any

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.fx import Fx
from fxsvd.operators.build import as_operator
from fxsvd.profiles.tru import wrapping
from fxsvd.profiles.tru.iteration import tru_product
from fxsvd.profiles.tru.products import column_dots, combine, sweep_columns


def add(a: Any, b: Any) -> Fx | FxArray:
    """a + b, wrapped."""
    return _elementwise(wrapping.ADD, a, b)


def sub(a: Any, b: Any) -> Fx | FxArray:
    """a − b, wrapped."""
    return _elementwise(wrapping.SUBTRACT, a, b)


def neg(a: Any) -> Fx | FxArray:
    """−a, which never wraps."""
    return _elementwise(wrapping.SUBTRACT, 0, a)


def mul(a: Any, b: Any) -> Fx | FxArray:
    """a·b, to nearest with ties away from zero, wrapped."""
    return _elementwise(wrapping.MULTIPLY, a, b)


def div(a: Any, b: Any) -> Fx | FxArray:
    """a / b, wrapped. It is 0 for b = 0, and about one unit too near zero for b < 0."""
    return _elementwise(wrapping.DIVIDE, a, b)


def sqrt(a: Any) -> Fx | FxArray:
    """√a rounded down, and 0 for a < 0."""
    return _elementwise(wrapping.ROOT, a, 0)


def dot(x: Any, y: Any) -> Fx:
    """The sum of the products of two vectors' entries, each rounded on its own, wrapped."""
    left, right = asarray(x).scaled, asarray(y).scaled
    if left.ndim != 1 or left.shape != right.shape:
        raise FxValueError(
            f"dot needs two vectors of one length, and the shapes are {left.shape} and "
            f"{right.shape}; use matvec for a matrix"
        )
    return Fx.from_scaled(int(column_dots(left[:, None], right[:, None])[0]))


def matvec(matrix: Any, x: Any) -> FxArray:
    """A `dot` of each row of a dense or sparse matrix with x, or with each column of a block x."""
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


def orthonormalize(block: Any) -> FxArray:
    """One Gram-Schmidt pass over the columns of an n×k block, as a new array.

    As in the crate, each column is scaled to a largest entry of 1, not to unit length.
    """
    scaled = asarray(block).scaled
    if scaled.ndim != 2:
        raise FxValueError(f"block has shape {scaled.shape}; give it one column for each vector")
    return FxArray.adopt(sweep_columns(scaled))


def _elementwise(operation: int, a: Any, b: Any) -> Fx | FxArray:
    left, right = asarray(a).scaled, asarray(b).scaled
    try:
        np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        raise FxValueError(f"shapes {left.shape} and {right.shape} do not broadcast") from None
    result: Ints = combine(operation, left, right)
    return FxArray.adopt(result) if result.ndim else Fx.from_scaled(int(result))
