"""A bound on a symmetric matrix's largest eigenvalue that is tighter than its Frobenius norm.

The Frobenius norm can be √n times too large, and scaling by it then wastes bits that a large
matrix needs. The fourth root of the Frobenius norm of A⁴ is at most n^(1/8) times too large.
"""

import numpy as np

from fxsvd.exact.products import exact_product
from fxsvd.exact.types import Ints
from fxsvd.solvers.direct.arithmetic import WORKING_BITS

# Up to order 4096, cutting to this many bits moves a norm by under 4% and no sum passes 2^60.
_BITS = 18


def tight_shift(matrix: Ints) -> int:
    """A shift that leaves no eigenvalue of matrix / 2^shift above 1.06·WORKING_ONE."""
    power, exponent = _leading_bits(matrix)
    for _ in range(2):
        (square,) = exact_product(power, power).words  # at most 2^48, so one word
        power, dropped = _leading_bits(square)
        exponent = 2 * exponent + dropped
    squares = int((power * power).sum())
    return -(-(squares.bit_length() + 2 * exponent) // 8) - WORKING_BITS


def _leading_bits(matrix: Ints) -> tuple[Ints, int]:
    dropped = max(int(np.abs(matrix).max()).bit_length() - _BITS, 0)
    return matrix >> dropped, dropped
