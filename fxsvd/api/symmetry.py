"""The rule for which matrices count as symmetric (specs/eigh.md)."""

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.block import FULL, Block
from fxsvd.exact.logarithm import BIT
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import FRACTION_BITS, ONE
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.operators.base import Operator, unsupported
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.grid import log_norms
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.solvers.start import StartVectors

# Mirrored entries may differ by one unit plus 2^-bits of the scale of their row and column. That
# leaves room for the rounding errors of long sums in the type that the matrix was computed in.
SLACK_BITS = 40
COMPOSED_SLACK_BITS = 28
_NARROW_SLACK_BITS = {"float32": 18, "float16": 8}


def slack_bits(source: object) -> int:
    """The slack that suits the type in which the caller computed `source`."""
    first = source
    while isinstance(first, list | tuple) and first:
        first = first[0]
    # Neither can be a narrow float, and long lists are slow to convert again.
    if isinstance(first, Operator | int | float | OnGrid):
        return SLACK_BITS
    # A tensor's dtype is not numpy's, and a table or a list of rows has none until it is converted.
    dtype = getattr(source, "dtype", None)
    name = (dtype if isinstance(dtype, np.dtype) else gathered(source).dtype).name
    return _NARROW_SLACK_BITS.get(name, SLACK_BITS)


def symmetric_operator(matrix: Operator, bits: int) -> Operator:
    """A stored matrix made symmetric, or a composed one that has been checked on a probe."""
    if matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise FxValueError(f"A has shape {matrix.shape}, and must be square and not empty")
    if matrix.on_cluster:
        raise unsupported("lobpcg")
    if isinstance(matrix, StreamedMatrix):
        return symmetric_streamed(matrix, bits)
    if isinstance(matrix, DenseMatrix):
        scaled = symmetric_dense(matrix.scaled, bits)
        return matrix if scaled is matrix.scaled else DenseMatrix(scaled)
    if isinstance(matrix, SparseMatrix):
        return symmetric_sparse(matrix, bits)
    _probe_symmetry(matrix)
    return matrix


def symmetric_streamed(matrix: StreamedMatrix, bits: int) -> Operator:
    """It stays in its file only if it is exactly symmetric."""
    if matrix.digest() == matrix.T.digest():
        return matrix
    return symmetric_operator(
        matrix.loaded("the matrix is not exactly symmetric, and mending that"), bits
    )


def _probe_symmetry(matrix: Operator) -> None:
    def skew(x: Block) -> Block:
        return matrix.times(x, FULL).combined(1, (matrix.T.times(x, FULL), -1), bits=FULL)

    order = matrix.shape[0]
    probe = StartVectors(matrix.digest(), "fxsvd probe 1").take(1, order)
    gap = skew(probe)
    allowed = matrix.noise + log_norms(probe)[0] - COMPOSED_SLACK_BITS * BIT
    if gap.ints.any() and log_norms(gap)[0] > allowed:
        i = int(np.abs(gap.ints).argmax())
        j = int(np.abs(skew(Block.of(np.eye(1, order, i, np.int64), 0, FULL)).ints).argmax())
        entry, mirrored = (
            matrix.on_grid(ONE * np.eye(order, 1, -c, np.int64))[r, 0] for r, c in ((i, j), (j, i))
        )
        raise _refusal((i, j), entry, mirrored)


def symmetric_dense(scaled: Ints, bits: int = SLACK_BITS) -> Ints:
    """A square matrix, or a stack of them, with each mirrored pair replaced by its mean."""
    mirror = scaled.mT
    if (scaled == mirror).all():
        return scaled
    roots = _whole_roots(np.maximum(np.abs(scaled), np.abs(mirror)).max(axis=-1))
    mean, worst = _reconcile(scaled, mirror, roots[..., :, None] * roots[..., None, :], bits)
    if worst is not None:
        index = tuple(map(int, np.unravel_index(worst, scaled.shape)))
        raise _refusal(index, scaled[index], mirror[index])
    return mean


def symmetric_sparse(matrix: SparseMatrix, bits: int = SLACK_BITS) -> SparseMatrix:
    """`symmetric_dense` for a square sparse matrix, with the same result and the same errors."""
    order = matrix.shape[0]
    rows, columns = np.repeat(np.arange(order), np.diff(matrix.indptr)), matrix.indices
    places, mirrored = rows * order + columns, columns * order + rows
    ranking = np.argsort(mirrored)
    mirrored, mirror_entries = mirrored[ranking], matrix.scaled[ranking]
    if np.array_equal(places, mirrored) and np.array_equal(matrix.scaled, mirror_entries):
        return matrix
    union = np.union1d(places, mirrored)
    scaled, mirror = np.zeros((2, len(union)), np.int64)
    scaled[np.searchsorted(union, places)] = matrix.scaled
    mirror[np.searchsorted(union, mirrored)] = mirror_entries
    rows, columns = np.divmod(union, order)
    peaks = np.zeros(order, np.int64)
    np.maximum.at(peaks, rows, np.maximum(np.abs(scaled), np.abs(mirror)))
    roots = _whole_roots(peaks)
    mean, worst = _reconcile(scaled, mirror, roots[rows] * roots[columns], bits)
    if worst is not None:
        raise _refusal(divmod(int(union[worst]), order), scaled[worst], mirror[worst])
    rows, columns = rows[mean != 0], columns[mean != 0]
    indptr = np.searchsorted(rows, np.arange(order + 1))
    return type(matrix)(matrix.shape, indptr, columns, mean[mean != 0])


def _whole_roots(peaks: Ints) -> Ints:
    """⌊√peak⌋ for each. The product of two is below 2^63."""
    return FxArray.adopt(peaks).sqrt().scaled >> FRACTION_BITS // 2


def _reconcile(scaled: Ints, mirror: Ints, scales: Ints, bits: int) -> tuple[Ints, int | None]:
    """The means, ties to even, and the flat index of the widest gap that exceeds its slack.

    The scale of entry (i, j) is the geometric mean of the largest entries at i and at j, as is the
    rounding error of that entry of XᵀX. A large entry elsewhere in the matrix excuses nothing.
    """
    slack = 1 + (scales >> bits)
    low = np.minimum(scaled, mirror)
    # A gap can pass 2^63, and is then right only when read as unsigned.
    gaps = (np.maximum(scaled, mirror) - low).view(np.uint64)
    too_wide = gaps > slack.astype(np.uint64)
    if too_wide.any():
        return low, int(np.argmax(gaps * too_wide))
    small_gaps = gaps.view(np.int64)
    mean = low + (small_gaps >> 1)
    return mean + (mean & small_gaps & 1), None


def _refusal(index: tuple[int, ...], entry: int, mirrored: int) -> FxValueError:
    *stack, i, j = index
    return FxValueError(
        f"the matrix is not symmetric: A{[*stack, i, j]} is {Fx.from_scaled(entry)} but "
        f"A{[*stack, j, i]} is {Fx.from_scaled(mirrored)}; pass (A + A.T) / 2 if that is what "
        "you mean, or use svd"
    )
