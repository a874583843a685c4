"""Kernels on up to sixteen narrow vectors laid side by side, with one cache line for each entry.

A sparse product reads whole lines, so a run of products and sums is fastest if it never leaves
this layout. Each operation writes exact int64 sums and notes their size, and then rounds them.
"""

from typing import Any

import numpy as np

from fxsvd.exact.interface import Multiplier
from fxsvd.exact.native.blocks import MOST_TERMS, SHORT_PRECISION
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.lines import (
    LANES,
    LINE_BYTES,
    SHORT_LINE_BYTES,
    Line,
    as_int,
    line_of,
    load,
    load_short,
    short_lines,
    store,
    store_short,
)
from fxsvd.exact.native.multipliers import SparseMultiplier
from fxsvd.exact.native.sparse import ENTRIES_PER_INT64, Rows, Shorts, interleaved, row_sum
from fxsvd.exact.scalar import bit_length
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align

__all__ = ["LANES", "MOST_BITS", "combine", "laid_out", "product", "separate"]

MOST_BITS = 25


def _keep(total: Line, out: int, seen: int) -> None:
    # x ^ 2x is zero only if x is, and its top bit is just above the highest that is not a sign.
    store(out, total)
    store(seen, load(seen) | (total ^ (total << 1)))


@compile_kernel
def _gather(
    starts: Ints,
    columns: Shorts,
    values: Shorts,
    lines: Shorts,
    dropped: int,
    start: int,
    stop: int,
    out: Ints,
    seen: Ints,
) -> None:
    """Rows `start` to `stop` of the product, floored by 2^dropped."""
    factors, indices, panel = (
        as_int(values.ctypes.data),
        as_int(columns.ctypes.data),
        as_int(lines.ctypes.data),
    )
    for row in range(np.uint64(start), np.uint64(stop)):
        entry, end = starts[row], starts[row + np.uint64(1)]
        last = min(entry + ENTRIES_PER_INT64, end) if dropped else end
        total = row_sum(factors, indices, panel, entry, last)
        if dropped:
            low, total = total & ((1 << dropped) - 1), total >> dropped
            for first in range(last, end, ENTRIES_PER_INT64):
                low += row_sum(factors, indices, panel, first, min(first + ENTRIES_PER_INT64, end))
                low, total = low & ((1 << dropped) - 1), total + (low >> dropped)
        _keep(total, out.ctypes.data + LINE_BYTES * row, seen.ctypes.data)


@compile_kernel
def _weights(mantissas: Ints, exponents: Ints, out: Shorts, common: Ints) -> None:
    row = np.zeros(MOST_TERMS, np.int64)
    for j in range(len(mantissas)):
        common[j] = align(mantissas[j], exponents[j], SHORT_PRECISION, row)
        for t in range(MOST_TERMS):
            out[t, LANES - len(mantissas) + j] = row[t]


@compile_kernel
def _combine(
    terms: tuple[Shorts, Shorts, Shorts, Shorts],
    weights: Shorts,
    start: int,
    stop: int,
    out: Ints,
    seen: Ints,
) -> None:
    sources = terms[0].ctypes.data, terms[1].ctypes.data, terms[2].ctypes.data, terms[3].ctypes.data
    for entry in range(start, stop):
        total = line_of(0)
        for t in range(MOST_TERMS):
            weight = load_short(weights.ctypes.data + SHORT_LINE_BYTES * t)
            total += weight * load_short(sources[t] + SHORT_LINE_BYTES * entry)
        _keep(total, out.ctypes.data + LINE_BYTES * entry, seen.ctypes.data)


@compile_kernel
def _round(sums: Ints, seen: Ints, start: int, stop: int, out: Shorts, shifts: Ints) -> None:
    for lane in range(LANES):
        shifts[lane] = bit_length(seen[lane]) - 1 - MOST_BITS
    # Each sum is raised until its sign is the top bit, so that one fixed shift then suits all.
    ups = (load(shifts.ctypes.data) * -1 + (63 - MOST_BITS)) & 63
    for entry in range(start, stop):
        halves = load(sums.ctypes.data + LINE_BYTES * entry) << ups >> (62 - MOST_BITS)
        store_short(out.ctypes.data + SHORT_LINE_BYTES * entry, (halves + 1) >> 1)


@compile_kernel
def _separate(lines: Shorts, first_lane: int, start: int, stop: int, out: Ints) -> None:
    for first in range(start, stop, 128):
        for j in range(len(out)):
            for i in range(np.uint64(first), np.uint64(min(first + 128, stop))):
                out[j, i] = lines[i, np.uint64(first_lane + j)]


def _rounded(
    kernel: Any, arguments: tuple[Any, ...], length: int, cost: int
) -> tuple[Shorts, Ints]:
    """A kernel's sums at MOST_BITS, and the shift that took each lane there."""
    sums, out = np.empty((length, LANES), np.int64), short_lines(length)

    def add_up(start: int, stop: int) -> Ints:
        seen = np.zeros(LANES, np.int64)
        kernel(*arguments, start, stop, sums, seen)
        return seen

    seen, shifts = np.bitwise_or.reduce(map_ranges(add_up, length, cost)), np.empty(LANES, np.int64)
    # Every thread writes the same shifts.
    map_ranges(lambda a, b: _round(sums, seen, a, b, out, shifts), length, 5 * length)
    return out, np.where(seen, shifts, ZERO_EXPONENT)


def laid_out(vectors: Ints) -> Shorts:
    """The rows of `vectors` as the last lanes."""
    lines: Shorts = interleaved(vectors, MOST_BITS)[0]
    return lines


def product(matrix: Multiplier, lines: Shorts) -> tuple[Shorts, Ints, int] | None:
    """The rounded product, each lane's shift, and the low bits that were floored away before it."""
    return _product(matrix.rows, lines) if isinstance(matrix, SparseMultiplier) else None


def _product(matrix: Rows, lines: Shorts) -> tuple[Shorts, Ints, int]:
    height, dropped = len(matrix.starts) - 1, max(matrix.width + MOST_BITS - 61, 0)
    arguments = *matrix[:2], matrix.limbs[0], lines, dropped
    return *_rounded(_gather, arguments, height, 2 * matrix.limbs.size + 8 * height), dropped


def combine(terms: list[Shorts], mantissas: Ints, exponents: Ints) -> tuple[Shorts, Ints, Ints]:
    """The rounded sum, each lane's shift, and the vectors' exponents before that shift."""
    weights, common = np.zeros((MOST_TERMS, LANES), np.int32), np.empty(len(mantissas), np.int64)
    _weights(mantissas, exponents, weights, common)
    padded, length = (*terms, *terms[:1] * (MOST_TERMS - len(terms))), len(terms[0])
    return *_rounded(_combine, (padded, weights), length, 10 * length), common


def separate(lines: Shorts, first: int, out: Ints) -> None:
    """Fill the rows of `out` with the vectors from lane `first`."""
    map_ranges(lambda a, b: _separate(lines, first, a, b, out), len(lines), out.size / 2)
