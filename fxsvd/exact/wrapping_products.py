"""A matrix times a block in the Rust crate's arithmetic, by the fastest kernel that is exact."""

from functools import cached_property

import numpy as np

from fxsvd.exact import wrapping
from fxsvd.exact.backend import is_native
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints

# Narrower blocks would leave a register tile mostly empty.
MIN_TILED_COLUMNS = 2


def _peak(array: Ints) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


class DenseRows:
    """A dense matrix, prepared once for many products."""

    def __init__(self, matrix: Ints) -> None:
        self._matrix = for_kernel(matrix)
        self._peak = _peak(matrix)

    @cached_property
    def _panels(self) -> Cells:
        from fxsvd.exact.native import wrapping_tiles

        return wrapping_tiles.pack(self._matrix)

    def times(self, block: Ints) -> Ints:
        out = np.empty((len(self._matrix), block.shape[1]), dtype=np.int64)
        block_peak = _peak(block)
        small = wrapping.stays_small(self._peak, block_peak, len(block))
        if small and is_native() and block.shape[1] >= MIN_TILED_COLUMNS:
            from fxsvd.exact.native import wrapping_tiles

            depth = wrapping_tiles.safe_depth(self._peak, block_peak)
            if depth >= wrapping_tiles.MIN_DEPTH:
                wrapping_tiles.multiply(self._panels, for_kernel(block), depth, out)
                return out
        columns = for_kernel(block.T)

        def multiply_rows(start: int, stop: int) -> None:
            wrapping.dense_product(self._matrix[start:stop], columns, small, out[start:stop])

        map_ranges(multiply_rows, len(out), cost=out.size * len(block))
        return out


class SparseRows:
    """A matrix in compressed rows, whose products have the bits of the dense matrix's."""

    def __init__(self, indptr: Ints, indices: Ints, values: Ints) -> None:
        self._indptr, self._indices, self._values = map(for_kernel, (indptr, indices, values))
        self._peak = _peak(values)
        self._longest_row = _peak(np.diff(indptr))

    def times(self, block: Ints) -> Ints:
        block = for_kernel(block)
        out = np.zeros((len(self._indptr) - 1, block.shape[1]), dtype=np.int64)
        small = wrapping.stays_small(self._peak, _peak(block), self._longest_row)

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
