"""Orthonormalizing a block through the Cholesky factor of its Gram matrix (specs/blocks.md)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.block import FULL, Block, scalars
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.weights import ZERO_EXPONENT, rounded_shift
from fxsvd.solvers.direct.arithmetic import WORKING_BITS, WORKING_ONE
from fxsvd.solvers.direct.cholesky import back_substitute, cholesky
from fxsvd.solvers.start import StartVectors

# A vector counts as dependent on those before it when less than 2^-bits of its square is new.
DEPENDENT_BITS = 16


class Triangle(NamedTuple):
    """An upper triangular R with RᵀR = a Gram matrix. Its column j is r[:, j]·2^exponents[j]."""

    r: Ints
    exponents: Ints
    kept: NDArray[np.bool_]

    @staticmethod
    def of(gram: Block, floor_bits: int) -> "Triangle":
        """From the lower triangle of `gram`, leaving out pivots below 2^-floor_bits."""
        balanced, halves = np.zeros_like(gram.ints), np.empty(len(gram), np.int64)
        _balance(gram.ints, gram.exponents, balanced, halves)
        r, kept = cholesky(balanced, WORKING_ONE >> floor_bits)
        return Triangle(r, halves - WORKING_BITS, kept)

    def inverse(self) -> Block:
        """The coefficients that make the kept vectors orthonormal, each from those up to it."""
        unit_columns = np.diag(np.full(len(self.r), WORKING_ONE))[:, self.kept]
        x, exponents = back_substitute(self.r, unit_columns)
        columns = Block(np.ascontiguousarray(x.T), exponents - 2 * WORKING_BITS, FULL)
        return columns.weighted(-self.exponents * self.kept, FULL)

    def columns(self) -> Block:
        return Block(np.ascontiguousarray(self.r.T), self.exponents, FULL)


@kernel
def _balance(gram: Cells, exponents: Cells, out: Cells, halves: Cells) -> None:
    """Divide row and column j by 2^halves[j], so that the diagonal is in [¼, 1)·WORKING_ONE."""
    for j in range(len(gram)):
        halves[j] = ZERO_EXPONENT
        if gram[j, j] > 0:
            halves[j] = (bit_length(gram[j, j]) + exponents[j] + 1) >> 1
            for i in range(j + 1):
                if halves[i] != ZERO_EXPONENT and gram[j, i] != 0:
                    down = halves[i] + halves[j] - exponents[j] - WORKING_BITS
                    if bit_length(abs(gram[j, i])) - down > WORKING_BITS:  # only by rounding noise
                        out[j, i] = WORKING_ONE if gram[j, i] > 0 else -WORKING_ONE
                    else:
                        out[j, i] = min(rounded_shift(gram[j, i], down), WORKING_ONE - 1)


def factored(block: Block, floor_bits: int) -> tuple[Block, Triangle]:
    """The block with its exponents set to zero, and the factor of that.

    The span is the same, and short vectors keep their precision beside long ones.
    """
    block = block.with_exponents(np.zeros(len(block), np.int64))
    return block, Triangle.of(block.inner(block, lower=True), floor_bits)


def independent(
    block: Block, factor: Triangle, floor_bits: int, start: StartVectors
) -> tuple[Block, Triangle]:
    """What `factored` gave, with start vectors in place of the dependent ones."""
    while len(dropped := np.flatnonzero(~factor.kept)):
        order = np.arange(len(block))
        order[dropped] = len(block) + np.arange(len(dropped))
        fresh = start.take(len(dropped), block.length).rounded(block.bits)
        block, factor = factored(block.joined(fresh)[order.tolist()], floor_bits)
    return block, factor


def normalized(block: Block) -> tuple[Block, Block]:
    """Vectors, none of them zero, scaled to length 1, and their lengths."""
    roots = [math.isqrt(square << 2 * FULL) for square in block.squares()]
    inverses = scalars([(1 << 4 * FULL) // root for root in roots], -3 * FULL)
    bare = block.with_exponents(np.zeros(len(block), np.int64))
    return bare.combined(inverses, bits=block.bits), scalars(roots, -FULL).shifted(block.exponents)


def orthonormalized(block: Block, start: StartVectors) -> tuple[Block, Block]:
    """Each vector made orthonormal to those before it, and the length that was new in each.

    A vector that depends on those before it has length 0, and is replaced by a start vector.
    """
    bare, factor = factored(block, DEPENDENT_BITS)
    lengths = Block(factor.r.diagonal()[:, None], factor.exponents + block.exponents, FULL)
    while True:
        bare, factor = independent(bare, factor, DEPENDENT_BITS, start)
        block = bare.mixed(factor.inverse(), bare.bits)
        # Cancellation magnifies the roundings, so a pass counts only if it had little to do.
        if factor.r.diagonal().min() >= WORKING_ONE // 4:
            return block, lengths
        bare, factor = factored(block, DEPENDENT_BITS)


def projected_out(block: Block, basis: Block, earlier: bool = False) -> Block:
    """`block` less its parts along the orthonormal `basis`, or along basis[:j] for vector j."""
    parts = block.inner(basis, lower=earlier)
    if earlier:
        np.fill_diagonal(parts.ints, 0)
    return block.combined(1, (basis.mixed(parts, basis.bits), -1), bits=block.bits)
