"""The Rayleigh-Ritz step on the current vectors and their search directions."""

import numpy as np

from fxsvd.exact.block import FULL, Block
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx1.orthonormal import factored
from fxsvd.solvers.direct.arithmetic import WORKING_BITS
from fxsvd.solvers.direct.symmetric import eigenpairs, mirrored

# Cancellation among nearly dependent vectors must leave at least this many of the width's bits.
KEPT_BITS = 22


def rayleigh_ritz(
    basis: Block, images: Block, count: int, exponent: int
) -> tuple[Block, list[int], Block]:
    """The basis rescaled, the least Ritz values in multiples of 2^exponent, and their coefficients.

    `images` is the operator times `basis`. A vector that depends on those before it is left out.
    """
    bare, factor = factored(basis, basis.bits - KEPT_BITS)
    inverse = factor.inverse()
    projected, scale = _symmetric(images.shifted(-basis.exponents).inner(bare, lower=True))
    matrix = Block(projected, np.full(len(basis), scale), FULL)
    reduced, scale = _symmetric(matrix.mixed(inverse, FULL).inner(inverse, lower=True))
    values, vectors, shift = eigenpairs(reduced)
    least = Block(np.ascontiguousarray(vectors[:, :count].T), np.full(count, -WORKING_BITS), FULL)
    own = [scaled(value, scale + shift - exponent) for value in values[:count].tolist()]
    return bare, own, inverse.mixed(least, FULL)


def _symmetric(lower: Block) -> tuple[Ints, int]:
    triangle, exponent = lower.aligned()
    return mirrored(triangle), exponent
