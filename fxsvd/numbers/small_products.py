"""Many small matrix products in one loop, where packing each for the tiles would cost more."""

import math

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.products import width_of
from fxsvd.exact.scalar import narrow, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE

# From this many multiplications in one product on, the tiles are faster.
MOST_PRODUCTS = 1 << 16
_WIDE_BITS = 126


def are_small(a: Ints, b: Ints) -> bool:
    """Whether each product of these stacks is short, and each of its sums is a wide value."""
    depth = int(a.shape[-1])
    if a.shape[-2] * depth * b.shape[-1] > MOST_PRODUCTS:
        return False
    return width_of(a) + width_of(b) + depth.bit_length() <= _WIDE_BITS


def small_products(a: Ints, b: Ints, stack: tuple[int, ...]) -> Ints:
    """The products, in a row, of two stacks that broadcast. An entry out of range stays out."""
    left, right = (for_kernel(x).reshape(-1, *x.shape[-2:]) for x in (a, b.mT))
    pairs = np.empty((*stack, 2), np.int64)
    pairs[..., 0] = np.arange(len(left)).reshape(a.shape[:-2])
    pairs[..., 1] = np.arange(len(right)).reshape(b.shape[:-2])
    pairs = pairs.reshape(-1, 2)
    out = np.empty((math.prod(stack), a.shape[-2], b.shape[-1]), np.int64)
    cost = out.size * a.shape[-1]
    map_ranges(lambda i, j: _multiply(left, right, pairs[i:j], out[i:j]), len(out), cost)
    return out


@kernel
def _multiply(left: Cells, right: Cells, pairs: Cells, out: Cells) -> None:
    """out[p] = left[pairs[p, 0]]·right[pairs[p, 1]]ᵀ."""
    for p in range(len(out)):
        rows, columns = left[pairs[p, 0]], right[pairs[p, 1]]
        for i in range(len(rows)):
            for j in range(len(columns)):
                total = wide(0)
                for t in range(rows.shape[1]):
                    total += wide_product(rows[i, t], columns[j, t])
                total = (total + wide(ONE // 2 - int(total < wide(0)))) >> FRACTION_BITS
                out[p, i, j] = narrow(total) if wide(-LIMIT) <= total <= wide(LIMIT) else LIMIT + 1
