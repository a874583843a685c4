"""Exact dense products from 13-bit limbs, multiplied as int16."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.factor import Factor
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, LIMBS_PER_WORD, join_limbs, limb, limbs_for
from fxsvd.exact.native.tiles import LANES, TILE_ROWS, add_dense_tile
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, carry, words_for

# A limb has magnitude at most 2^12, so 63 pairs of products sum to less than 2^31.
PAIRS_PER_INT32 = 63
SPARE = 32 - LIMB_BITS
# Operands that are used once are packed a slab at a time, to stay in cache.
SLAB = 8 * 2 * PAIRS_PER_INT32
SLAB_COLUMNS = 16 * LANES
LIMB_PRODUCTS_PER_NANOSECOND = 60


class Panels(NamedTuple):
    """A right factor, packed: limbs[panel, limb, pair, lane] holds two rows' int16 limbs."""

    limbs: NDArray[np.int32]
    width: int
    shape: tuple[int, ...]


@compile_kernel
def _pack_rows(values: Ints, shift: int, start: int, stop: int, out: NDArray[np.int16]) -> None:
    for index in range(len(out)):
        position = shift + LIMB_BITS * index
        spare = 0 if index == len(out) - 1 else SPARE
        for row in range(len(values)):
            source, target = values[row, start:stop], out[index, row]
            for k in range(len(source)):
                target[k] = limb(source[k], position, spare)


@compile_kernel
def _pack_panels(
    values: Ints, shift: int, first: int, depth: int, start: int, out: NDArray[np.int32]
) -> None:
    """Pack `depth` rows from `first`, and the columns from `start` that `out` has room for."""
    count = out.shape[1]
    line = np.zeros(len(out) * LANES, np.int32)
    for pair in range(out.shape[2]):
        # An odd last row is paired with itself, and meets a zero in the left factor.
        even = values[first + 2 * pair, start : start + len(line)]
        odd = values[first + min(2 * pair + 1, depth - 1), start : start + len(line)]
        for index in range(count):
            position = shift + LIMB_BITS * index
            spare = 0 if index == count - 1 else SPARE
            for j in range(len(even)):
                low, high = limb(even[j], position, spare), limb(odd[j], position, spare)
                line[j] = (low & 0xFFFF) | (high << 16)
            for panel in range(len(out)):
                for lane in range(LANES):
                    out[panel, index, pair, lane] = line[np.uint64(panel * LANES + lane)]


@compile_kernel
def _interleave(pairs: NDArray[np.int32], out: NDArray[np.int32]) -> None:
    """Pack panels from pairs[limb, column, pair], the packed rows of the factor's transpose."""
    for panel in range(len(out)):
        for index in range(out.shape[1]):
            source = pairs[index, panel * LANES : (panel + 1) * LANES]
            for pair in range(out.shape[2]):
                for lane in range(LANES):
                    out[panel, index, pair, lane] = source[lane, pair]


