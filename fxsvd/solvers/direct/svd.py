"""The SVD of a small dense matrix, by bidiagonalization and QR.

Errors are about 2^-55 of the Frobenius norm. Neither side may be longer than `MAX_SIDE`.

Inside, a matrix is no taller than wide, and one block holds both sides' vectors, short side first.
"""

from typing import NamedTuple

import numpy as np

from fxsvd.errors import FxOverflowError, FxValueError
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import round_shift, scratch, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.reals import scale_for
from fxsvd.solvers.direct.arithmetic import (
    ANY_SHIFT,
    MAX_SIDE,
    WORKING_ONE,
    fits_range,
    load,
    padded,
    rank_ascending,
    rescale,
    root,
    round_to_grid,
)
from fxsvd.solvers.direct.bidiagonal import bidiagonalize, diagonalize
from fxsvd.solvers.direct.transforms import (
    TILE,
    new_log,
    undo_reflections,
    undo_rotations,
)
from fxsvd.solvers.signs import SC1, fix_signs

SHORT, LONG, NEITHER = 0, 1, -1
# A matrix that takes more nanoseconds than this is solved in short calls, so that Ctrl-C is prompt.
_TOO_LONG = 3e8


class GridTriples(NamedTuple):
    """Final results for a stack, all in units of the grid."""

    u: Ints  # (batch, m, k)
    sigma: Ints  # (batch, k)
    v: Ints  # (batch, n, k)
    residuals: Ints  # (batch, k): max(‖A·v - σ·u‖, ‖Aᵀ·u - σ·v‖), rounded up


def leading_triples(a: Ints, k: int, want_left: bool = True) -> tuple[Ints, Ints, Ints, int]:
    """(u, sigma, v, shift) for the k ≤ min(m, n) largest singular values of an m×n matrix.

    u (m×k) and v (n×k) are scaled by WORKING_ONE = 2^60, with no sign rule. The singular values are
    sigma·2^shift in a's units, descending, with sigma < 2^60. Without `want_left`, u is zero.
    """
    tall = a.shape[0] > a.shape[1]
    matrix = np.array(a.T if tall else a, order="C")
    short, _ = _sides(*a.shape)
    block, sigma, shift = _leading(matrix, k, NEITHER if want_left else LONG if tall else SHORT)
    u, v = (block[short:], block[:short]) if tall else (block[:short], block[short:])
    return u, sigma, v, shift


def _cost(short: int, long: int) -> float:
    """A rough guess at one matrix's nanoseconds."""
    return 1000 + short * short * (80 + 0.8 * long)


def _leading(matrix: Ints, k: int, unwanted: int) -> tuple[Ints, Ints, int]:
    short, long = matrix.shape
    work = np.zeros((short, padded(long)), np.int64)
    reflections = np.zeros((short - 1, short), np.int64)
    triples, log = np.empty((4, short), np.int64), new_log(short)
    run = _factor_in_stages if _cost(short, long) > _TOO_LONG else _factor
    shift, count = run(matrix, work, reflections, log, triples, unwanted)
    block = np.empty((short + long, k), np.int64)

    def task(start: int, stop: int) -> None:
        _vectors(work, reflections, log[:count], triples, unwanted, block, start, stop)

    map_ranges(task, k, k * (count + 0.6 * short * long), step=TILE)
    return block, triples[0, :k], shift


