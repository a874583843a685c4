"""The rule that refuses input when rounding to the grid would cost it over 1% of its norm."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxPrecisionError
from fxsvd.exact.products import width_of
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.gather import gathered, map_entries
from fxsvd.numbers.reals import binary_exponent, exact_ratio, scale_for

# Rounding may cost one part in this many of the norm.
LOSS_DIVISOR = 100
# The loss is measured on a grid this many bits finer.
GUARD_BITS = 24
_FINE_BITS = FRACTION_BITS + GUARD_BITS


def fitting_scale(values: object) -> int:
    """The e for which values·2^e keeps the most bits while its norm, and so σ₁, surely fits."""
    array = gathered(values)
    if array.dtype.kind != "O" and array.size and np.isfinite(array).all():
        exponents = [binary_exponent(array.min()), binary_exponent(array.max())]
    else:
        exponents = map_entries(binary_exponent, array)
    return scale_for(max((e for e in exponents if e is not None), default=None), array.size)


def safe_peak(count: int) -> int:
    """A scaled entry this large proves that `count` entries lose under 1% of their norm."""
    # They lose at most √count / 2 units, and the entry was at least peak − 1/2.
    return LOSS_DIVISOR // 2 * (math.isqrt(count) + 1) + 1


def finely_scaled(values: NDArray[Any]) -> Ints:
    """Small values on the finer grid, rounded away from zero so that none vanishes."""
    if values.dtype.kind == "O":
        return np.array(map_entries(_finely_scaled, values), np.int64).reshape(values.shape)
    fine = values.astype(np.promote_types(values.dtype, np.float64)) * 2.0**_FINE_BITS  # exact
    return np.asarray(np.copysign(np.ceil(np.abs(fine)), fine), np.int64)


def _finely_scaled(value: object) -> int:
    numerator, denominator = exact_ratio(value)
    magnitude = -(-abs(numerator << _FINE_BITS) // denominator)
    return -magnitude if numerator < 0 else magnitude


def check_loss(scaled: Ints, fine: Ints, scale: Callable[[], int]) -> None:
    """Refuse `scaled`, all below `safe_peak`, if it is too far from `fine`."""
    refuse_loss(*loss_and_norm(scaled, fine), scale)


def loss_and_norm(scaled: Ints, fine: Ints) -> tuple[int, int]:
    """The squared norms of what rounding loses and of `fine`. Those of pieces add up."""
    kept, lost = scaled.ravel(), (fine - (scaled << GUARD_BITS)).ravel()
    loss = _dot(lost, lost)
    norm = (_dot(kept, kept) << 2 * GUARD_BITS) + (_dot(kept, lost) << GUARD_BITS + 1) + loss
    return loss, norm


def refuse_loss(loss: int, norm: int, scale: Callable[[], int]) -> None:
    if LOSS_DIVISOR**2 * loss > norm:
        percent = math.isqrt(1000**2 * loss // norm) / 10
        raise FxPrecisionError(
            f"rounding to the grid of 2**-32 would lose {percent:g}% of the input's norm; "
            f"multiply the input by 2**{scale()}, or pass fxsvd.asarray(input) to accept the loss"
        )


def _dot(a: Ints, b: Ints) -> int:
    run = 1 << 63 - width_of(a) - width_of(b)  # so many products add up inside an int64
    return sum(int(a[at : at + run] @ b[at : at + run]) for at in range(0, len(a), run))
