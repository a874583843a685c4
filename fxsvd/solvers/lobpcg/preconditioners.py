"""What turns residuals into search directions."""

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Operator
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.solvers.chebyshev import Interval, corrections, growth_rate

WIDTH = 25
MOST_DEGREE = 16
MOST_GAIN = 16 * BIT


def jacobi(diagonal: Ints) -> SparseMatrix:
    """A multiple of the inverse of a diagonal that is nowhere negative.

    A zero counts as the least positive entry.
    """
    order = len(diagonal)
    least = int(diagonal[diagonal > 0].min()) if diagonal.any() else 1
    coarse = np.maximum(diagonal, least) >> max(least.bit_length() - 12, 0)
    inverse = np.maximum((1 << 62) // coarse, 1)
    return SparseMatrix((order, order), np.arange(order + 1), np.arange(order), inverse)


def polynomial(
    matrix: Operator, residuals: Block, values: list[int], exponent: int, norm: int, iteration: int
) -> Block:
    """The Chebyshev corrections that damp the spectrum above the block, up to the norm.

    `values` are the Ritz values of `residuals`, between the least and greatest of the block.
    """
    least, *own, greatest = values
    far = max(norm, greatest) + norm // 8 + 1
    near = max(greatest, least + (far - least) // MOST_DEGREE**2)
    rate = growth_rate(lg(far - least) - lg(far - near))
    # Early Ritz values overstate the least, so the degree starts low.
    degree = max(min(MOST_GAIN // rate, MOST_DEGREE, 4 * iteration), 1)
    interval = Interval.of(near, far, own, exponent)
    steps = corrections(
        residuals.rounded(WIDTH), lambda f, _: matrix.times(f, WIDTH), interval, [degree] * len(own)
    )
    return next(steps)[1]
