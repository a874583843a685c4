"""Products with G = MᵀM, for an M that is no wider than it is tall."""

from collections.abc import Iterable

import numpy as np

from fxsvd.exact.block import FULL, Block
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.weights import ZERO_EXPONENT
from fxsvd.exact.wide import Wide
from fxsvd.operators.base import Entries, Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.profiles.fx1.widths import width_for
from fxsvd.solvers.direct.symmetric import mirrored

# M counts as sparse, however it is stored, if at most one entry in this many is nonzero.
SPARSE_SHARE = 16
# G is formed for a matrix at least this many times as tall as it is wide, if that costs no more
# than this many products with the block.
LEAST_ASPECT, PRODUCTS_TO_FORM = 3, 32


class Gram:
    """G, as two products with M or, where that saves work, as a matrix that is formed once."""

    def __init__(self, matrix: Operator, columns: int) -> None:
        self.matrix, (m, n) = matrix, matrix.shape
        self.sparse = SPARSE_SHARE * matrix.nonzeros <= m * n
        self.formed = None
        cheap = m * n * n <= PRODUCTS_TO_FORM * columns * matrix.nonzeros
        if m >= LEAST_ASPECT * n and cheap and matrix.entries is not None:
            self.formed, self.sparse = _formed(matrix.entries), False

    def times(self, block: Block, bits: int, spread: int) -> Block:
        """G·block at `bits`, for vectors whose singular values are down to 2^-spread·σ₁."""
        if formed := self._formed_for(bits, spread):
            return formed.times(block, width_for(bits + spread)).rounded(bits)
        return self.matrix.applied(block, bits, self.matrix.T)

    def rounding(self, bits: int, spread: int) -> int:
        """The exponent of the error in each entry of G·x, if `times` takes G rounded."""
        if formed := self._formed_for(bits, spread):
            return formed.exponent + formed.shape[0].bit_length() // 2 + 2
        return ZERO_EXPONENT

    def _formed_for(self, bits: int, spread: int) -> DenseMatrix | None:
        # Rounding G rather than M costs the smallest vectors `spread` more bits.
        return self.formed if bits + spread <= FULL else None

    def groups(self, block: Block) -> Iterable[tuple[slice, Block]]:
        return (self.formed or self.matrix).groups(block)


def _formed(matrix: Entries) -> DenseMatrix:
    """G, with all its entries rounded as one vector."""
    lower, exponent = matrix.exact_gram()
    order = matrix.shape[1]
    words = for_kernel(lower.words).reshape(-1, 1, order * order)
    entries = Block.from_wide(Wide(words), exponent, FULL)
    triangle = entries.ints.reshape(order, order)
    # The diagonal gains more than rounding can take from any eigenvalue, so none is negative.
    whole = mirrored(triangle) + np.diag(np.full(order, order))
    return DenseMatrix(whole, int(entries.exponents[0]))
