"""What one thread does to one term, and why it is exact (specs/panels.md).

A sum that starts at ORIGIN stays among the floats that are exactly the integers, so a fused
multiply-add adds its term rounded to an integer. No ordinary term is a tie, so the rounding does
not depend on the sum so far. Any part of a sum is an integer below 2^51, so threads may add their
parts together with atomic additions of floats, in any order.
"""

from fxsvd.exact.panel_interface import FINE_BITS, ORIGIN

# Floats near this origin are the multiples of 2^-FINE_BITS.
FINE_ORIGIN = ORIGIN / (1 << FINE_BITS)


def fma(a: float, b: float, c: float) -> float:
    """a·b + c, rounded once. On a GPU it is one instruction, which `compiler.py` puts in its place.

    The simulator's own `cuda.fma` rounds twice. Python rounds a quotient of integers once.
    """
    a_top, a_bottom = a.as_integer_ratio()
    b_top, b_bottom = b.as_integer_ratio()
    c_top, c_bottom = c.as_integer_ratio()
    bottom = a_bottom * b_bottom
    return (a_top * b_top * c_bottom + c_top * bottom) / (bottom * c_bottom)


def made_odd(x: float, half: float, scale: float) -> float:
    """Exact, since x + half has at most 53 bits and `scale` is a power of two."""
    return (x + half) * scale


def fine_term(entry: float, x: float) -> tuple[int, int]:
    """entry·x rounded to an integer, and what remains in units of 2^-FINE_BITS, with ties to even.

    The second sum starts from FINE_ORIGIN less that integer. Both are integers below 2^52, so
    their difference is exact.
    """
    whole = fma(entry, x, ORIGIN) - ORIGIN
    rest = fma(entry, x, FINE_ORIGIN - whole) - FINE_ORIGIN
    return int(whole), int(rest * (1 << FINE_BITS))


def nearest(x: float, weight: float) -> float:
    """x·weight, which is at most 2^51 in magnitude, rounded to an integer with ties to even."""
    return fma(x, weight, ORIGIN) - ORIGIN
