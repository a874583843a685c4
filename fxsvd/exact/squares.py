"""Exact sums of squares."""

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import narrow, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints


def row_squares(starts: Ints, values: Ints) -> list[int]:
    """The sum of squares of each run values[starts[i] : starts[i + 1]]."""
    words = np.empty((len(starts) - 1, 3), np.int64)
    map_ranges(lambda a, b: _sum(starts[a : b + 1], values, words[a:b]), len(words), len(values))
    return [(high << 124) + (middle << 62) + low for low, middle, high in words.tolist()]


@kernel
def _sum(starts: Cells, values: Cells, words: Cells) -> None:
    for row in range(len(words)):
        run, total, high = values[starts[row] : starts[row + 1]], wide(0), 0
        for i in range(len(run)):
            total += wide_product(run[i], run[i])
            if total >= wide(1) << 124:
                high += narrow(total >> 124)
                total -= (total >> 124) << 124
        words[row, 0] = narrow(total - ((total >> 62) << 62))
        words[row, 1], words[row, 2] = narrow(total >> 62), high
