"""Exact sums of scaled integers. Only the total must fit the range, never a partial sum."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS, ONE, out_of_range
from fxsvd.numbers.messages import decimal_text, located, position, result_overflow

# So many 32-bit halves add up inside an int64.
MAX_TERMS = 2**31


def summed_halves(scaled: Ints, add_up: Callable[[Ints], Any]) -> tuple[Ints, Ints]:
    """`add_up` of the whole parts and of the fractions, which cannot overflow."""
    if scaled.size > MAX_TERMS:
        raise FxValueError(f"{scaled.size} terms are more than {MAX_TERMS}; sum them in parts")
    return np.asarray(add_up(scaled >> FRACTION_BITS)), np.asarray(add_up(scaled & (ONE - 1)))


def joined(wholes: Ints, fractions: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """wholes·2^32 + fractions, and where that is out of range."""
    wholes = wholes + (fractions >> FRACTION_BITS)
    scaled = np.asarray((wholes << FRACTION_BITS) | (fractions & (ONE - 1)))
    return scaled, (scaled >> FRACTION_BITS != wholes) | out_of_range(scaled)


def exact_sum(scaled: Ints, add_up: Callable[[Ints], Any]) -> Ints:
    """`add_up(scaled)`, for any numpy function that adds entries, with overflow refused."""
    wholes, fractions = summed_halves(scaled, add_up)
    totals, unfit = joined(wholes, fractions)
    if unfit.any():
        first = np.argmax(unfit)
        total = int(wholes.flat[first]) * ONE + int(fractions.flat[first])
        error = result_overflow(f"the sum {decimal_text(total)}", total)
        raise located(error, position(first, totals.shape))
    return totals
