"""One worker's rows of a matrix, and the tasks that read them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, carry, words_for
from fxsvd.operators.cluster import pieces
from fxsvd.operators.cluster.pieces import Piece, Share
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.sparse import SparseStorage
from fxsvd.operators.kept.storage import Storage
from fxsvd.operators.kept.values import as_words
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import Statistics, StoredMatrix

Tile = Any
"""Integer entries: an int64 array, or a `csr_array` of them with no zeros or duplicates."""


class Stripe:
    """It keeps the packed forms of its rows, but leaves them behind if it is moved or spilled."""

    def __init__(self, entries: Tile) -> None:
        self.entries = entries
        self._windows: dict[range, StoredMatrix] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Stripe, (self.entries,)

    def __sizeof__(self) -> int:
        """About what it comes to with the packed forms. Dask weighs moves and spills by this."""
        return int(self.entries.size) * (16 if isinstance(self.entries, np.ndarray) else 32)

    @cached_property
    def matrix(self) -> StoredMatrix:
        return _stored(self.entries)

    @cached_property
    def storage(self) -> Storage:
        """For products with panels, if the entries are kept ones."""
        if isinstance(matrix := _stored(self.entries), SparseMatrix):
            words = as_words(matrix.scaled)
            return SparseStorage.of(matrix.shape, matrix.indptr, matrix.indices, words, 0)
        return DenseStorage.holding(for_kernel(self.entries))

    def within(self, mask: int, columns: range | None = None) -> StoredMatrix:
        """These rows, or some columns of them, rounded and hashed as the whole matrix is."""
        matrix = self.matrix
        if columns is not None and len(columns) < matrix.shape[1]:
            if columns not in self._windows:
                self._windows[columns] = _stored(self.entries[:, columns.start : columns.stop])
            matrix = self._windows[columns]
        matrix.mask = mask
        return matrix


def _stored(entries: Tile) -> StoredMatrix:
    if isinstance(entries, np.ndarray):
        return DenseMatrix(for_kernel(entries))
    entries = entries if entries.has_sorted_indices else entries.sorted_indices()
    arrays = entries.indptr, entries.indices, entries.data
    return SparseMatrix(entries.shape, *(for_kernel(np.asarray(a, np.int64)) for a in arrays))


def tile_of(matrix: StoredMatrix, rows: range) -> Tile:
    if not matrix.all_sparse:
        return matrix.dense_rows(rows.start, rows.stop)
    columns, values = matrix.nonzero_entries(rows.start, rows.stop)
    starts = np.append(0, np.cumsum(matrix.statistics.row_counts[rows.start : rows.stop]))
    return scipy.sparse.csr_array((values, columns, starts), (len(rows), matrix.shape[1]))


def assembled(tiles: list[list[Tile]], sparse: bool) -> Stripe:
    if sparse:
        grid = [[scipy.sparse.csr_array(tile) for tile in row] for row in tiles]
        return Stripe(scipy.sparse.block_array(grid, format="csr"))
    return Stripe(tiles[0][0] if len(tiles) == len(tiles[0]) == 1 else np.block(tiles))


def cut(tile: Tile, start: int, stop: int) -> Tile:
    return tile[start:stop]


def entries(stripe: Stripe) -> Tile:
    return stripe.entries


def restricted(stripe: Stripe, rows: Ints, columns: Ints) -> Tile:
    return stripe.entries[rows][:, columns]


def transposed(stripe: Stripe, columns: range) -> Tile:
    return stripe.entries[:, columns.start : columns.stop].T


def statistics(stripe: Stripe) -> Statistics:
    """With a bit for each column, since every stripe has them all."""
    counts, occupied, mask = stripe.matrix.statistics
    return Statistics(counts, np.packbits(occupied != 0), mask)  # type: ignore[arg-type]


def asked(stripe: Stripe, mask: int, question: Callable[[StoredMatrix], Any]) -> Any:
    return question(stripe.within(mask))


def column_squares(stripe: Stripe) -> list[int]:
    height, width = stripe.entries.shape
    return row_squares(np.arange(width + 1) * height, for_kernel(stripe.entries.T).ravel())


def image(
    stripe: Stripe, mask: int, columns: range, shares: list[Share], width: int, bits: int
) -> Piece:
    """The rows times vectors whose entries in `columns` are `shares`."""
    multiplier, _ = stripe.within(mask, columns).multiplier(bits)
    return pieces.floored(multiplier.product(pieces.rounded(*shares), width), bits)


def partial_image(stripe: Stripe, mask: int, share: Share, width: int, bits: int) -> Ints:
    """The words of these rows' terms in a product with the transpose."""
    multiplier, _ = stripe.within(mask).T.multiplier(bits)
    return multiplier.product(pieces.rounded(share), width).words


def terms_for(words: Ints, part: range) -> Ints:
    return words[:, :, part.start : part.stop].copy()


def summed(terms: list[Ints], part: range, width: int, bits: int) -> Piece:
    """One part of a sum of partial products, which may come whole or cut to that part.

    Their magnitudes add up to at most 2^width.
    """
    terms = [t if t.shape[2] == len(part) else t[:, :, part.start : part.stop] for t in terms]
    if all(len(term) == words_for(width) for term in terms):
        total = terms[0].copy()
        for term in terms[1:]:
            total += term
            carry(total)
    else:
        total = sum(map(Wide, terms[1:]), Wide(terms[0])).words
    return pieces.floored(Wide(for_kernel(total)), bits)
