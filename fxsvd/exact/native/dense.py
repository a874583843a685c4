"""Exact dense products from 13-bit limbs, multiplied as int16.

Rows and lanes that only pad a tile hold whatever was in memory. Their sums are never read.
"""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.factor import Factor
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, join_line, limbs_for, positions_for
from fxsvd.exact.native.lines import LANES, LINE_BYTES, as_int, short_lines
from fxsvd.exact.native.packing import Packed, copy_panel, pack_panels, pack_rows
from fxsvd.exact.native.tiles import TILE_ROWS, add_dense_tile
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, carry, words_for

# A limb has magnitude at most 2^12, so 63 pairs of products sum to less than 2^31.
PAIRS_PER_INT32 = 63
# Operands that are used once are packed a slab at a time, to stay in cache.
SLAB = 4 * 2 * PAIRS_PER_INT32
SLAB_PANELS = 8
LIMB_PRODUCTS_PER_NANOSECOND = 60
TILE_BYTES = TILE_ROWS * LINE_BYTES

_NO_SOURCE = np.empty((0, 0), np.int64), False, 0


class Panels(NamedTuple):
    """A right factor, packed."""

    limbs: Packed
    width: int
    shape: tuple[int, ...]


def _add_tile(rows: Packed, row: int, panels: Packed, panel: int, pairs: int, sums: int) -> None:
    for a in range(len(rows)):
        left = rows.ctypes.data + a * rows.strides[0] + row * rows.strides[1]
        for b in range(panels.shape[1]):
            right = panels.ctypes.data + panel * panels.strides[0] + b * panels.strides[1]
            for pair in range(0, pairs, PAIRS_PER_INT32):
                add_dense_tile(
                    sums + (a + b) * TILE_BYTES,
                    left + 4 * pair,
                    rows.strides[1],
                    right + 4 * LANES * pair,
                    min(PAIRS_PER_INT32, pairs - pair),
                )


def _store_tile(
    sums: int, positions: int, dropped: int, row: int, column: int, out: Ints, spare: Ints
) -> None:
    """Write a tile's words into `out`, and clear its sums. Lines that overhang go by `spare`."""
    words, height, length = out.shape
    for r in range(TILE_ROWS):
        whole = row + r < height and column + LANES <= length
        target = out.ctypes.data + (row + r) * out.strides[1] + 8 * column
        place = (target, out.strides[0]) if whole else (as_int(spare.ctypes.data), spare.strides[0])
        join_line(sums + r * LINE_BYTES, TILE_BYTES, positions, dropped, words, *place)
        for word in range(0 if whole or row + r >= height else words):
            for lane in range(length - column):
                out[word, row + r, column + lane] = spare[word, lane]


@compile_kernel
def _multiply(
    rows: Packed,
    panels: Packed,
    right: tuple[Ints, bool, int],
    start: int,
    stop: int,
    dropped: int,
    out: Ints,
) -> None:
    """Columns `start` to `stop`. Unless `right` is empty, `panels` is room to pack it in."""
    values, transposed, shift = right
    positions = positions_for(len(rows) + panels.shape[1] - 2, dropped, len(out))
    sums = np.zeros((positions, TILE_ROWS * LANES), np.int64)
    spare = np.empty((len(out), LANES), np.int64)
    for column in range(start, stop, LANES):
        panel = (column - start) // LANES % len(panels)
        if panel == 0 and values.size:
            depth = values.shape[1 if transposed else 0]
            pack_panels(values, transposed, shift, column, as_int(0), depth, panels)
        for row in range(0, out.shape[1], TILE_ROWS):
            _add_tile(rows, row, panels, panel, panels.shape[2], as_int(sums.ctypes.data))
            _store_tile(as_int(sums.ctypes.data), positions, dropped, row, column, out, spare)


