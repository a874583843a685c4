"""Matrices of exact binary fractions of any width, and operators applied to them."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from fxsvd.errors import FxTypeError
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.products import width_of
from fxsvd.exact.scalar import narrow, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import BigInts, Cells, Ints
from fxsvd.exact.wide import WORD_BITS, WORD_MASK, Wide
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import Product, Scaled, Sum
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.stored import EXACT_FROM, StoredMatrix
from fxsvd.verification.rational import scaled_down

# `Dyadic.floor` stops here in either direction.
SATURATED = 1 << 62
# Rows that stay in the cache while they are transposed, or read once for each pair of words.
TILE_ROWS = 1024


@dataclass(frozen=True)
class Dyadic:
    """The matrix Σ words[w]·2^(52·w) / 2^bits, with words as in `Wide`.

    Results keep each column together in memory, as the products do, so chains transpose nothing.
    """

    words: Ints
    bits: int

    @staticmethod
    def of(block: Ints, bits: int = 0) -> "Dyadic":
        return Dyadic(block[None], bits)

    @property
    def T(self) -> "Dyadic":
        return Dyadic(self.words.mT, self.bits)

    def numerators(self) -> BigInts:
        return Wide(self.words).to_ints()

    def width(self) -> int:
        """A number of bits that holds the magnitude of every numerator."""
        return WORD_BITS * (len(self.words) - 1) + (peak(self.words[-1]) + 1).bit_length()

    def peak(self) -> Fraction:
        """The largest magnitude."""
        ends = (_extreme(_flat(self.words), pick) for pick in (np.max, np.min))
        return scaled_down(max(map(abs, ends)) if self.words.size else 0, self.bits)

    def floor(self, exponent: int) -> Ints:
        """⌊self / 2^exponent⌋, cut to ±`SATURATED`."""
        source = self if exponent + self.bits >= 0 else combine([(1, self)], -exponent)
        words, shift = _flat(source.words), exponent + source.bits
        lowest = min(shift // WORD_BITS, len(words) - 1)
        rest = min(shift - WORD_BITS * lowest, 100)
        out = np.empty(words.shape[1], np.int64)
        map_ranges(lambda i, j: _floor(words, lowest, rest, out, i, j), len(out), 2 * words.size)
        return out.reshape(self.words.shape[:0:-1]).T


def peak(block: Ints) -> int:
    """The largest magnitude in `block`."""
    return max(int(block.max(initial=0)), -int(block.min(initial=0)))


def by_columns(array: Ints) -> Ints:
    """`array` with its last two axes exchanged, ready for a kernel. Copied only if need be."""
    turned = array.mT
    length = array.shape[-2]
    if turned.flags.c_contiguous:
        return for_kernel(turned)
    out = np.empty(turned.shape, np.int64)

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, TILE_ROWS):
            out[..., first : first + TILE_ROWS] = turned[..., first : first + TILE_ROWS]

    map_ranges(copy, length, 2 * out.size, TILE_ROWS)
    return out


def combine(terms: list[tuple[int, Dyadic]], least_bits: int = 0) -> Dyadic:
    """Σ factor·matrix, exactly, with at least `least_bits` fractional bits."""
    bits = max(least_bits, *(term.bits for _, term in terms))
    aligned = [(factor << (bits - term.bits), term) for factor, term in terms]
    bound = sum(abs(factor) << term.width() for factor, term in aligned)
    rows, columns = terms[0][1].words.shape[1:]
    total = np.zeros((bound.bit_length() // WORD_BITS + 1, columns * rows), np.int64)
    for factor, term in aligned:
        _add_multiple(total, _flat(term.words), factor)
    return Dyadic(total.reshape(len(total), columns, rows).mT, bits)


def factor_of(matrix: Scaled) -> tuple[int, int]:
    """The integers a and b, of any size, for which the factor is a·2^b."""
    return matrix.dyadic


def exponents(matrix: Operator) -> list[int]:
    """The exponent of each stored matrix in an operator, from left to right."""
    if isinstance(matrix, Product | Sum):
        return exponents(matrix.left) + exponents(matrix.right)
    if isinstance(matrix, Scaled):
        return exponents(matrix.operand)
    assert isinstance(matrix, StoredMatrix)
    return [matrix.exponent]


def require_exact(matrix: Operator) -> None:
    """Refuse an operator, such as a callback, that has any part with no exact product."""
    if isinstance(matrix, Product | Sum):
        require_exact(matrix.left)
        require_exact(matrix.right)
    elif isinstance(matrix, Scaled):
        require_exact(matrix.operand)
    elif not isinstance(matrix, StoredMatrix):
        raise FxTypeError(
            f"a {type(matrix).__name__} has no exact product to check against; pass a dense or "
            "sparse matrix, or an operator composed of them"
        )


def times(matrix: Operator, block: Dyadic) -> Dyadic:
    """matrix·block with no rounding at all, for a matrix that passes `require_exact`."""
    if isinstance(matrix, Product):
        return times(matrix.left, times(matrix.right, block))
    if isinstance(matrix, Sum):
        return combine([(1, times(matrix.left, block)), (1, times(matrix.right, block))])
    if isinstance(matrix, Scaled):
        numerator, exponent = factor_of(matrix)
        multiple = combine([(numerator, times(matrix.operand, block))])
        return Dyadic(multiple.words, multiple.bits - exponent)
    assert isinstance(matrix, StoredMatrix)
    return _stored_times(matrix, block)


def product(left: Dyadic, right: Dyadic) -> Dyadic:
    """left·right, exactly."""
    words = [DenseMatrix(word, WORD_BITS * w - left.bits) for w, word in enumerate(left.words)]
    return combine([(1, times(word, right)) for word in words])


def _stored_times(matrix: StoredMatrix, block: Dyadic) -> Dyadic:
    # This is `exact_times` without its two transpositions, or the bits that are zero throughout.
    multiplier, exponent = matrix.multiplier(EXACT_FROM)
    words, bits = by_columns(block.words), block.bits - exponent
    parts = [Dyadic(multiplier.product(x, width_of(x)).words.mT, bits) for x in words]
    if len(parts) == 1:
        return parts[0]
    return combine([(1 << (WORD_BITS * w), part) for w, part in enumerate(parts)])


def _flat(words: Ints) -> Ints:
    return by_columns(words).reshape(len(words), words[0].size)


def _extreme(words: Ints, pick: Callable[[Ints], Any]) -> int:
    """The greatest or least of the integers whose words are the columns of `words`."""
    value = 0
    while len(words):
        word = pick(words[-1])
        value, words = (value << WORD_BITS) + int(word), words[:-1, words[-1] == word]
    return value


def _add_multiple(total: Ints, source: Ints, factor: int) -> None:
    sign, size = (1 if factor > 0 else -1), abs(factor)
    places = range(-(-size.bit_length() // WORD_BITS))
    digits = [(place, sign * (size >> (WORD_BITS * place) & WORD_MASK)) for place in places]

    def add(start: int, stop: int) -> None:
        for place, digit in digits:
            if digit:
                _add_product(total, source, digit, place, start, stop)

    map_ranges(add, total.shape[1], 2 * total.size)


@kernel
def _add_product(
    total: Cells, source: Cells, digit: int, place: int, start: int, stop: int
) -> None:
    # A word times a digit is below 2^115, and the caller has left room in the top word.
    top = len(total) - 1
    for i in range(start, stop):
        carry = wide(0)
        for w in range(place, top + 1):
            carry += wide(total[w, i])
            if w - place < len(source):
                carry += wide_product(source[w - place, i], digit)
            above = carry >> WORD_BITS if w < top else wide(0)
            total[w, i] = narrow(carry - (above << WORD_BITS))
            carry = above


@kernel
def _floor(words: Cells, lowest: int, shift: int, out: Cells, start: int, stop: int) -> None:
    # Each later word multiplies the value by 2^52 and the shift takes back less than that, so a
    # value that saturates on the way stays saturated.
    limit = wide(SATURATED)
    for i in range(start, stop):
        value = wide(0)
        for w in range(len(words) - 1, lowest - 1, -1):
            value = (_clamp(value, limit << 1) << WORD_BITS) + wide(words[w, i])
        out[i] = narrow(_clamp(value >> shift, limit))


def _clamp(value: int, limit: int) -> int:
    if value > limit:
        return limit
    return -limit if value < -limit else value
