"""Exact products of integer matrices, on the current back end."""

from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from fxsvd.exact import reference
from fxsvd.exact.backend import is_native, native
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide

if TYPE_CHECKING:
    from fxsvd.exact.native import dense, sparse

# `Multiplier.product` may be asked to leave out low bits in steps of this many.
DROP_BITS = 13


class Multiplier(Protocol):
    """A matrix of integers made ready to be applied to many vectors."""

    @property
    def gain(self) -> int:
        """The most bits that applying the matrix can add to a vector's width.

        A multiplier that cannot leave out low bits gives 0, and is then never asked to.
        """

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        """The matrix times each row of `vectors`, whose entries are at most 2^width in size.

        The native back end floors it by 2^(13·dropped), which saves words.
        """


class DenseMultiplier:
    """Maps a row x to x·factor. With `reused`, the factor is packed once and kept."""

    def __init__(self, factor: Factor, reused: bool = False) -> None:
        self._factor, self._reused = factor, reused
        self.gain = factor.width + factor.shape[0].bit_length()

    @cached_property
    def _packed(self) -> "dense.Panels":
        return native("dense").pack(self._factor)  # type: ignore[no-any-return]

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        if not is_native():
            return reference.dense_product(Factor(vectors, width), self._factor)
        right = self._packed if self._reused else self._factor
        product: Wide = native("dense").product(Factor(vectors, width), right, dropped)
        return product


class SparseMultiplier:
    """Applies the compressed rows `values` / 2^shift, rounded, at most 2^width in size."""

    def __init__(self, starts: Ints, columns: Ints, values: Ints, width: int, shift: int) -> None:
        self._rows, self._width, self._shift = (starts, columns, values), width, shift

    @cached_property
    def packed(self) -> "sparse.Rows":
        from fxsvd.exact.native import sparse

        return sparse.pack(*self._rows, self._width, self._shift)

    @property
    def gain(self) -> int:
        return self.packed.width

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        if not is_native():
            return reference.sparse_product(*self._rows, self._shift, vectors)
        from fxsvd.exact.native import sparse

        return sparse.product(self.packed, vectors, width, dropped)


def deep_product(left: Factor, right: Factor, lower: bool = False) -> Wide:
    """left·right, for a small result of long sums. With `lower`, zero above the diagonal."""
    if not is_native():
        return reference.dense_product(left, right, lower)
    from fxsvd.exact.native import dense

    return dense.deep_product(left, right, lower)


def width_of(values: Ints) -> int:
    """The bits of the largest magnitude."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0))).bit_length()


def exact_product(a: Ints, b: Ints) -> Wide:
    """a·b for two matrices. The cost follows the widths of their entries."""
    (height, depth), length = a.shape, b.shape[1]
    if 0 in (height, depth, length):
        return Wide(np.zeros((1, height, length), np.int64))
    left, right = Factor.of(a, width_of(a)), Factor.of(b, width_of(b))
    if depth > 4 * max(height, length):
        return deep_product(left, right)
    # Vector lanes run along the result's rows, so a tall result is made as its transpose.
    if height > 4 * length:
        return DenseMultiplier(left.T).product(for_kernel(b.T), right.width).T
    return DenseMultiplier(right).product(for_kernel(a), left.width)
