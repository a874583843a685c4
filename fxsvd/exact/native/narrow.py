"""Dense products with a panel whose later lanes are zero. They give the bits of the wide ones.

The lanes that are free take further entries of the matrix's row. `terms.py` says why each term is
exact, and any of a sum's parts is then an integer below 2^51, so the parts add exactly too.
"""

from functools import partial

import numpy as np

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.floats import (
    ROW_BYTES,
    TILE_ROWS,
    Tile,
    add_bits,
    fma,
    load_pairs,
    load_row,
    load_tile,
    repeat_bits,
    row_of,
    store,
    subtract_bits,
    tile_of,
)
from fxsvd.exact.native.lines import as_int
from fxsvd.exact.native.rounding_mode import map_rounding_to_nearest
from fxsvd.exact.native.terms import FINE_UNIT, fine_term, keep_alive
from fxsvd.exact.panel_interface import FLOAT_BYTES, NARROW_LANES, ORIGIN, PANEL_LANES, Floats
from fxsvd.exact.types import Ints

# A smaller matrix does not repay the look at the lanes.
LEAST_ENTRIES = 1 << 18
PAIR_BYTES = 2 * FLOAT_BYTES


def serves(entries: Floats, x: Floats) -> bool:
    is_large = entries.size >= LEAST_ENTRIES and len(x) >= 2 * TILE_ROWS
    return is_large and not x[0, -1] and _lanes_in_use(x) <= NARROW_LANES


@compile_kernel
def _lanes_in_use(x: Floats) -> int:
    for lane in range(PANEL_LANES, 0, -1):
        for i in range(len(x)):
            if x[i, lane - 1]:
                return lane
    return 0


def fine(entries: Floats, x: Floats, unit: float, wide_cost: float, out: Ints) -> None:
    """Add the fine product to `out`, one lane at a time."""
    vectors = x.T[: _lanes_in_use(x)].copy()
    cost = wide_cost * (len(vectors) + 1) / PANEL_LANES
    map_rounding_to_nearest(
        partial(_fine, entries, vectors, unit, out), len(entries), cost, PANEL_LANES
    )


@compile_kernel
def _fine(entries: Floats, vectors: Floats, unit: float, out: Ints, start: int, stop: int) -> None:
    origin, fine_origin = row_of(ORIGIN * unit), row_of(ORIGIN * unit * FINE_UNIT)
    parts, depth = np.empty((2, PANEL_LANES), np.int64), entries.shape[1] // PANEL_LANES
    for row in range(start, stop):
        own = as_int(entries.ctypes.data) + row * entries.strides[0]
        for lane in range(len(vectors)):
            x = as_int(vectors.ctypes.data) + lane * vectors.strides[0]
            wholes = rests = row_of(0.0)
            for offset in range(0, depth * ROW_BYTES, ROW_BYTES):
                entry, weights = load_row(own + offset), load_row(x + offset)
                whole, rest = fine_term(entry, weights, origin, origin + fine_origin)
                wholes, rests = add_bits(wholes, whole), add_bits(rests, rest)
            spare = as_int(parts.ctypes.data)
            store(spare, subtract_bits(wholes, repeat_bits(depth, origin)))
            store(spare + ROW_BYTES, subtract_bits(rests, repeat_bits(depth, fine_origin)))
            for word in range(2):
                for part in range(PANEL_LANES):
                    out[word, row, lane] += parts[word, part]


def _add_pairs(total: Tile, entries: int, row_step: int, step: int, depth: int, x: int) -> Tile:
    """As `add_terms`, for pairs of entries and an x that is odd already."""
    for t in range(depth):
        odd = tile_of(load_row(x + t * ROW_BYTES))
        total = fma(load_pairs(entries + t * step, row_step), odd, total)
    return total


@compile_kernel
def gram(entries: Floats, x: Floats, scalings: tuple[float, ...], start: int, stop: int) -> Floats:
    """These rows' share of the transpose of `entries` times their product with x, flattened.

    Each lane has two successive entries side by side. A band of PANEL_LANES rows goes forward, and
    back again while it is in cache.
    """
    half, unit, later_half, later_unit = scalings
    pairs, stride, across = len(x) // 2, entries.strides[0], as_int(PAIR_BYTES)
    paired, image = np.empty((pairs, NARROW_LANES, 2)), np.empty((PANEL_LANES, NARROW_LANES, 2))
    totals = np.empty(((pairs + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS, NARROW_LANES, 2))
    for i in range(len(x)):
        for lane in range(NARROW_LANES):
            paired[i >> 1, lane, i & 1] = x[i, lane] + half
    vectors, y = as_int(paired.ctypes.data), as_int(image.ctypes.data)
    sums, origin = as_int(totals.ctypes.data), tile_of(row_of(ORIGIN * unit))
    for pair in range(len(totals)):
        store(sums + pair * ROW_BYTES, row_of(ORIGIN * later_unit))
    for first in range(start, stop, PANEL_LANES):
        band = as_int(entries.ctypes.data) + first * stride
        for row in range(0, PANEL_LANES, TILE_ROWS):
            total = _add_pairs(origin, band + row * stride, stride, across, pairs, vectors)
            store(y + row * ROW_BYTES, (total - origin) * tile_of(row_of(1 / unit)))
        for row in range(PANEL_LANES):
            for lane in range(NARROW_LANES):
                odd = image[row, lane, 0] + image[row, lane, 1] + later_half
                image[row, lane, 0] = image[row, lane, 1] = odd
        for pair in range(0, len(totals), TILE_ROWS):
            # The last tile moves back to end with the row, and so may repeat some pairs.
            place, own = sums + pair * ROW_BYTES, band + min(pair, pairs - TILE_ROWS) * PAIR_BYTES
            store(place, _add_pairs(load_tile(place), own, across, stride, PANEL_LANES, y))
    keep_alive(paired)
    keep_alive(image)
    out = np.zeros(x.size)
    for i in range(len(x)):
        pair = i >> 1 if i >> 1 < len(totals) - TILE_ROWS else (i >> 1) + len(totals) - pairs
        for lane in range(NARROW_LANES):
            out[i * PANEL_LANES + lane] = totals[pair, lane, i & 1] / later_unit - ORIGIN
    return out
