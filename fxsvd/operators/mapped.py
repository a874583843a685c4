"""Dense arrays in memory-mapped files, read in tiles that leave no pages resident."""

import mmap
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.lib.array_utils import byte_bounds

from fxsvd.errors import FxError, FxFormatError, FxOverflowError, FxValueError
from fxsvd.exact.panel_interface import PANEL_LANES
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.memmaps import FileMapping, mapping_of
from fxsvd.operators.budget import Budget
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenMatrix
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.tiled import ValueTile, keep_tiles, values_exponent
from fxsvd.operators.kept.values import NotFiniteError
from fxsvd.operators.pieces import Piece, Pieces, Place, Values
from fxsvd.operators.stored import LEAF_ROWS, StoredMatrix, check_shape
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

    def lent(self, view: Values) -> Iterator[Values]:
        """Yields the view's values once: its own pages if they lie together, or else a copy."""
        if view.flags.c_contiguous and view.dtype.isnative and 0 < view.nbytes <= self.window:
            self._mapping.check_whole()
            yield _flagged_writable(view)
            self._release(view)
        else:
            yield self.copied(view)

    def _release(self, view: Values) -> None:
        if self._releases and view.size:
            low, high = (address - self._address for address in byte_bounds(view))
            start = max(low // _HUGE_PAGE - 1, 0) * _HUGE_PAGE
            self._mapping.memory.madvise(mmap.MADV_DONTNEED, start, high + _HUGE_PAGE - start)


class MappedSource(Protocol):
    """A dense or sparse matrix of values in a mapping."""

    shape: tuple[int, int]
    sparse: bool
    pieces: Pieces

    def tiles(
        self, convert: Callable[[Values], Ints], whole_lines: bool, rows: range, columns: range
    ) -> Iterator[Tile[StoredMatrix]]:
        """A `Tiling` of the converted values. See `StreamedMatrix.whole_lines`."""

    def values(self, rows: range, columns: range) -> Iterator[ValueTile]:
        """A `ValueTiling`, of whole lines if the file can be cut so."""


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
        self.shape = check_shape(array.shape)
        self._array, self._pages, self._decode = array, pages, decode
        self._entries = budget.tile_entries(sparse=False)
        self._by_columns = abs(array.strides[0]) < abs(array.strides[1])
        self.pieces = Pieces(self._pieces, array.size)

    def tiles(
        self, convert: Callable[[Values], Ints], whole_lines: bool, rows: range, columns: range
    ) -> Iterator[Tile[StoredMatrix]]:
        for row, column, view in self._views(rows, columns, whole_lines):
            scaled = convert(self._decode(self._pages.copied(view)))
            yield Tile(row, column, DenseMatrix(self._upright(scaled)))

    def values(self, rows: range, columns: range) -> Iterator[ValueTile]:
        for row, column, view in self._views(rows, columns, whole_lines=True):
            for stored in self._pages.lent(view):
                values = self._upright(self._decode(stored))
                yield ValueTile(row, column, values.shape, values)

    def _pieces(self) -> Iterator[Piece]:
        rows, columns = map(range, self.shape)
        for row, column, view in self._views(rows, columns, whole_lines=False):
            values = self._upright(self._decode(self._pages.copied(view)))
            yield Piece(values, partial(_place, row, column, values.shape[1]))

    def _upright(self, lines: Values) -> Values:
        return lines.T if self._by_columns else lines

    def _views(
        self, rows: range, columns: range, whole_lines: bool
    ) -> Iterator[tuple[int, int, Values]]:
        """Each tile's row, its column and its part of each line, in the order of the file."""
        array = self._upright(self._array)
        lines, along = (columns, rows) if self._by_columns else (rows, columns)
        height, width = self._tile_shape(len(lines), len(along), whole_lines)
        for i in lines[::height]:
            for j in along[::width]:
                view = array[i : min(i + height, lines.stop), j : min(j + width, along.stop)]
                yield (j, i, view) if self._by_columns else (i, j, view)

    def _tile_shape(self, lines: int, length: int, whole_lines: bool) -> tuple[int, int]:
        """How many lines a tile has, and how much of each."""
        least = min(lines, _LEAST_LINES, int(self._entries**0.5))
        # Whole lines of the short side halve the passes of Lanczos, which repays a low tile.
        if whole_lines and length <= lines and PANEL_LANES * length <= self._entries:
            least = PANEL_LANES
        width = max(min(length, self._entries // max(least, 1)), 1)
        height = self._entries // width
        if whole_lines and height >= PANEL_LANES:
            # Such tiles need no padding, and can be hashed as they are surveyed.
            height -= height % (LEAF_ROWS if height >= LEAF_ROWS else PANEL_LANES)
        return height, width


class GivenMapped(GivenMatrix):
    """The values in a mapping times 2^scale. Both of its forms are streamed."""

    def __init__(self, source: MappedSource, budget: Budget, scale: int = 0) -> None:
        self.source, self.budget, self.scale, self.shape = source, budget, scale, source.shape

    @property
    def all_sparse(self) -> bool:
        return self.source.sparse

    @cached_property
    def _own_exponent(self) -> int | None:
        try:
            return values_exponent(self.shape, self.source.values)
        except NotFiniteError:
            raise self._refusal() from None

    def check(self) -> None:
        """Refuse an entry that is not finite. The pass that this takes is one that `keep` needs."""
        _ = self._own_exponent

    def keep(self, hashed: bool = False) -> KeptMatrix:
        values, sparse = self.source.values, self.source.sparse
        return keep_tiles(self.shape, values, self._own_exponent, self.scale, self.budget, sparse)

    def round(self) -> StreamedMatrix:
        """It is refused just as `scaled_from` would refuse it."""
        matrix, pieces = self._streamed(scaled_from), self.source.pieces
        try:
            mask = matrix.mask
        except FxFormatError:
            raise
        except (FxOverflowError, FxValueError):
            raise self._refusal() from None
        pieces.check_loss(mask)
        return matrix

    def _refusal(self) -> FxError:
        """The error for the first entry that is not finite, or else for one out of range."""
        return self.source.pieces.refusal()

    def _streamed(self, convert: Callable[[Values], Ints]) -> StreamedMatrix:
        tiles = partial(self.source.tiles, convert)
        matrix = StreamedMatrix(self.shape, partial(tiles, False), self.budget, self.source.sparse)
        matrix.whole_lines = partial(tiles, True)
        return matrix


def pages_for(mapping: mmap.mmap, budget: Budget, shared: bool = True, start: int = 0) -> Pages:
    """The pages of a mapping that begins `start` bytes into its file."""
    return Pages(FileMapping(mapping, start), 8 * budget.tile_entries(sparse=False), shared)


def streamed_memmap(array: "np.memmap[Any, Any]", budget: Budget) -> GivenMapped:
    """A `numpy.memmap` as a matrix that is streamed. Nothing of it is read yet."""
    mapping = mapping_of(array)
    assert mapping is not None
    pages = pages_for(mapping.memory, budget, array.mode != "c", mapping.start)
    return GivenMapped(MappedArray(np.asarray(array), pages, budget), budget)


def _flagged_writable(view: Values) -> Values:
    """The same memory, which must still only be read. `for_kernel` would copy a read-only file."""
    interface = {**view.__array_interface__, "data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def _place(row: int, column: int, width: int, index: int) -> Place:
    return row + index // width, column + index % width
