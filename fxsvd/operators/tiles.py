"""A matrix as tiles that are made one at a time, and the views that can be taken of one."""

from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from fxsvd.exact.types import Ints

Matrix = TypeVar("Matrix", bound="Part")


class Part(Protocol):
    """What a tile holds: a `StoredMatrix`, or a `Storage` of kept entries."""

    shape: tuple[int, int]

    def _transposed(self: Matrix) -> Matrix: ...

    def restricted(self: Matrix, rows: Ints, columns: Ints) -> Matrix: ...


class Tile(NamedTuple, Generic[Matrix]):
    """A matrix in memory, and the place of its first entry in the whole."""

    row: int
    column: int
    matrix: Matrix

    @property
    def rows(self) -> slice:
        return slice(self.row, self.row + self.matrix.shape[0])

    @property
    def columns(self) -> slice:
        return slice(self.column, self.column + self.matrix.shape[1])


Tiling: TypeAlias = Callable[[range, range], Iterator[Tile[Matrix]]]
"""The tiles that make up exactly these rows and columns, in the order that is quickest to read."""


def transposed(tiling: Tiling[Matrix]) -> Tiling[Matrix]:
    def tiles(rows: range, columns: range) -> Iterator[Tile[Matrix]]:
        for row, column, matrix in tiling(columns, rows):
            # `T` would gather the statistics of the tile, which no product needs.
            yield Tile(column, row, matrix._transposed())

    return tiles


def restricted(tiling: Tiling[Matrix], kept_rows: Ints, kept_columns: Ints) -> Tiling[Matrix]:
    """The submatrix on ascending rows and columns that take in every nonzero entry."""

    def tiles(rows: range, columns: range) -> Iterator[Tile[Matrix]]:
        for tile in tiling(_spanning(kept_rows, rows), _spanning(kept_columns, columns)):
            row, own_rows = _within(kept_rows, tile.rows)
            column, own_columns = _within(kept_columns, tile.columns)
            if (len(own_rows), len(own_columns)) == tile.matrix.shape:
                yield Tile(row, column, tile.matrix)
            elif len(own_rows) and len(own_columns):
                yield Tile(row, column, tile.matrix.restricted(own_rows, own_columns))

    return tiles


def runs(ends: Ints, most: int, whole: range, step: int = 1) -> Iterator[range]:
    """`whole` in runs of a multiple of `step`, costing at most `most` where one step allows it.

    ends[i] is the total cost of the items before item i.
    """
    start = whole.start
    while start < whole.stop:
        fitting = int(np.searchsorted(ends, ends[start] + most, "right")) - 1 - start
        stop = min(start + max(fitting // step, 1) * step, whole.stop)
        yield range(start, stop)
        start = stop


def _spanning(kept: Ints, wanted: range) -> range:
    return range(kept[wanted[0]], kept[wanted[-1]] + 1) if wanted else wanted


def _within(kept: Ints, span: slice) -> tuple[int, Ints]:
    """How many of `kept` come before `span`, and those in it, counted from its start."""
    first, last = np.searchsorted(kept, (span.start, span.stop))
    return int(first), kept[first:last] - span.start
