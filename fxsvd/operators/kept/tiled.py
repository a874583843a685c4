"""Kept entries that are converted from a file's values, a tile at a time, for each product.

Every term is rounded by itself, and any of a product's partial sums is an integer below 2^51. So
the tiles' products add exactly, in floats, and no bit depends on the tiles.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.buffers import aligned_zeros
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, Scaling, padded
from fxsvd.exact.types import Ints
from fxsvd.operators import tiles as views
from fxsvd.operators.budget import Budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.kept import parts
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.sparse import SparseStorage
from fxsvd.operators.kept.storage import Storage, Survey
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import LEAF_ROWS, StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.operators.tiles import Tile, Tiling

# Bytes for each entry of a Gram matrix: the sum, a tile's term, and the copies that make it whole.
_GRAM_BYTES = 64


class ValueTile(NamedTuple):
    """Values as a file has them, and the place of the first in the whole."""

    row: int
    column: int
    shape: tuple[int, int]
    values: NDArray[Any]
    places: tuple[Ints, Ints] | None = None
    """For compressed rows, where each row starts and each value's column."""

    @staticmethod
    def of(row: int, column: int, matrix: StoredMatrix) -> "ValueTile":
        if isinstance(matrix, SparseMatrix):
            places = matrix.indptr, matrix.indices
            return ValueTile(row, column, matrix.shape, matrix.scaled, places)
        assert isinstance(matrix, DenseMatrix)
        return ValueTile(row, column, matrix.shape, matrix.scaled)

    def kept(self, exponent: int, surveyed: bool) -> Storage:
        """The values rounded to multiples of 2^exponent. A product has no use for a survey."""
        values = self.values
        if self.places is not None:
            if not surveyed:
                return parts.unsurveyed_sparse(self.shape, *self.places, values, exponent)
            words = parts.words_for(values, exponent)
            return SparseStorage.of(self.shape, *self.places, words, exponent)
        if values.flags.f_contiguous and not values.flags.c_contiguous:
            flipped = self._replace(shape=self.shape[::-1], values=values.T)
            return flipped.kept(exponent, surveyed).T
        if not surveyed:
            return parts.unsurveyed_dense(values, exponent)
        return DenseStorage.of(parts.words_for(values, exponent), exponent)


ValueTiling: TypeAlias = Callable[[range, range], Iterator[ValueTile]]
"""As a `Tiling`. A tile's values may be the file's own pages, and last until the next is read."""


class Findings(NamedTuple):
    """What the first pass over kept tiles finds."""

    survey: Survey
    whole_rows: bool
    """Whether every tile spans the matrix's width."""
    whole_columns: bool
    leaves: list[bytes] | None = None
    """Those of the digest, unless the tiles cut across them."""