@compile_kernel
def _multiply(
    rows: NDArray[np.int16],
    panels: NDArray[np.int32],
    start: int,
    dropped: int,
    lower: bool,
    out: Ints,
) -> None:
    """Write the product's words into `out` from column `start`, or its lower triangle alone."""
    words, height, length = out.shape
    left_limbs, right_limbs, pairs = len(rows), panels.shape[1], panels.shape[2]
    positions = max(left_limbs + right_limbs - 1, dropped + LIMBS_PER_WORD * (words - 1) + 1)
    sums = np.zeros((positions, TILE_ROWS * LANES), np.int64)
    for panel in range(len(panels)):
        column = start + panel * LANES
        for row in range(column // TILE_ROWS * TILE_ROWS if lower else 0, height, TILE_ROWS):
            for a in range(left_limbs):
                left = rows.ctypes.data + a * rows.strides[0] + row * rows.strides[1]
                for b in range(right_limbs):
                    right = panels.ctypes.data + panel * panels.strides[0] + b * panels.strides[1]
                    for pair in range(0, pairs, PAIRS_PER_INT32):
                        add_dense_tile(
                            sums.ctypes.data + (a + b) * sums.strides[0],
                            left + 4 * pair,
                            rows.strides[1],
                            right + 4 * LANES * pair,
                            min(PAIRS_PER_INT32, pairs - pair),
                        )
            join_limbs(sums, dropped, words)
            for word in range(words):
                for r in range(min(TILE_ROWS, height - row)):
                    for lane in range(
                        min(LANES, (row + r + 1 if lower else length) - column, length - column)
                    ):
                        value = sums[np.uint64(dropped + LIMBS_PER_WORD * word), r * LANES + lane]
                        out[word, np.uint64(row + r), np.uint64(column + lane)] = value
            for s in range(positions):
                for i in range(TILE_ROWS * LANES):
                    sums[s, i] = 0


def _rows(factor: Factor, values: Ints, start: int, stop: int, pad: int) -> NDArray[np.int16]:
    height, depth = -(-len(values) // pad) * pad, (stop - start + 1) // 2 * 2
    out = np.zeros((limbs_for(factor.width), height, depth), np.int16)
    _pack_rows(values, factor.shift, start, stop, out)
    return out


def _empty_panels(factor: Factor, depth: int, length: int) -> NDArray[np.int32]:
    shape = -(-length // LANES), limbs_for(factor.width), (depth + 1) // 2, LANES
    return np.empty(shape, np.int32)


def _fill_panels(factor: Factor, first: int, last: int, start: int, out: NDArray[np.int32]) -> None:
    if factor.transposed:
        columns = factor.values[start : start + LANES * len(out)]
        _interleave(_rows(factor, columns, first, last, LANES).view(np.int32), out)
    else:
        _pack_panels(factor.values, factor.shift, first, last - first, start, out)


def pack(factor: Factor) -> Panels:
    """A right factor in the form that `product` reads, for use many times."""
    depth, length = factor.shape
    out = _empty_panels(factor, depth, length)

    def fill(start: int, stop: int) -> None:
        step = 4 if factor.transposed else 16
        for panel in range(start, stop, step):
            _fill_panels(factor, 0, depth, panel * LANES, out[panel : min(panel + step, stop)])

    map_ranges(fill, len(out), out.size)
    return Panels(out, factor.width, factor.shape)


def product(left: Factor, right: Factor | Panels, dropped: int = 0) -> Wide:
    """⌊left·right / 2^(13·dropped)⌋. `left` is not transposed."""
    (height, depth), length = left.values.shape, right.shape[1]
    width = left.width + right.width + depth.bit_length() - LIMB_BITS * dropped
    limb_pairs = limbs_for(left.width) * limbs_for(right.width)
    cost = height * depth * length * limb_pairs // LIMB_PRODUCTS_PER_NANOSECOND
    out = np.empty((words_for(width), height, length), np.int64)
    rows = _rows(left, left.values, 0, depth, TILE_ROWS)

    def multiply(start: int, stop: int) -> None:
        if isinstance(right, Panels):
            panels = right.limbs[start // LANES : -(-stop // LANES)]
            _multiply(rows, panels, start, dropped, False, out)
            return
        for column in range(start, stop, SLAB_COLUMNS):
            panels = _empty_panels(right, depth, min(SLAB_COLUMNS, stop - column))
            _fill_panels(right, 0, depth, column, panels)
            _multiply(rows, panels, column, dropped, False, out)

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

    def partial_sum(start: int, stop: int) -> Ints:
        total = np.zeros((words, height, length), np.int64)
        part = np.zeros_like(total) if stop - start > SLAB else total
        for first in range(start, stop, SLAB):
            last = min(first + SLAB, stop)
            panels = _empty_panels(right, last - first, length)
            _fill_panels(right, first, last, 0, panels)
            _multiply(_left_slab(left, first, last), panels, 0, 0, lower, part)
            if part is not total:
                _add_words(total, part)
        return total

    total, *others = map_ranges(partial_sum, depth, cost, SLAB)
    for other in others:
        _add_words(total, other)
    return Wide(total)


def _left_slab(left: Factor, first: int, last: int) -> NDArray[np.int16]:
    if left.transposed:
        return _rows(
            left, np.ascontiguousarray(left.values[first:last].T), 0, last - first, TILE_ROWS
        )
    return _rows(left, left.values, first, last, TILE_ROWS)


def _add_words(total: Ints, part: Ints) -> None:
    """Add in place, where the top word is known to have room."""
    total += part
    carry(total)
