"""Whole powers from 124-bit estimates, which decide the rounding of nearly every one.

An estimate is m·2^e, for a wide m in [2^123, 2^124]. It is never above the true value, and each
product or reciprocal leaves it short by under 2^-121 more of that value. A tie has so few bits
that its estimate is exact.
"""

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length, narrow, wide, wide_product, wide_quotient
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT

UNSETTLED = -(2**63)
_HALF_BITS = 62
_BITS = 2 * _HALF_BITS
# A power up to ±1024 takes in under 2^11 shortfalls, which come to under 2^14 last places of m.
_SLACK = 1 << 15
# Rough nanoseconds for one entry, for each bit of the exponent.
_COST = 4


def estimated_powers(scaled: Ints, count: int) -> Ints:
    """Each value of a row to a power other than 0, or UNSETTLED if in doubt or out of range."""
    flat, out = for_kernel(scaled), np.empty(len(scaled), np.int64)
    cost = _COST * count.bit_length() * len(flat)
    map_ranges(lambda a, b: _each(flat[a:b], count, out[a:b]), len(flat), cost)
    return out


@kernel
def _each(scaled: Cells, count: int, out: Cells) -> None:
    for i in range(len(out)):
        size = _power(abs(scaled[i]), count) if scaled[i] else 0
        out[i] = size if size == UNSETTLED else size * (1 - 2 * (scaled[i] >> 63 & count & 1))


def _power(size: int, count: int) -> int:
    base, base_exponent = _value(size) if count > 0 else _reciprocal(size)
    m, exponent = base, base_exponent
    for place in range(bit_length(abs(count)) - 2, -1, -1):
        m, exponent = _product(m, m, 2 * exponent)
        if abs(count) >> place & 1:
            m, exponent = _product(m, base, exponent + base_exponent)
    # A shift of 1 leaves m out of range, and one of _BITS + 2 leaves under half a unit.
    shift = min(max(-exponent - FRACTION_BITS, 1), _BITS + 2)
    m += wide(1) << (shift - 1)
    low, high = m >> shift, (m + wide(_SLACK)) >> shift
    return narrow(low) if low == high and high <= wide(LIMIT) else UNSETTLED


def _value(size: int) -> tuple[int, int]:
    up = _BITS - bit_length(size)
    return wide(size) << up, -up - FRACTION_BITS


def _reciprocal(size: int) -> tuple[int, int]:
    """By long division in two digits."""
    places = bit_length(size) + _HALF_BITS - 1
    high = wide_quotient(wide(1) << places, size)
    rest = (wide(1) << places) - wide_product(high, size)
    m = (wide(high) << _HALF_BITS) + wide(wide_quotient(rest << _HALF_BITS, size))
    return m, FRACTION_BITS - places - _HALF_BITS


def _product(a: int, b: int, exponent: int) -> tuple[int, int]:
    """The estimate of a·b·2^exponent."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    middle = wide_product(a_high, b_low) + wide_product(a_low, b_high)
    m = wide_product(a_high, b_high) + (middle >> _HALF_BITS)
    up = int(m < wide(1) << (_BITS - 1))
    return m << up, exponent + _BITS - up


def _halves(m: int) -> tuple[int, int]:
    high = m >> _HALF_BITS
    return narrow(high), narrow(m - (high << _HALF_BITS))
