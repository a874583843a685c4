"""Kernels on up to sixteen narrow vectors laid side by side, with one cache line for each entry.

A sparse product reads whole lines, so a run of products and sums is fastest if it never leaves
this layout. Each operation writes exact int64 sums, and `rounded` then brings them to a width.
"""

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.native.blocks import MOST_TERMS, SHORT_PRECISION, as_int32
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.sparse import ENTRIES_PER_INT64, Rows, aligned
from fxsvd.exact.native.tiles import LANES, add_sparse_row
from fxsvd.exact.scalar import bit_length
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align

Lines = NDArray[np.int32]

MOST_BITS = 25
# Loops run over tiles of this many entries, with each lane's constant repeated along them.
TILE = 16 * LANES


def _note(sums: Ints, seen: Ints) -> None:
    """Join the magnitudes of a tile's sums into seen[0], and the sums themselves into seen[1]."""
    for i in range(len(sums)):
        seen[0, i] |= sums[i] ^ (sums[i] >> 63)
        seen[1, i] |= sums[i]


@compile_kernel
def _gather(
    starts: Ints,
    columns: Lines,
    values: Lines,
    lines: Lines,
    dropped: int,
    start: int,
    stop: int,
    out: Ints,
    seen: Ints,
) -> None:
    """Rows `start` to `stop` of the product, floored by 2^dropped."""
    piece, low = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    for first in range(start, stop, TILE // LANES):
        last = min(first + TILE // LANES, stop)
        sums = out[first * LANES : last * LANES]
        for i in range(len(sums)):
            sums[i] = 0
        for row in range(first, last):
            entry, end, at = starts[row], starts[row + 1], (row - first) * LANES
            while entry < end:
                count = min(end - entry, ENTRIES_PER_INT64)
                target = piece.ctypes.data if dropped else sums.ctypes.data + 8 * at
                entries = values.ctypes.data + 4 * entry, columns.ctypes.data + 4 * entry
                add_sparse_row(target, entries[0], entries[1], lines.ctypes.data, count)
                entry += count
                for c in range(LANES if dropped else 0):
                    total, piece[c] = piece[c] + low[c], 0
                    sums[at + c] += total >> dropped
                    low[c] = total & ((1 << dropped) - 1) if entry < end else 0
        _note(sums, seen)


@compile_kernel
def _weights(mantissas: Ints, exponents: Ints, first: int, out: Ints, common: Ints) -> None:
    aligned_row = np.zeros(MOST_TERMS, np.int64)
    for j in range(len(mantissas)):
        common[j] = align(mantissas[j], exponents[j], SHORT_PRECISION, aligned_row)
        for t in range(MOST_TERMS):
            for i in range(first + j, TILE, LANES):
                out[t, i] = aligned_row[t]


@compile_kernel
def _combine(
    terms: tuple[Lines, Lines, Lines, Lines],
    weights: Ints,
    start: int,
    stop: int,
    out: Ints,
    seen: Ints,
) -> None:
    a, b, c, d = weights[0], weights[1], weights[2], weights[3]
    for first in range(start * LANES, stop * LANES, TILE):
        sums = out[first : min(first + TILE, stop * LANES)]
        w, x, y, z = terms[0][first:], terms[1][first:], terms[2][first:], terms[3][first:]
        for i in range(len(sums)):
            pair = as_int32(a[i]) * w[i] + as_int32(b[i]) * x[i]
            sums[i] = pair + as_int32(c[i]) * y[i] + as_int32(d[i]) * z[i]
        _note(sums, seen)


@compile_kernel
def _shifts(seen: Ints, bits: int, out: Ints) -> None:
    for lane in range(LANES):
        magnitudes = nonzero = 0
        for part in range(len(seen)):
            for i in range(lane, TILE, LANES):
                magnitudes |= seen[part, 0, i]
                nonzero |= seen[part, 1, i]
        out[lane] = bit_length(magnitudes) - bits if nonzero else ZERO_EXPONENT


@compile_kernel
def _round(sums: Ints, shifts: Ints, start: int, stop: int, out: Lines) -> None:
    # Each sum is raised until its sign is the top bit, so that one fixed shift then suits all.
    ups = np.empty(TILE, np.int64)
    for i in range(TILE):
        ups[i] = min(63 - MOST_BITS - shifts[i % LANES], 63)
    for first in range(start * LANES, stop * LANES, TILE):
        source, target = sums[first:], out[first : min(first + TILE, stop * LANES)]
        for i in range(len(target)):
            top = np.int32(np.uint64(source[i] << (ups[i] & 63)) >> np.uint64(32))
            target[i] = np.int32((top >> np.int32(30 - MOST_BITS)) + np.int32(1)) >> np.int32(1)


@compile_kernel
def _separate(lines: Lines, first_lane: int, start: int, stop: int, out: Ints) -> None:
    for first in range(start, stop, 128):
        for j in range(len(out)):
            source, target = lines[first * LANES + first_lane + j :], out[j, first : min(first + 128, stop)]
            for i in range(len(target)):
                target[i] = source[np.uint64(i * LANES)]


def _rounded(sums: Ints, seen: list[Ints]) -> tuple[Lines, Ints]:
    """The lines at MOST_BITS, and the shift that took each lane there."""
    shifts, out = np.empty(LANES, np.int64), aligned(sums.shape)
    _shifts(np.array(seen), MOST_BITS, shifts)
    map_ranges(lambda a, b: _round(sums, shifts, a, b, out), len(out) // LANES, len(out) / 3)
    return out, shifts


def product(matrix: Rows, lines: Lines) -> tuple[Lines, Ints, int]:
    """The rounded product, each lane's shift, and the low bits that were floored away before it."""
    height, dropped = len(matrix.starts) - 1, max(matrix.width + MOST_BITS - 62, 0)
    sums = np.empty(height * LANES, np.int64)

    def task(start: int, stop: int) -> Ints:
        seen = np.zeros((2, TILE), np.int64)
        _gather(*matrix[:2], matrix.limbs[0], lines, dropped, start, stop, sums, seen)
        return seen

    return *_rounded(sums, map_ranges(task, height, 2 * matrix.limbs.size + 8 * height)), dropped


def combine(
    terms: list[Lines], mantissas: Ints, exponents: Ints, first: int
) -> tuple[Lines, Ints, Ints]:
    """The rounded sum, each lane's shift, and the exponents of the vectors from lane `first`."""
    weights, common = np.zeros((MOST_TERMS, TILE), np.int64), np.empty(len(mantissas), np.int64)
    _weights(mantissas, exponents, first, weights, common)
    sums, padded = np.empty(len(terms[0]), np.int64), (*terms, *terms[:1] * (MOST_TERMS - len(terms)))

    def task(start: int, stop: int) -> Ints:
        seen = np.zeros((2, TILE), np.int64)
        _combine(padded, weights, start, stop, sums, seen)  # type: ignore[arg-type]
        return seen

    return *_rounded(sums, map_ranges(task, len(sums) // LANES, len(sums) * 0.7)), common


def separated(lines: Lines, first: int, count: int) -> Ints:
    """The `count` vectors from lane `first`, one to a row."""
    out = np.empty((count, len(lines) // LANES), np.int64)
    map_ranges(lambda a, b: _separate(lines, first, a, b, out), out.shape[1], out.size)
    return out
