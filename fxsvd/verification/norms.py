"""Exact norms of matrices, and bounds on them."""

from fractions import Fraction
from typing import cast

import numpy as np

from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import Product, Scaled, Sum
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.verification.dyadic import Dyadic, times
from fxsvd.verification.rational import root_above
from fxsvd.verification.sums import column_squares

Explicit = DenseMatrix | SparseMatrix
"""A matrix whose entries are in memory."""
Known = Explicit | StreamedMatrix
"""A matrix whose entries can be read."""


def mass(matrix: Operator) -> Fraction:
    """‖A‖_F², for a `Known` matrix."""
    if isinstance(matrix, StreamedMatrix):
        return sum((mass(tile.matrix) for tile in matrix.tiles()), Fraction(0))
    assert isinstance(matrix, Explicit)
    return column_squares(Dyadic.of(matrix.scaled.ravel("K")[:, None], FRACTION_BITS))[0]


def norm_bound(matrix: Operator) -> Fraction:
    """An upper bound on ‖A‖₂ (specs/verification.md, section 2)."""
    above = _magnitudes(matrix)
    ones = Dyadic.of(np.ones((matrix.shape[1], 1), np.int64))
    square = times(above.T, times(above, ones)).peak()
    return root_above(min(square, mass(matrix)) if isinstance(matrix, Known) else square)


def _magnitudes(matrix: Operator) -> Operator:
    """An operator with no entry below the magnitude of `matrix`'s, which passes `require_exact`."""
    if isinstance(matrix, DenseMatrix):
        return DenseMatrix(np.abs(matrix.scaled))
    if isinstance(matrix, SparseMatrix):
        return SparseMatrix(matrix.shape, matrix.indptr, matrix.indices, np.abs(matrix.scaled))
    if isinstance(matrix, StreamedMatrix):
        return matrix.entrywise(lambda tile: cast(Explicit, _magnitudes(tile)))
    if isinstance(matrix, Product | Sum):
        return type(matrix)(_magnitudes(matrix.left), _magnitudes(matrix.right))
    assert isinstance(matrix, Scaled)
    return Scaled(abs(matrix.factor), _magnitudes(matrix.operand))
