"""Whole powers and multiples by powers of two, each rounded once (specs/arithmetic.md)."""

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers import units
from fxsvd.numbers.elementwise import apply, broadcast, worth_a_kernel
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.numbers.messages import (
    decimal_text,
    located,
    position,
    range_error,
    result_overflow,
    shown,
)
from fxsvd.numbers.power_estimates import UNSETTLED, estimated_powers
from fxsvd.numbers.ratios import nearest_each

# A power that is in doubt is formed exactly, at a cost that grows with the exponent.
MAX_POWER = 1024
# The entries whose exact powers are held at one time.
_RUN = 1 << 12
_WORD_BITS = 63


def power(scaled: Ints, exponent: object) -> Ints:
    """Each value to a whole power, which may be negative. As in numpy, 0^0 is 1."""
    if not isinstance(exponent, int | np.integer):
        raise FxTypeError(
            f"the power is {shown(exponent)}; pass one integer, or use sqrt, or exp and ln"
        )
    if abs(count := int(exponent)) > MAX_POWER:
        raise FxValueError(f"the power {shown(count)} is past the limit of ±{MAX_POWER}")
    if count == 2:
        return apply(units.multiply, scaled, scaled)
    if count < 0:
        reciprocals = apply(units.divide, np.asarray(ONE), scaled)  # It refuses a zero.
        if count == -1:
            return reciprocals
    flat = scaled.reshape(-1)
    estimated = count != 0 and worth_a_kernel(flat.size)
    results = estimated_powers(flat, count) if estimated else np.full(flat.size, UNSETTLED)
    unsettled = np.flatnonzero(results == UNSETTLED)
    for start in range(0, len(unsettled), _RUN):
        places = unsettled[start : start + _RUN]
        run = _exact_powers(flat[places], count)
        if (unfit := np.abs(run) > LIMIT).any():
            error = result_overflow(f"the value to the power {count}", run[unfit][0])
            raise located(error, position(places[unfit][0], scaled.shape))
        results[places] = run
    return results.reshape(scaled.shape)


def _exact_powers(scaled: Ints, count: int) -> BigInts:
    exact = scaled.astype(object) ** abs(count)
    if count >= 0:
        return nearest_each(exact << FRACTION_BITS, ONE**count)
    return nearest_each(np.sign(exact) * ONE ** (1 - count), np.abs(exact))


def ldexp(scaled: Ints, exponents: object) -> Ints:
    """Each value times 2^exponent, with the two broadcast."""
    given = np.asarray(exponents)
    if given.dtype.kind not in "iu":
        raise FxTypeError(f"the exponents are of type {given.dtype}; pass integers of 64 bits")
    # A shift by more than a word's length gives what a shift by that length does.
    places = np.minimum(given, _WORD_BITS + 1).astype(np.int64)
    up, down = np.clip(places, 0, _WORD_BITS), -np.clip(places, -_WORD_BITS - 1, 0)
    scaled, places = broadcast(scaled, places)
    sizes = np.abs(scaled)
    if (unfit := sizes > LIMIT >> up).any():
        first = np.argmax(unfit)
        what = f"{decimal_text(int(scaled.flat[first]))} times that power of two"
        raise located(range_error(what, "lower the exponent"), position(first, scaled.shape))
    halves = sizes >> np.maximum(down - 1, 0)
    return np.asarray(np.sign(scaled) * np.where(down > 0, halves + 1 >> 1, sizes << up))
