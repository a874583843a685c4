"""The rule for which matrices count as symmetric (specs/eigh.md)."""

import numpy as np

from fxsvd.api.mirroring import SLACK_BITS, refusal, symmetric_dense, symmetric_sparse
from fxsvd.errors import FxValueError
from fxsvd.exact.block import FULL, Block
from fxsvd.exact.logarithm import BIT
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.operators.base import Operator, unsupported
from fxsvd.operators.build import kept_as_given
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.grid import log_norms
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.matrix import KeptMatrix, SmallMatrix
from fxsvd.operators.kept.sparse import SparseStorage
from fxsvd.operators.kept.values import INTEGER, Words
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stack import Stack
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.solvers.start import StartVectors

# These take the place of SLACK_BITS for an operator's products, and for narrow floats.
COMPOSED_SLACK_BITS = 28
_NARROW_SLACK_BITS = {"float32": 18, "float16": 8}
_MENDING = "the matrix is not exactly symmetric, and mending that"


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


def symmetric_as_given(A: object) -> tuple[Operator, Operator]:
    """The caller's matrix as `fx2` keeps it, and its symmetric form, which is often the same."""
    given = kept_as_given(A)
    if isinstance(given, Stack):
        raise FxValueError(
            f"expected a matrix, with two dimensions, but the shape is {given.shape}"
        )
    return given, symmetric_operator(given, slack_bits(A))


def symmetric_operator(matrix: Operator, bits: int) -> Operator:
    """A stored matrix made symmetric, or a composed one that has been checked on a probe."""
    if matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise FxValueError(f"A has shape {matrix.shape}, and must be square and not empty")
    if matrix.on_cluster:
        raise unsupported("an eigensolver")
    if isinstance(matrix, KeptMatrix):
        return matrix if _is_symmetric(matrix) else _mended(matrix, bits)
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
    return symmetric_operator(matrix.loaded(_MENDING), bits)


def _is_symmetric(matrix: KeptMatrix) -> bool:
    """Whether it is exactly so. Storage holds integers in floats, which compare as they do."""
    if isinstance(matrix, SmallMatrix):
        return np.array_equal(matrix.ints, matrix.ints.T)
    storage = matrix.storage
    if isinstance(storage, DenseStorage):
        return np.array_equal(storage.entries, storage.entries.T)
    if isinstance(storage, SparseStorage):
        assert isinstance(storage.T, SparseStorage)
        pairs = zip(storage.entries, storage.T.entries, strict=True)
        return all(np.array_equal(own, mirror) for own, mirror in pairs)  # type: ignore[arg-type]
    return matrix.digest() == matrix.T.digest()


def _mended(matrix: KeptMatrix, bits: int) -> KeptMatrix:
    """The means of mirrored entries, in memory and with the same exponent."""
    exact, exponent = matrix.exact, matrix.exponent
    if isinstance(exact, StreamedMatrix):
        exact = exact.loaded(_MENDING)
    if isinstance(exact, DenseMatrix):
        return SmallMatrix(symmetric_dense(exact.scaled, bits, exponent), exponent)
    assert isinstance(exact, SparseMatrix)
    mean = symmetric_sparse(exact, bits)
    words = Words(mean.scaled, INTEGER, 0)
    return KeptMatrix(SparseStorage.of(mean.shape, mean.indptr, mean.indices, words, 0), exponent)


def _probe_symmetry(matrix: Operator) -> None:
    def skew(x: Block) -> Block:
        return matrix.times(x, FULL).combined(1, (matrix.T.times(x, FULL), -1), bits=FULL)

    order = matrix.shape[0]
    probe = StartVectors(matrix.digest(), "fxsvd probe 1").take(1, order)
    gap = skew(probe)
    allowed = matrix.noise + log_norms(probe)[0] - COMPOSED_SLACK_BITS * BIT
    if gap.ints.any() and log_norms(gap)[0] > allowed:
        i = int(np.abs(gap.ints).argmax())
        j = int(np.abs(skew(_unit_vector(order, i)).ints).argmax())
        (entry, own), (mirrored, other) = _entry(matrix, i, j), _entry(matrix, j, i)
        least = min(own, other)
        raise refusal((i, j), entry << own - least, mirrored << other - least, least)


def _unit_vector(order: int, index: int) -> Block:
    return Block.of(np.eye(1, order, index, np.int64), 0, FULL)


def _entry(matrix: Operator, row: int, column: int) -> tuple[int, int]:
    """An operator's entry, as an integer and its exponent."""
    image = matrix.times(_unit_vector(matrix.shape[0], column), FULL)
    entry = int(image.ints[0, row])
    return entry, int(image.exponents[0]) if entry else 0