def grid_svd(stack: Ints, k: int, offsets: Ints | None = None) -> GridTriples:
    """The k ≤ min(m, n) leading triples of each matrix in a (batch, m, n) stack, under SC-1.

    A matrix's integers are in units of the grid times 2^offset. Raises `FxOverflowError` if a
    singular value does not fit the range.
    """
    batch, m, n = stack.shape
    offsets = np.zeros(batch, np.int64) if offsets is None else offsets
    tall = m > n
    matrices = stack.transpose(0, 2, 1) if tall else stack
    short, long = _sides(m, n)
    blocks = np.empty((batch, m + n, k), np.int64)
    sigma, residuals = np.empty((batch, k), np.int64), np.empty((batch, k), np.int64)
    large = _cost(short, long) > _TOO_LONG

    def task(start: int, stop: int) -> None:
        part = slice(start, stop)
        copies, results = np.array(matrices[part], order="C"), (blocks, sigma, residuals)
        if large:
            done = _solve_large(
                copies[0], int(tall), int(offsets[start]), *(result[start] for result in results)
            )
        else:
            done = _solve_stack(
                copies, int(tall), offsets[part], new_log(short), *(r[part] for r in results)
            )
        if start + done < stop:
            which = f" of matrix {start + done}" if batch > 1 else ""
            # The advice must serve every matrix of a stack.
            peaks = np.abs(stack).max(axis=(1, 2)).tolist()
            bits = max(p.bit_length() + o for p, o in zip(peaks, offsets.tolist(), strict=True))
            raise FxOverflowError(
                f"the largest singular value{which} is beyond the range of ±2^31; "
                f"multiply the matrix by 2**{scale_for(bits - FRACTION_BITS, m * n)}"
            )

    if large:
        for index in range(batch):
            task(index, index + 1)
    else:
        map_ranges(task, batch, batch * _cost(short, long))
    u, v = (blocks[:, :short], blocks[:, short:])[:: -1 if tall else 1]
    return GridTriples(np.ascontiguousarray(u), sigma, np.ascontiguousarray(v), residuals)


def _solve_large(
    matrix: Ints, tall: int, offset: int, block: Ints, sigma: Ints, residuals: Ints
) -> int:
    """`_solve_stack` for one matrix, with its vectors shared among the threads."""
    k = len(sigma)
    found, values, shift = _leading(matrix, k, NEITHER)
    if k > 0 and not _fits_range(int(values[0]), min(shift + offset, 63)):
        return 0

    def task(start: int, stop: int) -> None:
        part = slice(start, stop)
        columns = np.array(found[:, part], order="C")
        _finish(matrix, tall, offset, columns, values[part], shift, sigma[part], residuals[part])
        block[:, part] = columns

    map_ranges(task, k, 4 * k * matrix.size)
    return 1


def _sides(m: int, n: int) -> tuple[int, int]:
    if max(m, n) > MAX_SIDE:
        raise FxValueError(
            f"a {m}×{n} matrix is past the direct solver's limit of {MAX_SIDE} a side"
        )
    return min(m, n), max(m, n)


def factor(
    matrix: Cells, work: Cells, reflections: Cells, log: Cells, triples: Cells, unwanted: int
) -> tuple[int, int]:
    """Find the singular values; return their shift and the length of the log.

    The arrays are as `leading_triples` makes them. Column j of `triples` gets the j-th largest
    value, the rows of the block at which its two vectors start, and the sign between them.
    """
    links = scratch(2 * len(matrix))
    shift = load(matrix, work, ANY_SHIFT)
    bidiagonalize(work, reflections, links, 0, len(work))
    return shift, values_of(links, log, triples, unwanted)


