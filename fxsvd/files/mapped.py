"""Streaming a .npy file or a binary container, with the checks that reading it whole makes."""

import mmap
import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from fxsvd.errors import FxError, FxFormatError, FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.files import entries, kinds
from fxsvd.files.containers import MAGIC, unchecked_binary
from fxsvd.files.document import Document, Words
from fxsvd.files.limits import check_shape
from fxsvd.files.numpy_files import NPY_MAGIC, read_npy
from fxsvd.files.options import ReadOptions
from fxsvd.files.source import Source
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import FRACTION_BITS, from_residues
from fxsvd.operators.budget import DENSE_BYTES, SPARSE_BYTES, Budget, streaming_budget
from fxsvd.operators.kept.tiled import ValueTile
from fxsvd.operators.mapped import GivenMapped, MappedArray, MappedSource, Pages, pages_for
from fxsvd.operators.pieces import Piece, Pieces, Place, Values
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import LEAF_ROWS, StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.operators.tiles import Tile, runs

_MAGICS = {"npy": NPY_MAGIC, "fxsvd": MAGIC}


def open_streamed(
    source: Source, options: ReadOptions, scale: int, memory: object
) -> "GivenFile | None":
    """The matrix in a file, times 2^scale, or None if the file is to be read whole."""
    if (mapped := _mapped(source, options.format)) is None:
        if memory is not None:
            raise FxValueError(
                "--memory streams only a .npy file or a binary stored matrix, named by its path "
                "and not compressed; convert this one, or leave the option out"
            )
        return None
    kind, mapping = mapped
    options.allow_only(f"the {kind} format")
    if kind == "npy":
        array = read_npy(mapping).values
        if budget := streaming_budget(memory, DENSE_BYTES * array.size):
            values = MappedArray(array, pages_for(mapping, budget), budget)
            matrix = GivenFile(values, budget, scale, 0)
            matrix.check()
            return matrix
        return None
    document, checksum = unchecked_binary(mapping)
    if document.kind not in kinds.MATRIX_KINDS:
        return None
    entry_bytes = SPARSE_BYTES // 16 if document.kind in kinds.SPARSE_KINDS else DENSE_BYTES // 8
    if not (budget := streaming_budget(memory, entry_bytes * len(mapping))):
        return None
    stored = _stored(document, checksum, pages_for(mapping, budget), budget)
    if document.kind not in kinds.FLOAT_KINDS:
        return GivenFile(stored, budget, scale, -FRACTION_BITS)
    matrix = GivenFile(stored, budget, scale, 0, is_saved=True)
    matrix.check()
    return matrix


def _mapped(source: Source, format: str | None) -> tuple[str, mmap.mmap] | None:
    # A pipe must not be opened here, since what was read from it would be lost.
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return None
    with Path(source).open("rb") as stream:
        start = stream.read(len(MAGIC))
        for kind, magic in _MAGICS.items():
            if start.startswith(magic) and format in (None, kind):
                return kind, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return None


def _stored(document: Document, checksum: str, pages: Pages, budget: Budget) -> MappedSource:
    document.check(checksum, lambda words: pages.runs(words.reshape(-1)))
    kinds.check_arrays(document)
    words, done = document.arrays["values"], 0
    decode: Callable[[Values], Values] = kinds.as_floats
    if document.kind not in kinds.FLOAT_KINDS:
        decode = from_residues
        for run in pages.runs(words.reshape(-1)):
            kinds.check_residues("values", run, done, words.shape)
            done += len(run)
    is_sparse = document.kind in kinds.SPARSE_KINDS
    source = MappedRows(document, pages, budget, decode) if is_sparse else None
    check_shape(source.shape if source else words.shape, words.size)
    return source or MappedArray(words, pages, budget, decode)


