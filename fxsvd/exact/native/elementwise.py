"""Entry-by-entry kernels on scaled integers, the cheap ones written so as to be vectorized.

Each is the twin of the function of its name in `numbers/units.py` or `numbers/transcendental.py`.
Where it has no answer it writes UNSETTLED, and it returns whether it ever did. Magnitudes are
uint64 throughout, since numba takes uint64 mixed with int64 to float64.
"""

import math
from decimal import Context
from fractions import Fraction
from typing import Any

import numpy as np

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.scalar import bit_length, narrow, wide, wide_product, wide_quotient
from fxsvd.exact.types import Ints

U = np.uint64
LIMIT = 2**63 - 2**31
UNSETTLED = -(2**63)

_LOW = U(2**32 - 1)
_HALF_WORD = U(32)
_MANTISSA = U(2**52 - 1)

_ONE = 1 << 62
_LN2, _LN2_REST = divmod(int(Fraction(Context(40).ln(2)) * 2**94), 2**32)
# Coefficients from the highest power down, with 62 fraction bits.
_EXP_SERIES = np.array([_ONE // math.factorial(n) for n in range(14, -1, -1)])
_ATANH_SERIES = np.array([_ONE // n for n in range(31, 0, -2)])


def _sum(a: int, b: int) -> Any:
    total = np.int64(U(a) + U(b))
    wrapped = (a ^ total) & (b ^ total) < 0
    return UNSETTLED if wrapped | (total > LIMIT) | (total < -LIMIT) else total


def _signed(magnitude: Any, sign: int, valid: Any) -> Any:
    result = np.int64(U(0) - magnitude if sign < 0 else magnitude)
    return result if valid & (magnitude <= U(LIMIT)) else UNSETTLED


def _floor(value: Any) -> Any:
    """⌊value⌋ for a float in [0, 2^52). Unlike a cast, this has vector instructions everywhere."""
    return np.float64(np.floor(value) + 2.0**52).view(np.uint64) & _MANTISSA


def _polynomial(coefficients: Ints, x: int) -> int:
    """Horner's rule with 62 fraction bits. For |x| ≤ 0.35 it is off by under 4 last places."""
    total = 0
    for n in range(len(coefficients)):
        total = coefficients[n] + narrow(wide_product(total, x) >> 62)
    return total


def _settled(estimate: int, shift: int) -> int:
    """A true value over 2^shift, to nearest, if an estimate within 8 of it decides that."""
    low, high = (estimate - 8) >> (shift - 1), (estimate + 8) >> (shift - 1)
    return (low + 1) >> 1 if (low + 1) >> 1 == (high + 1) >> 1 else UNSETTLED


@compile_kernel
def round_floats(bits: Ints, out: Ints) -> int:
    """Round float64s, given by their bits, to the grid, and return the largest magnitude.

    If that is above LIMIT, a float was too large or not finite.
    """
    peak: Any = 0
    for i in range(len(out)):
        # The float is mantissa · 2^(exponent − 1053) half units.
        exponent = (bits[i] >> 52) & 2047
        mantissa = (U(bits[i]) << U(11)) | U(2**63)
        shift = 1053 - exponent
        halves = mantissa >> U(shift & 63) if shift < 64 else U(0)
        magnitude = np.int64((halves + U(1)) >> U(1)) if shift >= 0 else LIMIT + 1
        peak = max(peak, magnitude)
        out[i] = -magnitude if bits[i] < 0 else magnitude
    return int(peak)


@compile_kernel
def add(a: Ints, b: Ints, out: Ints) -> int:
    unsettled = 0
    for i in range(len(out)):
        out[i] = result = _sum(a[i], b[i])
        unsettled |= result == UNSETTLED
    return unsettled


@compile_kernel
def subtract(a: Ints, b: Ints, out: Ints) -> int:
    unsettled = 0
    for i in range(len(out)):
        out[i] = result = _sum(a[i], -b[i])
        unsettled |= result == UNSETTLED
    return unsettled


@compile_kernel
def multiply(a: Ints, b: Ints, out: Ints) -> int:
    unsettled = 0
    for i in range(len(out)):
        x, y = U(abs(a[i])), U(abs(b[i]))
        x_high, x_low, y_high, y_low = x >> _HALF_WORD, x & _LOW, y >> _HALF_WORD, y & _LOW
        # High halves are below 2^31, so `middle` is below 2^64.
        middle = x_high * y_low + x_low * y_high + ((x_low * y_low + U(2**31)) >> _HALF_WORD)
        top = x_high * y_high + (middle >> _HALF_WORD)
        magnitude = (top << _HALF_WORD) | (middle & _LOW)
        out[i] = result = _signed(magnitude, a[i] ^ b[i], top < U(2**31))
        unsettled |= result == UNSETTLED
    return unsettled


@compile_kernel
def divide(a: Ints, b: Ints, out: Ints) -> int:
    # Long division in two digits below 2^33. A float proposes each digit. Its four roundings are
    # each within 2^-52, so the bias puts it below the true quotient, by less than 2^-14. Every
    # remainder is therefore in [0, y·(1 + 2^-14)) and exact in 64 bits, and the last one rounds.
    unsettled = 0
    for i in range(len(out)):
        x, y = U(abs(a[i])), U(abs(b[i]))
        reciprocal = (1.0 - 2.0**-48) / np.float64(y)
        high = _floor(np.float64(x) * reciprocal)
        rest = x - high * y
        low = _floor(np.float64(rest) * reciprocal * 2.0**32)
        rest = (rest << _HALF_WORD) - low * y
        magnitude = (high << _HALF_WORD) + low + U(rest >= y - (y >> U(1)))
        out[i] = result = _signed(magnitude, a[i] ^ b[i], x >> U(31) < y)
        unsettled |= result == UNSETTLED
    return unsettled


@compile_kernel
def sqrt(a: Ints, out: Ints) -> int:
    # The root is below 2^47.5 and the biased float is under it by at most 2^-49 of it, so the
    # proposal is the answer or one less. The remainder, below 2^50 and so exact, says which.
    unsettled = 0
    for i in range(len(out)):
        x = U(a[i])
        root = _floor(np.sqrt(np.float64(x)) * (2.0**16 - 2.0**-34))
        root += U((x << _HALF_WORD) - root * root > root + root)
        out[i] = np.int64(root) if a[i] >= 0 else UNSETTLED
        unsettled |= a[i] < 0
    return unsettled


@compile_kernel
def exp(a: Ints, out: Ints) -> int:
    # e^x = 2^n·e^r with |r| < 0.35. In last places, r costs under 3 and the series' tail under 1.
    unsettled = 0
    for i in range(len(out)):
        x = min(max(a[i], -23 << 32), 22 << 32)
        n = (x * 24204406 + (1 << 55)) >> 56  # 2^24 / ln 2
        r = narrow((wide(x) << 30) - wide_product(n, _LN2)) - ((n * _LN2_REST) >> 32)
        out[i] = result = _settled(_polynomial(_EXP_SERIES, r), 30 - n) if n < 30 else UNSETTLED
        unsettled |= result == UNSETTLED
    return unsettled


@compile_kernel
def ln(a: Ints, out: Ints) -> int:
    # ln(2^n·m) = n·ln 2 − 2·atanh z, with m in [1/2, 1) and z = (1 − m)/(1 + m). The estimate has
    # 56 fraction bits; two truncations, the series' tail and all the rest cost under 1 place each.
    unsettled = 0
    for i in range(len(out)):
        x = max(a[i], 1)
        width = bit_length(x)
        m = (x << (63 - width)) >> 1
        z = wide_quotient(wide(_ONE - m) << 62, _ONE + m)
        series = _polynomial(_ATANH_SERIES, narrow(wide_product(z, z) >> 62))
        estimate = narrow(wide_product(width - 32, _LN2) >> 6)
        estimate -= narrow(wide_product(z, series) >> 67)
        out[i] = result = _settled(estimate, 24) if a[i] > 0 else UNSETTLED
        unsettled |= result == UNSETTLED
    return unsettled
