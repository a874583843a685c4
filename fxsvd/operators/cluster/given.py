"""Matrices for the workers with no value changed, from which each profile takes its own form."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import refusal_of
from fxsvd.numbers.gather import gathered
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.cluster.chunks import Chunks, check_chunk, exact_sums, on_grid, shape_of
from fxsvd.operators.cluster.matrix import StripedMatrix
from fxsvd.operators.cluster.storage import keep_striped
from fxsvd.operators.cluster.stripe import Tile
from fxsvd.operators.cluster.workers import Workers, current_workers
from fxsvd.operators.composed import rebuilt
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenMatrix
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.parts import kept_integers, own_exponent, whole_exponent
from fxsvd.operators.kept.values import NotFiniteError
from fxsvd.operators.pieces import Place
from fxsvd.operators.stored import StoredMatrix

# A scheduler that is not a cluster computes the chunks, and the solve runs in this process.
_THIS_PROCESS = Workers()


class Peak(NamedTuple):
    """What the client needs to know of one chunk before any can be kept."""

    sparse: bool
    exponent: int | None
    not_finite: tuple[Place, Any] | None = None
    """The place in the whole, and the value, of the first such entry."""


class GivenChunks(GivenMatrix):
    """A dask array. Each form computes its chunks and lets them go, unless they are held."""

    def __init__(self, workers: Workers, array: Any) -> None:
        self._workers, self._array, self.shape = workers, array, shape_of(array)
        self._held: tuple[Chunks, list[Peak]] | None = None

    def persist(self) -> None:
        """Compute the chunks now, once for both forms, and refuse an entry that is not finite."""
        self._held = self._checked_chunks()

    def _checked_chunks(self) -> tuple[Chunks, list[Peak]]:
        chunks = Chunks.of(self._workers, self._array)
        peaks: list[Peak] = self._workers.fetch(chunks.each(_peak))
        if faults := [peak.not_finite for peak in peaks if peak.not_finite]:
            raise refusal_of(*min(faults, key=lambda fault: fault[0]), lambda: 0)
        return chunks, peaks

    def keep(self, hashed: bool = False) -> KeptMatrix:
        chunks, peaks = self._held or self._checked_chunks()
        exponent = whole_exponent(peak.exponent for peak in peaks)
        matrix = chunks.striped(chunks.each(_kept, exponent), any(peak.sparse for peak in peaks))
        matrix.exponent = exponent
        if self._workers == _THIS_PROCESS:
            return KeptMatrix(matrix.stripes[0].storage, exponent)
        return keep_striped(matrix)

    def round(self) -> StoredMatrix:
        matrix = on_grid(self._held[0] if self._held else Chunks.of(self._workers, self._array))
        return matrix.stripes[0].matrix if self._workers == _THIS_PROCESS else matrix


class _Sent(GivenMatrix):
    """A matrix in this process. The form that is taken of it is sent to the workers."""

    def __init__(self, workers: Workers, matrix: Operator) -> None:
        self._workers, self._matrix, self.shape = workers, matrix, matrix.shape

    def keep(self, hashed: bool = False) -> KeptMatrix:
        kept = forms.kept(self._matrix)
        assert isinstance(kept, KeptMatrix)
        return keep_striped(StripedMatrix.holding(self._workers, kept.exact))

    def round(self) -> StoredMatrix:
        rounded = forms.rounded(self._matrix)
        assert isinstance(rounded, StoredMatrix)
        return StripedMatrix.holding(self._workers, rounded)


def from_dask(array: Any, hold: bool) -> Operator:
    """For the scheduler that is current. With `hold`, the chunks are computed now, and stay."""
    matrix = GivenChunks(current_workers(array), array)
    if 0 in matrix.shape:
        return DenseMatrix(np.zeros(matrix.shape, np.int64))
    if hold:
        matrix.persist()
    return matrix


def sent(workers: Workers, operator: Operator) -> Operator:
    """The same operator, with its matrices on the workers under whichever profile solves it."""
    return rebuilt(operator, lambda matrix: _Sent(workers, matrix))


def _peak(chunk: Any, rows: range, columns: range) -> Peak:
    sparse = check_chunk(chunk, rows, columns)
    terms = chunk.tocoo() if sparse else None
    values = gathered(chunk if terms is None else terms.data)
    try:
        exponent = own_exponent(values)
    except NotFiniteError:
        at = np.flatnonzero(~np.isfinite(values))
        places = at if terms is None else _places(terms)[at]
        row, column = divmod(int(places.min()), len(columns))
        return Peak(sparse, None, ((rows[row], columns[column]), values.flat[at[places.argmin()]]))
    if terms is not None:
        found = (own_exponent(sums) for _, sums in _by_place(terms))
        exponent = max((own for own in found if own is not None), default=None)
    return Peak(sparse, exponent)


def _kept(chunk: Any, rows: range, columns: range, exponent: int) -> Tile:
    if isinstance(chunk, np.ndarray):
        return kept_integers(gathered(chunk), exponent)
    groups = _by_place(chunk.tocoo())
    places = np.concatenate([own for own, _ in groups])
    ints = np.concatenate([kept_integers(sums, exponent) for _, sums in groups])
    nonzero = ints != 0
    at = np.divmod(places[nonzero], len(columns))
    return scipy.sparse.csr_array((ints[nonzero], at), chunk.shape)


def _places(terms: Any) -> Ints:
    places: Ints = terms.row.astype(np.int64) * terms.shape[1] + terms.col
    return places


def _by_place(terms: Any) -> list[tuple[Ints, NDArray[Any]]]:
    """The places that have one value, with it, and those that have more, with their exact sums."""
    places, values = _places(terms), gathered(terms.data)
    order = np.argsort(places, kind="stable")
    places, values = places[order], values[order]
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    if values.dtype == bool:  # As `toarray` has it.
        return [(places[starts], np.logical_or.reduceat(values, starts))]
    sizes = np.diff(starts, append=len(values))
    alone, shared = starts[sizes == 1], starts[sizes > 1]
    sums = exact_sums(values, shared, sizes[sizes > 1])
    return [(places[alone], values[alone]), (places[shared], sums)]