@compile_kernel
def _multiply_deep(
    left: tuple[Ints, bool, int],
    rows: Packed,
    right: tuple[Ints, bool, int],
    panels: Packed,
    start: int,
    stop: int,
    lower: bool,
    out: Ints,
) -> None:
    """The terms from `start` to `stop` of each sum, or of those in tiles on or below the diagonal.

    An empty factor stands for the transpose of the other.
    """
    tiles, zero = rows.shape[1] // TILE_ROWS, as_int(0)
    positions = positions_for(len(rows) + panels.shape[1] - 2, zero, len(out))
    sums = np.zeros((len(panels), tiles, positions, TILE_ROWS * LANES), np.int64)
    spare = np.empty((len(out), LANES), np.int64)
    for first in range(start, stop, SLAB):
        last = min(first + SLAB, stop)
        if left[0].size:
            pack_rows(left[0], left[2], zero, first, last, rows)
        if right[0].size:
            pack_panels(right[0], right[1], right[2], zero, first, last, panels)
        for panel in range(0 if left[0].size and right[0].size else len(panels)):
            copy_panel(rows, panel * LANES, panels, panel, right[0].size > 0)
        for panel in range(len(panels)):
            for tile in range(panel * LANES // TILE_ROWS if lower else 0, tiles):
                at = sums.ctypes.data + panel * sums.strides[0] + tile * sums.strides[1]
                _add_tile(rows, tile * TILE_ROWS, panels, panel, (last - first + 1) // 2, at)
    for panel in range(len(panels)):
        for tile in range(panel * LANES // TILE_ROWS if lower else 0, tiles):
            at = sums.ctypes.data + panel * sums.strides[0] + tile * sums.strides[1]
            _store_tile(at, positions, zero, tile * TILE_ROWS, panel * LANES, out, spare)
    for word in range(len(out) if lower else 0):
        for row in range(out.shape[1]):
            for column in range(row + 1, out.shape[2]):
                out[word, row, column] = 0


def _empty_rows(width: int, height: int, depth: int) -> Packed:
    padded = -(-height // TILE_ROWS) * TILE_ROWS
    return np.empty((limbs_for(width), padded, (depth + 1) // 2), np.int32)


def _empty_panels(width: int, depth: int, length: int) -> Packed:
    shape = -(-length // LANES), limbs_for(width), (depth + 1) // 2
    # Aligning takes a moment, and pays only where the panels leave the first cache.
    return short_lines(*shape) if depth * length > 1 << 14 else np.empty((*shape, LANES), np.int32)


def _source(factor: Factor) -> tuple[Ints, bool, int]:
    return factor.values, factor.transposed, factor.shift


def pack(factor: Factor) -> Panels:
    """A right factor in the form that `product` reads, for use many times."""
    depth, length = factor.shape
    out = _empty_panels(factor.width, depth, length)

    def fill(start: int, stop: int) -> None:
        pack_panels(*_source(factor), start * LANES, 0, depth, out[start:stop])

    map_ranges(fill, len(out), out.size)
    return Panels(out, factor.width, factor.shape)


def product(left: Factor, right: Factor | Panels, dropped: int = 0) -> Wide:
    """⌊left·right / 2^(13·dropped)⌋. `left` is not transposed."""
    (height, depth), length = left.shape, right.shape[1]
    width = left.width + right.width + depth.bit_length() - LIMB_BITS * dropped
    out = np.empty((words_for(width), height, length), np.int64)
    rows = _empty_rows(left.width, height, depth)
    pack_rows(left.values, left.shift, 0, 0, depth, rows)

    def multiply(start: int, stop: int) -> None:
        if isinstance(right, Panels):
            panels, source = right.limbs[start // LANES :], _NO_SOURCE
        else:
            room = min(stop - start, SLAB_PANELS * LANES)
            panels, source = _empty_panels(right.width, depth, room), _source(right)
        _multiply(rows, panels, source, start, stop, dropped, out)

    cost = length * (
        2 * rows.size * limbs_for(right.width) // LIMB_PRODUCTS_PER_NANOSECOND + height
    )
    map_ranges(multiply, length, cost, LANES)
    return Wide(out)


def deep_product(left: Factor, right: Factor, lower: bool = False) -> Wide:
    """left·right for a small result and a long sum, which is what the threads share.

    With `lower`, entries above the diagonal are zero.
    """
    (height, depth), length = left.shape, right.shape[1]
    words = words_for(left.width + right.width + depth.bit_length())
    limb_pairs = limbs_for(left.width) * limbs_for(right.width)
    cost = depth * (height * length * limb_pairs // LIMB_PRODUCTS_PER_NANOSECOND + height + length)
    if left.values is right.values and left[1:] == right.T[1:]:
        sources = (_NO_SOURCE, _source(right)) if left.transposed else (_source(left), _NO_SOURCE)
    else:
        rows = np.ascontiguousarray(left.values.T) if left.transposed else left.values
        sources = (rows, False, left.shift), _source(right)

    def partial_sum(start: int, stop: int) -> Ints:
        out, slab = np.empty((words, height, length), np.int64), min(stop - start, SLAB)
        rows, panels = (
            _empty_rows(left.width, height, slab),
            _empty_panels(right.width, slab, length),
        )
        _multiply_deep(sources[0], rows, sources[1], panels, start, stop, lower, out)
        return out

    total, *others = map_ranges(partial_sum, depth, cost, SLAB)
    for other in others:
        total += other
        carry(total)
    return Wide(total)
