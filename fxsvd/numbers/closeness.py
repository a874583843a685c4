"""numpy's test of closeness, decided exactly."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.elementwise import broadcast
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.messages import shown
from fxsvd.numbers.reals import exact_ratio


def is_close(a: Ints, b: Ints, rtol: object, atol: object) -> NDArray[np.bool_]:
    """Where |a − b| ≤ atol + rtol·|b|. The tolerances are not rounded to the grid."""
    relative, absolute = _tolerance("rtol", rtol), _tolerance("atol", atol) * ONE
    a, b = broadcast(a, b)
    shape, a, b = a.shape, a.reshape(-1), b.reshape(-1)
    # The gap may need all 64 bits, and arithmetic mod 2^64 gives it.
    gaps = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
    whole = min(math.floor(absolute), 2 * LIMIT)
    close = gaps <= whole
    if not relative:
        return close.reshape(shape)
    # The powers of two on either side of rtol settle most of the rest without Python's integers.
    sizes = np.abs(b).view(np.uint64)
    close |= gaps <= sizes >> min(math.ceil(1 / relative).bit_length(), 63)
    doubtful = ~close
    if relative <= 1:
        doubtful &= (
            gaps - whole <= (sizes >> min(math.floor(1 / relative).bit_length() - 1, 63)) + 1
        )
    common = relative.denominator * absolute.denominator
    allowed = sizes[doubtful].astype(object) * int(relative * common) + int(absolute * common)
    close[doubtful] = gaps[doubtful].astype(object) * common <= allowed
    return close.reshape(shape)


def _tolerance(name: str, value: object) -> Fraction:
    if (exact := Fraction(*exact_ratio(value))) < 0:
        raise FxValueError(f"{name} is {shown(value)}; pass 0 or more")
    return exact
