"""The working arithmetic of the direct solvers: products, roots and scaling.

Unit vectors, sines and cosines are scaled by `WORKING_ONE`, and a matrix is scaled so that its
norm is at most about that. Every factor then stays under 2^61 and splits into two 32-bit halves,
which vector units can multiply; that is why `WORKING_ONE` is no larger.
"""

import math

import numpy as np

from fxsvd.exact.scalar import bit_length, narrow, round_shift, wide, wide_product
from fxsvd.exact.types import Cells
from fxsvd.numbers.field import FRACTION_BITS, LIMIT

WORKING_BITS = 60
WORKING_ONE = 1 << WORKING_BITS
# An off-diagonal entry no larger than this counts as zero.
NEGLIGIBLE = 4
# Rows are padded with zeros to a multiple of this, so that loops need no scalar tail. A product
# with zero is zero, so padding changes no result.
LANES = 8

# This shift is safe for any matrix.
ANY_SHIFT = 64
# The longest sum of `term`s that cannot overflow.
MAX_SIDE = 1 << 17

_HALF = 1 << 29
_LOW = (1 << 30) - 1
# 2^31 / √x at x = 1, 1 + 1/128, …, 4.
_SEEDS = np.array([math.isqrt(2**69 // i) for i in range(128, 513)], np.int64)


def padded(count: int) -> int:
    """`count` rounded up to whole lanes."""
    return (count + LANES - 1) & -LANES


def product(x: int, y: int) -> int:
    """x·y / WORKING_ONE to nearest."""
    return round_shift(wide_product(x, y), WORKING_BITS)


def halves(factor: int) -> tuple[int, int]:
    """High and low with factor = high·2^30 + low and -2^29 ≤ low < 2^29."""
    # `(x << 2) >> 32` is `x >> 30` in a form that tells the compiler it fits 32 bits.
    high = ((factor + _HALF) << 2) >> 32
    return high, ((factor + _HALF) & _LOW) - _HALF


def times(x: int, factor: tuple[int, int]) -> int:
    """x·factor / WORKING_ONE to within one, for the factor's `halves`, less the lowest product."""
    high, low = (x << 2) >> 32, x & _LOW
    return high * factor[0] + ((high * factor[1] + low * factor[0] + _HALF) >> 30)


def mix(x: int, a: tuple[int, int], y: int, b: tuple[int, int]) -> int:
    """(x·a + y·b) / WORKING_ONE, as `times` would give it but with one rounding."""
    x_high, y_high = (x << 2) >> 32, (y << 2) >> 32
    middle = x_high * a[1] + (x & _LOW) * a[0] + y_high * b[1] + (y & _LOW) * b[0]
    return x_high * a[0] + y_high * b[0] + ((middle + _HALF) >> 30)


def term(x: int, factor: tuple[int, int]) -> tuple[int, int]:
    """x·factor / WORKING_ONE as whole + fine / 2^14, so that a sum of equal terms cannot drift."""
    high, low = (x << 2) >> 32, x & _LOW
    middle = high * factor[1] + low * factor[0] + ((low * factor[1]) >> 30)
    return high * factor[0], middle >> 16


def round_sum(whole: int, fine: int) -> int:
    """The nearest integer to a sum of `term`s."""
    return whole + ((fine + (1 << 13)) >> 14)


def rescale(value: int, shift: int) -> int:
    """value / 2^shift to nearest, ties upward, for a shift of either sign."""
    if shift <= 0:
        return value << -shift
    floor = value >> min(shift - 1, 63)
    return (floor >> 1) + (floor & 1)


def magnitude(value: int) -> int:
    """The absolute value of a wide value."""
    return -value if value < wide(0) else value


def inverse_root(square: int) -> tuple[int, int, int]:
    """(inverse, bits, root) for a wide square in (0, 2^126).

    `root` is √square to a unit or two, `bits` is the bit length of the true root, and
    1 / √square = inverse / 2^(61 + bits) to 61 bits. There is no division: the latency of this
    function sets the speed of every QR sweep.
    """
    bits = (bit_length(square) + 1) >> 1
    x = narrow((square << (127 - 2 * bits)) >> 64) | 1  # in [1, 4), scaled by 2^61
    index = (x >> 54) - 128
    above, below = int(_SEEDS[index]), int(_SEEDS[index + 1])
    seed = above - (((above - below) * ((x >> 34) & 0xFFFFF)) >> 20)
    # With e = 1 - x·seed², below 2^-16, the answer is seed·(1 + e/2 + 3e²/8 + 5e³/16 + …).
    e = narrow(((wide(1) << 123) - wide_product(x, seed * seed)) >> 47)  # scaled by 2^76
    e_short = e >> 29
    e_squared = e_short * e_short
    series = (e >> 1) + 3 * (e_squared >> 21) + ((5 * e_short * (e_squared >> 47)) >> 22)
    inverse = (seed << 31) + round_shift(wide_product(seed, series), 45)
    return inverse, bits, round_shift(wide_product(x, inverse), 124 - bits)


def over_root(x: int, inverse: int, bits: int) -> int:
    """WORKING_ONE·x / √square from `inverse_root`'s results, to nearest."""
    return round_shift(wide_product(x, inverse), bits + 1)


def root(square: int) -> int:
    """√square to a unit or two, for a wide square in [0, 2^126)."""
    return 0 if square == wide(0) else inverse_root(square)[2]


def hypotenuse(x: int, y: int) -> int:
    """√(x² + y²) to a unit or two."""
    return root(wide_product(x, x) + wide_product(y, y))


def load(matrix: Cells, work: Cells, safe_shift: int) -> int:
    """Put matrix / 2^shift in the corner of `work`, and return shift.

    It brings the Frobenius norm just under WORKING_ONE, unless `safe_shift` is smaller.
    """
    rows, columns = matrix.shape
    peak = 0
    for i in range(rows):
        for j in range(columns):
            peak |= abs(matrix[i, j])
    # 22 bits of each entry measure the norm well enough, and a row's squares then fit an int64.
    coarse = max(bit_length(peak) - 22, 0)
    squares = wide(0)
    for i in range(rows):
        row_squares = 0
        for j in range(columns):
            size = -(-abs(matrix[i, j]) >> coarse)
            row_squares += size * size
        squares += wide(row_squares)
    shift = min(((bit_length(squares) + 1) >> 1) + coarse - WORKING_BITS, safe_shift)
    for i in range(rows):
        for j in range(columns):
            work[i, j] = rescale(matrix[i, j], shift)
    return shift


def fits_range(value: int, shift: int) -> bool:
    """Whether value·2^shift is in the range of the grid."""
    return shift <= 0 or abs(value) <= LIMIT >> shift


def round_to_grid(vectors: Cells) -> None:
    """Round vectors scaled by WORKING_ONE to the grid, in place, with ties away from zero."""
    rows, columns = vectors.shape
    for i in range(rows):
        for j in range(columns):
            size = rescale(abs(vectors[i, j]), WORKING_BITS - FRACTION_BITS)
            vectors[i, j] = -size if vectors[i, j] < 0 else size


def rank_ascending(keys: Cells, order: Cells) -> None:
    """Fill `order` with the indices of `keys` from least to greatest, ties by index."""
    for i in range(len(keys)):
        place = i
        while place > 0 and keys[order[place - 1]] > keys[i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
