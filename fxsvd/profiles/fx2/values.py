"""Values on their way to the grid, which must neither overflow nor lose them (specs/fx2.md)."""

import math
from fractions import Fraction

from fxsvd.errors import FxPrecisionError
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import range_error
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import WORKING_PRECISION
from fxsvd.operators.kept.values import times_power

# The grid may cost σ₁ one part in this many. Half a unit is within that from SAFE_UNITS up.
LOSS_PARTS, SAFE_UNITS = 100, 51
LARGEST_SIGMA = "the largest singular value"


def values_on_grid(
    matrix: Operator, values: list[int], norm: int, exponent: int, name: str = LARGEST_SIGMA
) -> list[int]:
    """Values in multiples of 2^exponent, as the matrix's norm is, in units with ties upward."""
    size, largest = lg(norm, exponent), max(map(abs, values))
    matrix.check_cancellation(size)
    # What is no more than an operator's own roundings may well be zero.
    if matrix.noise - WORKING_PRECISION < size < (8 - FRACTION_BITS) * BIT:
        check_loss(times_power(largest, exponent), times_power(norm, exponent), name)
    units = [scaled(value, exponent + FRACTION_BITS + 1) + 1 >> 1 for value in values]
    if (most := max(map(abs, units))) > LIMIT:
        excess = (most // (LIMIT + 1)).bit_length()
        raise range_error(name, f"multiply the matrix by 2**-{excess}")
    return units


def check_loss(value: Fraction, norm: Fraction, name: str = LARGEST_SIGMA) -> None:
    """Refuse a value that the grid would move by over 1% of the matrix's norm."""
    units, whole = value * (1 << FRACTION_BITS), norm * (1 << FRACTION_BITS)
    if LOSS_PARTS * (loss := abs(math.floor(units + Fraction(1, 2)) - units)) > whole:
        bits = whole_bits(lg(norm.numerator) - lg(norm.denominator))
        raise FxPrecisionError(
            f"{name} is about 2**{bits}, and the grid of 2**-32 would lose "
            f"{math.ceil(100 * loss / whole)}% of it; multiply the matrix by 2**{-bits}"
        )
