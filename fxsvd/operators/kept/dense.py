"""Kept entries with every one stored."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import (
    PANEL_LANES,
    Floats,
    Scaling,
    padded,
)
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.kept.storage import (
    Storage,
    Survey,
    coarse_square,
    dense_leaf,
    is_dense_leaf,
    sparse_leaves,
)
from fxsvd.operators.kept.values import INTEGER, KEEP_COST, Words, fits, kept_size, run_peak
from fxsvd.operators.stored import LEAF_ROWS

# Rough nanoseconds to hash one entry, and to move one.
HASH_COST, MOVE_COST = 0.8, 0.7
# So many entries are rounded at a time, and hashed while they are still in cache.
CACHED_ENTRIES = 1 << 16


class ExponentError(ArithmeticError):
    """Some word does not fit the exponent that was tried."""


class DenseStorage(Storage):
    """`entries` has the rows, padded with zeros. With `transposed` it has the columns."""

    def __init__(
        self, shape: tuple[int, int], entries: Floats, survey: Survey, transposed: bool = False
    ) -> None:
        self.shape, self.entries, self.survey, self.transposed = shape, entries, survey, transposed
        self._leaves: list[bytes] | None = None

    @staticmethod
    def of(words: Words, exponent: int, hashed: bool = False) -> "DenseStorage":
        """A matrix of words, rounded to multiples of 2^exponent. `hashed` says that its digest
        will be wanted, which is cheaper now than later. It raises `ExponentError` if some word
        is not finite, or needs a larger exponent."""
        m, n = shape = words.array.shape
        entries, down = aligned_empty(padded(m), padded(n)), words.places_to(exponent)
        entries[m:] = 0
        counts, row_squares = np.empty((2, m), np.int64)
        step = max(CACHED_ENTRIES // (LEAF_ROWS * max(n, 1)), 1) * LEAF_ROWS
        failed: list[int] = []

        def task(start: int, stop: int) -> tuple[Ints, bytes]:
            column_squares, leaves = np.zeros(n, np.int64), []
            for first in range(start, stop, step):
                rows = slice(first, min(first + step, stop))
                found = entries[rows], counts[rows], row_squares[rows], column_squares
                if failed or not _keep_rows(words.array[rows], *words.format, down, *found):
                    failed.append(first)  # The other threads then stop at their next rows.
                    raise ExponentError
                leaves += _leaves(entries[rows], counts[rows], n) if hashed else []
            return column_squares, b"".join(leaves)

        cost = (KEEP_COST + hashed * HASH_COST) * m * n
        parts, leaves = zip(*map_ranges(task, m, cost, LEAF_ROWS), strict=True)
        survey = Survey(int(counts.sum()), row_squares, sum(parts[1:], parts[0]))
        storage = DenseStorage(shape, entries, survey)
        storage._leaves = list(leaves) if hashed else None
        return storage

    @staticmethod
    def keeping(words: Words, hashed: bool) -> tuple["DenseStorage", int]:
        """`of` at the words' kept exponent, and that exponent.

        The first rows mostly have a word about as large as any, which saves a pass over the rest.
        """
        first_rows = words.array[: CACHED_ENTRIES // max(words.array.shape[1], 1) + 1]
        if peak := words._replace(array=first_rows).peak():
            with suppress(ExponentError):
                return DenseStorage.of(words, unit := words.kept_exponent(peak), hashed), unit
        return DenseStorage.of(words, unit := words.kept_exponent(), hashed), unit

    @staticmethod
    def holding(ints: Ints) -> "DenseStorage":
        """Integers that are small enough already."""
        return DenseStorage.of(Words(np.ascontiguousarray(ints), INTEGER, 0), 0)

    def _transposed(self) -> "DenseStorage":
        return DenseStorage(self.shape[::-1], self.entries, self.survey.T, not self.transposed)

    @cached_property
    def rows(self) -> Floats:
        """The entries with each row together in memory."""
        if not self.transposed:
            return self.entries
        out = aligned_empty(*self.entries.shape[::-1])
        cost = MOVE_COST * out.size
        map_ranges(lambda a, b: _transpose(self.entries, a, b, out), len(out), cost, PANEL_LANES)
        return out

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        products = current_backend().panel_products
        return products.dense(self.entries, self.transposed, x, scaling), None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        return current_backend().panel_products.dense_fine(self.entries, self.transposed, x, shift)

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        return current_backend().panel_products.dense_gram(self.rows, x, first, second), None

    def lower_gram(self, shift: int) -> Floats:
        return current_backend().panel_products.lower_gram(self.rows, shift)

    def leaves(self) -> list[bytes]:
        if self._leaves is not None:
            return self._leaves
        (m, n), rows = self.shape, self.rows

        def task(start: int, stop: int) -> bytes:
            own = rows[start:stop]
            return b"".join(_leaves(own, np.count_nonzero(own, axis=1), n))

        return map_ranges(task, m, HASH_COST * m * n, LEAF_ROWS)

    def restricted(self, rows: Ints, columns: Ints) -> "DenseStorage":
        entries = aligned_zeros(padded(len(rows)), padded(len(columns)))
        entries[: len(rows), : len(columns)] = self._matrix()[np.ix_(rows, columns)]
        part = DenseStorage((len(rows), len(columns)), entries, self.survey)
        return part._with_survey_of(self, rows, columns)

    def exact(self, exponent: int) -> DenseMatrix:
        return DenseMatrix(self._matrix().astype(np.int64), exponent)

    def _matrix(self) -> Floats:
        """A view of the entries without their padding."""
        m, n = self.shape
        return (self.entries.T if self.transposed else self.entries)[:m, :n]


def _leaves(rows: Floats, counts: Ints, columns: int) -> list[bytes]:
    """The leaves of padded rows that have these counts of nonzero entries."""
    leaves, each = [], counts.tolist()
    for start in range(0, len(rows), LEAF_ROWS):
        own = rows[start : start + LEAF_ROWS]
        if is_dense_leaf(sum(each[start : start + LEAF_ROWS]), len(own), columns):
            leaves.append(dense_leaf(own))
        else:
            places = np.flatnonzero(own)
            at, values = places % own.shape[1], own.ravel()[places]
            leaves += sparse_leaves(counts[start : start + LEAF_ROWS], at, values)
    return leaves


@kernel
def _keep_rows(
    words: Cells,
    fraction_bits: int,
    exponent_bits: int,
    down: int,
    out: Cells,
    counts: Cells,
    row_squares: Cells,
    column_squares: Cells,
) -> int:
    """Returns 0 at the first row that does not fit, and otherwise 1."""
    for i in range(len(words)):
        source, row, count, total = words[i], out[i], 0, 0
        if not fits(
            int(run_peak(source, fraction_bits, exponent_bits)), fraction_bits, exponent_bits, down
        ):
            return 0
        for j in range(len(column_squares)):
            size = kept_size(int(source[j]), fraction_bits, exponent_bits, down)
            row[j] = -size if source[j] < 0 else size
            square = coarse_square(size)
            count += min(square, 1)
            total += square
            column_squares[j] += square
        for j in range(len(column_squares), len(row)):
            row[j] = 0
        counts[i], row_squares[i] = count, total
    return 1


@kernel
def _transpose(entries: Cells, start: int, stop: int, out: Cells) -> None:
    """Rows `start` to `stop` of the transpose, by squares of one cache line a side."""
    for first in range(start, stop, LEAF_ROWS):
        for top in range(0, len(entries), PANEL_LANES):
            square = entries[top : top + PANEL_LANES]
            for i in range(max(first, 0), min(first + LEAF_ROWS, stop)):
                target = out[i, top : top + PANEL_LANES]
                for j in range(PANEL_LANES):
                    target[j] = square[j, i]