def _factor_in_stages(
    matrix: Ints, work: Ints, reflections: Ints, log: Ints, triples: Ints, unwanted: int
) -> tuple[int, int]:
    order, links = len(work), np.zeros(2 * len(work), np.int64)
    shift, steps = _load(matrix, work, ANY_SHIFT), max(int(_TOO_LONG) // (4 * work.size), 1)
    for start in range(0, order, steps):
        _bidiagonalize(work, reflections, links, start, min(start + steps, order))
    return shift, _values_of(links, log, triples, unwanted)


def values_of(links: Cells, log: Cells, triples: Cells, unwanted: int) -> int:
    count = diagonalize(links, log, unwanted)
    _pair_nodes(links, triples)
    return count


def _pair_nodes(links: Cells, triples: Cells) -> None:
    """Give each even node the odd one it is linked to, or else the next that has no link."""
    order = len(links) >> 1
    keys, partners, ranking = scratch(order), scratch(order), scratch(order)
    spare = 0
    for i in range(order):
        if links[2 * i] != 0:
            partners[i], keys[i] = i, -abs(links[2 * i])
        elif i > 0 and links[2 * i - 1] != 0:
            partners[i], keys[i] = i - 1, -abs(links[2 * i - 1])
        else:
            while links[2 * spare] != 0 or links[2 * spare + 1] != 0:
                spare += 1
            partners[i] = spare
            spare += 1
    rank_ascending(keys, ranking)
    for j in range(order):
        i = ranking[j]
        triples[0, j], triples[1, j], triples[2, j] = -keys[i], i, order + partners[i]
        triples[3, j] = -1 if keys[i] != 0 and links[i + partners[i]] < 0 else 1


def vectors(
    work: Cells,
    reflections: Cells,
    log: Cells,
    triples: Cells,
    unwanted: int,
    block: Cells,
    start: int,
    stop: int,
) -> None:
    """Fill columns `start` to `stop` of `block`, from what `factor` left and its log's length."""
    short = len(work)
    for first in range(start, stop, TILE):
        width = min(TILE, stop - first)
        tile, sums = scratch((len(block), padded(width))), scratch((2, padded(width)))
        for j in range(width):
            if unwanted != SHORT:
                tile[triples[1, first + j], j] = WORKING_ONE
            if unwanted != LONG:
                tile[triples[2, first + j], j] = WORKING_ONE * triples[3, first + j]
        undo_rotations(tile, log)
        if unwanted != SHORT:
            undo_reflections(tile[:short], reflections, 1, sums)
        if unwanted != LONG:
            undo_reflections(tile[short:], work, 0, sums)
        for i in range(len(block)):
            for j in range(width):
                block[i, first + j] = tile[i, j]


def finish(
    matrix: Cells,
    tall: int,
    offset: int,
    block: Cells,
    values: Cells,
    shift: int,
    sigma: Cells,
    residuals: Cells,
) -> None:
    """Put `block` on the grid under SC-1, and fill `sigma` and `residuals`."""
    short, long = matrix.shape
    round_to_grid(block)
    fix_signs(block, short * tall, short + long * tall, SC1)
    for j in range(len(sigma)):
        sigma[j] = rescale(values[j], -min(shift + offset, 63))
        residuals[j] = _residual(matrix, offset, block, j, sigma[j])


_factor, _vectors, _finish = kernel(factor), kernel(vectors), kernel(finish)
_load, _bidiagonalize, _values_of = kernel(load), kernel(bidiagonalize), kernel(values_of)
_fits_range = kernel(fits_range)


@kernel
def _solve_stack(
    stack: Cells,
    tall: int,
    offsets: Cells,
    log: Cells,
    blocks: Cells,
    sigma: Cells,
    residuals: Cells,
) -> int:
    """Solve the matrices in turn; return how many were done before one overflowed."""
    batch, short, long = stack.shape
    k = sigma.shape[1]
    reflections, triples = scratch((short - 1, short)), scratch((4, short))
    for index in range(batch):
        matrix, block, work = stack[index], blocks[index], scratch((short, padded(long)))
        shift, count = factor(matrix, work, reflections, log, triples, NEITHER)
        offset = offsets[index]
        if k > 0 and not fits_range(triples[0, 0], min(shift + offset, 63)):
            return index
        vectors(work, reflections, log[:count], triples, NEITHER, block, 0, k)
        finish(matrix, tall, offset, block, triples[0], shift, sigma[index], residuals[index])
    return int(batch)


def _residual(matrix: Cells, offset: int, block: Cells, column: int, sigma: int) -> int:
    """The larger of a triple's two residual norms, from entries rounded to 1/256 unit."""
    short, long = matrix.shape
    # Only a matrix of zeros has an offset above the cut and a σ₁ in range.
    up, down = min(max(offset, 0), 63), min(max(-offset, 0), 127)
    left = right = wide(0)
    for i in range(short):
        total = wide(0)
        for j in range(long):
            total += wide_product(matrix[i, j], block[short + j, column])
        entry = round_shift((total << up >> down) - wide_product(sigma, block[i, column]), 24)
        left += wide_product(entry, entry)
    for j in range(long):
        total = wide(0)
        for i in range(short):
            total += wide_product(matrix[i, j], block[i, column])
        entry = round_shift(
            (total << up >> down) - wide_product(sigma, block[short + j, column]), 24
        )
        right += wide_product(entry, entry)
    return (root(left if left > right else right) + 255) >> 8
