"""The exponential and the logarithm, correctly rounded, so that any method gives the same bits."""

from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal

from fxsvd.errors import FxOverflowError, FxValueError
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.numbers.messages import decimal_text
from fxsvd.numbers.units import nearest

# e^-23 is below half a unit, and e^22 is above the range.
_VANISHES, _OVERFLOWS = -23 * ONE, 22 * ONE


def exp(a: int) -> int:
    result = rounded_exp(min(max(a, _VANISHES), _OVERFLOWS), FRACTION_BITS, FRACTION_BITS)
    if result > LIMIT:
        raise FxOverflowError(
            f"exp({decimal_text(a)}) is outside the range; keep the argument below 21.4875, "
            "for instance by subtracting the largest one"
        )
    return result


def ln(a: int) -> int:
    if a <= 0:
        raise FxValueError(
            f"{decimal_text(a)} has no logarithm; leave out values that are not positive"
        )
    return rounded_ln(a, FRACTION_BITS, FRACTION_BITS)


def rounded_exp(argument: int, argument_bits: int, result_bits: int) -> int:
    """The integer nearest exp(argument / 2^argument_bits) · 2^result_bits."""
    return _rounded(Context.exp, argument, argument_bits, result_bits)


def rounded_ln(argument: int, argument_bits: int, result_bits: int) -> int:
    """The integer nearest ln(argument / 2^argument_bits) · 2^result_bits."""
    return _rounded(Context.ln, argument, argument_bits, result_bits)


def _rounded(
    function: Callable[[Context, Decimal], Decimal],
    argument: int,
    argument_bits: int,
    result_bits: int,
) -> int:
    # `decimal` rounds both functions correctly, so the true value lies between its answer's two
    # neighbours. An inexact value is irrational, hence no tie, and enough digits always decide.
    exact = Decimal(f"{argument * 5**argument_bits}e-{argument_bits}")
    digits = 28
    while True:
        context = Context(digits, ROUND_HALF_EVEN, Emin=-999, Emax=999, traps=[])
        value = function(context, exact)
        ends = (context.next_minus(value), context.next_plus(value))
        low, high = (nearest(n << result_bits, d) for n, d in map(Decimal.as_integer_ratio, ends))
        if low == high:
            return low
        digits *= 2
