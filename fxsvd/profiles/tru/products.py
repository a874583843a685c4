"""A matrix times a block in the Rust crate's arithmetic."""

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.profiles.tru import wrapping


def peak(array: Ints) -> int:
    """The largest magnitude."""
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


class DenseRows:
    """A dense matrix, prepared once for many products."""

    def __init__(self, matrix: Ints) -> None:
        self._matrix = for_kernel(matrix)
        self._peak = peak(matrix)

    def times(self, block: Ints) -> Ints:
        out = np.empty((len(self._matrix), block.shape[1]), dtype=np.int64)
        small = wrapping.stays_small(self._peak, peak(block), len(block))
        columns = for_kernel(block.T)

        def multiply_rows(start: int, stop: int) -> None:
            wrapping.dense_product(self._matrix[start:stop], columns, small, out[start:stop])

        map_ranges(multiply_rows, len(out), cost=out.size * len(block))
        return out


class SparseRows:
    """A matrix in compressed rows, whose products have the bits of the dense matrix's."""

    def __init__(self, indptr: Ints, indices: Ints, values: Ints) -> None:
        self._indptr, self._indices, self._values = map(for_kernel, (indptr, indices, values))
        self._peak = peak(values)
        self._longest_row = peak(np.diff(indptr))

    def times(self, block: Ints) -> Ints:
        block = for_kernel(block)
        out = np.zeros((len(self._indptr) - 1, block.shape[1]), dtype=np.int64)
        small = wrapping.stays_small(self._peak, peak(block), self._longest_row)

        def multiply_rows(start: int, stop: int) -> None:
            indptr, rows = self._indptr[start : stop + 1], out[start:stop]
            wrapping.sparse_product(indptr, self._indices, self._values, block, small, rows)

        map_ranges(multiply_rows, len(out), cost=len(self._values) * block.shape[1])
        return out


def combine(operation: int, a: Ints, b: Ints) -> Ints:
    """`wrapping.elementwise` over arrays that broadcast."""
    a, b = np.broadcast_arrays(a, b)
    out = np.empty(a.shape, dtype=np.int64)
    wrapping.elementwise(operation, a.flatten(), b.flatten(), out.ravel())
    return out


def column_dots(a: Ints, b: Ints) -> Ints:
    """The dot of each column of `a` with the same column of `b`."""
    out = np.empty(a.shape[1], dtype=np.int64)
    wrapping.paired_dots(for_kernel(a.T), for_kernel(b.T), out)
    return out


def sweep_columns(block: Ints, *, scale_first: bool = False) -> Ints:
    """A new block: `wrapping.sweep` over the columns of this one."""
    vectors = block.T.copy()
    wrapping.sweep(vectors, scale_first)
    return vectors.T.copy()
