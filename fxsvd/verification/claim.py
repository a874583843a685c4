"""A claimed decomposition, stripped of all that it says about itself."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.stored import StoredMatrix
from fxsvd.verification.dyadic import exponents, peak
from fxsvd.verification.norms import norm_bound
from fxsvd.verification.rational import UNIT
from fxsvd.verification.residuals import Residuals, Tolerance, svd_residuals, symmetric_residuals


@dataclass(frozen=True)
class Claim:
    """That A·v = σ·u and Aᵀ·u = σ·v for each value σ and its columns, all in units.

    The values are the largest singular values, or with `eigen` the smallest eigenvalues; u and v
    are then one block, and a matrix that is stored must be symmetric.
    """

    matrix: Operator
    u: Ints
    values: Ints
    v: Ints
    eigen: bool

    @property
    def complete(self) -> bool:
        """Whether no value can be missed, since every one is claimed or none is."""
        return len(self.values) in (0, min(self.matrix.shape))

    @property
    def symmetric(self) -> bool:
        """Whether the matrix is known to be symmetric, as a composed one never is."""
        return self.eigen and isinstance(self.matrix, StoredMatrix)

    @cached_property
    def residuals(self) -> Residuals:
        if self.symmetric:
            return symmetric_residuals(self.matrix, self.values, self.u)
        return svd_residuals(self.matrix, self.u, self.values, self.v)

    @cached_property
    def norm(self) -> Fraction:
        """What stands for ‖A‖₂. The smallest eigenvalues say nothing of it, so A must."""
        claimed = peak(self.values) * UNIT
        return (
            max(claimed, norm_bound(self.matrix)) if self.eigen and not self.complete else claimed
        )

    @property
    def centre(self) -> int:
        """c in units: the point from which the claimed values should be the farthest."""
        return math.ceil((int(self.values.max()) + self.norm / UNIT) / 2) if self.eigen else 0

    @property
    def weights(self) -> list[int]:
        """Each value less the centre, in units."""
        centre = self.centre
        return [value - centre for value in self.values.tolist()]

    @property
    def radius(self) -> Fraction:
        """r: how far the nearest claimed value is from the centre."""
        return min(map(abs, self.weights)) * UNIT

    def tolerance(self, tol: Fraction | None) -> Tolerance:
        return Tolerance.of(self.matrix.shape, self.norm, tol)

    def threshold(self, total: Fraction, defect: Fraction) -> Fraction:
        """t₀: the deflated norm that proves a miss, given ρ and δ (specs/verification.md, 4)."""
        heaviest = max(map(abs, self.weights)) * UNIT
        # The contract lets values this close change places, even where every residual is zero.
        tie = UNIT / 256 + heaviest / 2**45
        return self.radius + 6 * total + 3 * heaviest * defect + tie

    def seed(self) -> bytes:
        """A hash of the matrix and the result, from which every challenge is drawn."""
        tag = "eig-claim" if self.eigen else "svd-claim"
        result = digest_arrays(tag, *map(FxArray.adopt, (self.u, self.values, self.v)))
        seed = hashlib.sha256(bytes.fromhex(self.matrix.digest() + result))
        if set(found := exponents(self.matrix)) != {-FRACTION_BITS}:
            seed.update(" ".join(map(str, found)).encode())
        return seed.digest()
