"""Householder reflections and plane rotations.

A reflection is I - v·vᵀ with ‖v‖ = √2, or v = 0 for none. A *log* has one row (i, cosine, sine)
for each rotation of coordinates i and i + 1. Both act on each column of a block on its own, so
tiles and threads cannot change a result.

Inner loops start at `max(…, 0)` so that the compiler drops its handling of negative indices.
"""

import numpy as np

from fxsvd.errors import ConvergenceError
from fxsvd.exact.scalar import wide, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import (
    LANES,
    ONE,
    halves,
    inverse_root,
    mix,
    over_root,
    round_sum,
    term,
    times,
)

# Columns that are transformed together: few enough to stay in cache through a whole log.
TILE = 64


def make_reflection(v: Cells, start: int) -> int:
    """Replace v by the reflection that takes v[start:] to (length, 0, …); return that length."""
    head = v[start]
    for i in range(start + 1):
        v[i] = 0
    squares = _squares(v, start)
    if squares == wide(0):
        return int(head)
    v[start] = head
    sign = -1 if head < 0 else 1
    length = _divide_by_root(v, start, squares + wide_product(head, head))
    v[start] += sign * ONE
    # Measuring again makes the reflection orthogonal however short the vector was.
    _divide_by_root(v, start, _squares(v, start) >> 1)
    return -sign * length


def _squares(v: Cells, start: int) -> int:
    total = wide(0)
    for i in range(max(start, 0), len(v)):
        total += wide_product(v[i], v[i])
    return total


def _divide_by_root(v: Cells, start: int, square: int) -> int:
    inverse, bits, length = inverse_root(square)
    for i in range(max(start, 0), len(v)):
        v[i] = over_root(v[i], inverse, bits)
    return length


def combine_rows(block: Cells, v: Cells, start: int, column: int, sums: Cells) -> None:
    """sums[0] = vᵀ·block, over the rows from `start` and the lanes from the one with `column`.

    `sums` has a second row to work in.
    """
    first, width = max(column & -LANES, 0), block.shape[1]
    for j in range(first, width):
        sums[0, j] = sums[1, j] = 0
    for i in range(max(start, 0), len(block)):
        factor = halves(v[i])
        for j in range(first, width):
            whole, fine = term(block[i, j], factor)
            sums[0, j] += whole
            sums[1, j] += fine
    for j in range(first, width):
        sums[0, j] = round_sum(sums[0, j], sums[1, j])


def reflect_columns(block: Cells, v: Cells, start: int, column: int, sums: Cells) -> None:
    """Reflect the columns from the lane with `column` on, by a v that is zero before `start`."""
    combine_rows(block, v, start, column, sums)
    for i in range(max(start, 0), len(block)):
        factor = halves(v[i])
        for j in range(max(column & -LANES, 0), block.shape[1]):
            block[i, j] -= times(sums[0, j], factor)


def reflect_rows(block: Cells, v: Cells, start: int, row: int) -> None:
    """Reflect the rows from `row` on, by a v that is zero before `start`."""
    first, width = max(start & -LANES, 0), block.shape[1]
    for i in range(max(row, 0), len(block)):
        wholes = fines = 0
        for j in range(first, width):
            whole, fine = term(block[i, j], halves(v[j]))
            wholes += whole
            fines += fine
        factor = halves(round_sum(wholes, fines))
        for j in range(first, width):
            block[i, j] -= times(v[j], factor)


def undo_reflections(block: Cells, reflections: Cells, offset: int, sums: Cells) -> None:
    """Reflect the columns by each row of `reflections`, last first; row i starts at i + offset."""
    for i in range(len(reflections) - 1, -1, -1):
        reflect_columns(block, reflections[i], i + offset, 0, sums)


def rotate_rows(block: Cells, p: int, q: int, cosine: int, sine: int) -> None:
    """Replace rows x and y, at p and q, by cosine·x - sine·y and sine·x + cosine·y."""
    c, s, minus_s = halves(cosine), halves(sine), halves(-sine)
    for j in range(block.shape[1]):
        x, y = block[p, j], block[q, j]
        block[p, j] = mix(x, c, y, minus_s)
        block[q, j] = mix(x, s, y, c)


def new_log(order: int) -> Ints:
    """Room for several times the rotations that QR takes. Unused pages cost no memory."""
    return np.empty((12 * order * order + 64, 3), np.int64)


def check_room(log: Cells, needed: int) -> None:
    """Stop an iteration that has run far beyond its expected length."""
    if needed > len(log):
        raise ConvergenceError("the QR iteration did not converge; please report this matrix")


def undo_rotations(block: Cells, log: Cells) -> None:
    """Apply the logged rotations to the columns, last first."""
    for step in range(len(log) - 1, -1, -1):
        row = max(log[step, 0], 0)
        rotate_rows(block, row, row + 1, log[step, 1], log[step, 2])


def copy_columns(tile: Cells, block: Cells, start: int, stop: int) -> None:
    """Put the leading columns of `tile` in columns `start` to `stop` of `block`."""
    for i in range(len(block)):
        for j in range(max(start, 0), stop):
            block[i, j] = tile[i, j - start]
