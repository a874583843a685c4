"""A matrix that is read tile by tile for each product. Tiles add exactly, so no bit changes."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.interface import Multiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import WORD_BITS, Wide, carry, words_for
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators import tiles as views
from fxsvd.operators.base import CompressedRows
from fxsvd.operators.budget import DENSE_BYTES, SPARSE_BYTES, Budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import LEAF_ROWS, Statistics, StoredMatrix
from fxsvd.operators.tiles import Tile, Tiling

Result = TypeVar("Result")

# Bytes for each entry of a Gram matrix: a sum, a term and their total, of up to four words each.
_GRAM_BYTES = 128


class StreamedMatrix(StoredMatrix):
    """`sparse` says how the tiles are stored, and changes no result."""

    def __init__(
        self,
        shape: tuple[int, ...],
        tiling: Tiling[StoredMatrix],
        budget: Budget,
        sparse: bool,
        exponent: int = -FRACTION_BITS,
    ) -> None:
        super().__init__(shape)
        self._tiling, self.budget, self.sparse, self.exponent = tiling, budget, sparse, exponent
        self.whole_lines = tiling
        """The same entries in tiles that span whole lines of the file, if it can be cut so."""
        budget.check(32 * sum(self.shape), "counting the entries in each row and column")

    def tiles(self) -> Iterator[Tile[StoredMatrix]]:
        """One pass over the matrix."""
        return self._tiling(range(self.shape[0]), range(self.shape[1]))

    def _view(self, shape: tuple[int, int], tiling: Tiling[StoredMatrix]) -> "StreamedMatrix":
        return StreamedMatrix(shape, tiling, self.budget, self.sparse, self.exponent)

    def _transposed(self) -> "StreamedMatrix":
        transpose = self._view(self.shape[::-1], views.transposed(self._tiling))
        transpose.whole_lines = views.transposed(self.whole_lines)
        return transpose

    def restricted(self, rows: Ints, columns: Ints) -> "StreamedMatrix":
        part = self._view((len(rows), len(columns)), views.restricted(self._tiling, rows, columns))
        part.statistics = Statistics(
            self.statistics.row_counts[rows], self.statistics.occupied[columns], self.mask
        )
        return part

    def entrywise(self, change: Callable[[StoredMatrix], StoredMatrix]) -> "StreamedMatrix":
        """The matrix with `change` made to each tile."""

        def tiles(rows: range, columns: range) -> Iterator[Tile[StoredMatrix]]:
            return (Tile(i, j, change(matrix)) for i, j, matrix in self._tiling(rows, columns))

        return self._view(self.shape, tiles)

    @cached_property
    def statistics(self) -> Statistics:
        counts, occupied = (np.zeros(side, np.int64) for side in self.shape)
        mask = 0
        for tile in self.tiles():
            counts[tile.rows] += tile.matrix.statistics.row_counts
            occupied[tile.columns] |= tile.matrix.statistics.occupied
            mask |= tile.matrix.mask
        return Statistics(counts, occupied, mask)

    def check_block(self, vectors: int) -> None:
        self.budget.check_block(vectors, self.shape)

    @property
    def stored_entries(self) -> int:
        return self.nonzeros if self.sparse else self.shape[0] * self.shape[1]

    @property
    def fits(self) -> bool:
        """Whether the budget allows `loaded`."""
        return self.budget.holds(self._loaded_bytes)

    @property
    def _loaded_bytes(self) -> int:
        return self.stored_entries * (SPARSE_BYTES if self.sparse else DENSE_BYTES)

    def loaded(self, purpose: str) -> DenseMatrix | SparseMatrix:
        """The whole matrix in memory, for work that cannot be streamed."""
        self.budget.check(self._loaded_bytes, f"{purpose} takes the whole matrix in memory, which")
        return self._band(range(self.shape[0]))

    def arrays(self, purpose: str) -> Ints | CompressedRows:
        return self.loaded(purpose).arrays(purpose)

    def dense_rows(self, start: int, stop: int) -> Ints:
        # Only the direct solvers ask, and they work on several copies.
        self.budget.check(DENSE_BYTES * (stop - start) * self.shape[1], "the direct solver")
        return self._dense_band(range(start, stop))

    def nonzero_entries(self, start: int, stop: int) -> tuple[Ints, Ints]:
        return self._band(range(start, stop)).nonzero_entries(0, stop - start)

    def diagonal(self) -> Ints:
        entries = np.zeros(self.shape[0], np.int64)
        for tile in self.tiles():
            rows, columns, values = _coordinates(tile)
            entries[rows[rows == columns]] = values[rows == columns]
        return entries

    def largest_square_norm(self) -> int:
        return max(self._of_bands(lambda band: band.largest_square_norm()), default=0)

    def _new_multiplier(self, width: int, shift: int) -> Multiplier:
        return _Pass(self._view(self.shape, self._tiling), width, shift)

    def exact_gram(self) -> tuple[Wide, int]:
        order = self.shape[1]
        self.budget.check(_GRAM_BYTES * order**2, f"the {order}×{order} Gram matrix")
        parts = self._of_bands(lambda band: band.exact_gram())
        total, exponent = next(parts)
        for part, _ in parts:
            total += part
        return total, exponent

    def _leaves(self) -> list[bytes]:
        return list(self._of_bands(lambda band: b"".join(band._leaves()), LEAF_ROWS))

    def _of_bands(self, job: Callable[[StoredMatrix], Result], step: int = 1) -> Iterator[Result]:
        for band in self.bands(step):
            band.mask = self.mask  # so that it is rounded and hashed as the whole matrix is
            yield job(band)
            del band

    def bands(self, step: int) -> Iterator[StoredMatrix]:
        """Runs of a multiple of `step` whole rows, each about as large as a tile."""
        m, n = self.shape
        ends = np.append(
            0, np.cumsum(self.statistics.row_counts + 1 if self.sparse else np.full(m, n))
        )
        for rows in views.runs(ends, self.budget.tile_entries(self.sparse), range(m), step):
            size = int(ends[rows.stop] - ends[rows.start]) * (80 if self.sparse else 16)
            self.budget.check(size, f"reading {len(rows)} whole rows of {n} columns")
            yield self._band(rows)

    def _band(self, rows: range) -> DenseMatrix | SparseMatrix:
        if not self.sparse:
            return DenseMatrix(self._dense_band(rows), self.exponent)
        parts = [_coordinates(tile) for tile in self._tiling(rows, range(self.shape[1]))]
        own, columns, values = np.hstack([np.zeros((3, 0), np.int64), *parts])
        # Tiles of the same rows come from left to right, so each row's columns stay in order.
        order = np.argsort(own, kind="stable")
        indptr = np.append(0, np.cumsum(np.bincount(own - rows.start, minlength=len(rows))))
        band = SparseMatrix((len(rows), self.shape[1]), indptr, columns[order], values[order])
        band.exponent = self.exponent
        return band

    def _dense_band(self, rows: range) -> Ints:
        band = np.zeros((len(rows), self.shape[1]), np.int64)
        for tile in self._tiling(rows, range(self.shape[1])):
            height, first = tile.matrix.shape[0], tile.row - rows.start
            band[first : first + height, tile.columns] = tile.matrix.dense_rows(0, height)
        return band


class _Pass:
    """A multiplier that reads the whole matrix once for each product."""

    gain = 0  # the floors of the tiles' products would not add up to the floor of their sum

    def __init__(self, matrix: StreamedMatrix, width: int, shift: int) -> None:
        self._matrix, self._width, self._shift = matrix, width, shift

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        assert dropped == 0
        self._matrix.check_block(len(vectors))
        m, n = self._matrix.shape
        # The extra bit leaves the top word room for a term of its own size.
        count = words_for(self._width + width + n.bit_length() + 1)
        total = np.zeros((count, len(vectors), m), np.int64)
        for tile in self._matrix.tiles():
            multiplier = tile.matrix._new_multiplier(self._width, self._shift)
            part = multiplier.product(for_kernel(vectors[:, tile.columns]), width)
            _add(total[:, :, tile.rows], part.words)
        return Wide(total)


def _add(total: Ints, term: Ints) -> None:
    """Add in place. The sum fits `total`, though `term` may come in more words, and is used up."""
    for word in range(len(term) - 1, len(total) - 1, -1):
        term[word - 1] += term[word] << WORD_BITS
    total[: len(term)] += term[: len(total)]
    carry(total)


def _coordinates(tile: Tile[StoredMatrix]) -> Ints:
    """The rows, columns and values of a tile's nonzero entries."""
    columns, values = tile.matrix.nonzero_entries(0, tile.matrix.shape[0])
    rows = np.repeat(np.arange(tile.row, tile.rows.stop), tile.matrix.statistics.row_counts)
    return np.stack([rows, columns + tile.column, values])
