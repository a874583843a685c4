"""Values on their way to the grid, which must neither overflow nor lose them (specs/fx2.md)."""

import math
from fractions import Fraction

from fxsvd.errors import FxOverflowError, FxPrecisionError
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
    matrix.check_cancellation(lg(norm, exponent))
    check_kept(max(map(abs, values)), norm, exponent, matrix.noise, name)
    units = [scaled(value, exponent + FRACTION_BITS + 1) + 1 >> 1 for value in values]
    if (most := max(map(abs, units))) > LIMIT:
        raise too_large(name, most)
    return units


def too_large(name: str, units: int) -> FxOverflowError:
    """The error for a value past the range, with the factor that brings it within."""
    excess = (units // (LIMIT + 1)).bit_length()
    return range_error(name, f"multiply the matrix by 2**-{excess}")


def check_kept(value: int, norm: int, exponent: int, noise: int, name: str) -> None:
    """`check_loss` for multiples of 2^exponent, from an operator with this noise."""
    # What is no more than an operator's own roundings may well be zero.
    if noise - WORKING_PRECISION < lg(norm, exponent) < (8 - FRACTION_BITS) * BIT:
        check_loss(times_power(value, exponent), times_power(norm, exponent), name)


def check_loss(value: Fraction, norm: Fraction, name: str = LARGEST_SIGMA) -> None:
    """Refuse a value that the grid would move by over 1% of the matrix's norm."""
    units, whole = value * (1 << FRACTION_BITS), norm * (1 << FRACTION_BITS)
    if LOSS_PARTS * (loss := abs(math.floor(units + Fraction(1, 2)) - units)) > whole:
        bits = whole_bits(lg(norm.numerator) - lg(norm.denominator))
        raise FxPrecisionError(
            f"{name} is about 2**{bits}, and the grid of 2**-32 would lose "
            f"{math.ceil(100 * loss / whole)}% of it; multiply the matrix by 2**{-bits}"
        )
