"""Between the solvers' blocks, a vector to a row, and the columns on the grid that users hold."""

import numpy as np

from fxsvd.exact.block import FULL, Block
from fxsvd.exact.kernel import kernel
from fxsvd.exact.logarithm import lg
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import overflow


def block_of_columns(columns: Ints) -> Block:
    """The columns of a matrix in units, at full width."""
    return Block.of(columns.T, -FRACTION_BITS, FULL)


def columns_on_grid(block: Block, what: str) -> Ints:
    """The vectors as columns, in units, to nearest with ties away from zero."""
    out = np.empty((block.length, len(block)), np.int64)
    shifts = -FRACTION_BITS - block.exponents
    fits = map_ranges(lambda a, b: _round(block.ints, shifts, a, b, out), len(out), out.size)
    if not all(fits):
        raise overflow(what)
    return out


@kernel
def _round(vectors: Cells, shifts: Cells, start: int, stop: int, out: Cells) -> int:
    """Fill rows `start` to `stop` of `out`. Returns 0 if an entry is out of range."""
    for first in range(start, stop, 128):
        target = out[first : min(first + 128, stop)]
        for j in range(len(vectors)):
            up, down = min(max(-shifts[j], 0), 63), min(max(shifts[j], 0), 63)
            half, most, source = (1 << down - 1 if down else 0), LIMIT >> up, vectors[j, first:]
            for i in range(len(target)):
                if abs(source[i]) > most:
                    return 0
                target[i, j] = (source[i] + half - (1 if source[i] < 0 < down else 0)) >> down << up
    return 1


def log_norms(block: Block) -> list[int]:
    """`lg` of each vector's length."""
    exponents = block.exponents.tolist()
    return [lg(square, 2 * e) // 2 for square, e in zip(block.squares(), exponents, strict=True)]
