"""Exact products of integer matrices, on the current back end."""

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.interface import Multiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide


def dense_multiplier(factor: Factor, reused: bool = False) -> Multiplier:
    """Maps a row x to x·factor. With `reused`, the factor is packed once and kept."""
    return current_backend().products.dense_multiplier(factor, reused)


def sparse_multiplier(
    starts: Ints, columns: Ints, values: Ints, width: int, shift: int
) -> Multiplier:
    """Applies the compressed rows `values` / 2^shift, rounded, at most 2^width in size."""
    return current_backend().products.sparse_multiplier(starts, columns, values, width, shift)


def deep_product(left: Factor, right: Factor, lower: bool = False) -> Wide:
    """left·right, for a small result of long sums. With `lower`, zero above the diagonal."""
    return current_backend().products.deep_product(left, right, lower)


def width_of(values: Ints) -> int:
    """The bits of the largest magnitude."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0))).bit_length()


def exact_product(a: Ints, b: Ints) -> Wide:
    """a·b for two matrices. The cost follows the widths of their entries."""
    (height, depth), length = a.shape, b.shape[1]
    if 0 in (height, depth, length):
        return Wide(np.zeros((1, height, length), np.int64))
    left, right = Factor.of(a, width_of(a)), Factor.of(b, width_of(b))
    if depth > 4 * max(height, length):
        return deep_product(left, right)
    # Vector lanes run along the result's rows, so a tall result is made as its transpose.
    if height > 4 * length:
        return dense_multiplier(left.T).product(for_kernel(b.T), right.width).T
    return dense_multiplier(right).product(for_kernel(a), left.width)
