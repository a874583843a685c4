"""Exact residuals and orthonormality of claimed triples (specs/verification.md, sections 1, 2)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.factor import Factor
from fxsvd.exact.products import deep_product, width_of
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.verification.dyadic import Dyadic, by_columns, combine, times
from fxsvd.verification.rational import FINE_BITS, UNIT, root_above
from fxsvd.verification.sums import column_squares, squares_and_dots

# The accuracy contract lets a value be off by one unit plus this share of the matrix's norm.
WORKING_PRECISION = Fraction(1, 2**46)


@dataclass(frozen=True)
class Side:
    """What is known exactly of M·X − Y·Σ and of Y, where (M, X, Y) is (A, V, U) or (Aᵀ, U, V)."""

    squares: list[Fraction]
    """Each column's squared residual norm."""
    dots: list[Fraction]
    """yᵀ·M·x for each column."""
    vectors: Ints
    """Y, in units. Its Gram matrix is formed only for a caller who asks about orthonormality."""
    image: Dyadic | None = None
    """M·X, if there is any column."""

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

    @cached_property
    def first_order_error(self) -> Fraction:
        """ε of Theorem 1, for δ < 1."""
        return root_above(self.total**2 / (1 - self.defect))

    @cached_property
    def compression(self) -> Dyadic:
        """Uᵀ·A·V, exactly. It is summed along the shorter side of A."""
        side = min(self.left, self.right, key=lambda each: len(each.vectors))
        assert side.image is not None
        inner = times(DenseMatrix(side.vectors.T), side.image)
        return inner if side is self.left else inner.T


@dataclass(frozen=True)
class Tolerance:
    """The limits to which a claim is held."""

    residual: Fraction
    """On the norm of each residual."""
    skew: Fraction
    """On each entry of UᵀU − I and VᵀV − I."""
    value: Fraction
    """On how far each value is from the matrix's own on the claimed vectors."""

    @staticmethod
    def of(
        shape: tuple[int, int],
        norm: Fraction,
        tol: Fraction | None = None,
        scale: Fraction = Fraction(0),
    ) -> "Tolerance":
        """The accuracy contract, or `tol` in its place, for a matrix of this shape and norm.

        `scale` is the size of a composed operator's factors, which its roundings are relative to.
        """
        rounding = root_above(max(shape)) * UNIT
        relative = 8 * UNIT + rounding
        # Twice the contract's error in a value, and the second-order effect of rounding a vector.
        value = 2 * (UNIT + WORKING_PRECISION * max(norm, scale)) + relative**2 * norm
        value = math.ceil(value / UNIT**2) * UNIT**2
        if tol is None:
            return Tolerance(UNIT + relative * norm, 4 * UNIT + rounding, value)
        residual = UNIT + tol * norm
        return Tolerance(residual, tol, max(value, 2 * residual // UNIT**2 * UNIT**2))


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
    mapped = times(matrix, Dyadic.of(x, FRACTION_BITS))
    images, dots = squares_and_dots(mapped, y, FRACTION_BITS)
    # With exact sums, ‖M·x‖² − 2σ·yᵀMx + σ²‖y‖² loses nothing, and no residual block is formed.
    sigma = [value * UNIT for value in values.tolist()]
    squares = [
        image + value * (value * length - 2 * dot)
        for image, value, length, dot in zip(images, sigma, column_squares(own), dots, strict=True)
    ]
    return Side(squares, dots, y, mapped)
