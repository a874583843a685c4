"""The symmetric eigenproblem by Jacobi's rotations, in round-robin or in classical order.

Each row of `work` is a row of the matrix followed by a vector, so one rotation turns both.
"""

import numpy as np

from fxsvd.errors import ConvergenceError
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import scratch, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import NEGLIGIBLE, WORKING_ONE, load, magnitude, padded
from fxsvd.solvers.direct.transforms import direction, split_pair, undo_rotations

# The cyclic order leaves a pair alone when |a_pq| ≤ 2^-TOLERANCE_BITS·√|a_pp·a_qq|.
TOLERANCE_BITS = 55
MAX_SWEEPS = 100
MAX_ORDER = 2048
# Above this order the roundings of a flat spectrum need the bits that `tight_shift` saves.
LOOSE_ORDER = 128
# One call turns about this many entries of a matrix, so that Ctrl-C is prompt.
_ENTRIES_A_CALL = 10**8


def cost(order: int) -> float:
    """A rough guess at one matrix's nanoseconds."""
    return 1000 + order * order * (400 + 15 * order)


def solve_each(pivoting: bool, stack: Ints, values: Ints, vectors: Ints, shifts: Ints) -> None:
    """Fill in the unsorted eigenpairs of every matrix. `shifts` comes in as `load`'s bounds."""
    batch, order, _ = stack.shape
    works = np.zeros((batch, order, padded(2 * order)), np.int64)
    _begin(stack, works, shifts)
    progress = np.zeros((batch, 2), np.int64)
    while _advance(works, progress, int(pivoting), _ENTRIES_A_CALL // (2 * order)):
        if progress.max() > MAX_SWEEPS * order * order // 2:
            raise ConvergenceError("Jacobi's method did not converge; use method='qr'")
    values[...] = works.diagonal(axis1=1, axis2=2)
    vectors[...] = works[:, :, order : 2 * order].transpose(0, 2, 1)


@kernel
def _begin(stack: Cells, works: Cells, shifts: Cells) -> None:
    batch, order, _ = stack.shape
    for index in range(batch):
        shifts[index] = load(stack[index], works[index], shifts[index])
        for i in range(order):
            works[index, i, order + i] = WORKING_ONE


@kernel
def _advance(works: Cells, progress: Cells, pivoting: int, budget: int) -> int:
    """Visit up to `budget` more pairs of each matrix; return how many matrices are unfinished.

    A row of `progress` counts the pairs visited, now and as of the last rotation.
    """
    unfinished = 0
    for index in range(len(works)):
        if pivoting:
            unfinished += _classical(works[index], progress[index], budget)
        else:
            unfinished += _cyclic(works[index], progress[index], budget)
    return unfinished


def _cyclic(work: Cells, progress: Cells, budget: int) -> int:
    """Go round until every pair in turn has been left alone."""
    order, log = len(work), scratch((1, 4))
    # Seats 0 to `seats` - 1 form a circle. An even order has one more index, in the middle.
    seats, pairs = (order - 1) | 1, order >> 1
    for _ in range(budget):
        if progress[0] - progress[1] >= seats * pairs:
            return 0
        turn, reach = progress[0] // pairs % seats, progress[0] % pairs + (order & 1)
        i, j = (turn + reach) % seats, (turn - reach) % seats if reach else seats
        p, q = min(i, j), max(i, j)
        progress[0] += 1
        scale = magnitude(wide_product(work[p, p], work[q, q])) >> (2 * TOLERANCE_BITS)
        if abs(work[p, q]) > NEGLIGIBLE and wide_product(work[p, q], work[p, q]) > scale:
            _annihilate(work, p, q, log)
            progress[1] = progress[0]
    return 1


def _classical(work: Cells, progress: Cells, budget: int) -> int:
    """Rotate the largest entry until it is negligible. Each row's peak is kept to find it."""
    order, log = len(work), scratch((1, 4))
    if order == 1:
        return 0
    places, peaks = scratch(order), scratch(order)
    for i in range(order - 1):
        places[i], peaks[i] = _row_peak(work, i)
    for _ in range(budget):
        p = 0
        for i in range(1, order - 1):
            if peaks[i] > peaks[p]:
                p = i
        q = places[p]
        if peaks[p] <= NEGLIGIBLE:
            return 0
        _annihilate(work, p, q, log)
        progress[0] += 1
        for i in range(min(q + 1, order - 1)):
            changed = max(abs(work[q, i]), abs(work[p, i]) if i < p else 0)
            if i in (p, q) or places[i] in (p, q) or changed >= peaks[i]:
                places[i], peaks[i] = _row_peak(work, i)
    return 1


def _row_peak(work: Cells, row: int) -> tuple[int, int]:
    """The place and size of the first largest entry to the right of the diagonal."""
    place, peak = row + 1, 0
    for j in range(row + 1, len(work)):
        if abs(work[row, j]) > peak:
            place, peak = j, abs(work[row, j])
    return place, peak


def _annihilate(work: Cells, p: int, q: int, log: Cells) -> None:
    """Rotate entry (p, q) to zero. `log` is room for one rotation."""
    a, d = work[p, p], work[q, q]
    x, y, move = split_pair(a, work[p, q], d)
    cosine, sine, _ = direction(x, y)
    log[0, 0], log[0, 1], log[0, 2], log[0, 3] = p, q, cosine, -sine
    undo_rotations(work, log)
    work[p, p], work[p, q], work[q, p], work[q, q] = a + move, 0, 0, d - move
    for i in range(len(work)):
        work[i, p], work[i, q] = work[p, i], work[q, i]
