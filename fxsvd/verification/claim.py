"""A claimed decomposition, stripped of all that it says about itself."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from fxsvd.exact.logarithm import whole_bits
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.stored import StoredMatrix
from fxsvd.verification.dyadic import exponents, peak
from fxsvd.verification.norms import norm_bound
from fxsvd.verification.rational import UNIT, power_of_two, root_above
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

    @property
    def reach(self) -> Fraction:
        """w: how far the farthest claimed value is from the centre."""
        return max(map(abs, self.weights)) * UNIT

    def tolerance(self, tol: Fraction | None) -> Tolerance:
        # A stored matrix has no noise to speak of, and any below a unit changes nothing.
        scale = power_of_two(max(whole_bits(self.matrix.noise), -FRACTION_BITS))
        return Tolerance.of(self.matrix.shape, self.norm, tol, scale)

    def tie(self, limit: Fraction) -> Fraction:
        """How far past the last value one may lie and count as its equal, under a value limit."""
        last = abs(int(self.values[-1])) * UNIT
        return limit + 8 * root_above(max(self.matrix.shape)) * UNIT * last

    def threshold(self, limit: Fraction) -> Fraction:
        """t₀: the norm of F that proves a miss (specs/verification.md, section 5)."""
        total, defect = self.residuals.total, self.residuals.defect
        # A loose tolerance widens the tie only as far as the residuals have used it.
        tie = self.tie(min(limit, self.tolerance(None).value + 6 * total))
        return self.radius + tie + 2 * defect * (total + defect * self.reach)

    def seed(self) -> bytes:
        """A hash of the matrix and the result, from which every challenge is drawn."""
        tag = "eig-claim" if self.eigen else "svd-claim"
        result = digest_arrays(tag, *map(FxArray.adopt, (self.u, self.values, self.v)))
        seed = hashlib.sha256(bytes.fromhex(self.matrix.digest() + result))
        if set(found := exponents(self.matrix)) != {-FRACTION_BITS}:
            seed.update(" ".join(map(str, found)).encode())
        return seed.digest()
