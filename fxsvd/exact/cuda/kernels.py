"""The CUDA kernels, as plain Python that numba either compiles or simulates.

Arrays are flat. Each kernel's first argument is its count of *tasks*, which the threads take in
turn, so any grid gives the same result. Eight consecutive tasks are the lanes of one row: they read
a panel's row as one 64-byte piece, and share each entry of the matrix.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from fxsvd.exact.cuda.terms import fine_term, fma, made_odd, nearest
from fxsvd.exact.panel_interface import ORIGIN, PANEL_BITS, PANEL_LANES, Floats
from fxsvd.exact.types import Ints

# A task keeps the sums of this many rows in registers, so that one read of x serves them all.
TILE_ROWS = PANEL_LANES
TILE_SIZE = TILE_ROWS * PANEL_LANES
# A sparse task takes this many consecutive entries, whichever rows they are in.
RUN_ENTRIES = 64
# A square is added up in this many digits of this many bits. One row adds less than 2^28 to each.
SQUARE_DIGITS, SQUARE_DIGIT_BITS = 4, 26
SQUARE_MASK = (1 << SQUARE_DIGIT_BITS) - 1
# The terms of `inner` and `combine` have Scaling(PANEL_BITS, 0).
BASIS_HALF, BASIS_SCALE = 0.5, 2.0**-PANEL_BITS


class Walk(NamedTuple):
    """Where the factors of a dense product lie, and how its sums are shared out.

    Term t of row r of a tile is entries[tile·tile_step + r·row_step + t·step] times
    x[panel·panel_step + t·x_step + lane]. The sums are an array [panel, tile, r, lane].
    """

    tiles: int
    tile_step: int
    row_step: int
    step: int
    panels: int
    panel_step: int
    x_step: int
    depth: int
    """The terms in each sum."""
    slices: int = 1
    """So many tasks share each sum. Slice s takes the terms s, s + slices, and so on."""
    lower: int = 0
    """If it is 1, a panel's product with the tiles before its own is left at zero."""


def place_of(task: int, walk: Walk) -> tuple[int, int, int, int]:
    """A task's panel, tile, slice and lane. Neighbouring tasks get neighbouring entries."""
    group, lane = task // PANEL_LANES, task % PANEL_LANES
    if walk.tile_step < walk.step:
        rest = group // walk.tiles
        return rest % walk.panels, group % walk.tiles, rest // walk.panels, lane
    rest = group // walk.slices
    return rest % walk.panels, rest // walk.panels, group % walk.slices, lane


def dense(
    tasks: int, walk: Walk, entries: Floats, x: Floats, half: float, scale: float, out: Floats
) -> None:
    """Add a dense product to `out`. The walk makes it plain, transposed, Gram or inner."""
    totals = cuda.local.array(TILE_ROWS, np.float64)
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        panel, tile, first, lane = place_of(task, walk)
        if walk.lower and tile < panel:
            continue
        for r in range(TILE_ROWS):
            totals[r] = ORIGIN
        for t in range(first, walk.depth, walk.slices):
            odd = made_odd(x[panel * walk.panel_step + t * walk.x_step + lane], half, scale)
            at = tile * walk.tile_step + t * walk.step
            for r in range(TILE_ROWS):
                totals[r] = fma(entries[at + r * walk.row_step], odd, totals[r])
        place = (panel * walk.tiles + tile) * TILE_SIZE + lane
        for r in range(TILE_ROWS):
            cuda.atomic.add(out, place + r * PANEL_LANES, totals[r] - ORIGIN)


def dense_fine(
    tasks: int, walk: Walk, entries: Floats, x: Floats, scale: float, wholes: Ints, rests: Ints
) -> None:
    """Add the fine product with one panel to its two words."""
    own_wholes = cuda.local.array(TILE_ROWS, np.int64)
    own_rests = cuda.local.array(TILE_ROWS, np.int64)
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        _, tile, first, lane = place_of(task, walk)
        for r in range(TILE_ROWS):
            own_wholes[r] = own_rests[r] = 0
        for t in range(first, walk.depth, walk.slices):
            scaled, at = x[t * walk.x_step + lane] * scale, tile * walk.tile_step + t * walk.step
            for r in range(TILE_ROWS):
                whole, rest = fine_term(entries[at + r * walk.row_step], scaled)
                own_wholes[r] += whole
                own_rests[r] += rest
        for r in range(TILE_ROWS):
            place = tile * TILE_SIZE + r * PANEL_LANES + lane
            cuda.atomic.add(wholes, place, own_wholes[r])
            cuda.atomic.add(rests, place, own_rests[r])


def row_holding(starts: Ints, at: int, low: int) -> int:
    """The row of entry `at`. It is `low` or later, and most often `low` itself."""
    high = low if starts[low + 1] > at else len(starts) - 2
    while low < high:
        middle = low + high >> 1
        if starts[middle + 1] > at:
            high = middle
        else:
            low = middle + 1
    return low