class TiledStorage(Storage):
    """`find` makes the first pass, when something needs it. `sparse` says how the tiles are."""

    def __init__(
        self,
        shape: tuple[int, int],
        tiling: Tiling[Storage],
        find: Callable[[], Findings],
        budget: Budget,
        sparse: bool,
    ) -> None:
        self.shape, self._tiling, self._find = shape, tiling, find
        self._budget, self._sparse = budget, sparse
        budget.check(32 * sum(shape), "counting the entries in each row and column")

    @cached_property
    def _findings(self) -> Findings:
        return self._find()

    @cached_property
    def survey(self) -> Survey:  # type: ignore[override]
        return self._findings.survey

    def _tiles(self) -> Iterator[Tile[Storage]]:
        """One pass over the matrix."""
        return self._tiling(range(self.shape[0]), range(self.shape[1]))

    def _transposed(self) -> "TiledStorage":
        def find() -> Findings:
            survey, whole_rows, whole_columns, _ = self._findings
            return Findings(survey.T, whole_columns, whole_rows)

        tiling = views.transposed(self._tiling)
        transpose = TiledStorage(self.shape[::-1], tiling, find, self._budget, self._sparse)
        transpose.T = self
        return transpose

    def restricted(self, rows: Ints, columns: Ints) -> "TiledStorage":
        nonzeros, row_squares, column_squares = self.survey
        survey = Survey(nonzeros, row_squares[rows], column_squares[columns])
        found = self._findings._replace(survey=survey, leaves=None)
        shape, tiling = (len(rows), len(columns)), views.restricted(self._tiling, rows, columns)
        return TiledStorage(shape, tiling, lambda: found, self._budget, self._sparse)

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        total = aligned_zeros(padded(self.shape[0]), PANEL_LANES)
        for tile in self._tiles():
            term, _ = tile.matrix.product(parts.panel_part(x, tile.columns), scaling)
            total[tile.rows] += term[: tile.matrix.shape[0]]
        return total, None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        total = np.zeros((2, padded(self.shape[0]), PANEL_LANES), np.int64)
        for tile in self._tiles():
            words = tile.matrix.fine_product(parts.panel_part(x, tile.columns), shift)
            total[:, tile.rows] += words[:, : tile.matrix.shape[0]]
        return total

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        if not self._findings.whole_rows:
            return super().gram_product(x, first, second)[0], None
        total = aligned_zeros(*x.shape)
        for tile in self._tiles():
            total += tile.matrix.gram_product(x, first, second)[0]
        return total, None

    def lower_gram(self, shift: int) -> Floats:
        order = self.shape[1]
        self._budget.check(_GRAM_BYTES * order**2, f"the {order}×{order} Gram matrix")
        total = np.zeros((padded(order), padded(order)))
        tiles = (tile.matrix for tile in self._tiles())
        for band in tiles if self._findings.whole_rows else self._bands(1):
            total += band.lower_gram(shift)
        return total

    def leaves(self) -> list[bytes]:
        if self._findings.leaves is not None:
            return self._findings.leaves
        return list(map(b"".join, map(methodcaller("leaves"), self._bands(LEAF_ROWS))))

    def _bands(self, step: int) -> Iterator[Storage]:
        """Runs of a multiple of `step` whole rows, put together from whatever tiles they meet."""
        for band in self.exact(0).bands(step):
            kept = ValueTile.of(0, 0, band).kept(0, surveyed=False)
            # A band of a wide matrix can be half the budget, so none outlives its use.
            del band
            yield kept
            del kept

    def exact(self, exponent: int) -> StreamedMatrix:
        def tiles(rows: range, columns: range) -> Iterator[Tile[StoredMatrix]]:
            return (Tile(i, j, part.exact(exponent)) for i, j, part in self._tiling(rows, columns))

        return StreamedMatrix(self.shape, tiles, self._budget, self._sparse, exponent)

    def check_block(self, vectors: int) -> None:
        self._budget.check_basis(vectors, self.shape)


def values_exponent(shape: tuple[int, int], values: ValueTiling) -> int | None:
    """`own_exponent` of all the values, in one pass."""
    found = [parts.own_exponent(tile.values) for tile in values(*map(range, shape))]
    return max((exponent for exponent in found if exponent is not None), default=None)


def keep_tiles(
    shape: tuple[int, int],
    values: ValueTiling,
    own_exponent: int | None,
    scale: int,
    budget: Budget,
    sparse: bool,
) -> KeptMatrix:
    """The matrix values·2^scale, where `own_exponent` is the `values_exponent`."""

    def tiles(surveyed: bool, rows: range, columns: range) -> Iterator[Tile[Storage]]:
        for tile in values(rows, columns):
            yield Tile(tile.row, tile.column, tile.kept(own_exponent or 0, surveyed))

    find = partial(_first_pass, shape, partial(tiles, True))
    storage = TiledStorage(shape, partial(tiles, False), find, budget, sparse)
    return KeptMatrix(storage, parts.whole_exponent([own_exponent], scale))


def keep_streamed(matrix: StreamedMatrix) -> KeptMatrix:
    """A streamed matrix of integers, such as one that is on the grid already."""

    def values(rows: range, columns: range) -> Iterator[ValueTile]:
        return (ValueTile.of(*tile) for tile in matrix.whole_lines(rows, columns))

    own = values_exponent(matrix.shape, values)
    return keep_tiles(matrix.shape, values, own, matrix.exponent, matrix.budget, matrix.sparse)


def _first_pass(shape: tuple[int, int], surveyed: Tiling[Storage]) -> Findings:
    nonzeros, row_squares, column_squares = parts.empty_survey(shape)
    whole_rows = whole_columns = whole_leaves = True
    leaves = []
    for tile in surveyed(*map(range, shape)):
        (height, width), own = tile.matrix.shape, tile.matrix.survey
        nonzeros += own.nonzeros
        row_squares[tile.rows] += own.row_squares
        column_squares[tile.columns] += own.column_squares
        whole_rows &= width == shape[1]
        whole_columns &= height == shape[0]
        whole_leaves &= whole_rows and tile.row % LEAF_ROWS == 0
        if whole_leaves:
            leaves.append(b"".join(tile.matrix.leaves()))
    survey = Survey(nonzeros, row_squares, column_squares)
    return Findings(survey, whole_rows, whole_columns, leaves if whole_leaves else None)
