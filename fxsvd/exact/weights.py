"""The multipliers of a sum of scaled vectors, brought to one exponent. Both back ends use this."""

from fxsvd.exact.scalar import bit_length, round_shift, wide
from fxsvd.exact.types import Cells

ZERO_EXPONENT = -(2**20)
"""The exponent of a vector of zeros, below that of any other."""


def rounded_shift(value: int, shift: int) -> int:
    """value / 2^shift, rounded with ties upward. A negative shift must leave it in range."""
    return round_shift(wide(value), min(shift, 100)) if shift > 0 else value << min(-shift, 63)


def scaled(value: int, places: int) -> int:
    """⌊value·2^places⌋ for a Python integer."""
    return value << places if places >= 0 else value >> -places


def align(mantissas: Cells, exponents: Cells, bits: int, out: Cells) -> int:
    """Round mantissas[t]·2^exponents[t] to out[t]·2^e, the largest to `bits` bits. Returns e."""
    top = ZERO_EXPONENT
    for t in range(len(mantissas)):
        if mantissas[t] != 0:
            top = max(top, bit_length(abs(mantissas[t])) + exponents[t])
    for t in range(len(mantissas)):
        out[t] = rounded_shift(mantissas[t], top - bits - exponents[t])
    return top - bits
