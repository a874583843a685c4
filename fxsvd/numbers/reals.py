"""The exact meaning of one number that a caller gives, and its place on the grid."""

import math
import numbers
from decimal import ROUND_DOWN, Context, Decimal, InvalidOperation
from fractions import Fraction

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.numbers.messages import overflow, shown
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.numbers.units import nearest

REAL_TYPES = (int, float, Decimal, np.floating, np.bool_, numbers.Rational)

# The farthest from the point that a decimal's digits may lie, where its exact value is needed.
MAX_DECIMAL_PLACES = 10_000

# Every tie has 33 decimal places and rounds away from zero, so later places change nothing.
_LAST_PLACE = Decimal(f"1e-{FRACTION_BITS + 1}")
_TRUNCATING = Context(80, ROUND_DOWN, Emin=-999, Emax=999, traps=[InvalidOperation])
_FAR_OUTSIDE = 40


def scaled_of(value: object) -> int:
    """The scaled integer nearest `value`."""
    scaled = rounded(value)
    if abs(scaled) > LIMIT:
        raise overflow(shown(value), scale_for(binary_exponent(value), 1))
    return scaled


def rounded(value: object) -> int:
    """`scaled_of` with no check; a value outside the range gives some integer outside it."""
    if isinstance(value, str | Decimal):
        value = _finite_decimal(value)
        if value and value.adjusted() >= _FAR_OUTSIDE:
            return -2 * LIMIT if value < 0 else 2 * LIMIT
        numerator, denominator = _TRUNCATING.quantize(value, _LAST_PLACE).as_integer_ratio()
    else:
        numerator, denominator = exact_ratio(value)
    return nearest(numerator << FRACTION_BITS, denominator)


def comparable(value: object) -> int | float:
    """`value` on the grid, for comparison: it may be outside the range, infinite or NaN."""
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return float(value)
    if isinstance(value, Decimal) and not value.is_finite():
        return math.nan if value.is_nan() else float(value)
    return rounded(value)


def exact_ratio(value: object) -> tuple[int, int]:
    """`value` as a numerator and a positive denominator."""
    if isinstance(value, int | Fraction):
        return value.as_integer_ratio()
    if isinstance(value, float | np.floating):
        try:
            return value.as_integer_ratio()
        except (ValueError, OverflowError):
            raise _not_finite(value) from None
    if isinstance(value, OnGrid) and getattr(value.scaled, "ndim", 0) == 0:
        return int(value.scaled), ONE
    if isinstance(value, str | Decimal):
        return _decimal_ratio(_finite_decimal(value))
    if isinstance(value, np.bool_):
        return int(value), 1
    if isinstance(value, numbers.Rational) and not isinstance(value, np.timedelta64):
        return int(value.numerator), int(value.denominator)
    if isinstance(value, complex | np.complexfloating):
        raise FxTypeError(f"{value} is complex; pass its real part or its magnitude")
    raise FxTypeError(
        f"a value of type {type(value).__name__} is not a real number; "
        "pass an int, float, Fraction, Decimal, decimal string or Fx"
    )


def binary_exponent(value: object) -> int | None:
    """The least e with |value| < 2^e, or None for zero.

    For a decimal too far from 1 to expand, e may be up to 5 more than the least.
    """
    if isinstance(value, str | Decimal):
        value = _finite_decimal(value)
        if value and abs(value.adjusted()) > MAX_DECIMAL_PLACES // 2:
            return (value.adjusted() + 1) * 3321928094887362347870319 // 10**24 + 2  # log₂ 10
    numerator, denominator = exact_ratio(value)
    if numerator == 0:
        return None
    guess = numerator.bit_length() - denominator.bit_length()
    return guess + (abs(numerator) << max(-guess, 0) >= denominator << max(guess, 0))


def scale_for(exponent: int | None, count: int) -> int:
    """The power of two that takes the norm of `count` values below 2^exponent to under 2^30."""
    return 0 if exponent is None else 30 - ((count - 1).bit_length() + 1) // 2 - exponent


def _finite_decimal(value: str | Decimal) -> Decimal:
    try:
        number = Decimal(value, _TRUNCATING)
    except InvalidOperation:
        raise FxValueError(
            f"{shown(value)} is not a decimal number; write one like '-1.25' or '3e-7'"
        ) from None
    if not number.is_finite():
        raise _not_finite(value)
    return number


def _decimal_ratio(value: Decimal) -> tuple[int, int]:
    if not value:
        return 0, 1
    if max(value.adjusted(), -int(value.as_tuple().exponent)) > MAX_DECIMAL_PLACES:
        raise FxValueError(
            f"{shown(value)} has digits more than {MAX_DECIMAL_PLACES} places from the point, "
            "too far to be used exactly; round it first"
        )
    return value.as_integer_ratio()


def _not_finite(value: object) -> FxValueError:
    return FxValueError(f"{shown(value)} is not finite; remove or replace NaN and infinity")
