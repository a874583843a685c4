"""Dense arrays in memory-mapped files, read in tiles that leave no pages resident."""

import mmap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from fxsvd.errors import FxFormatError, FxOverflowError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.memmaps import FileMapping, mapping_of
from fxsvd.operators.budget import Budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.pieces import Piece, Pieces, Place, Values
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.operators.tiles import Tile

# The system maps a fault's neighbours too, up to a huge page of this size.
_HUGE_PAGE = 2 << 20
# A tile of fewer lines would cost more to add to a product than to multiply.
_LEAST_LINES = 256


class Pages:
    """Copies out of a mapping, with at most about `window` bytes of it resident at a time."""

    def __init__(self, mapping: FileMapping, window: int, shared: bool = True) -> None:
        self._mapping, self.window = mapping, window
        self._address = np.frombuffer(mapping.memory, np.uint8).ctypes.data
        # Dropping a private mapping's pages would undo the caller's changes to them.
        self._releases = shared and hasattr(mmap, "MADV_DONTNEED")

    def runs(self, view: Values) -> Iterator[Values]:
        """The view in runs along its first axis. Each is released when the next is asked for."""
        step = max(self.window // max(abs(view.strides[0]), 1), 1)
        for start in range(0, len(view), step):
            self._mapping.check_whole()
            yield (run := view[start : start + step])
            self._release(run)

    def copied(self, view: Values) -> Values:
        copy, done = np.empty(view.shape, view.dtype.newbyteorder("=")), 0
        for run in self.runs(view):
            copy[done : done + len(run)] = run
            done += len(run)
        return copy

    def _release(self, view: Values) -> None:
        if self._releases and view.size:
            low, high = (address - self._address for address in byte_bounds(view))
            start = max(low // _HUGE_PAGE - 1, 0) * _HUGE_PAGE
            self._mapping.memory.madvise(mmap.MADV_DONTNEED, start, high + _HUGE_PAGE - start)


class MappedArray:
    """A matrix of values in a mapping, in any layout. `decode` makes values of what is stored."""

    sparse = False

    def __init__(
        self,
        array: Values,
        pages: Pages,
        budget: Budget,
        decode: Callable[[Values], Values] = np.asarray,
    ) -> None:
        self.shape, self._array, self._pages, self._decode = array.shape, array, pages, decode
        self._entries = budget.tile_entries(sparse=False)
        self._by_columns = abs(array.strides[0]) < abs(array.strides[1])
        self.pieces = Pieces(self._pieces, array.size)

    def tiles(
        self, convert: Callable[[Values], Ints], rows: range, columns: range
    ) -> Iterator[Tile]:
        for row, column, values in self._read(rows, columns):
            scaled = convert(values.T).T if self._by_columns else convert(values)
            yield Tile(row, column, DenseMatrix(scaled))

    def _pieces(self) -> Iterator[Piece]:
        for row, column, values in self._read(*map(range, self.shape)):
            yield Piece(values, partial(_place, row, column, values.shape[1]))

    def _read(self, rows: range, columns: range) -> Iterator[tuple[int, int, Values]]:
        if self._by_columns:
            return ((j, i, part.T) for i, j, part in self._lines(self._array.T, columns, rows))
        return self._lines(self._array, rows, columns)

    def _lines(
        self, array: Values, lines: range, along: range
    ) -> Iterator[tuple[int, int, Values]]:
        """Tiles of an array whose first axis has the longer stride, in the order of the file."""
        least = min(len(lines), _LEAST_LINES, int(self._entries**0.5))
        width = max(min(len(along), self._entries // max(least, 1)), 1)
        height = self._entries // width
        for i in lines[::height]:
            for j in along[::width]:
                view = array[i : min(i + height, lines.stop), j : min(j + width, along.stop)]
                yield i, j, self._decode(self._pages.copied(view))


def pages_for(mapping: mmap.mmap, budget: Budget, shared: bool = True, start: int = 0) -> Pages:
    """The pages of a mapping that begins `start` bytes into its file."""
    return Pages(FileMapping(mapping, start), 8 * budget.tile_entries(sparse=False), shared)


def streamed_memmap(array: "np.memmap[Any, Any]", budget: Budget) -> StreamedMatrix:
    """A `numpy.memmap` as a streamed matrix, refused just as `scaled_from` would refuse it."""
    mapping = mapping_of(array)
    assert mapping is not None
    pages = pages_for(mapping.memory, budget, array.mode != "c", mapping.start)
    source = MappedArray(np.asarray(array), pages, budget)
    matrix = StreamedMatrix(array.shape, partial(source.tiles, scaled_from), budget, source.sparse)
    try:
        mask = matrix.mask
    except FxFormatError:
        raise
    except (FxOverflowError, FxValueError):
        raise source.pieces.refusal() from None
    source.pieces.check_loss(mask)
    return matrix


def _place(row: int, column: int, width: int, index: int) -> Place:
    return row + index // width, column + index % width
