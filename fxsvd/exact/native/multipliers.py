"""The native back end's `ExactProducts`."""

from functools import cached_property

from fxsvd.exact.factor import Factor
from fxsvd.exact.native import dense, sparse
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide


class DenseMultiplier:
    """Maps a row x to x·factor. With `reused`, the factor is packed once and kept."""

    def __init__(self, factor: Factor, reused: bool) -> None:
        self._factor, self._reused = factor, reused
        self.gain = factor.width + factor.shape[0].bit_length()

    @cached_property
    def _packed(self) -> dense.Panels:
        return dense.pack(self._factor)

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        right = self._packed if self._reused else self._factor
        return dense.product(Factor(vectors, width), right, dropped)


class SparseMultiplier:
    """Applies packed rows."""

    def __init__(self, rows: sparse.Rows) -> None:
        self.rows, self.gain = rows, rows.width

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        return sparse.product(self.rows, vectors, width, dropped)


def dense_multiplier(factor: Factor, reused: bool = False) -> DenseMultiplier:
    return DenseMultiplier(factor, reused)


def sparse_multiplier(
    starts: Ints, columns: Ints, values: Ints, width: int, shift: int
) -> SparseMultiplier:
    return SparseMultiplier(sparse.pack(starts, columns, values, width, shift))


deep_product = dense.deep_product
