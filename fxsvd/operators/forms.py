"""An operator with every matrix and scalar in it brought to the form that a profile solves."""

from fractions import Fraction

from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import ONE
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import rebuilt
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenMatrix, Pattern, keep_dense
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.tiled import keep_streamed
from fxsvd.operators.kept.values import kept_scalar, times_power
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix


def rounded(operator: Operator) -> Operator:
    """On the grid. It refuses a matrix or scalar that is out of range, or would lose over 1%."""
    return rebuilt(
        operator,
        lambda matrix: matrix.rounded if isinstance(matrix, GivenMatrix) else matrix,
        lambda factor: Fraction(int(scaled_from(factor, refuse_loss=True)), ONE),
    )


def kept(operator: Operator) -> Operator:
    """Each matrix to 2^-51 of its largest entry, and each scalar to 2^-51 of itself."""
    return rebuilt(operator, _kept_matrix, _kept_factor)


def with_exact_products(operator: Operator) -> Operator:
    """A kept operator with the same values, as `verify` takes it."""
    return rebuilt(operator, lambda m: m.exact if isinstance(m, KeptMatrix) else m)


def _kept_factor(factor: Fraction) -> Fraction:
    return times_power(*kept_scalar(factor))


def _kept_matrix(matrix: Operator) -> Operator:
    match matrix:
        case GivenMatrix():
            return matrix.kept
        case DenseMatrix():
            return keep_dense(matrix.scaled, matrix.exponent, hashed=True)
        case SparseMatrix():
            pattern = Pattern(matrix.shape, matrix.indptr, matrix.indices)
            return pattern.keep(matrix.scaled, matrix.exponent)
        case StreamedMatrix():
            return keep_streamed(matrix)
    return matrix
