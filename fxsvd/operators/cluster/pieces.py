"""One worker's entries of a block, with their rounding left pending.

How far a vector is shifted as it is rounded depends on its widest entry, which may lie in any
part. But rounding by s places is ⌊(⌊x / 2^(s−1)⌋ + 1) / 2⌋, and floors compose. So each worker
floors its exact entries to *halves* of the last place that they alone would have. Whoever reads
them floors them further, to the greatest such place in any part, and only then rounds.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import narrow, scratch, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.weights import align
from fxsvd.exact.wide import WORD_BITS, WORD_MASK, Wide, vector_width

NO_PLACE = -(2**60)
"""The last place of entries that are all zero."""

Halves = NDArray[np.signedinteger[Any]]


class Piece(NamedTuple):
    halves: Halves
    places: Ints
    """The exponent of each vector's last place, if this part were all of it."""


Share = tuple[Piece, range, Ints]
"""A piece, which of its vectors are meant, and how much further each is to be floored."""


def _kind(bits: int) -> type[np.signedinteger[Any]]:
    """The least type for halves, which reach 2^(bits + 1) and then gain 1. It is what travels."""
    return np.int16 if bits < 14 else np.int32 if bits < 30 else np.int64


def piece_of(ints: Ints, bits: int) -> Piece:
    """Entries that are rounded already."""
    return Piece(ints.astype(_kind(bits)) << 1, np.zeros(len(ints), np.int64))


def joined(shares: list[Share]) -> Piece:
    """The vectors of several shares of one part, in a piece that needs no further flooring."""
    halves = np.concatenate([_halves(share, 0, len(share[1])) for share in shares])
    return Piece(halves, np.zeros(len(halves), np.int64))


def _halves(share: Share, start: int, stop: int) -> Halves:
    (halves, _), vectors, further = share
    shifts = np.minimum(further[start:stop], 8 * halves.itemsize - 1).astype(halves.dtype)
    return halves[vectors.start + start : vectors.start + stop] >> shifts[:, None]


def rounded(*shares: Share) -> Ints:
    """The finished entries of consecutive parts, side by side."""
    ends = np.cumsum([share[0][0].shape[1] for share in shares]).tolist()
    out = np.empty((len(shares[0][1]), ends[-1]), np.int64)
    step = max((1 << 16) // ends[0], 1)  # so that the temporaries stay in cache

    def task(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            last = min(first + step, stop)
            for share, end in zip(shares, ends, strict=True):
                halves = _halves(share, first, last)
                halves += 1
                np.right_shift(halves, 1, out=out[first:last, end - halves.shape[1] : end])

    map_ranges(task, len(out), out.size)
    return out


def floored(exact: Wide, bits: int) -> Piece:
    """Exact entries on their way to `bits`."""
    words = exact.words
    piece = _empty_piece(words.shape[1:], bits)
    map_ranges(lambda a, b: _floor(words, bits, a, b, *piece), words.shape[1], words.size)
    return piece


def combined(
    terms: list[Ints], mantissas: Ints, exponents: Ints, precision: int, bits: int
) -> Piece:
    """The sum that `Block.combined` rounds, on its way to `bits`."""
    piece = _empty_piece(terms[0].shape, bits)
    w, x, y, z = (terms + 3 * terms[:1])[:4]

    def task(start: int, stop: int) -> None:
        _combine(w, x, y, z, mantissas, exponents, precision, bits, start, stop, *piece)

    map_ranges(task, len(w), 2 * w.size)
    return piece


def _empty_piece(shape: tuple[int, ...], bits: int) -> Piece:
    return Piece(np.zeros(shape, _kind(bits)), np.zeros(shape[0], np.int64))


def _floor_vector(words: Cells, j: int, bits: int, sums: Cells, out: Cells) -> int:
    """Put the halves of vector j of `words` in `out`, by way of `sums`. Returns the last place."""
    # ~x is not negative where x is, so its words are disjoint fields that can be shifted alone.
    (width, nonzero), top = vector_width(words, j), words[len(words) - 1, j]
    shift = width - bits - 1
    for w in range(len(words)):
        word, field = words[w, j], WORD_MASK if w < len(words) - 1 else -1
        move, earlier = WORD_BITS * w - max(shift, 0), -1 if w else 0
        up, down = min(max(move, 0), 63), min(max(-move, 0), 63)
        for i in range(len(word)):
            sums[i] = sums[i] & earlier | ((word[i] ^ (top[i] >> 63)) & field) << up >> down
    up = max(-shift, 0)
    for i in range(len(out)):
        out[i] = (sums[i] ^ (top[i] >> 63)) << up
    return shift + 1 if nonzero else NO_PLACE


@kernel
def _floor(words: Cells, bits: int, start: int, stop: int, out: Cells, places: Cells) -> None:
    sums = scratch(words.shape[2])
    for j in range(start, stop):
        places[j] = _floor_vector(words, j, bits, sums, out[j])


@kernel
def _combine(
    w: Cells,
    x: Cells,
    y: Cells,
    z: Cells,
    mantissas: Cells,
    exponents: Cells,
    precision: int,
    bits: int,
    start: int,
    stop: int,
    out: Cells,
    places: Cells,
) -> None:
    # Four products of 2^30 by 2^30 fit one word, and four of 2^60 by 2^61 fit three.
    short, length = precision <= 30, w.shape[1]
    words, sums, weights = scratch((1 if short else 3, 1, length)), scratch(length), scratch(4)
    for j in range(start, stop):
        exponent = align(mantissas[j], exponents[j], precision, weights)
        a, b, c, d = weights[0], weights[1], weights[2], weights[3]
        for i in range(length if short else 0):
            words[0, 0, i] = a * w[j, i] + b * x[j, i] + c * y[j, i] + d * z[j, i]
        for i in range(0 if short else length):
            total = wide_product(a, w[j, i]) + wide_product(b, x[j, i])
            total += wide_product(c, y[j, i]) + wide_product(d, z[j, i])
            top = narrow(total >> 2 * WORD_BITS)
            total -= wide(top) << 2 * WORD_BITS
            middle = narrow(total >> WORD_BITS)
            words[0, 0, i] = narrow(total - (wide(middle) << WORD_BITS))
            words[1, 0, i], words[2, 0, i] = middle, top
        place = _floor_vector(words, 0, bits, sums, out[j])
        places[j] = place if place == NO_PLACE else place + exponent
