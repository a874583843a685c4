"""The sums and sums of squares of a matrix's columns, in integers, so that order plays no part."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import BigInts, Cells, Ints
from fxsvd.operators.base import CompressedRows
from fxsvd.operators.kept.values import FLOAT64, times_power

Floats = NDArray[np.floating[Any]]

# An entry of up to 53 bits is split in three parts of this many bits or fewer. Every term is then
# below 2^37, so the sums of a column of up to 2^26 rows fit an int64.
PART = 18
_MASK = (1 << PART) - 1
# Two digits of the sum, and five of the sum of squares.
_DIGITS = 7
# With no column scaled up by more than 2^this, a subnormal comes to 0, flushed to zero or not.
LEAST_EXPONENT = -1000
# Rough nanoseconds to look at one entry, and to add it in.
_PEAK_COST, _SUM_COST = 0.3, 1.5


class Moments(NamedTuple):
    """Column j is integers times 2^exponents[j]. These are their sums and sums of squares."""

    rows: int
    sums: BigInts
    squares: BigInts
    exponents: Ints

    @staticmethod
    def of_dense(values: Floats) -> "Moments":
        """Each column is cut, toward zero, to the last place of its largest entry."""
        floats: Any = for_kernel(np.require(values, np.float64, ("C", "A")))
        m, n = floats.shape

        def peaks_of(start: int, stop: int) -> Ints:
            _peak_fields(floats[start:stop].view(np.int64), fields := np.zeros(n, np.int64))
            return fields

        fields = np.max(map_ranges(peaks_of, m, _PEAK_COST * m * n), axis=0)
        exponents = np.maximum(fields - 1 + FLOAT64.least_exponent, LEAST_EXPONENT)
        scales = np.ldexp(1.0, -exponents)

        def digits_of(start: int, stop: int) -> Ints:
            _add_dense(floats[start:stop], scales, digits := np.zeros((_DIGITS, n), np.int64))
            return digits

        return _joined(m, np.sum(map_ranges(digits_of, m, _SUM_COST * m * n), axis=0), exponents)

    @staticmethod
    def of_sparse(entries: CompressedRows, shape: tuple[int, int], exponent: int) -> "Moments":
        """Exactly those of a kept matrix."""
        digits = np.zeros((shape[1], _DIGITS), np.int64)
        _add_sparse(entries.columns, entries.values, digits)
        return _joined(shape[0], digits.T, np.full(shape[1], exponent))

    def means(self) -> Floats:
        """Each is the float nearest the exact quotient."""
        return np.asarray(np.ldexp((self.sums / self.rows).astype(float), self.exponents))

    def spreads(self) -> list[Fraction]:
        """For each column, the sum of its squared distances from its mean."""
        pairs = zip(self._spreads(), self.exponents.tolist(), strict=True)
        return [times_power(spread, 2 * exponent) / self.rows for spread, exponent in pairs]

    def total_spread(self) -> Fraction:
        return self._total(self._spreads()) / self.rows

    def total_square(self) -> Fraction:
        return self._total(self.squares)

    def _spreads(self) -> BigInts:
        spreads: BigInts = self.rows * self.squares - self.sums * self.sums
        return spreads

    def _total(self, squares: BigInts) -> Fraction:
        least = int(self.exponents.min())
        return times_power((squares << 2 * (self.exponents - least)).sum(), 2 * least)


def _joined(rows: int, digits: Ints, exponents: Ints) -> Moments:
    low, high, *squares = digits.astype(object)
    total = squares.pop()
    for digit in reversed(squares):
        total = (total << PART) + digit
    return Moments(rows, (high << PART) + low, total, exponents)


def _terms(value: int) -> tuple[int, int, int, int, int, int, int]:
    low, middle, high = value & _MASK, value >> PART & _MASK, value >> 2 * PART
    cross = 2 * low * high + middle * middle
    return low, value >> PART, low * low, 2 * low * middle, cross, 2 * middle * high, high * high


@kernel
def _peak_fields(words: Cells, fields: Cells) -> None:
    """The largest exponent field in each column of float64s."""
    for i in range(len(words)):
        row = words[i]
        for j in range(len(fields)):
            fields[j] = max(fields[j], row[j] >> 52 & 0x7FF)


@kernel
def _add_dense(floats: Cells, scales: Cells, digits: Cells) -> None:
    d0, d1, d2, d3 = digits[0], digits[1], digits[2], digits[3]
    d4, d5, d6 = digits[4], digits[5], digits[6]
    for i in range(len(floats)):
        row = floats[i]
        for j in range(len(scales)):
            # A product with a power of two is exact unless it underflows, and then it comes to 0.
            t0, t1, t2, t3, t4, t5, t6 = _terms(int(row[j] * scales[j]))
            d0[j] += t0
            d1[j] += t1
            d2[j] += t2
            d3[j] += t3
            d4[j] += t4
            d5[j] += t5
            d6[j] += t6


@kernel
def _add_sparse(columns: Cells, values: Cells, digits: Cells) -> None:
    for at in range(len(values)):
        terms = _terms(values[at])
        for place in range(_DIGITS):
            digits[columns[at], place] += terms[place]
