"""The crate's exponential and logarithm, as series in its own arithmetic (specs/tru-0.1.md).

The terms are small and not negative, so the crate's products and quotients of them fit an int64.
Each series has a loop to itself, which is vectorized.
"""

from collections.abc import Callable

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length, scratch, wide
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, ONE
from fxsvd.profiles.tru.wrapping import HALF, quotient, rounded_product, wrap

LOG2_E, LN_2 = 6196328019, 2977044472
EXP_TERMS, LAST_LN_DIVISOR = 12, 29
# The crate gives up on a power of two from here on.
MOST_DOUBLINGS = 30
_DIGIT_BITS, _TERM_BITS = 16, 30
# The entries that go through the loops together, and rough nanoseconds for one.
_RUN, _COST = 512, 8


def series(function: Callable[[Cells, Cells], None], scaled: Ints) -> Ints:
    """`exponentials` or `logarithms` of an array of any shape."""
    flat, out = for_kernel(scaled.reshape(-1)), np.empty(scaled.size, np.int64)
    map_ranges(lambda a, b: function(flat[a:b], out[a:b]), len(flat), _COST * len(flat))
    return out.reshape(scaled.shape)


@kernel
def exponentials(scaled: Cells, out: Cells) -> None:
    """e^x = 2^y, which is 2^⌊y⌋ times a series in the fraction of y."""
    totals = scratch(_RUN)
    for start in range(0, len(out), _RUN):
        x, y = scaled[start : start + _RUN], out[start : start + _RUN]
        for i in range(len(y)):
            y[i] = wrap(rounded_product(x[i], LOG2_E))
        for i in range(len(y)):
            totals[i] = _exp_series(y[i] & ONE - 1)
        for i in range(len(y)):
            y[i] = _doubled(totals[i], y[i] >> FRACTION_BITS)


@kernel
def logarithms(scaled: Cells, out: Cells) -> None:
    """ln(2^e·m) = e·ln 2 + 2·atanh z, with z = (m − 1)/(m + 1)."""
    ratios = scratch(_RUN)
    for start in range(0, len(out), _RUN):
        x, y = scaled[start : start + _RUN], out[start : start + _RUN]
        for i in range(len(y)):
            value = x[i] if x[i] > 0 else ONE  # The crate gives 0 where there is no logarithm.
            exponent = bit_length(value) - 1 - FRACTION_BITS
            mantissa = _shifted(value, min(-exponent, MOST_DOUBLINGS))
            y[i], ratios[i] = exponent * LN_2, _ratio(mantissa)
        totals = _atanh_series(ratios[: len(y)])
        for i in range(len(y)):
            y[i] += 2 * (-totals[i] if ratios[i] < 0 else totals[i])


def _times(a: int, b: int) -> int:
    """The crate's product, for a and b in [0, 2^32) with a·b + 2^31 below 2^63.

    The masks change nothing. They let the compiler use instructions for 32 bits.
    """
    return ((a & ONE - 1) * (b & ONE - 1) + HALF) >> FRACTION_BITS


def _exp_series(fraction: int) -> int:
    # LN_2 is even, and its half keeps the product below 2^63.
    term = u = (fraction * (LN_2 // 2) + HALF // 2) >> FRACTION_BITS - 1
    total = ONE + term
    for n in range(2, EXP_TERMS + 1):
        term = _times(term, (u + n // 2 & ONE - 1) // n)  # u is below 0.7, so this is below 0.25.
        total += term
    return total


def _doubled(total: int, whole: int) -> int:
    """total·2^whole, for a total of about 1 to 2."""
    if whole >= MOST_DOUBLINGS:
        return wrap((wide(1) << 125) - wide(1))
    if whole <= -FRACTION_BITS:
        return 0
    if whole == 1 - FRACTION_BITS:  # The crate's 2^31 wraps to a negative number.
        return quotient(total, wrap(wide(ONE) << -whole))
    return _shifted(total, whole)


def _shifted(value: int, places: int) -> int:
    """value·2^places to nearest, for a value ≥ 0 and up to 30 places either way."""
    down = max(-places, 0)
    return ((value << max(places, 0)) + (1 << down >> 1)) >> down


def _ratio(mantissa: int) -> int:
    """The crate's (m − 1)/(m + 1) for m from 1/4 to 2, by long division in two digits."""
    divisor, dividend = mantissa + ONE, abs(mantissa - ONE) << _DIGIT_BITS
    high = dividend // divisor
    rest = (dividend - high * divisor << _DIGIT_BITS) + (divisor >> 1)
    size = (high << _DIGIT_BITS) + rest // divisor
    return -size if mantissa < ONE else size


def _atanh_series(z: Cells) -> Cells:
    """The series of each |z|, which is at most 0.6. The crate rounds alike for either sign."""
    totals, terms, squares = scratch(len(z)), scratch(len(z)), scratch(len(z))
    for i in range(len(z)):
        totals[i] = terms[i] = abs(z[i])
        squares[i] = _times(terms[i], terms[i])
    for n in range(3, LAST_LN_DIVISOR + 1, 2):
        # A term is below 0.22·2^32, so this reciprocal gives its exact quotient by n.
        places = _TERM_BITS + bit_length(n)
        reciprocal = (1 << places) // n + 1 & ONE - 1
        for i in range(len(totals)):
            terms[i] = _times(terms[i], squares[i])
            totals[i] += (terms[i] + n // 2 & ONE - 1) * reciprocal >> places
    return totals
