"""Scaled integers in other formats: narrower fixed point, and galois arrays."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fxsvd.errors import FxOverflowError, FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import from_raw
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, P, to_residues
from fxsvd.numbers.messages import decimal_text, located, position, shown


def to_fixed(
    scaled: Ints, dtype: DTypeLike, fraction_bits: int, saturate: bool = False
) -> NDArray[Any]:
    """The integers nearest value·2^fraction_bits, with ties away from zero."""
    kind = np.dtype(dtype)
    if kind.kind not in "iu":
        raise FxTypeError(f"dtype is {kind}; pass an integer type, or use to_float")
    if isinstance(fraction_bits, bool) or not isinstance(fraction_bits, int | np.integer):
        raise FxTypeError(f"fraction_bits is {shown(fraction_bits)}; pass an integer")
    if not 0 <= fraction_bits <= FRACTION_BITS:
        raise FxValueError(f"fraction_bits is {fraction_bits}; pass 0 to {FRACTION_BITS}")
    fixed = _shifted(scaled, FRACTION_BITS - int(fraction_bits))
    limits = np.iinfo(kind.name)
    if saturate:
        return np.asarray(np.clip(fixed, max(limits.min, -LIMIT), min(limits.max, LIMIT)), kind)
    if fixed.size and (int(fixed.min()) < limits.min or int(fixed.max()) > limits.max):
        first = np.argmax((fixed < limits.min) | (fixed > limits.max))
        value = int(scaled.flat[first])
        remedy = "a signed type" if value < 0 == limits.min else "a wider type or fewer bits"
        error = FxOverflowError(
            f"{decimal_text(value)} does not fit {kind} with {fraction_bits} fraction bits; "
            f"use {remedy}, or pass saturate=True"
        )
        raise located(error, position(first, scaled.shape))
    return fixed.astype(kind)


def _shifted(scaled: Ints, shift: int) -> Ints:
    if shift == 0:
        return scaled
    return np.asarray((((scaled - (scaled < 0)) >> shift - 1) + 1) >> 1)


@cache
def galois_field() -> Any:
    """GF(p), as galois has it."""
    import galois

    return galois.GF(P, primitive_element=7, verify=False)


def to_field(scaled: Ints) -> Any:
    return galois_field()(to_residues(scaled).astype(object))


def from_field(array: Any) -> Ints:
    if getattr(type(array), "order", None) != P:
        found = getattr(type(array), "name", type(array).__name__)
        raise FxTypeError(
            f"expected a galois array over GF({P}), not {found}; use from_raw for plain residues"
        )
    return from_raw(array.view(np.ndarray).astype(np.uint64))
