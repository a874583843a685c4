"""What Python's operators mean on an `Operator`."""

from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import ONE
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.reals import exact_ratio
from fxsvd.numbers.sparse_operand import is_sparse
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import MAX_FACTORS, Product, Scaled, Sum
from fxsvd.operators.constructors import diagonal, operator


def matmul(left: Operator, right: Any) -> Operator | FxArray:
    """A lazy product with an operator or a sparse matrix, and a computed one with an array."""
    if isinstance(right, Operator) or is_sparse(right):
        return Product(left, operator(right))
    x = asarray(right).scaled
    if x.ndim not in (1, 2) or len(x) != left.shape[1]:
        raise FxValueError(f"shapes {left.shape} and {x.shape} do not fit a matrix product")
    image = left.on_grid(x[:, None] if x.ndim == 1 else x)
    return FxArray.adopt(image.reshape(left.shape[0], *x.shape[1:]))


def reversed_matmul(right: Operator, left: Any) -> Operator | FxArray:
    if is_sparse(left):
        return Product(operator(left), right)
    x = asarray(left)
    if x.ndim not in (1, 2) or x.shape[-1] != right.shape[0]:
        raise FxValueError(f"shapes {x.shape} and {right.shape} do not fit a matrix product")
    return matmul(right.T, x.T).T


def add(left: Any, right: Any) -> Operator:
    return Sum(operator(left), operator(right))


def multiply(operand: Any, factor: Any) -> Operator:
    """A lazy multiple. The factor stays exact until a use takes its form of it (`forms.py`)."""
    if isinstance(factor, Operator) or is_sparse(factor) or np.ndim(factor) != 0:
        raise FxTypeError("* multiplies an operator by one number; use @ for a matrix product")
    return Scaled(Fraction(*exact_ratio(gathered(factor).item())), operator(operand))


def power(base: Operator, exponent: object) -> Operator:
    if isinstance(exponent, bool) or not isinstance(exponent, Integral):
        raise FxTypeError(f"an operator's power must be a whole number, not {exponent!r}")
    count = int(exponent)
    if not 0 <= count <= MAX_FACTORS:
        raise FxValueError(f"an operator's power must be from 0 to {MAX_FACTORS:,}, not {count}")
    if base.shape[0] != base.shape[1]:
        raise FxValueError(f"only a square operator has powers, and the shape is {base.shape}")
    if count == 0:
        return diagonal(FxArray.adopt(np.full(base.shape[0], ONE)))
    # Halving keeps the nesting shallow. The factors are applied in turn however they are grouped.
    return base if count == 1 else Product(power(base, count // 2), power(base, count - count // 2))


class OperatorAlgebra:
    """These functions, as `Operator` calls them."""

    matmul = staticmethod(matmul)
    reversed_matmul = staticmethod(reversed_matmul)
    add = staticmethod(add)
    multiply = staticmethod(multiply)
    power = staticmethod(power)
