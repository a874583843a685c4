"""What turns residuals into search directions."""

from itertools import starmap

import numpy as np

from fxsvd.exact.block import FULL, Block
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Operator
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.profiles.fx1.chebyshev import Interval, corrections, growth_rate

WIDTH = 25
MOST_DEGREE = 128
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
    matrix: Operator,
    residuals: Block,
    values: list[int],
    exponent: int,
    norm: int,
    iteration: int,
    vectors: Block | None = None,
) -> Block:
    """The Chebyshev corrections that damp the spectrum above the block, up to the norm.

    `values` are the Ritz values of `residuals`, between the least and greatest of the block.
    Given the residuals' `vectors`, it returns those with their corrections applied.
    """
    least, *own, greatest = values
    far = max(norm, greatest) + norm // 8 + 1
    # Early Ritz values overstate the least, so the degree starts low. A long run is a hard problem.
    most = min(4 * iteration, 16 + iteration // 2, MOST_DEGREE)
    # With no search to finish the job, damping hard matters more than reaching close to the block.
    reach = most if vectors is None else most // 4
    near = max(greatest, least + (far - least) // reach**2)
    degree = max(min(MOST_GAIN // growth_rate(lg(far - least) - lg(far - near)), most), 1)
    interval = Interval.of(near, far, own, exponent)

    def search(group: slice, part: Block) -> Block:
        steps = corrections(
            part,
            lambda f, _: matrix.times(f, WIDTH),
            interval.of_vectors(group),
            [degree] * len(part),
        )
        t, correction = next(steps)
        if vectors is None:
            return correction
        return vectors[group].combined(t, (correction, interval.gamma), bits=FULL)

    groups = matrix.groups(residuals.rounded(WIDTH))
    return Block.gathered(starmap(search, groups), len(residuals))
