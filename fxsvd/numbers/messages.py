"""How errors show a value, its position and the remedy."""

from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from fxsvd.errors import FxError, FxOverflowError
from fxsvd.numbers.field import FRACTION_BITS, LIMIT

_LONGEST = 60


def decimal_text(scaled: int) -> str:
    """The exact decimal form of a scaled integer, which has at most 32 places."""
    whole, part = divmod(abs(scaled) * 5**FRACTION_BITS, 10**FRACTION_BITS)
    return f"{'-' * (scaled < 0)}{whole}.{part:0{FRACTION_BITS}}".rstrip("0").rstrip(".")


def shown(value: object) -> str:
    """A caller's value, cut to fit a message."""
    if isinstance(value, int | Fraction):
        top, bottom = value.as_integer_ratio()
        if max(top.bit_length(), bottom.bit_length()) > 3 * _LONGEST:
            return f"about {'-' * (top < 0)}2**{top.bit_length() - bottom.bit_length()}"
        if bottom > 10**6:
            return f"about {Context(prec=17).divide(Decimal(top), bottom)}"
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def range_error(what: str, remedy: str) -> FxOverflowError:
    return FxOverflowError(f"{what} is outside the range ±{decimal_text(LIMIT)}; {remedy}")


def overflow(what: str, scale: int) -> FxOverflowError:
    """The error for input that would fit if it were multiplied by 2^scale."""
    return range_error(what, f"multiply the input by 2**{scale}")


def result_overflow(what: str, scaled: int) -> FxOverflowError:
    """The error for an operation whose result would have been `scaled`."""
    excess = (abs(scaled) // (LIMIT + 1)).bit_length()
    return range_error(what, f"scale the operands so that the result is 2**{excess} times smaller")


def position(flat_index: int | np.intp, shape: Sequence[int]) -> tuple[int, ...]:
    """The index of the entry that comes at `flat_index` in row-major order."""
    return tuple(map(int, np.unravel_index(flat_index, shape)))


def located(error: FxError, index: Sequence[int]) -> FxError:
    """`error`, with the index of the entry that caused it."""
    return type(error)(f"at index {list(index)}: {error}") if index else error
