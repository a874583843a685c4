"""Exact sums of squares."""

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints

# A magnitude is split in three parts of this many bits, so that a run's sums of products of parts
# fit an int64, and the loop can use vector instructions.
PART = 21
RUN = 1 << 18


def row_squares(starts: Ints, values: Ints) -> list[int]:
    """The sum of squares of each run values[starts[i] : starts[i + 1]]."""
    digits = np.zeros((len(starts) - 1, 6), np.int64)
    map_ranges(lambda a, b: _sum(starts[a : b + 1], values, digits[a:b]), len(digits), len(values))
    return [
        a + (b << PART) + (c << 2 * PART) + (d << 3 * PART) + (e << 4 * PART) + (f << 5 * PART)
        for a, b, c, d, e, f in digits.tolist()
    ]


@kernel
def _sum(starts: Cells, values: Cells, digits: Cells) -> None:
    mask = (1 << PART) - 1
    for row in range(len(digits)):
        for first in range(starts[row], starts[row + 1], RUN):
            run = values[first : min(first + RUN, starts[row + 1])]
            a = b = c = d = e = 0
            for i in range(len(run)):
                size = abs(run[i])
                low, middle, high = size & mask, size >> PART & mask, size >> 2 * PART & mask
                a, b, c = a + low * low, b + low * middle, c + 2 * low * high + middle * middle
                d, e = d + middle * high, e + high * high
            carry = 0
            for place, total in enumerate((a, 2 * b, c, 2 * d, e)):
                carry += digits[row, place] + total
                digits[row, place], carry = carry & mask, carry >> PART
            digits[row, 5] += carry
