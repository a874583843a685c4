"""Exact products of a sparse matrix and sixteen vectors at a time, from 26-bit limbs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, cut_for, join_line, limb, limbs_for, positions_for
from fxsvd.exact.native.lines import (
    LANES,
    SHORT_LINE_BYTES,
    Line,
    as_int,
    line_of,
    load,
    load_index,
    load_short,
    prefetch,
    repeat_short,
    short_lines,
    store,
)
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, words_for

Shorts = NDArray[np.int32]

LONG_LIMB_BITS = 2 * LIMB_BITS
# A product of two limbs is at most 2^50, and up to three pairs of limbs share a position, so the
# sums of this many entries stay below 2^63. Longer rows carry between pieces.
ENTRIES_PER_INT64 = 2048
TILE_ROWS = 32
# Short rows end unpredictably, so the processor does not fetch later lines by itself.
LOOKAHEAD = 16


class Rows(NamedTuple):
    """A matrix in compressed rows, with limbs[limb, entry]. No row's 1-norm exceeds 2^width."""

    starts: Ints
    columns: Shorts
    """With LOOKAHEAD zeros after the last."""
    limbs: Shorts
    width: int


@compile_kernel
def _split_entries(starts: Ints, values: Ints, shift: int, out: Shorts) -> int:
    """Fill `out` with limbs. Returns a bound on any row's 1-norm, in units of the top limb."""
    top = len(out) - 1
    for index in range(len(out)):
        cut = cut_for(index, len(out), shift, LONG_LIMB_BITS)
        for k in range(len(values)):
            out[index, k] = limb(values[k], cut)
    largest = 0
    for row in range(len(starts) - 1):
        norm = 0
        for k in range(starts[row], starts[row + 1]):
            norm += abs(out[top, k]) + min(top, 1)
        largest = max(largest, norm)
    return largest


@compile_kernel
def _interleave(vectors: Ints, start: int, stop: int, panel: Shorts) -> None:
    for first in range(start, stop, 256):
        for index in range(len(panel)):
            cut = cut_for(index, len(panel), as_int(0), LONG_LIMB_BITS)
            for j in range(len(vectors)):
                lane = np.uint64(LANES - len(vectors) + j)
                for i in range(np.uint64(first), np.uint64(min(first + 256, stop))):
                    panel[index, i, lane] = limb(vectors[j, i], cut)


def interleaved(vectors: Ints, width: int) -> Shorts:
    """panel[limb, entry, lane] with the vectors in the last lanes. The others hold anything."""
    panel = short_lines(limbs_for(width, LONG_LIMB_BITS), vectors.shape[1])
    map_ranges(lambda a, b: _interleave(vectors, a, b, panel), vectors.shape[1], panel.size)
    return panel


def row_sum(values: int, columns: int, panel: int, start: int, stop: int) -> Line:
    """Σ values[k]·panel[columns[k]] for k from `start` to `stop`. The arrays are addresses."""
    total = line_of(0)
    for k in range(start, stop):
        prefetch(panel + SHORT_LINE_BYTES * load_index(columns + 4 * (k + LOOKAHEAD)))
        line = load_short(panel + SHORT_LINE_BYTES * load_index(columns + 4 * k))
        total += repeat_short(values + 4 * k) * line
    return total


@compile_kernel
def _gather(
    starts: Ints,
    columns: Shorts,
    limbs: Shorts,
    panel: Shorts,
    start: int,
    stop: int,
    dropped: int,
    first_vector: int,
    out: Ints,
) -> None:
    """out[word, first_vector + j, row] for the rows from `start` to `stop`."""
    words, vectors = len(out), min(LANES, out.shape[1] - first_vector)
    reached = 2 * (len(limbs) + len(panel) - 2)
    room = np.zeros((positions_for(reached + 2, dropped, words), LANES), np.int64)
    tile = np.empty((words, TILE_ROWS, LANES), np.int64)
    sums, step = as_int(room.ctypes.data), room.strides[0]
    for first in range(start, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - first)
        for r in range(height):
            entry, end = starts[first + r], starts[first + r + 1]
            while entry < end:
                last = min(entry + ENTRIES_PER_INT64, end)
                for b in range(len(panel)):
                    for a in range(len(limbs)):
                        values = limbs.ctypes.data + a * limbs.strides[0]
                        lines, at = (
                            panel.ctypes.data + b * panel.strides[0],
                            sums + 2 * (a + b) * step,
                        )
                        store(
                            at,
                            load(at)
                            + row_sum(values, as_int(columns.ctypes.data), lines, entry, last),
                        )
                for at in range(sums, sums + (reached + 1) * step if last < end else 0, 2 * step):
                    store(at + 2 * step, load(at + 2 * step) + (load(at) >> LONG_LIMB_BITS))
                    store(at, load(at) & ((1 << LONG_LIMB_BITS) - 1))
                entry = last
            target = tile.ctypes.data + r * tile.strides[1]
            join_line(sums, step, len(room), dropped, words, target, tile.strides[0])
        for word in range(words):
            for j in range(vectors):
                vector, lane = np.uint64(first_vector + j), np.uint64(LANES - vectors + j)
                for r in range(height):
                    out[word, vector, np.uint64(first + r)] = tile[word, r, lane]


def pack(starts: Ints, columns: Ints, values: Ints, width: int, shift: int) -> Rows:
    """The matrix with entries `values` / 2^shift, rounded, which are at most 2^width in size."""
    limbs = np.empty((limbs_for(width, LONG_LIMB_BITS), len(values)), np.int32)
    norm = _split_entries(starts, values, shift, limbs)
    padded = np.zeros(len(columns) + LOOKAHEAD, np.int32)
    padded[: len(columns)] = columns
    return Rows(starts, padded, limbs, norm.bit_length() + LONG_LIMB_BITS * (len(limbs) - 1))


def product(matrix: Rows, vectors: Ints, width: int, dropped: int = 0) -> Wide:
    """⌊matrix·x / 2^(13·dropped)⌋ for each row x of `vectors`, with entries up to 2^width."""
    height, words = len(matrix.starts) - 1, words_for(matrix.width + width - LIMB_BITS * dropped)
    out = np.empty((words, len(vectors), height), np.int64)

    def multiply(first: int) -> None:
        panel = interleaved(vectors[first : first + LANES], width)
        cost = len(panel) * (2 * matrix.limbs.size + 16 * height)
        map_ranges(
            lambda a, b: _gather(*matrix[:3], panel, a, b, dropped, first, out),
            height,
            cost,
            TILE_ROWS,
        )

    for first in range(0, len(vectors), LANES):
        multiply(first)
    return Wide(out)