class MappedRows:
    """A stored sparse matrix in a mapping. Only `indptr` is held in memory."""

    sparse = True

    def __init__(
        self, document: Document, pages: Pages, budget: Budget, decode: Callable[[Values], Values]
    ) -> None:
        self.shape, self._pages, self._decode = kinds.sparse_shape(document), pages, decode
        self._indices, self._words = document.arrays["indices"], document.arrays["values"]
        budget.check(32 * self.shape[0], "the index of the rows")
        indptr = pages.copied(document.arrays["indptr"])
        kinds.check_indptr(indptr, self._words.size)
        self._indptr, self._entries = indptr.view(np.int64), budget.tile_entries(sparse=True)
        # A row counts as one more entry, which bounds a run of empty rows too.
        self._ends = self._indptr + np.arange(len(indptr))
        # Runs of whole leaves can be hashed as they are surveyed, if every leaf fits a tile.
        leaves = np.diff(self._ends[::LEAF_ROWS], append=self._ends[-1])
        self._step = LEAF_ROWS if leaves.max() <= self._entries else 1
        for _, starts, indices, words in self._read(range(self.shape[0])):
            kinds.check_rows(starts, indices, words, self.shape[1])
        self.pieces = Pieces(self._pieces, self._words.size)

    def tiles(
        self, convert: Callable[[Values], Ints], whole_lines: bool, rows: range, columns: range
    ) -> Iterator[Tile[StoredMatrix]]:
        for row, column, shape, values, places in self.values(rows, columns):
            assert places is not None
            scaled = convert(values)
            # Scaling may round an entry to zero.
            yield Tile(row, column, SparseMatrix(shape, *_chosen(scaled != 0, *places, scaled)))

    def values(self, rows: range, columns: range) -> Iterator[ValueTile]:
        for row, starts, indices, words in self._read(rows):
            own = indices.view(np.int64)
            if len(columns) < self.shape[1]:
                own -= columns.start
                starts, own, words = _chosen((own >= 0) & (own < len(columns)), starts, own, words)
            shape = len(starts) - 1, len(columns)
            yield ValueTile(row, columns.start, shape, self._decode(words), (starts, own))

    def _pieces(self) -> Iterator[Piece]:
        for row, starts, indices, words in self._read(range(self.shape[0])):
            yield Piece(self._decode(words), partial(_place, row, starts, indices))

    def _read(self, rows: range) -> Iterator[tuple[int, Ints, Words, Words]]:
        for run in runs(self._ends, self._entries, rows, self._step):
            starts = self._indptr[run.start : run.stop + 1]
            span, copied = slice(starts[0], starts[-1]), self._pages.copied
            yield (
                run.start,
                starts - starts[0],
                copied(self._indices[span]),
                copied(self._words[span]),
            )


def _chosen(
    wanted: Values, starts: Ints, columns: Ints, values: Values
) -> tuple[Ints, Ints, Values]:
    """Compressed rows with only the wanted entries."""
    if wanted.all():
        return starts, columns, values
    return np.append(0, np.cumsum(wanted))[starts], columns[wanted], values[wanted]


def _place(row: int, starts: Ints, indices: Words, index: int) -> Place:
    return row + int(np.searchsorted(starts, index, "right")) - 1, int(indices[index])


class GivenFile(GivenMapped):
    """Values that mean value·2^exponent, times 2^scale. Its errors are those of `Entries`."""

    def __init__(
        self,
        source: MappedSource,
        budget: Budget,
        scale: int,
        exponent: int,
        is_saved: bool = False,
    ) -> None:
        """`is_saved` is as for `Entries`."""
        super().__init__(source, budget, scale + exponent)
        self._asked_scale, self._exponent, self.is_saved = scale, exponent, is_saved

    @cached_property
    def rounded(self) -> StreamedMatrix:
        return self.round()

    def round(self) -> StreamedMatrix:
        if self.scale == self._exponent == -FRACTION_BITS:
            return self._streamed(np.asarray)

        prepare = partial(entries.times_power_of_two, shift=self.scale, summed=False)
        matrix = self._streamed(lambda values: scaled_from(prepare(values)))
        try:
            # A NaN hides the size of its neighbours from `times_power_of_two`.
            with np.errstate(over="ignore"):
                self.source.pieces.check_loss(matrix.mask, prepare)
        except FxFormatError:
            raise
        except FxPrecisionError:
            raise entries.too_small(self._asked_scale, self.fitting_scale()) from None
        except (FxOverflowError, FxValueError):
            raise self._refusal() from None
        return matrix

    def fitting_scale(self) -> int:
        """`Entries.fitting_scale`, in one pass."""
        return self.source.pieces.fitting_scale() - self._exponent

    def _refusal(self) -> FxError:
        pieces = self.source.pieces
        if found := pieces.first_not_finite():
            return entries.not_finite(entries.described(*found, self._exponent))
        peak = entries.magnitudes(pieces.extremes()).max()
        largest = pieces.first(lambda values: entries.magnitudes(values) == peak)
        assert largest is not None
        entry = entries.described(*largest, self._exponent)
        return entries.too_large(entry, self._asked_scale, self.fitting_scale())
