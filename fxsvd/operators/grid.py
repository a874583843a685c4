"""Between the solvers' blocks, a vector to a row, and the columns on the grid that users hold."""

import math

import numpy as np

from fxsvd.exact.block import FULL, Block
from fxsvd.exact.kernel import kernel
from fxsvd.exact.logarithm import lg
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import range_error

MOVE_BITS = 8


def block_of_columns(columns: Ints) -> Block:
    """The columns of a matrix in units, at full width."""
    return Block.of(columns.T, -FRACTION_BITS, FULL)


def on_grid(block: Block) -> tuple[Ints, list[int]]:
    """The vectors as columns, in units, to nearest with ties away from zero.

    With them comes a bound on how far each vector moved, in 2^-MOVE_BITS units.
    """
    out = np.empty((block.length, len(block)), np.int64)
    vectors, shifts = block.ints, -FRACTION_BITS - block.exponents

    def task(start: int, stop: int) -> Ints:
        squares = np.zeros(len(block), np.int64)
        if not _round(vectors, shifts, start, stop, out, squares):
            raise range_error("the product", "scale the operands down")
        return squares

    squares = np.sum(map_ranges(task, len(out), 2 * out.size), axis=0)
    return out, [math.isqrt(square) + 1 for square in squares.tolist()]


@kernel
def _round(vectors: Cells, shifts: Cells, start: int, stop: int, out: Cells, squares: Cells) -> int:
    """Fill rows `start` to `stop` of `out`. Returns 0 if an entry is out of range."""
    for first in range(start, stop, 128):
        target = out[first : min(first + 128, stop)]
        for j in range(len(vectors)):
            up, down = min(max(-shifts[j], 0), 63), min(max(shifts[j], 0), 63)
            half, most, source = (1 << down - 1 if down else 0), LIMIT >> up, vectors[j, first:]
            finer, coarser, square = max(MOVE_BITS - down, 0), max(down - MOVE_BITS, 0), 0
            for i in range(len(target)):
                if abs(source[i]) > most:
                    return 0
                whole = (source[i] + half - (1 if source[i] < 0 < down else 0)) >> down
                move = -abs(source[i] - (whole << down)) << finer >> coarser
                target[i, j] = whole << up
                square += move * move
            squares[j] += square
    return 1


def log_norms(block: Block) -> list[int]:
    """`lg` of each vector's length."""
    exponents = block.exponents.tolist()
    return [lg(square, 2 * e) // 2 for square, e in zip(block.squares(), exponents, strict=True)]
