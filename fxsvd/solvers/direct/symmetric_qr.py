"""The symmetric eigenproblem by tridiagonalization and QR: the stages, threads and tiles."""

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import scratch
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import LANES, WORKING_ONE, load, padded
from fxsvd.solvers.direct.transforms import TILE, new_log, undo_reflections, undo_rotations
from fxsvd.solvers.direct.tridiagonal import diagonalize_bands, tridiagonalize

MAX_ORDER = 4096
# Above this order the roundings of a flat spectrum need the bits that `tight_shift` saves.
LOOSE_ORDER = 512
# One call reduces about this many entries, a tenth of a second's work, so that Ctrl-C is prompt.
_ENTRIES_A_CALL = 10**8


def cost(order: int) -> float:
    """A rough guess at one matrix's nanoseconds."""
    return 1000 + order * order * (40 + 1.3 * order)


def solve_each(stack: Ints, values: Ints, vectors: Ints, shifts: Ints) -> None:
    """Fill in the unsorted eigenpairs of every matrix. `shifts` comes in as `load`'s bounds."""
    _solve_each(stack, new_log(stack.shape[1], sides=1), values, vectors, shifts)


def solve_large(stack: Ints, values: Ints, vectors: Ints, shifts: Ints) -> None:
    """`solve_each` in short calls, with each matrix's vectors shared among the threads."""
    for index, matrix in enumerate(stack):
        values[index], shifts[index] = _solve_in_stages(matrix, int(shifts[index]), vectors[index])


def _solve_in_stages(matrix: Ints, safe_shift: int, vectors: Ints) -> tuple[Ints, int]:
    order = len(matrix)
    work, bands = np.zeros((order, order + LANES), np.int64), np.empty((2, order), np.int64)
    log, ends = new_log(order, sides=1), np.empty(order, np.int64)
    shift = _load(matrix, work, safe_shift)
    steps = max(_ENTRIES_A_CALL // order**2, 1)
    for start in range(0, order, steps):
        _tridiagonalize(work, bands, start, min(start + steps, order))
    _diagonalize_bands(bands, log, ends)

    def task(start: int, stop: int) -> None:
        _vectors(work, log[: ends[start]], ends, vectors, start, stop)

    map_ranges(task, order, cost(order), step=TILE)
    return bands[0], shift


def _fill_vectors(
    work: Cells, log: Cells, ends: Cells, vectors: Cells, start: int, stop: int
) -> None:
    order = len(work)
    for first in range(start, stop, TILE):
        width = min(TILE, stop - first)
        tile, sums = scratch((order, padded(width))), scratch((2, padded(width)))
        for j in range(width):
            tile[first + j, j] = WORKING_ONE
        # Later rotations would meet only zeros, which saves a third of the work.
        undo_rotations(tile, log[: ends[first]])
        undo_reflections(tile, work, 1, sums)
        for i in range(order):
            for j in range(width):
                vectors[i, first + j] = tile[i, j]


@kernel
def _solve_each(stack: Cells, log: Cells, values: Cells, vectors: Cells, shifts: Cells) -> None:
    batch, order, _ = stack.shape
    work, bands, ends = scratch((order, order + LANES)), scratch((2, order)), scratch(order)
    for index in range(batch):
        shifts[index] = load(stack[index], work, shifts[index])
        tridiagonalize(work, bands, 0, order)
        diagonalize_bands(bands, log, ends)
        _fill_vectors(work, log, ends, vectors[index], 0, order)
        for i in range(order):
            values[index, i] = bands[0, i]


_load = kernel(load)
_tridiagonalize = kernel(tridiagonalize)
_diagonalize_bands = kernel(diagonalize_bands)
_vectors = kernel(_fill_vectors)