def sparse(
    tasks: int,
    starts: Ints,
    columns: NDArray[np.uint32],
    values: Floats,
    x: Floats,
    half: float,
    scale: float,
    out: Floats,
) -> None:
    """Add a sparse product to `out`. Tasks have equal runs, however uneven the rows are."""
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        first, lane = task // PANEL_LANES * RUN_ENTRIES, task % PANEL_LANES
        row, total = row_holding(starts, first, 0), ORIGIN
        for at in range(first, min(first + RUN_ENTRIES, len(values))):
            if at == starts[row + 1]:
                cuda.atomic.add(out, row * PANEL_LANES + lane, total - ORIGIN)
                row, total = row_holding(starts, at, row + 1), ORIGIN
            odd = made_odd(x[columns[at] * PANEL_LANES + lane], half, scale)
            total = fma(values[at], odd, total)
        cuda.atomic.add(out, row * PANEL_LANES + lane, total - ORIGIN)


def sparse_fine(
    tasks: int,
    starts: Ints,
    columns: NDArray[np.uint32],
    values: Floats,
    x: Floats,
    scale: float,
    wholes: Ints,
    rests: Ints,
) -> None:
    """Add a fine sparse product to its two words, by the same runs."""
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        first, lane = task // PANEL_LANES * RUN_ENTRIES, task % PANEL_LANES
        row, own_wholes, own_rests = row_holding(starts, first, 0), 0, 0
        for at in range(first, min(first + RUN_ENTRIES, len(values))):
            if at == starts[row + 1]:
                cuda.atomic.add(wholes, row * PANEL_LANES + lane, own_wholes)
                cuda.atomic.add(rests, row * PANEL_LANES + lane, own_rests)
                row, own_wholes, own_rests = row_holding(starts, at, row + 1), 0, 0
            whole, rest = fine_term(values[at], x[columns[at] * PANEL_LANES + lane] * scale)
            own_wholes += whole
            own_rests += rest
        cuda.atomic.add(wholes, row * PANEL_LANES + lane, own_wholes)
        cuda.atomic.add(rests, row * PANEL_LANES + lane, own_rests)


def combine(
    tasks: int, rows: int, basis: Floats, coefficients: Floats, onto: Floats, out: Floats
) -> None:
    """out[q] = onto[q] + basis·coefficients[q]. `out` may be `onto`, but no part of the basis.

    A task's rows are far apart, so that neighbouring tasks read neighbouring rows.
    """
    totals = cuda.local.array(TILE_ROWS, np.float64)
    size = rows * PANEL_LANES
    apart, vectors = size // TILE_ROWS, len(basis) // rows
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        q, lane = task // apart, task % PANEL_LANES
        row_start = task % apart - lane
        place = q * size + row_start + lane
        for r in range(TILE_ROWS):
            totals[r] = ORIGIN + onto[place + r * apart]
        for i in range(vectors):
            weight = coefficients[(q * vectors + i) * PANEL_LANES + lane]
            odd = made_odd(weight, BASIS_HALF, BASIS_SCALE)
            at = i // PANEL_LANES * size + row_start + i % PANEL_LANES
            for r in range(TILE_ROWS):
                totals[r] = fma(basis[at + r * apart], odd, totals[r])
        for r in range(TILE_ROWS):
            out[place + r * apart] = totals[r] - ORIGIN


def scale_lanes(tasks: int, x: Floats, weights: tuple[float, ...], out: Floats) -> None:
    """Each lane times its weight, rounded. `out` may be x."""
    for at in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        out[at] = nearest(x[at], weights[at % PANEL_LANES])


def add_weighted(tasks: int, x: Floats, weight: float, out: Floats) -> None:
    for at in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        out[at] += nearest(x[at], weight)


def squares(tasks: int, rows: int, slices: int, panels: Floats, digits: Ints) -> None:
    """Add each lane's squares to digits[panel, digit, lane], in integers and with no carries."""
    for task in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        group, lane = task // PANEL_LANES, task % PANEL_LANES
        panel, first, second, third, fourth = group // slices, 0, 0, 0, 0
        for row in range(group % slices, rows, slices):
            size = abs(int(panels[(panel * rows + row) * PANEL_LANES + lane]))
            high, low = size >> SQUARE_DIGIT_BITS, size & SQUARE_MASK
            lows, mixed, highs = low * low, 2 * high * low, high * high
            first += lows & SQUARE_MASK
            second += (lows >> SQUARE_DIGIT_BITS) + (mixed & SQUARE_MASK)
            third += (mixed >> SQUARE_DIGIT_BITS) + (highs & SQUARE_MASK)
            fourth += highs >> SQUARE_DIGIT_BITS
        place = panel * SQUARE_DIGITS * PANEL_LANES + lane
        for digit, total in enumerate((first, second, third, fourth)):
            cuda.atomic.add(digits, place + digit * PANEL_LANES, total)


def clear(tasks: int, out: Floats) -> None:
    for at in range(cuda.grid(1), tasks, cuda.gridsize(1)):
        out[at] = 0.0
