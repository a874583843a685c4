"""Two matrices whose norms bound what a claim leaves out (specs/verification.md, section 5)."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import Dyadic, combine, product, times
from fxsvd.verification.sums import column_squares


@dataclass(frozen=True)
class Deflated:
    """D = A − c·I − U·diag(w)·Vᵀ, with the centre c and the weights w in units.

    It is cheap to apply, but rounding the vectors leaves noise of the first order in it.
    """

    matrix: Operator
    centre: int
    u: DenseMatrix
    weights: BigInts
    v: DenseMatrix
    direction: int
    """That of the claim."""

    @staticmethod
    def of(claim: Claim) -> "Deflated":
        """The claim's D, transposed if that makes it tall."""
        matrix, u, v = claim.matrix, DenseMatrix(claim.u), DenseMatrix(claim.v)
        if claim.eigen and not claim.symmetric:
            matrix = (matrix + matrix.T) * Fraction(1, 2)
        if matrix.shape[0] < matrix.shape[1]:
            matrix, u, v = matrix.T, v, u
        weights = np.array(claim.weights, object)[:, None]
        return Deflated(matrix, claim.centre, u, weights, v, claim.direction)

    @staticmethod
    def without_empty_lines(claim: Claim) -> "Deflated":
        """`of`, less the rows and columns in which a sparse A and the vectors are both zero.

        With no centre, D and F are zero there too, so their norms stay the same.
        """
        matrix = claim.matrix
        if not claim.by_size or not isinstance(matrix, SparseMatrix):
            return Deflated.of(claim)
        has_row = claim.u.any(axis=1) | (np.diff(matrix.indptr) > 0)
        in_column = np.bincount(matrix.indices, minlength=matrix.shape[1])
        has_column = claim.v.any(axis=1) | (in_column > 0)
        if has_row.all() and has_column.all():
            return Deflated.of(claim)
        smaller = matrix.restricted(np.flatnonzero(has_row), np.flatnonzero(has_column))
        smaller.exponent = matrix.exponent
        u, v = claim.u[has_row], claim.v[has_column]
        return Deflated.of(replace(claim, matrix=smaller, u=u, v=v))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def centred_times(self, block: Dyadic, transposed: bool = False) -> Dyadic:
        """(A − c·I)·block, or the same with Aᵀ, exactly."""
        return self._centred(times(self.matrix.T if transposed else self.matrix, block), block)

    def centred_columns(self, start: int, stop: int) -> Dyadic:
        """Columns `start` to `stop` of A − c·I."""
        picks = Dyadic.of(np.eye(self.shape[1], stop - start, -start, dtype=np.int64))
        if not isinstance(self.matrix, DenseMatrix):
            return self.centred_times(picks)
        columns = Dyadic.of(self.matrix.scaled[:, start:stop], -self.matrix.exponent)
        return self._centred(columns, picks)

    def columns(self, start: int, stop: int) -> Dyadic:
        """Columns `start` to `stop` of D, exactly."""
        weighted = Wide.from_ints(self.weights * self.v.scaled[start:stop].T.astype(object))
        claimed = times(self.u, Dyadic(weighted.words, 2 * FRACTION_BITS))
        return combine([(1, self.centred_columns(start, stop)), (-1, claimed)])

    def outward_times(self, block: Ints, exponent: int) -> Dyadic:
        """±D·block, with the sign of the claim's direction, as a `krylov.Symmetric`."""
        x, sign = Dyadic.of(block), self.direction
        return combine([(sign, self.centred_times(x)), (-sign, self._claimed(x, 1, exponent))])

    def squared_times(self, block: Ints, exponent: int) -> Dyadic:
        """(AᵀA − V·Σ²·Vᵀ)·block for values that lead by size, as a `krylov.Symmetric`."""
        x = Dyadic.of(block)
        image = times(self.matrix.T, times(self.matrix, x))
        return combine([(1, image), (-1, self._claimed(x, 2, exponent))])

    def _claimed(self, block: Dyadic, power: int, exponent: int) -> Dyadic:
        """V·diag(w)^power·Vᵀ·block, with the k inner numbers floored to multiples of 2^exponent."""
        along = times(self.v.T, block)
        bits = power * FRACTION_BITS + along.bits
        dropped = max(bits + exponent, 0)
        weighted = Wide.from_ints(self.weights**power * along.numerators() >> dropped)
        return times(self.v, Dyadic(weighted.words, bits - dropped))

    def _centred(self, image: Dyadic, block: Dyadic) -> Dyadic:
        if not self.centre:
            return image
        return combine(
            [(1, image), (-self.centre, Dyadic(block.words, block.bits + FRACTION_BITS))]
        )


@dataclass(frozen=True)
class Projected:
    """F = (I − U·Uᵀ)·(A − c·I)·(I − V·Vᵀ), whose noise is of the second order. All is exact."""

    deflated: Deflated

    @property
    def shape(self) -> tuple[int, int]:
        return self.deflated.shape

    def times(self, block: Dyadic, transposed: bool = False) -> Dyadic:
        """F·block, or Fᵀ·block."""
        u, v = self.deflated.u, self.deflated.v
        first, last = (u, v) if transposed else (v, u)
        return _without(last, self.deflated.centred_times(_without(first, block), transposed))

    def columns(self, start: int, stop: int) -> Dyadic:
        """Columns `start` to `stop` of F."""
        along = Dyadic.of(self.deflated.v.scaled[start:stop].T, FRACTION_BITS)
        whole = self.deflated.centred_columns(start, stop)
        return _without(self.deflated.u, combine([(1, whole), (-1, product(self._image, along))]))

    def outward_times(self, block: Ints, _: int) -> Dyadic:
        """±F·block, with the sign of the claim's direction, as a `krylov.Symmetric`."""
        return combine([(self.deflated.direction, self.times(Dyadic.of(block)))])

    def squared_times(self, block: Ints, _: int) -> Dyadic:
        """FᵀF·block, as a `krylov.Symmetric`."""
        return self.times(self.times(Dyadic.of(block)), transposed=True)

    def stretches(self, block: Ints, bound: Fraction) -> bool:
        """Whether ‖F·x‖ > bound·‖x‖ for some column x: an exact proof that ‖F‖₂ > bound."""
        x = Dyadic.of(block)
        pairs = zip(column_squares(self.times(x)), column_squares(x), strict=True)
        return any(image > bound**2 * length for image, length in pairs)

    @cached_property
    def _image(self) -> Dyadic:
        return self.deflated.centred_times(Dyadic.of(self.deflated.v.scaled, FRACTION_BITS))


def _without(basis: DenseMatrix, block: Dyadic) -> Dyadic:
    """(I − basis·basisᵀ)·block."""
    return combine([(1, block), (-1, times(basis, times(basis.T, block)))])
