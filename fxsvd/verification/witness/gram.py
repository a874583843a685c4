"""The public values of the proof `gram`, whose sums need no carry (specs/witness.md, section 3)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.verification.cholesky import Level
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import Dyadic
from fxsvd.verification.norms import Explicit
from fxsvd.verification.rational import UNIT, ceil_root, floor_log2, power_of_two

# T starts at about 2^this, and shrinks until every sum fits.
HEIGHT_BITS = 25
# No entry of ÃᵀÃ, X·Xᵀ or L·Lᵀ passes this in size, so the three together stay below p.
MAX_SUM = 1 << 62


@dataclass(frozen=True)
class Gram:
    """Ã ≈ A/2^s and X ≈ V·Σ/2^s, for values that lead by size.

    If A is wide, Aᵀ and U stand for A and V.
    """

    claim: Claim
    matrix: Explicit
    threshold: Fraction

    @property
    def is_tall(self) -> bool:
        return self.matrix.shape[0] >= self.matrix.shape[1]

    @cached_property
    def level(self) -> Level:
        order, length = sorted(self.matrix.shape)
        columns = self.matrix.T if self.is_tall else self.matrix
        longest = max(
            columns.largest_square_norm() * power_of_two(2 * self.matrix.exponent),
            int((self._weighted**2).sum(axis=1).max()) * UNIT**4,
        )
        # This covers what rounding does to Ã and X, and the norm of the remainder E.
        pad = 2 * order + ceil_root(order * length)
        exponent = floor_log2(self.threshold) - HEIGHT_BITS
        while True:
            height = math.ceil(self.threshold / power_of_two(exponent)) + pad
            rounded = ceil_root(math.ceil(longest / power_of_two(2 * exponent))) + ceil_root(length)
            if max(rounded**2, order * 4 ** height.bit_length()) <= MAX_SUM:
                bound = (height + pad) * power_of_two(exponent)
                return Level(exponent, height, bound, height.bit_length() + 1)
            exponent += 1

    @cached_property
    def rounded(self) -> Ints:
        """Ã's entries, stored as A's are."""
        entries = Dyadic.of(np.atleast_2d(self.matrix.scaled), -self.matrix.exponent)
        return ((entries.floor(self.level.exponent - 1) + 1) >> 1).reshape(self.matrix.scaled.shape)

    @cached_property
    def claimed(self) -> Ints:
        """X."""
        step = power_of_two(self.level.exponent + 2 * FRACTION_BITS)
        doubled = 2 * self._weighted * step.denominator // step.numerator
        return np.array((doubled + 1) >> 1, np.int64)

    def rounded_columns(self) -> Ints:
        """Ãᵀ in full."""
        matrix, whole = self.matrix, self.rounded
        if not isinstance(matrix, DenseMatrix):
            rows = SparseMatrix(matrix.shape, matrix.indptr, matrix.indices, whole)
            whole = rows.dense_rows(0, matrix.shape[0])
        return whole.T if self.is_tall else whole

    @cached_property
    def _weighted(self) -> BigInts:
        """V·Σ, in units squared."""
        vectors = self.claim.v if self.is_tall else self.claim.u
        return np.asarray(vectors.astype(object) * self.claim.values.astype(object))
