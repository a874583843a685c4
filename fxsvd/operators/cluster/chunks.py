"""A dask array's chunks, and their way to the grid: each where it is, by rules for the whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxOverflowError, FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.group_sums import scaled_sums
from fxsvd.numbers.loss import finely_scaled, loss_and_norm, refuse_loss, safe_peak
from fxsvd.numbers.reals import binary_exponent, scale_for
from fxsvd.operators.cluster.matrix import Band, StripedMatrix
from fxsvd.operators.cluster.stripe import Tile
from fxsvd.operators.cluster.workers import Handle, Workers
from fxsvd.operators.stored import check_shape


class ChunkReport(NamedTuple):
    """What the client needs to know of one chunk."""

    sparse: bool
    terms: int
    error: FxError | None = None
    exponent: int | None = None
    """`binary_exponent` of the largest term, unless the chunk rules out any refusal."""
    sums: tuple[int, int] | None = None
    """`loss_and_norm`, unless the chunk has an entry so large that the whole loses little."""


@dataclass(frozen=True)
class Chunks:
    """The computed chunks that are not empty, in row-major order, and the part that has each."""

    workers: Workers
    shape: tuple[int, int]
    rows: list[range]
    columns: list[range]
    homes: list[int]
    handles: list[Handle]

    @staticmethod
    def of(workers: Workers, array: Any) -> "Chunks":
        shape = shape_of(array)
        rows, columns = (
            {i: range(end - size, end) for i, (size, end) in enumerate(ends) if size}
            for ends in (zip(sizes, accumulate(sizes), strict=True) for sizes in array.chunks)
        )
        places, delayed = list(product(rows, columns)), array.to_delayed()
        stops = [part.stop for part in workers.parts(shape[0])]
        middles = [rows[i][len(rows[i]) // 2] for i, _ in places]
        homes = np.searchsorted(stops, middles, "right").tolist()
        handles = workers.computed([delayed[place] for place in places], homes)
        return Chunks(workers, shape, [*rows.values()], [*columns.values()], homes, handles)

    def each(self, task: Callable[..., Any], *common: Any) -> list[Handle]:
        """Start `task` beside each chunk, with the chunk, its rows and its columns."""
        own = zip(self.homes, self.handles, product(self.rows, self.columns), strict=True)
        calls = [(home, (chunk, *spans, *common)) for home, chunk, spans in own]
        return self.workers.started(task, calls)

    def striped(self, tiles: list[Handle], sparse: bool) -> StripedMatrix:
        """The matrix with a tile for each chunk."""
        count = len(self.columns)
        bands = [Band(len(r), tiles[i * count : (i + 1) * count]) for i, r in enumerate(self.rows)]
        return StripedMatrix(self.workers, self.shape, lambda: bands, sparse)


def shape_of(array: Any) -> tuple[int, int]:
    if np.isnan(array.shape).any():
        raise FxValueError(
            "the dask array's shape is unknown; call its compute_chunk_sizes() first"
        )
    return check_shape(array.shape)


def on_grid(chunks: Chunks) -> StripedMatrix:
    workers, (m, n) = chunks.workers, chunks.shape
    pairs = list(zip(chunks.homes, chunks.each(_converted, safe_peak(m * n)), strict=True))
    tiles, handles = (
        workers.started(_member, [(home, (pair, index)) for home, pair in pairs])
        for index in (0, 1)
    )
    # Unless the caller holds the chunks, the workers can now drop each as soon as it is converted.
    chunks = replace(chunks, handles=[])
    del pairs
    reports: list[ChunkReport] = workers.fetch(handles)
    _check(reports)
    return chunks.striped(tiles, any(report.sparse for report in reports))


def _member(pair: tuple[Tile, ChunkReport], index: int) -> Any:
    return pair[index]


def _check(reports: list[ChunkReport]) -> None:
    def scale() -> int:
        exponents = (report.exponent for report in reports if report.exponent is not None)
        return scale_for(max(exponents, default=None), sum(report.terms for report in reports))

    errors = [report.error for report in reports if report.error is not None]
    for error in errors:
        if not isinstance(error, FxOverflowError):
            raise error
    if errors:
        # The advice that ends the message knew of one chunk alone.
        raise FxOverflowError(f"{str(errors[0]).rpartition('2**')[0]}2**{scale()}")
    sums = [report.sums for report in reports if report.sums is not None]
    if len(sums) == len(reports):
        refuse_loss(sum(loss for loss, _ in sums), sum(norm for _, norm in sums), scale)


def check_chunk(chunk: Any, rows: range, columns: range) -> bool:
    """Refuse a chunk of the wrong type or shape. Returns whether it is sparse."""
    sparse, shape = bool(scipy.sparse.issparse(chunk)), (len(rows), len(columns))
    where = f"the chunk at [{rows.start}, {columns.start}]"
    if not (sparse or isinstance(chunk, np.ndarray)) or chunk.dtype.kind not in "biuf":
        raise FxTypeError(
            f"{where} is a {type(chunk).__name__} of {getattr(chunk, 'dtype', 'objects')}; "
            "use numpy or scipy.sparse chunks of integers or floats"
        )
    if chunk.shape != shape:
        raise FxValueError(f"{where} has shape {chunk.shape}; the dask array declares {shape}")
    return sparse


def exact_sums(values: NDArray[Any], starts: Ints, sizes: Ints) -> NDArray[np.object_]:
    """The sums of runs of finite values, as fractions."""
    sums = (
        sum(Fraction(*term.as_integer_ratio()) for term in values[start : start + size].tolist())
        for start, size in zip(starts, sizes, strict=True)
    )
    return np.fromiter(sums, np.object_)


def _converted(chunk: Any, rows: range, columns: range, safe: int) -> tuple[Tile, ChunkReport]:
    if check_chunk(chunk, rows, columns):
        return _from_sparse(chunk.tocoo(), rows, columns, safe)
    values = gathered(chunk)
    try:
        scaled = scaled_from(values)
    except FxError:
        # The sparse route fails on the same entry, and can give its place in the whole.
        at = np.nonzero(values)
        error, exponent = _sums(values[at], at, rows, columns)[-1], _exponent(values)
        return None, ChunkReport(False, values.size, error, exponent)
    if np.abs(scaled[0]).max() >= safe or _reaches(scaled, safe):
        return scaled, ChunkReport(False, values.size)
    sums = loss_and_norm(scaled, finely_scaled(values))
    return scaled, ChunkReport(False, values.size, None, _exponent(values), sums)


def _from_sparse(chunk: Any, rows: range, columns: range, safe: int) -> tuple[Tile, ChunkReport]:
    values, starts, places, scaled, error = _sums(chunk.data, chunk.coords, rows, columns)
    if error is not None:
        return None, ChunkReport(True, len(values), error, _exponent(values))
    kept = scaled != 0
    tile = scipy.sparse.csr_array(
        (scaled[kept], np.divmod(places[kept], len(columns))), chunk.shape
    )
    if _reaches(scaled, safe):
        return tile, ChunkReport(True, len(values))
    sizes, fine = np.diff(starts, append=len(values)), np.empty_like(scaled)
    fine[sizes == 1] = finely_scaled(values[starts[sizes == 1]])
    fine[sizes > 1] = finely_scaled(exact_sums(values, starts[sizes > 1], sizes[sizes > 1]))
    return tile, ChunkReport(
        True, len(values), None, _exponent(values), loss_and_norm(scaled, fine)
    )


def _sums(
    values: NDArray[Any], at: tuple[Any, ...], rows: range, columns: range
) -> tuple[NDArray[Any], Ints, Ints, Ints, FxError | None]:
    """The values in row-major order, where each place's run starts, the places, and the sums."""
    places = at[0].astype(np.int64) * len(columns) + at[1]
    order = np.argsort(places, kind="stable")
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))
    values, places = values[order], places[order[starts]]

    def index_of(group: int) -> tuple[int, int]:
        row, column = divmod(int(places[group]), len(columns))
        return rows[row], columns[column]

    try:
        return values, starts, places, scaled_sums(values, starts, index_of=index_of), None
    except FxError as error:
        return values, starts, places, starts[:0], error


def _reaches(scaled: Ints, safe: int) -> bool:
    return max(int(scaled.max(initial=0)), -int(scaled.min(initial=0))) >= safe


def _exponent(values: NDArray[Any]) -> int | None:
    finite = values[np.isfinite(values)]
    found = (binary_exponent(end) for end in (finite.min(initial=0), finite.max(initial=0)))
    return max((exponent for exponent in found if exponent is not None), default=None)
