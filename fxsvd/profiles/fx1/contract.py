"""The accuracy contract (docs/accuracy.md), as the stopping rules of both solvers aim for it.

Every size is an `lg`, so sizes multiply by adding. With e = 2^-32 and r = √n·e, the contract allows

    in a value       e + 2^-46·σ₁
    in a residual    e + (8e + r)·σ₁, where 8e + r = e·grain

A stopping rule spends only part of each bound, and leaves the rest to the final rounding.
"""

import math

from fxsvd.exact.logarithm import BIT, lg
from fxsvd.numbers.field import FRACTION_BITS

HALF, QUARTER, EIGHTH, SIXTEENTH = (-bits * BIT for bits in (1, 2, 3, 4))

UNIT = -FRACTION_BITS * BIT
"""e, the last place of the grid."""
WORKING_PRECISION = -46 * BIT
"""The part of the norm by which a value may be off, besides a unit."""
RESIDUAL_SHARE = UNIT + QUARTER
"""Times the grain and a value, the largest residual at which an iteration may stop."""
PRODUCT_PRECISION = -52 * BIT
"""What a product at 51 bits loses of an operator's noise: half of its last place."""


def grain_of(length: int) -> int:
    """8 + √length. Rounding a unit vector to the grid moves it by about this many units."""
    return lg(8 + math.isqrt(length))


def allowed_in_value(top: int) -> int:
    """The error that an iteration may leave in a value, when the largest has this size."""
    return max(UNIT + EIGHTH, top + WORKING_PRECISION + QUARTER)
