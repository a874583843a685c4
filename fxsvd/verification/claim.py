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
from fxsvd.operators.types import Which
from fxsvd.verification.dyadic import exponents, peak
from fxsvd.verification.norms import norm_bound
from fxsvd.verification.rational import UNIT, power_of_two, root_above
from fxsvd.verification.residuals import Residuals, Tolerance, svd_residuals, symmetric_residuals

# The direction in which the claimed values lie from the centre.
_DIRECTIONS = {"LA": 1, "SA": -1, "LM": 0, None: 0}
_TAGS = {"LA": "eig-claim-la", "SA": "eig-claim", "LM": "eig-claim-lm", None: "svd-claim"}


@dataclass(frozen=True)
class Claim:
    """That A·v = σ·u and Aᵀ·u = σ·v for each value σ and its columns, all in units.

    The values are the largest singular values, or else the eigenvalues that `which` names. Then u
    and v are one block, and a matrix that is stored must be symmetric.
    """

    matrix: Operator
    u: Ints
    values: Ints
    v: Ints
    which: Which | None = None

    @property
    def eigen(self) -> bool:
        return self.which is not None

    @property
    def direction(self) -> int:
        """1 or −1 for values at one end of the spectrum, and 0 for values that lead by size."""
        return _DIRECTIONS[self.which]

    @property
    def by_size(self) -> bool:
        """Whether the values lead by magnitude, so that the norm of what is left out decides."""
        return self.direction == 0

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
        """What stands for ‖A‖₂. One end of the spectrum says nothing of it, so A must."""
        claimed = peak(self.values) * UNIT
        return claimed if self.by_size or self.complete else max(claimed, norm_bound(self.matrix))

    @property
    def centre(self) -> int:
        """c in units: the point from which the claimed values should be the farthest."""
        if self.by_size:
            return 0
        # It is midway from the last value to the other end, and rounded toward that end.
        innermost = int((self.direction * self.values).min())
        return self.direction * math.floor((innermost - self.norm / UNIT) / 2)

    @property
    def last(self) -> Fraction:
        """The claimed value that is nearest to those left out."""
        centre = self.centre
        nearest: int = min(self.values.tolist(), key=lambda value: abs(value - centre))
        return nearest * UNIT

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
        return limit + 8 * root_above(max(self.matrix.shape)) * UNIT * abs(self.last)

    def threshold(self, limit: Fraction) -> Fraction:
        """t₀: the norm of F that proves a miss (specs/verification.md, section 5)."""
        total, defect = self.residuals.total, self.residuals.defect
        # A loose tolerance widens the tie only as far as the residuals have used it.
        tie = self.tie(min(limit, self.tolerance(None).value + 6 * total))
        return self.radius + tie + 2 * defect * (total + defect * self.reach)

    def seed(self) -> bytes:
        """A hash of the matrix and the result, from which every challenge is drawn."""
        arrays = map(FxArray.adopt, (self.u, self.values, self.v))
        result = digest_arrays(_TAGS[self.which], *arrays)
        seed = hashlib.sha256(bytes.fromhex(self.matrix.digest() + result))
        if set(found := exponents(self.matrix)) != {-FRACTION_BITS}:
            seed.update(" ".join(map(str, found)).encode())
        return seed.digest()
