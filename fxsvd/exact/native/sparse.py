"""Exact products of a sparse matrix and sixteen vectors at a time, from 26-bit limbs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, LIMBS_PER_WORD, join_limbs, limb, limbs_for
from fxsvd.exact.native.tiles import LANES, LOOKAHEAD, add_sparse_row
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, words_for

LONG_LIMB_BITS = 2 * LIMB_BITS
# A product of two limbs is at most 2^50, and up to three pairs of limbs share a position, so the
# sums of this many entries stay below 2^63. Longer rows carry between pieces.
ENTRIES_PER_INT64 = 2048
TILE_ROWS = 32


class Rows(NamedTuple):
    """A matrix in compressed rows, with limbs[limb, entry]. No row's 1-norm exceeds 2^width."""

    starts: Ints
    columns: NDArray[np.int32]
    limbs: NDArray[np.int32]
    width: int


@compile_kernel
def _split_entries(starts: Ints, values: Ints, shift: int, out: NDArray[np.int32]) -> int:
    """Fill `out` with limbs. Returns a bound on any row's 1-norm, in units of the top limb."""
    top = len(out) - 1
    for index in range(len(out)):
        spare = 0 if index == top else 32 - LONG_LIMB_BITS
        for k in range(len(values)):
            out[index, k] = limb(values[k], shift + LONG_LIMB_BITS * index, spare)
    largest = 0
    for row in range(len(starts) - 1):
        norm = 0
        for k in range(starts[row], starts[row + 1]):
            norm += abs(out[top, k]) + min(top, 1)
        largest = max(largest, norm)
    return largest


@compile_kernel
def interleave(vectors: Ints, lane: int, start: int, stop: int, panel: NDArray[np.int32]) -> None:
    """panel[limb, i, lane + c] from vectors[c, i]. Lanes without a vector are left as they are."""
    for first in range(start, stop, 256):
        for index in range(len(panel)):
            spare = 0 if index == len(panel) - 1 else 32 - LONG_LIMB_BITS
            target = panel[index, first : min(first + 256, stop)]
            for c in range(len(vectors)):
                source, own = vectors[c, first:], np.uint64(lane + c)
                if len(panel) == 1:
                    for i in range(len(target)):
                        target[i, own] = source[i]
                else:
                    for i in range(len(target)):
                        target[i, own] = limb(source[i], LONG_LIMB_BITS * index, spare)


def _make_room(sums: Ints, row: int, reached: int) -> None:
    for s in range(0, reached + 1, 2):
        for i in range(row * LANES, (row + 1) * LANES):
            sums[s + 2, i] += sums[s, i] >> LONG_LIMB_BITS
            sums[s, i] &= (1 << LONG_LIMB_BITS) - 1


@compile_kernel
def _gather(
    starts: Ints,
    columns: NDArray[np.int32],
    limbs: NDArray[np.int32],
    panel: NDArray[np.int32],
    start: int,
    stop: int,
    dropped: int,
    out: Ints,
    first_vector: int,
) -> None:
    """out[word, first_vector + c, row] for the rows from `start` to `stop`."""
    words, vectors = len(out), min(LANES, out.shape[1] - first_vector)
    reached = 2 * (len(limbs) + len(panel) - 2)
    positions = max(reached + 2, dropped + LIMBS_PER_WORD * (words - 1)) + 1
    sums = np.zeros((positions, TILE_ROWS * LANES), np.int64)
    for first in range(start, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - first)
        for r in range(height):
            entry, end = starts[first + r], starts[first + r + 1]
            while entry < end:
                count = min(end - entry, ENTRIES_PER_INT64)
                for a in range(len(limbs)):
                    for b in range(len(panel)):
                        add_sparse_row(
                            sums.ctypes.data + 2 * (a + b) * sums.strides[0] + 8 * LANES * r,
                            limbs.ctypes.data + a * limbs.strides[0] + 4 * entry,
                            columns.ctypes.data + 4 * entry,
                            panel.ctypes.data + b * panel.strides[0],
                            count,
                        )
                entry += count
                if entry < end:
                    _make_room(sums, r, reached)
        join_limbs(sums, dropped, words)
        for word in range(words):
            joined = sums[dropped + LIMBS_PER_WORD * word]
            for c in range(vectors):
                target = out[word, first_vector + c, first:]
                for r in range(height):
                    target[r] = joined[np.uint64(r * LANES + c)]
        for s in range(positions):
            for i in range(TILE_ROWS * LANES):
                sums[s, i] = 0


def pack(starts: Ints, columns: Ints, values: Ints, width: int, shift: int) -> Rows:
    """The matrix with entries `values` / 2^shift, rounded, which are at most 2^width in size."""
    limbs = np.empty((limbs_for(width, LONG_LIMB_BITS), len(values)), np.int32)
    norm = _split_entries(starts, values, shift, limbs)
    norm_width = norm.bit_length() + LONG_LIMB_BITS * (len(limbs) - 1)
    padded = np.zeros(len(columns) + LOOKAHEAD, np.int32)
    padded[: len(columns)] = columns
    return Rows(starts, padded, limbs, norm_width)


def product(matrix: Rows, vectors: Ints, width: int, dropped: int = 0) -> Wide:
    """⌊matrix·x / 2^(13·dropped)⌋ for each row x of `vectors`, with entries up to 2^width."""
    (count, depth), height = vectors.shape, len(matrix.starts) - 1
    words = words_for(matrix.width + width - LIMB_BITS * dropped)
    out = np.empty((words, count, height), np.int64)
    panel = aligned((limbs_for(width, LONG_LIMB_BITS), depth, LANES))
    cost = len(panel) * (2 * matrix.limbs.size + 16 * height)

    def multiply(first: int) -> None:
        group = vectors[first : first + LANES]
        map_ranges(lambda start, stop: interleave(group, 0, start, stop, panel), depth, panel.size)
        map_ranges(
            lambda start, stop: _gather(*matrix[:3], panel, start, stop, dropped, out, first),
            height,
            cost,
            TILE_ROWS,
        )

    for first in range(0, count, LANES):
        multiply(first)
    return Wide(out)


def aligned(shape: tuple[int, ...]) -> NDArray[np.int32]:
    """An empty panel whose every line is one cache line."""
    size = math.prod(shape)
    memory = np.empty(size + LANES, np.int32)
    skip = -memory.ctypes.data % (4 * LANES) // 4
    return memory[skip : skip + size].reshape(shape)
