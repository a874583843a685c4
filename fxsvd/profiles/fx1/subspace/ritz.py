"""The Rayleigh-Ritz step: the best singular vectors that a block's span holds."""

from dataclasses import dataclass, replace

import numpy as np

from fxsvd.exact.block import FULL, Block, scalars
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.weights import scaled
from fxsvd.operators.grid import log_norms
from fxsvd.profiles.fx1.orthonormal import Triangle, factored, independent, projected_out
from fxsvd.profiles.fx1.subspace.gram import Gram
from fxsvd.profiles.fx1.widths import TWO_LIMBS
from fxsvd.solvers.direct.arithmetic import WORKING_BITS
from fxsvd.solvers.direct.svd import leading_triples
from fxsvd.solvers.start import StartVectors

# Past this many bits between σ₁ and σₖ, what rounding leaves of the leading vectors in the
# others would swamp their residuals, and past the second so would what one projection leaves.
STEEP = (8, 30)
# So it is at any spread, if an operator's own roundings are relative to this much more than σ₁.
NOISY = 12 * BIT
# Residuals only steer and start a filter, so they need no more than this.
RESIDUAL_BITS = TWO_LIMBS
# A filter leaves its vectors nearly parallel, so one is replaced only if under 2^-44 of its square
# is new.
COLLAPSED_PIVOT_BITS = 44
# The projected matrix has 61 bits, and its last few are rounding.
MOST_PIVOT_BITS = 56


@dataclass(frozen=True)
class Ritz:
    """Orthonormal vectors x, with σ = ‖M·x‖ descending. Sizes are `lg`."""

    vectors: Block
    sigma: list[int]
    """In multiples of 2^exponent."""
    exponent: int
    residuals: Block
    """G·x − σ²·x."""
    residual_sizes: list[int]
    rounding_sizes: list[int]
    """About how much of each residual may be rounding."""
    lost: list[int]
    """The bits that each vector lost as it was formed."""

    def with_guard_values(self, sigma: list[int], exponent: int) -> "Ritz":
        """With the values that the resting guards had."""
        guards = [min(scaled(value, exponent - self.exponent), self.sigma[-1]) for value in sigma]
        return replace(self, sigma=self.sigma + guards)


def rayleigh_ritz(block: Block, gram: Gram, k: int, spread: int, start: StartVectors) -> Ritz:
    """The Ritz vectors of `block`. `spread` is the bits between σ₁ and σₖ, as last seen."""
    block, factor = independent(*factored(block, COLLAPSED_PIVOT_BITS), COLLAPSED_PIVOT_BITS, start)
    bits = block.bits
    images = gram.times(block, bits, spread)
    sigma, exponent, rotation = _small_problem(
        images.inner(block, lower=True), factor.inverse(), bits
    )
    # An exponent is the size of a last place, so this is the largest rounding in each sum.
    roundings = rotation.weighted(images.exponents, FULL).exponents + FULL
    roundings = np.maximum(roundings, gram.rounding(bits, spread))
    images = images.mixed(rotation, bits)
    vectors = block.mixed(rotation, bits)
    passes = sum(sigma[0] > sigma[k - 1] << steep for steep in STEEP)
    if gram.matrix.noise > lg(sigma[0], exponent) + NOISY:
        passes = max(passes, 1)
    along = vectors, scalars([-s * s for s in sigma], 2 * exponent)
    residuals = images.combined(1, along, bits=bits if passes else min(bits, RESIDUAL_BITS))
    for _ in range(passes):
        residuals = projected_out(residuals, vectors, earlier=True)
    # Each entry is off by up to half a last place, and √n of those add up in a length.
    spread_over_entries = lg(block.length) // 2 - BIT
    return Ritz(
        vectors,
        sigma,
        exponent,
        residuals,
        log_norms(residuals),
        (roundings * BIT + spread_over_entries).tolist(),
        (rotation.exponents + FULL - vectors.exponents).tolist(),
    )


def _small_problem(projected: Block, basis: Block, bits: int) -> tuple[list[int], int, Block]:
    """σ, its exponent, and each Ritz vector's coefficients.

    With RᵀR = XᵀGX, R stands in for M·X, so small values are found as σ and never as σ².
    """
    images = Triangle.of(projected, min(bits, MOST_PIVOT_BITS)).columns().mixed(basis, FULL)
    matrix, exponent = images.aligned()
    _, sigma, right, shift = leading_triples(matrix.T, len(basis), want_left=False)
    coefficients = Block(np.ascontiguousarray(right.T), np.full(len(basis), -WORKING_BITS), FULL)
    return sigma.tolist(), exponent + shift, basis.mixed(coefficients, FULL)
