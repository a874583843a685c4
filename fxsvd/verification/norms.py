"""Exact norms of matrices, and bounds on them."""

from fractions import Fraction

import numpy as np

from fxsvd.operators.base import Operator
from fxsvd.operators.composed import Product, Scaled, Sum
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.verification.dyadic import Dyadic, combine, factor_of, times
from fxsvd.verification.rational import power_of_two, root_above
from fxsvd.verification.sums import column_squares

Explicit = DenseMatrix | SparseMatrix
"""A matrix whose entries are in memory."""
Known = Explicit | StreamedMatrix
"""A matrix whose entries can be read."""


def mass(matrix: Operator) -> Fraction:
    """‖A‖_F², for a `Known` matrix."""
    assert isinstance(matrix, Known)
    return _sum_of_squares(matrix) * power_of_two(2 * matrix.exponent)


def norm_bound(matrix: Operator) -> Fraction:
    """An upper bound on ‖A‖₂ (specs/verification.md, section 2)."""
    ones = Dyadic.of(np.ones((matrix.shape[1], 1), np.int64))
    square = _magnitudes_times(matrix.T, _magnitudes_times(matrix, ones)).peak()
    return root_above(min(square, mass(matrix)) if isinstance(matrix, Known) else square)


def _sum_of_squares(matrix: Operator) -> Fraction:
    """Of the stored integers, whatever their exponent."""
    if isinstance(matrix, StreamedMatrix):
        return sum((_sum_of_squares(tile.matrix) for tile in matrix.tiles()), Fraction(0))
    assert isinstance(matrix, Explicit)
    return column_squares(Dyadic.of(matrix.scaled.ravel("K")[:, None]))[0]


def _magnitudes_times(matrix: Operator, block: Dyadic) -> Dyadic:
    """The product with every entry and factor of the expression replaced by its magnitude."""
    if isinstance(matrix, Product):
        return _magnitudes_times(matrix.left, _magnitudes_times(matrix.right, block))
    if isinstance(matrix, Sum):
        parts = matrix.left, matrix.right
        return combine([(1, _magnitudes_times(part, block)) for part in parts])
    if isinstance(matrix, Scaled):
        numerator, exponent = factor_of(matrix)
        product = combine([(abs(numerator), _magnitudes_times(matrix.operand, block))])
        return Dyadic(product.words, product.bits - exponent)
    assert isinstance(matrix, StoredMatrix)
    return times(_magnitudes(matrix), block)


def _magnitudes(matrix: StoredMatrix) -> StoredMatrix:
    above: StoredMatrix
    if isinstance(matrix, StreamedMatrix):
        above = matrix.entrywise(_magnitudes)
    elif isinstance(matrix, SparseMatrix):
        above = SparseMatrix(matrix.shape, matrix.indptr, matrix.indices, np.abs(matrix.scaled))
    else:
        assert isinstance(matrix, DenseMatrix)
        above = DenseMatrix(np.abs(matrix.scaled))
    above.exponent = matrix.exponent
    return above
