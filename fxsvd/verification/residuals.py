"""Exact residuals and orthonormality of claimed triples (specs/verification.md, sections 1, 2)."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fxsvd.exact.products import exact_product
from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.operators.base import Operator
from fxsvd.verification.dyadic import Dyadic, by_columns, peak, times
from fxsvd.verification.rational import FINE_BITS, UNIT, root_above
from fxsvd.verification.sums import squares_and_dots


@dataclass(frozen=True)
class Side:
    """What is known exactly of M·X − Y·Σ and of Y, where (M, X, Y) is (A, V, U) or (Aᵀ, U, V)."""

    squares: list[Fraction]
    """Each column's squared residual norm."""
    dots: list[Fraction]
    """yᵀ·M·x for each column."""
    gram: BigInts
    """YᵀY, times 2^64."""
    skew: Fraction
    """The largest magnitude in YᵀY − I."""
    defect: Fraction
    """An upper bound on ‖YᵀY − I‖_F."""


@dataclass(frozen=True)
class Residuals:
    """Both sides of a claim. Every property is an upper bound, within 2^-64 of the truth."""

    left: Side
    right: Side

    @property
    def norms(self) -> list[Fraction]:
        """The larger of ‖A·v − σ·u‖ and ‖Aᵀ·u − σ·v‖, for each triple."""
        pairs = zip(self.left.squares, self.right.squares, strict=True)
        return [root_above(max(pair)) for pair in pairs]

    @property
    def total(self) -> Fraction:
        """ρ, the root of the sum of all the squared residuals."""
        return root_above(sum(self.left.squares) + sum(self.right.squares))

    @property
    def skew(self) -> Fraction:
        return max(self.left.skew, self.right.skew)

    @property
    def defect(self) -> Fraction:
        """δ, which bounds ‖UᵀU − I‖₂ and ‖VᵀV − I‖₂."""
        return max(self.left.defect, self.right.defect)

    def in_units(self) -> Ints:
        """`norms` rounded up to the grid, with the largest number standing for any beyond it."""
        return np.array([min(math.ceil(norm / UNIT), LIMIT) for norm in self.norms], np.int64)


@dataclass(frozen=True)
class Tolerance:
    """The most that each residual norm, and each entry of UᵀU − I and VᵀV − I, may be."""

    residual: Fraction
    skew: Fraction

    @staticmethod
    def of(shape: tuple[int, int], norm: Fraction, tol: Fraction | None = None) -> "Tolerance":
        """The accuracy contract, or `tol` in its place, for a matrix of this shape and norm."""
        if tol is not None:
            return Tolerance(UNIT + tol * norm, tol)
        rounding = root_above(max(shape)) * UNIT
        return Tolerance(UNIT + (8 * UNIT + rounding) * norm, 4 * UNIT + rounding)


def svd_residuals(matrix: Operator, u: Ints, sigma: Ints, v: Ints) -> Residuals:
    """The residuals of any in-range u (m×k), sigma (k) and v (n×k), all given in units."""
    values = [value * UNIT for value in sigma.tolist()]
    u, v = by_columns(u).T, by_columns(v).T
    return Residuals(_side(matrix, v, u, values), _side(matrix.T, u, v, values))


def meets_contract(residuals: Residuals, shape: tuple[int, int], sigma: Ints) -> bool:
    """Whether the accuracy contract's residual and orthonormality clauses hold."""
    limits = Tolerance.of(shape, peak(sigma) * UNIT)
    return max(residuals.norms, default=0) <= limits.residual and residuals.skew <= limits.skew


def _side(matrix: Operator, x: Ints, y: Ints, values: list[Fraction]) -> Side:
    if not values:
        return Side([], [], np.zeros((0, 0), object), Fraction(0), Fraction(0))
    gram = exact_product(y.T, y).to_ints()
    error = gram - (np.eye(len(values), dtype=object) << FINE_BITS)
    images, scaled_dots = squares_and_dots(times(matrix, Dyadic.of(x, FRACTION_BITS)), y)
    dots = [dot * UNIT for dot in scaled_dots]
    # With exact sums, ‖M·x‖² − 2σ·yᵀMx + σ²‖y‖² loses nothing, and no residual block is formed.
    squares = [
        image + value * (value * length * UNIT**2 - 2 * dot)
        for image, value, length, dot in zip(images, values, gram.diagonal(), dots, strict=True)
    ]
    defect = root_above((error * error).sum() * UNIT**4)
    return Side(squares, dots, gram, np.abs(error).max() * UNIT**2, defect)
