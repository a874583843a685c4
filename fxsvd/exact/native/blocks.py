"""Compiled passes over vectors: rounding to a width, and sums of scaled vectors."""

import numpy as np

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.scalar import bit_length, narrow, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align
from fxsvd.exact.wide import WORD_BITS, Wide, vector_width

MOST_TERMS = 4
SHORT_PRECISION = 30


def _round_vector(words: Ints, j: int, exponent: int, bits: int) -> int:
    """Round vector j of `words` to `bits` bits, into its lowest word. Returns its exponent."""
    (width, nonzero), lowest = vector_width(words, j), words[0, j]
    # Rounding is ⌊(⌊x / 2^(shift−1)⌋ + 1) / 2⌋. The words are disjoint fields of x, so each can be
    # shifted alone, and what wraps past 64 bits cancels, since the result fits.
    shift = width - bits
    for w in range(len(words)):
        move, last = WORD_BITS * w - (shift - 1), int(w == len(words) - 1)
        up, down = min(max(move, 0), 63), min(max(-move, 0), 63)
        word, keep = words[w, j], -int(move < 64)
        if w == 0:
            for i in range(len(lowest)):
                lowest[i] = (((lowest[i] << up) >> down) + last) >> last
        else:
            for i in range(len(lowest)):
                lowest[i] = (lowest[i] + (((word[i] & keep) << up) >> down) + last) >> last
    return exponent + shift if nonzero else ZERO_EXPONENT


@compile_kernel
def _normalize(words: Ints, exponents: Ints, bits: int, start: int, stop: int) -> None:
    for j in range(start, stop):
        exponents[j] = _round_vector(words, j, exponents[j], bits)


def normalize(exact: Wide, exponents: Ints, bits: int) -> tuple[Ints, Ints]:
    """See `BlockPrimitives.normalize`. This one works in place and so uses `exact` up."""
    words, exponents = exact.words, exponents.copy()
    map_ranges(
        lambda a, b: _normalize(words, exponents, bits, a, b), len(exponents), words.size / 2
    )
    return words[0] if len(words) == 1 else words[0].copy(), exponents


def as_int32(value: int) -> int:
    """A value that fits 32 bits, said so that the compiler picks a 32-bit multiply."""
    return np.int64(np.int32(value))  # type: ignore[return-value]


def _round_halves(low: Ints, high: Ints, exponent: int, bits: int, out: Ints) -> int:
    """`_round_vector` for 128-bit integers held as two 64-bit halves."""
    low_mask = high_mask = nonzero = 0
    for i in range(len(out)):
        low_mask |= low[i] ^ (high[i] >> 63)
        high_mask |= high[i] ^ (high[i] >> 63)
        nonzero |= low[i] | high[i]
    width = 64 + bit_length(high_mask) if high_mask else bit_length(low_mask)
    move = width - bits - 1
    low_up, low_down = max(-move, 0), min(max(move, 0), 63)
    high_up, high_down = min(max(64 - move, 0), 63), max(move - 64, 0)
    keep_low, keep_high = -int(move < 64), -int(move > 0)
    for i in range(len(out)):
        below = np.int64(np.uint64((low[i] & keep_low) << low_up) >> np.uint64(low_down))
        out[i] = (below + (((high[i] & keep_high) << high_up) >> high_down) + 1) >> 1
    return exponent + width - bits if nonzero else ZERO_EXPONENT


@compile_kernel
def _combine(
    terms: tuple[Ints, Ints, Ints, Ints],
    mantissas: Ints,
    exponents: Ints,
    precision: int,
    bits: int,
    out: Ints,
    out_exponents: Ints,
    start: int,
    stop: int,
) -> None:
    short = precision <= SHORT_PRECISION
    weights = np.zeros(MOST_TERMS, np.int64)
    words = np.empty((2, 1, 0 if short else out.shape[2]), np.int64)
    for j in range(start, stop):
        exponent = align(mantissas[j], exponents[j], precision, weights)
        a, b, c, d = weights[0], weights[1], weights[2], weights[3]
        w, x, y, z, target = terms[0][j], terms[1][j], terms[2][j], terms[3][j], out[0, j]
        if short:
            # Four products of 2^30 by 2^30 stay within 2^62.
            for i in range(len(target)):
                first = as_int32(a) * as_int32(w[i]) + as_int32(b) * as_int32(x[i])
                target[i] = first + as_int32(c) * as_int32(y[i]) + as_int32(d) * as_int32(z[i])
            out_exponents[j] = _round_vector(out, j, exponent, bits)
            continue
        # Four products of 2^60 by 2^61 stay within 2^123.
        low, high = words[0, 0], words[1, 0]
        for i in range(len(target)):
            total = wide_product(a, w[i]) + wide_product(b, x[i])
            if c | d:
                total += wide_product(c, y[i]) + wide_product(d, z[i])
            low[i], high[i] = narrow(total), narrow(total >> 64)
        out_exponents[j] = _round_halves(low, high, exponent, bits, target)


def combine(
    terms: list[Ints], mantissas: Ints, exponents: Ints, precision: int, bits: int
) -> tuple[Ints, Ints]:
    """See `BlockPrimitives.combine`."""
    count, length = terms[0].shape
    out, out_exponents = np.empty((1, count, length), np.int64), np.empty(count, np.int64)
    padded = (*terms, *terms[:1] * (MOST_TERMS - len(terms)))

    def task(start: int, stop: int) -> None:
        _combine(padded, mantissas, exponents, precision, bits, out, out_exponents, start, stop)  # type: ignore[arg-type]

    map_ranges(task, count, out.size * (1 if precision <= SHORT_PRECISION else 2))
    return out[0], out_exponents


@compile_kernel
def _statistics(rows: Ints, counts: Ints, masks: Ints) -> None:
    for i in range(len(rows)):
        row, count = rows[i], 0
        for j in range(len(row)):
            masks[j] |= abs(row[j])
            count += row[j] != 0
        counts[i] = count


def statistics(rows: Ints) -> tuple[Ints, Ints]:
    """Each row's count of nonzero entries, and each column's magnitudes joined by bitwise or."""
    counts = np.empty(len(rows), np.int64)

    def task(start: int, stop: int) -> Ints:
        masks = np.zeros(rows.shape[1], np.int64)
        _statistics(rows[start:stop], counts[start:stop], masks)
        return masks

    return counts, np.bitwise_or.reduce(map_ranges(task, len(rows), rows.size / 2))
