"""Householder reflections and plane rotations.

A reflection is I - v·vᵀ with ‖v‖ = √2, or v = 0 for none. A *log* has one row (p, q, cosine,
sine) for each rotation of coordinates p and q. Both act on each column of a block on its own, so
tiles and threads cannot change a result.

Inner loops count from zero and add an offset made by `max(…, 0)`. The compiler then sees that no
index is negative, without which it would not vectorize them.
"""

import numpy as np

from fxsvd.errors import ConvergenceError
from fxsvd.exact.scalar import wide, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import (
    LANES,
    WORKING_ONE,
    halves,
    hypotenuse,
    inverse_root,
    mix,
    over_root,
    product,
    round_sum,
    term,
    times,
)

# Columns that are transformed together: few enough to stay in cache through a whole log.
TILE = 32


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
    v[start] += sign * WORKING_ONE
    # Measuring again makes the reflection orthogonal however short the vector was.
    _divide_by_root(v, start, _squares(v, start) >> 1)
    return -sign * length


def _squares(v: Cells, start: int) -> int:
    total = wide(0)
    for i in range(start, len(v)):
        total += wide_product(v[i], v[i])
    return total


def _divide_by_root(v: Cells, start: int, square: int) -> int:
    inverse, bits, length = inverse_root(square)
    for i in range(start, len(v)):
        v[i] = over_root(v[i], inverse, bits)
    return length


def combine_rows(block: Cells, v: Cells, start: int, column: int, sums: Cells) -> None:
    """vᵀ·block over the rows from `start` and the lanes from the one with `column`.

    The result begins at sums[0, 0]; the second row of `sums` is room to work in.
    """
    first = max(column & -LANES, 0)
    width = block.shape[1] - first
    for j in range(width):
        sums[0, j] = sums[1, j] = 0
    for i in range(start, len(block)):
        factor = halves(v[i])
        for j in range(width):
            whole, fine = term(block[i, first + j], factor)
            sums[0, j] += whole
            sums[1, j] += fine
    for j in range(width):
        sums[0, j] = round_sum(sums[0, j], sums[1, j])


def reflect_columns(block: Cells, v: Cells, start: int, column: int, sums: Cells) -> None:
    """Reflect the columns from the lane with `column` on, by a v that is zero before `start`."""
    combine_rows(block, v, start, column, sums)
    first = max(column & -LANES, 0)
    for i in range(start, len(block)):
        factor = halves(v[i])
        for j in range(block.shape[1] - first):
            block[i, first + j] -= times(sums[0, j], factor)


def reflect_rows(block: Cells, v: Cells, start: int, row: int) -> None:
    """Reflect the rows from `row` on, by a v that is zero before `start`."""
    first = max(start & -LANES, 0)
    width = block.shape[1] - first
    for i in range(row, len(block)):
        wholes = fines = 0
        for j in range(width):
            whole, fine = term(block[i, first + j], halves(v[first + j]))
            wholes += whole
            fines += fine
        factor = halves(round_sum(wholes, fines))
        for j in range(width):
            block[i, first + j] -= times(v[first + j], factor)


def undo_reflections(block: Cells, reflections: Cells, offset: int, sums: Cells) -> None:
    """Reflect the columns by each row of `reflections`, last first; row i starts at i + offset."""
    for i in range(len(reflections) - 1, -1, -1):
        reflect_columns(block, reflections[i], i + offset, 0, sums)


def new_log(order: int, sides: int = 2) -> Ints:
    """Room for several times the rotations that QR takes. Unused pages cost no memory."""
    return np.empty((6 * sides * order * order + 64, 4), np.int64)


def check_room(log: Cells, needed: int) -> None:
    """Stop an iteration that has run far beyond its expected length."""
    if needed > len(log):
        raise ConvergenceError("the QR iteration did not converge; please report this matrix")


def undo_rotations(block: Cells, log: Cells) -> None:
    """Last first, replace rows x and y by cosine·x - sine·y and sine·x + cosine·y."""
    for step in range(len(log) - 1, -1, -1):
        p, q = log[step, 0], log[step, 1]
        cosine, sine, minus_sine = halves(log[step, 2]), halves(log[step, 3]), halves(-log[step, 3])
        for j in range(block.shape[1]):
            x, y = block[p, j], block[q, j]
            block[p, j] = mix(x, cosine, y, minus_sine)
            block[q, j] = mix(x, sine, y, cosine)


def direction(x: int, y: int) -> tuple[int, int, int]:
    """The cosine, sine and length of (x, y), which is not (0, 0)."""
    inverse, bits, length = inverse_root(wide_product(x, x) + wide_product(y, y))
    return over_root(x, inverse, bits), over_root(y, inverse, bits), length


def split_pair(a: int, b: int, d: int) -> tuple[int, int, int]:
    """(x, y, move) for [[a, b], [b, d]] with b ≠ 0.

    The eigenvalues are a + move and d - move. (x, y) is the first one's eigenvector, at an angle
    of at most 45°.
    """
    y = 2 * b if a >= d else -2 * b
    x = abs(a - d) + hypotenuse(a - d, y)
    inverse, bits, _ = inverse_root(wide_product(x, x))
    return x, y, product(over_root(y, inverse, bits), b)
