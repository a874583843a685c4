"""Arithmetic on one scaled integer at a time: the definition that `Fx` and every kernel follow."""

import math

from fxsvd.errors import FxValueError, FxZeroDivisionError
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.numbers.messages import decimal_text, result_overflow


def nearest(numerator: int, denominator: int) -> int:
    """The integer nearest the quotient, with ties away from zero."""
    magnitude = (2 * abs(numerator) + abs(denominator)) // (2 * abs(denominator))
    return magnitude if (numerator < 0) == (denominator < 0) else -magnitude


def add(a: int, b: int) -> int:
    return _checked(a + b, a, "+", b)


def subtract(a: int, b: int) -> int:
    return _checked(a - b, a, "-", b)


def multiply(a: int, b: int) -> int:
    return _checked(nearest(a * b, ONE), a, "*", b)


def divide(a: int, b: int) -> int:
    if b == 0:
        raise FxZeroDivisionError(
            f"{decimal_text(a)} / 0 is undefined; leave out zero divisors, "
            "and scale up any below 2**-33, which round to zero"
        )
    return _checked(nearest(a << FRACTION_BITS, b), a, "/", b)


def sqrt(a: int) -> int:
    if a < 0:
        raise FxValueError(
            f"{decimal_text(a)} is negative and has no square root; clip it to 0 or take abs first"
        )
    return math.isqrt(a << FRACTION_BITS)


def _checked(result: int, a: int, symbol: str, b: int) -> int:
    if abs(result) > LIMIT:
        raise result_overflow(f"{decimal_text(a)} {symbol} {decimal_text(b)}", result)
    return result
