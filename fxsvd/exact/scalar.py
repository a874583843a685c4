"""Integer helpers for kernels, as the reference back end runs them.

Compiled, an `int` is an int64 and a *wide* value is a signed 128-bit integer. Wide values come from
`wide` and `wide_product`, support `+ - < <= > >= == !=` among themselves, unary minus, and `<<` and
`>>` by an int from 0 to 127, and return to int64 through `narrow`. `native/scalar.py` holds the
compiled forms.
"""

import math

import numpy as np

from fxsvd.exact.types import Cells


def wide(value: int) -> int:
    """`value` as a wide value."""
    return value


def wide_product(a: int, b: int) -> int:
    """The exact product of two ints, as a wide value."""
    return a * b


def narrow(value: int) -> int:
    """A wide value that is known to fit an int64."""
    assert -(2**63) <= value < 2**63
    return value


def bit_length(value: int) -> int:
    """The bits of an int or wide value that is not negative."""
    assert value >= 0
    return value.bit_length()


def wide_quotient(dividend: int, divisor: int) -> int:
    """⌊dividend / divisor⌋ for a wide dividend ≥ 0, an int divisor > 0 and a quotient < 2^63."""
    assert dividend >= 0 and divisor > 0
    return narrow(dividend // divisor)


def wide_root(value: int) -> int:
    """⌊√value⌋ for a wide value in [0, 2^126)."""
    return narrow(math.isqrt(value))


def scratch(shape: int | tuple[int, ...]) -> Cells:
    """An array of zeros."""
    return np.zeros(shape, dtype=object)


def round_shift(value: int, shift: int) -> int:
    """The wide `value` / 2^shift as an int, to nearest with ties upward, for 1 ≤ shift < 127."""
    return narrow((value + (wide(1) << (shift - 1))) >> shift)
