"""Exact bounds on scalars."""

import math
from fractions import Fraction

from fxsvd.numbers.field import FRACTION_BITS

UNIT = Fraction(1, 1 << FRACTION_BITS)
# Roots are bounded on the grid of a product of two numbers.
FINE_BITS = 2 * FRACTION_BITS


def ceil_root(value: int) -> int:
    """⌈√value⌉."""
    return math.isqrt(value - 1) + 1 if value else 0


def root_above(value: Fraction | int) -> Fraction:
    """The least multiple of 2^-64 that is at least √value."""
    ceiling = -((-value.numerator << 2 * FINE_BITS) // value.denominator)
    return scaled_down(ceil_root(ceiling), FINE_BITS)


def scaled_down(value: int, bits: int) -> Fraction:
    """value / 2^bits, for `bits` of either sign."""
    return Fraction(value, 1 << bits) if bits >= 0 else Fraction(value << -bits)


def power_of_two(exponent: int) -> Fraction:
    return scaled_down(1, -exponent)


def floor_log2(value: Fraction) -> int:
    """The largest e with 2^e ≤ value, for a positive value."""
    guess = value.numerator.bit_length() - value.denominator.bit_length()
    return guess if power_of_two(guess) <= value else guess - 1
