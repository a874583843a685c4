"""Exact residuals and orthonormality of claimed triples (specs/verification.md, sections 1, 2)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.factor import Factor
from fxsvd.exact.products import deep_product, width_of
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.verification.dyadic import Dyadic, by_columns, combine, times
from fxsvd.verification.rational import FINE_BITS, UNIT, root_above
from fxsvd.verification.sums import column_squares, squares_and_dots


@dataclass(frozen=True)
class Side:
    """What is known exactly of M·X − Y·Σ and of Y, where (M, X, Y) is (A, V, U) or (Aᵀ, U, V)."""

    squares: list[Fraction]
    """Each column's squared residual norm."""
    dots: list[Fraction]
    """yᵀ·M·x for each column."""
    vectors: Ints
    """Y, in units. Its Gram matrix is formed only for a caller who asks about orthonormality."""

    @cached_property
    def gram(self) -> Dyadic:
        """YᵀY."""
        if not self.vectors.size:
            return Dyadic.of(np.zeros((0, 0), np.int64))
        factor = Factor.of(self.vectors, width_of(self.vectors))
        lower = deep_product(factor.T, factor, lower=True).words
        return Dyadic(lower + np.tril(lower, -1).mT, FINE_BITS)

    @cached_property
    def skew(self) -> Fraction:
        """The largest magnitude in YᵀY − I."""
        return self._error.peak()

    @cached_property
    def defect(self) -> Fraction:
        """An upper bound on ‖YᵀY − I‖_F."""
        return root_above(sum(column_squares(self._error)))

    @cached_property
    def _error(self) -> Dyadic:
        identity = Dyadic.of(np.eye(len(self.squares), dtype=np.int64))
        return combine([(1, self.gram), (-1, identity)])


@dataclass(frozen=True)
class Residuals:
    """Both sides of a claim. Every property is an upper bound, within 2^-64 of the truth."""

    left: Side
    right: Side

    @cached_property
    def norms(self) -> list[Fraction]:
        """The larger of ‖A·v − σ·u‖ and ‖Aᵀ·u − σ·v‖, for each triple."""
        pairs = zip(self.left.squares, self.right.squares, strict=True)
        return [root_above(max(pair)) for pair in pairs]

    @cached_property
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
    u, v = by_columns(u).T, by_columns(v).T
    return Residuals(_side(matrix, v, u, sigma), _side(matrix.T, u, v, sigma))


def symmetric_residuals(matrix: Operator, values: Ints, vectors: Ints) -> Residuals:
    """`svd_residuals` with u = v, at half the cost, for a matrix that is known to be symmetric."""
    vectors = by_columns(vectors).T
    side = _side(matrix, vectors, vectors, values)
    return Residuals(side, side)


def _side(matrix: Operator, x: Ints, y: Ints, values: Ints) -> Side:
    if not len(values):
        return Side([], [], y)
    own = Dyadic.of(y, FRACTION_BITS)
    images, dots = squares_and_dots(times(matrix, Dyadic.of(x, FRACTION_BITS)), y, FRACTION_BITS)
    # With exact sums, ‖M·x‖² − 2σ·yᵀMx + σ²‖y‖² loses nothing, and no residual block is formed.
    sigma = [value * UNIT for value in values.tolist()]
    squares = [
        image + value * (value * length - 2 * dot)
        for image, value, length, dot in zip(images, sigma, column_squares(own), dots, strict=True)
    ]
    return Side(squares, dots, y)
