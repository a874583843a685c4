"""The residuals of a result on the grid, through any operator's products at full width."""

import math

import numpy as np

from fxsvd.exact.block import FULL, scalars
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.operators.base import Operator
from fxsvd.operators.grid import block_of_columns
from fxsvd.solvers.direct.svd import GridTriples


def measured(matrix: Operator, u: Ints, sigma: Ints, v: Ints) -> GridTriples:
    """The triples, each with the larger of its two residuals."""
    sides = residual_norms(matrix, v, sigma, u), residual_norms(matrix.T, u, sigma, v)
    return GridTriples(u, sigma, v, np.maximum(*sides))


def residual_norms(matrix: Operator, x: Ints, values: Ints, y: Ints) -> Ints:
    """‖M·x − value·y‖ for each column, in units and rounded up, or else the largest number."""
    if not len(values):
        return values
    negated = scalars((-values).tolist(), -FRACTION_BITS)
    image = matrix.times(block_of_columns(x), FULL)
    residuals = image.combined(1, (block_of_columns(y), negated), bits=FULL)
    norms = []
    for square, exponent in zip(residuals.squares(), residuals.exponents.tolist(), strict=True):
        ceiling = -scaled(-square, 2 * (exponent + FRACTION_BITS))
        norms.append(math.isqrt(ceiling - 1) + 1 if square else 0)
    return np.array([min(norm, LIMIT) for norm in norms])
