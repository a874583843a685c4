"""From a dask array to a matrix. Each chunk is converted where it is, by rules for the whole."""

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
from fxsvd.operators.cluster.workers import Cluster, Workers, current_workers
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.stored import StoredMatrix, check_shape


class ChunkReport(NamedTuple):
    """What the client needs to know of one chunk."""

    sparse: bool
    terms: int
    error: FxError | None = None
    exponent: int | None = None
    """`binary_exponent` of the largest term, unless the chunk rules out any refusal."""
    sums: tuple[int, int] | None = None
    """`loss_and_norm`, unless the chunk has an entry so large that the whole loses little."""


def from_dask(array: Any) -> StoredMatrix:
    """On a cluster the matrix stays on the workers. Any other scheduler puts it in this process."""
    workers = current_workers(array)
    matrix = striped(workers, array)
    if isinstance(workers, Cluster) or not isinstance(matrix, StripedMatrix):
        return matrix
    whole: StoredMatrix = matrix.stripes[0].matrix
    return whole


def striped(workers: Workers, array: Any) -> StoredMatrix:
    if np.isnan(array.shape).any():
        raise FxValueError(
            "the dask array's shape is unknown; call its compute_chunk_sizes() first"
        )
    m, n = shape = check_shape(array.shape)
    if 0 in shape:
        return DenseMatrix(np.zeros(shape, np.int64))
    rows, columns = (
        [(i, range(end - size, end)) for i, (size, end) in enumerate(ends) if size]
        for ends in (zip(sizes, accumulate(sizes), strict=True) for sizes in array.chunks)
    )
    places, delayed = list(product(rows, columns)), array.to_delayed()
    stops = [part.stop for part in workers.parts(m)]
    homes = np.searchsorted(stops, [r[len(r) // 2] for (_, r), _ in places], "right").tolist()
    chunks = workers.computed([delayed[i, j] for (i, _), (j, _) in places], homes)
    spans = [(r, c, safe_peak(m * n)) for (_, r), (_, c) in places]
    pairs = workers.started(
        _converted, [(home, (chunks[i], *spans[i])) for i, home in enumerate(homes)]
    )
    tiles, handles = (
        workers.started(_member, [(home, (pairs[i], index)) for i, home in enumerate(homes)])
        for index in (0, 1)
    )
    del chunks, pairs  # lets the workers drop each chunk as soon as it is converted
    reports: list[ChunkReport] = workers.fetch(handles)
    _check(reports)
    count = len(columns)
    bands = [Band(len(r), tiles[i * count : (i + 1) * count]) for i, (_, r) in enumerate(rows)]
    return StripedMatrix(workers, shape, lambda: bands, any(report.sparse for report in reports))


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


def _converted(chunk: Any, rows: range, columns: range, safe: int) -> tuple[Tile, ChunkReport]:
    sparse, shape = scipy.sparse.issparse(chunk), (len(rows), len(columns))
    where = f"the chunk at [{rows.start}, {columns.start}]"
    if not (sparse or isinstance(chunk, np.ndarray)) or chunk.dtype.kind not in "biuf":
        raise FxTypeError(
            f"{where} is a {type(chunk).__name__} of {getattr(chunk, 'dtype', 'objects')}; "
            "use numpy or scipy.sparse chunks of integers or floats"
        )
    if chunk.shape != shape:
        raise FxValueError(f"{where} has shape {chunk.shape}; the dask array declares {shape}")
    if sparse:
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
    totals = (
        sum(Fraction(*term.as_integer_ratio()) for term in values[start : start + size].tolist())
        for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True)
    )
    fine[sizes == 1] = finely_scaled(values[starts[sizes == 1]])
    fine[sizes > 1] = finely_scaled(np.fromiter(totals, np.object_))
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
