"""Exact sums of products down the columns of long blocks."""

from fractions import Fraction

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import narrow, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.wide import WORD_BITS
from fxsvd.verification.dyadic import TILE_ROWS, Dyadic, by_columns
from fxsvd.verification.rational import scaled_down


def squares_and_dots(
    block: Dyadic, other: Ints, other_bits: int = 0
) -> tuple[list[Fraction], list[Fraction]]:
    """Each column's squared norm, and its dot product with that column of other / 2^other_bits."""
    words, other = by_columns(block.words), by_columns(other)
    count, columns, rows = words.shape

    def add_up(start: int, stop: int) -> Ints:
        sums = np.zeros((count, count + 1, columns, 4), np.int64)
        _sum_products(words, other, sums, start, stop)
        return sums

    pieces = map_ranges(add_up, rows, (count + 1) * words.size, TILE_ROWS)
    digits = np.array(pieces).astype(object).sum(axis=0)
    sums = digits @ np.array([1 << 32 * place for place in range(4)], object)
    squares, dots = np.zeros((2, columns), object)
    for a in range(count):
        dots += sums[a, count] << (WORD_BITS * a)
        for b in range(a + 1):
            squares += sums[a, b] << (WORD_BITS * (a + b) + (a != b))
    return (
        [scaled_down(x, 2 * block.bits) for x in squares],
        [scaled_down(x, block.bits + other_bits) for x in dots],
    )


def column_squares(block: Dyadic) -> list[Fraction]:
    """Each column's squared norm."""
    return squares_and_dots(block, block.words[0, :, :0])[0]


@kernel
def _sum_products(words: Cells, other: Cells, sums: Cells, start: int, stop: int) -> None:
    for j in range(words.shape[1]):
        for first in range(start, stop, TILE_ROWS):
            last = min(first + TILE_ROWS, stop)
            for a in range(len(words)):
                x = words[a, j, first:last]
                for b in range(a + 1):
                    _add_dot(x, words[b, j, first:last], sums[a, b, j])
                if len(other):
                    _add_dot(x, other[j, first:last], sums[a, len(words), j])


def _add_dot(x: Cells, y: Cells, digits: Cells) -> None:
    # Each half of a product is below 2^64, so a digit gains at most 2^32 for each entry. One call
    # of the kernel sees far fewer than 2^30 rows, since `map_ranges` cuts long jobs.
    low, high = wide(0), wide(0)
    for i in range(len(x)):
        product = wide_product(x[i], y[i])
        high += product >> 64
        low += product - (product >> 64 << 64)
    digits[0] += narrow(low - (low >> 32 << 32))
    digits[1] += narrow(low >> 32)
    digits[2] += narrow(high - (high >> 32 << 32))
    digits[3] += narrow(high >> 32)
