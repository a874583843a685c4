"""Kept entries with only the nonzero ones stored."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.backend import current_backend
from fxsvd.exact.buffers import aligned_zeros
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import (
    Floats,
    Scaling,
    SparseEntries,
    Squares,
    padded,
)
from fxsvd.exact.types import Cells, Ints
from fxsvd.operators.kept.storage import (
    Storage,
    Survey,
    coarse_square,
    dense_leaf,
    is_dense_leaf,
    sparse_leaves,
)
from fxsvd.operators.kept.values import Words
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import LEAF_ROWS

# A Gram matrix is formed from bands of about this many entries, each laid out in full.
BAND_ENTRIES = 1 << 21


class SparseStorage(Storage):
    """Compressed rows, with each row's columns ascending, and empty rows as padding."""

    def __init__(self, shape: tuple[int, int], entries: SparseEntries, survey: Survey) -> None:
        self.shape, self.entries, self.survey = shape, entries, survey

    @staticmethod
    def of(
        shape: tuple[int, int],
        starts: Ints,
        columns: NDArray[np.integer],
        words: Words,
        exponent: int,
    ) -> "SparseStorage":
        """Compressed rows of words, rounded to multiples of 2^exponent."""
        entries = kept_entries(starts, columns, words, exponent)
        row_squares, column_squares = (np.zeros(side, np.int64) for side in shape)
        _survey(*entries, row_squares, column_squares)
        survey = Survey(len(entries.values), row_squares, column_squares)
        return SparseStorage(shape, entries, survey)

    def _transposed(self) -> "SparseStorage":
        count = len(self.entries.values)
        starts = np.zeros(padded(self.shape[1]) + 2, np.int64)
        columns, values = np.empty(count, np.uint32), np.empty(count)
        _transpose(*self.entries, starts, columns, values)
        entries = SparseEntries(starts[:-1], columns, values)
        transpose = SparseStorage(self.shape[::-1], entries, self.survey.T)
        # A new object on the same arrays, since a cycle would keep them until a collection.
        transpose.T = SparseStorage(self.shape, self.entries, self.survey)
        return transpose

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, Squares]:
        return current_backend().panel_products.sparse(self.entries, x, scaling)

    def fine_product(self, x: Floats, shift: int) -> Ints:
        return current_backend().panel_products.sparse_fine(self.entries, x, shift)

    def lower_gram(self, shift: int) -> Floats:
        (m, n), products = self.shape, current_backend().panel_products
        total, step = np.zeros((padded(n), padded(n))), padded(max(BAND_ENTRIES // n, 1))
        for start in range(0, m, step):
            total += products.lower_gram(self._band(start, min(start + step, padded(m))), shift)
        return total

    def leaves(self) -> list[bytes]:
        (m, n), (starts, columns, values) = self.shape, self.entries
        bounds = [*range(0, m, LEAF_ROWS), m]
        leaves = sparse_leaves(np.diff(starts[: m + 1]), columns, values)
        counts = np.diff(starts[bounds]).tolist()
        for index, (start, stop) in enumerate(pairwise(bounds)):
            if is_dense_leaf(counts[index], stop - start, n):
                leaves[index] = dense_leaf(self._band(start, stop))
        return leaves

    def restricted(self, rows: Ints, columns: Ints) -> "SparseStorage":
        renumbered = np.zeros(self.shape[1], np.uint32)
        renumbered[columns] = np.arange(len(columns))
        starts, old_columns, values = self.entries
        starts = _padded_starts(np.append(starts[rows], len(values)))
        entries = SparseEntries(starts, renumbered.take(old_columns), values)
        part = SparseStorage((len(rows), len(columns)), entries, self.survey)
        return part._with_survey_of(self, rows, columns)

    def exact(self, exponent: int) -> SparseMatrix:
        starts, columns, values = self.entries
        matrix = SparseMatrix(
            self.shape,
            starts[: self.shape[0] + 1],
            columns.astype(np.int64),
            values.astype(np.int64),
        )
        matrix.exponent = exponent
        return matrix

    def _band(self, start: int, stop: int) -> Floats:
        """A run of rows laid out in full, and padded."""
        starts, columns, values = self.entries
        band, run = (
            aligned_zeros(stop - start, padded(self.shape[1])),
            slice(*starts[[start, stop]]),
        )
        rows = np.repeat(np.arange(stop - start), np.diff(starts[start : stop + 1]))
        band[rows, columns[run]] = values[run]
        return band


def kept_entries(
    starts: Ints, columns: NDArray[np.integer], words: Words, exponent: int
) -> SparseEntries:
    """The words rounded to multiples of 2^exponent, less those that become zero."""
    values = words.rounded(exponent, np.float64)
    if not (nonzero := values != 0).all():
        starts = np.append(0, np.cumsum(nonzero))[starts]
        columns, values = columns[nonzero], values[nonzero]
    return SparseEntries(_padded_starts(starts), columns.astype(np.uint32), values)


def _padded_starts(starts: Ints) -> Ints:
    out = np.full(padded(len(starts) - 1) + 1, starts[-1], np.int64)
    out[: len(starts)] = starts
    return out


@kernel
def _survey(
    starts: Cells, columns: Cells, values: Cells, row_squares: Cells, column_squares: Cells
) -> None:
    for row in range(len(row_squares)):
        for at in range(starts[row], starts[row + 1]):
            square = coarse_square(values[at])
            row_squares[row] += square
            column_squares[columns[at]] += square


@kernel
def _transpose(
    starts: Cells, columns: Cells, values: Cells, ends: Cells, new_columns: Cells, new_values: Cells
) -> None:
    """A counting sort. `ends` has two more entries than there are columns, and begins as zeros.

    Entry j + 1 is where column j's next entry goes, so at the end it is where column j + 1 starts.
    """
    for at in range(len(columns)):
        ends[columns[at] + 2] += 1
    for j in range(2, len(ends)):
        ends[j] += ends[j - 1]
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            place = ends[columns[at] + 1]
            new_columns[place], new_values[place] = row, values[at]
            ends[columns[at] + 1] = place + 1
