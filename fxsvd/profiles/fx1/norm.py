"""An estimate of an operator's norm, by the power method."""

import math

from fxsvd.exact.block import Block
from fxsvd.operators.base import Operator

WIDTH = 25


def norm_estimate(
    matrix: Operator, transpose: Operator, vector: Block, steps: int, bits: int
) -> tuple[int, int]:
    """(value, exponent) with value·2^exponent about ‖M·x‖ / ‖x‖ in the last of `steps` products.

    It is no more than the norm, up to rounding. The value has about `bits` bits, or is zero.
    """
    image = vector
    for _ in range(steps):
        vector = image.shifted(-image.exponents)
        image, matrix, transpose = matrix.times(vector, WIDTH), transpose, matrix
    (before,), (after,) = vector.squares(), image.squares()
    if after == 0:
        return 0, -2 * bits
    return math.isqrt((after << 2 * bits) // before), int(image.exponents[0]) - bits
