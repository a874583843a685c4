"""The widths at which `fx1` holds its vectors (specs/blocks.md)."""

from fxsvd.exact.block import FULL

# Each of the first four, with its sign, fills a whole number of 13-bit limbs.
ONE_LIMB, TWO_LIMBS, THREE_LIMBS, FOUR_LIMBS = 12, 25, 38, 51
WIDTHS = (ONE_LIMB, TWO_LIMBS, THREE_LIMBS, FOUR_LIMBS, FULL)

LEAST_FINAL_WIDTH = THREE_LIMBS
"""No narrower block can converge, since its products round the matrix too (specs/operators.md)."""


def width_for(bits: int) -> int:
    """The least of `WIDTHS` that has `bits` bits, or else the greatest."""
    return next((width for width in WIDTHS if width >= bits), FULL)
