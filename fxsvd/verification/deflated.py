"""The matrix that is left when the claimed triples are taken out (specs/verification.md, 4)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import Dyadic, combine, times
from fxsvd.verification.sums import column_squares


@dataclass(frozen=True)
class Deflated:
    """D = A − c·I − U·diag(w)·Vᵀ, with the centre c and the weights w in units."""

    matrix: Operator
    centre: int
    u: DenseMatrix
    weights: BigInts
    v: DenseMatrix

    @staticmethod
    def of(claim: Claim) -> "Deflated":
        """The claim's D, transposed if that makes it tall."""
        matrix = claim.matrix
        if claim.eigen and not claim.symmetric:
            matrix = (matrix + matrix.T) * Fraction(1, 2)
        weights = np.array(claim.weights, object)[:, None]
        deflated = Deflated(
            matrix, claim.centre, DenseMatrix(claim.u), weights, DenseMatrix(claim.v)
        )
        return deflated if matrix.shape[0] >= matrix.shape[1] else deflated.T

    @cached_property
    def T(self) -> "Deflated":
        return Deflated(self.matrix.T, self.centre, self.v, self.weights, self.u)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def times(self, block: Ints, exponent: int | None = None) -> Dyadic:
        """D·block: exactly, or with diag(w)·Vᵀ·block rounded down to multiples of 2^exponent."""
        x = Dyadic.of(block)
        return self._deflate(times(self.matrix, x), block, times(self.v.T, x), exponent)

    def columns(self, start: int, stop: int) -> Dyadic:
        """Columns `start` to `stop` of D, exactly."""
        picks = np.eye(self.shape[1], stop - start, -start, dtype=np.int64)
        if isinstance(self.matrix, DenseMatrix):
            image = Dyadic.of(self.matrix.scaled[:, start:stop], -self.matrix.exponent)
        else:
            image = times(self.matrix, Dyadic.of(picks))
        along = Dyadic.of(self.v.scaled[start:stop].T, FRACTION_BITS)
        return self._deflate(image, picks, along, None)

    def stretches(self, block: Ints, bound: Fraction) -> bool:
        """Whether ‖D·x‖ > bound·‖x‖ for some column x: an exact proof that ‖D‖₂ > bound."""
        pairs = zip(
            column_squares(self.times(block)), column_squares(Dyadic.of(block)), strict=True
        )
        return any(image > bound**2 * length for image, length in pairs)

    def _deflate(self, image: Dyadic, block: Ints, along: Dyadic, exponent: int | None) -> Dyadic:
        """D·block, from image = A·block and along = Vᵀ·block."""
        bits = FRACTION_BITS + along.bits
        dropped = 0 if exponent is None else max(bits + exponent, 0)
        weighted = self.weights * along.numerators() >> dropped
        middle = Dyadic(Wide.from_ints(weighted).words, bits - dropped)
        terms = [(1, image), (-1, times(self.u, middle))]
        if self.centre:
            terms.append((-self.centre, Dyadic.of(block, FRACTION_BITS)))
        return combine(terms)
