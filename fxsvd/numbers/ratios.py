"""Arrays of Python integers, for results whose exact form is too wide for any machine word."""

import numpy as np

from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.field import LIMIT
from fxsvd.numbers.messages import located, position, result_overflow


def nearest_each(numerators: BigInts, denominators: BigInts | int) -> BigInts:
    """`units.nearest`, entry by entry, for positive denominators."""
    magnitudes = (2 * np.abs(numerators) + denominators) // (2 * denominators)
    signed: BigInts = np.where(numerators < 0, -magnitudes, magnitudes)
    return signed


def in_range(scaled: BigInts, shape: tuple[int, ...], what: str) -> Ints:
    """Scaled integers as int64s of this shape. One that is out of range is an error."""
    if (unfit := np.abs(scaled) > LIMIT).any():
        first = np.argmax(unfit)
        raise located(result_overflow(what, scaled.item(first)), position(first, shape))
    return scaled.astype(np.int64).reshape(shape)
