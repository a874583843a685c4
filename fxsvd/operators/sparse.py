"""A matrix with only its nonzero entries stored."""

from functools import cached_property

import numpy as np

from fxsvd.exact.interface import Multiplier
from fxsvd.exact.products import sparse_multiplier
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import Ints
from fxsvd.operators.base import CompressedRows
from fxsvd.operators.stored import Statistics, StoredMatrix


class SparseMatrix(StoredMatrix):
    """Compressed rows, with each row's columns ascending and no entry zero."""

    def __init__(self, shape: tuple[int, int], indptr: Ints, indices: Ints, scaled: Ints) -> None:
        super().__init__(shape)
        self.indptr, self.indices, self.scaled = indptr, indices, scaled

    @property
    def all_sparse(self) -> bool:
        return True

    def _transposed(self) -> "SparseMatrix":
        import scipy.sparse

        columns = scipy.sparse.csr_array(
            (self.scaled, self.indices, self.indptr), self.shape
        ).tocsc()
        indptr, indices = columns.indptr.astype(np.int64), columns.indices.astype(np.int64)
        return SparseMatrix(self.shape[::-1], indptr, indices, columns.data)

    @cached_property
    def statistics(self) -> Statistics:
        occupied = np.bincount(self.indices, minlength=self.shape[1])
        mask = int(np.bitwise_or.reduce(np.abs(self.scaled)))
        return Statistics(np.diff(self.indptr), occupied, mask)

    def dense_rows(self, start: int, stop: int) -> Ints:
        rows = np.zeros((stop - start, self.shape[1]), np.int64)
        columns, values = self.nonzero_entries(start, stop)
        rows[
            np.repeat(np.arange(stop - start), self.statistics.row_counts[start:stop]), columns
        ] = values
        return rows

    def nonzero_entries(self, start: int, stop: int) -> tuple[Ints, Ints]:
        run = slice(self.indptr[start], self.indptr[stop])
        return self.indices[run], self.scaled[run]

    def restricted(self, rows: Ints, columns: Ints) -> "SparseMatrix":
        renumbered = np.zeros(self.shape[1], np.int64)
        renumbered[columns] = np.arange(len(columns))
        indptr = np.append(self.indptr[rows], len(self.scaled))
        return SparseMatrix(
            (len(rows), len(columns)), indptr, renumbered[self.indices], self.scaled
        )

    def arrays(self, purpose: str) -> CompressedRows:
        return CompressedRows(self.indptr, self.indices, self.scaled)

    def diagonal(self) -> Ints:
        entries = np.zeros(self.shape[0], np.int64)
        own = np.repeat(np.arange(len(entries)), np.diff(self.indptr)) == self.indices
        entries[self.indices[own]] = self.scaled[own]
        return entries

    def largest_square_norm(self) -> int:
        return max(row_squares(self.indptr, self.scaled), default=0)

    def _new_multiplier(self, width: int, shift: int) -> Multiplier:
        return sparse_multiplier(self.indptr, self.indices, self.scaled, width, shift)
