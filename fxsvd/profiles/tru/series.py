"""The crate's exponential and logarithm, as series in its own arithmetic (specs/tru-0.1.md)."""

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length, wide
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, ONE
from fxsvd.profiles.tru.wrapping import quotient, rounded_product, wrap

LOG2_E, LN_2 = 6196328019, 2977044472
EXP_TERMS, LAST_LN_DIVISOR = 12, 29
# The crate gives up on a power of two from here on.
MOST_DOUBLINGS = 30
EXP, LN = range(2)
# Rough nanoseconds for one entry.
_COST = 200


def series(function: int, scaled: Ints) -> Ints:
    """EXP or LN of each entry."""
    flat, out = scaled.flatten(), np.empty(scaled.size, np.int64)
    map_ranges(lambda a, b: _each(function, flat[a:b], out[a:b]), len(flat), _COST * len(flat))
    return out.reshape(scaled.shape)


@kernel
def _each(function: int, scaled: Cells, out: Cells) -> None:
    for i in range(len(scaled)):
        out[i] = _exp(scaled[i]) if function == EXP else _ln(scaled[i])


def _times(a: int, b: int) -> int:
    return wrap(rounded_product(a, b))


def _power_of_two(exponent: int) -> int:
    """2^exponent, which wraps to a negative number at 2^31."""
    return wrap(wide(ONE) << exponent)


def _exp(x: int) -> int:
    y = _times(x, LOG2_E)
    whole = y >> FRACTION_BITS
    if whole >= MOST_DOUBLINGS:
        return wrap((wide(1) << 125) - wide(1))
    if whole <= -FRACTION_BITS:
        return 0
    u, term, total = _times(y & ONE - 1, LN_2), ONE, ONE
    for n in range(1, EXP_TERMS + 1):
        term = _times(term, quotient(u, n * ONE))
        total += term
    if whole >= 0:
        return _times(total, _power_of_two(whole))
    return quotient(total, _power_of_two(-whole))


def _ln(x: int) -> int:
    if x <= 0:
        return 0
    exponent = bit_length(x) - 1 - FRACTION_BITS
    if exponent >= 0:
        mantissa = quotient(x, _power_of_two(exponent))
    else:
        mantissa = _times(x, _power_of_two(min(-exponent, MOST_DOUBLINGS)))
    term = total = quotient(mantissa - ONE, mantissa + ONE)
    square = _times(term, term)
    for n in range(3, LAST_LN_DIVISOR + 1, 2):
        term = _times(term, square)
        total += quotient(term, n * ONE)
    return exponent * LN_2 + 2 * total
