"""Keeping a matrix a part at a time, each part at the exponent of the whole."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, padded
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.sparse import SparseStorage, kept_entries
from fxsvd.operators.kept.storage import Survey
from fxsvd.operators.kept.values import (
    INTEGER,
    KEEP_COST,
    NotFiniteError,
    Words,
    as_fractions,
    as_words,
    exponent_for,
    keep_run,
    needs_fractions,
    rounded_at,
)


def own_exponent(values: NDArray[Any]) -> int | None:
    """The exponent at which these values alone would be kept, or None if all are zero.

    An infinity or a NaN raises `NotFiniteError`.
    """
    if not values.size:
        return None
    if needs_fractions(values):
        try:
            largest = max(map(abs, as_fractions(values)))
        except FxValueError:
            raise NotFiniteError from None
        return exponent_for(largest) if largest else None
    words = as_words(values.ravel("K"))
    return words.kept_exponent(peak) if (peak := words.peak()) else None


def whole_exponent(exponents: Iterable[int | None], scale: int = 0) -> int:
    """From each part's `own_exponent`, that of the whole times 2^scale. For zeros it is 0."""
    return max((own + scale for own in exponents if own is not None), default=0)


def words_for(values: NDArray[Any], exponent: int) -> Words:
    """Words that round to multiples of 2^exponent just as the values do.

    `as_words` would round what no word holds at the part's own exponent, and so round it twice.
    """
    if not needs_fractions(values):
        return as_words(values)
    ints = np.array([rounded_at(value, exponent) for value in as_fractions(values)], np.int64)
    return Words(ints.reshape(values.shape), INTEGER, exponent)


def kept_integers(values: NDArray[Any], exponent: int) -> Ints:
    """values / 2^exponent, rounded."""
    return words_for(values, exponent).rounded(exponent, np.int64)


def unsurveyed_dense(values: NDArray[Any], exponent: int) -> DenseStorage:
    """`DenseStorage.of` for products alone. Its survey is left as zeros."""
    (m, n), words = values.shape, words_for(values, exponent)
    entries, down = aligned_empty(padded(m), padded(n)), words.places_to(exponent)
    entries[m:] = entries[:, n:] = 0

    def task(start: int, stop: int) -> None:
        _keep_rows(words.array[start:stop], *words.format, down, entries[start:stop])

    map_ranges(task, m, KEEP_COST * m * n)
    return DenseStorage((m, n), entries, empty_survey((m, n)))


def unsurveyed_sparse(
    shape: tuple[int, int], starts: Ints, columns: Ints, values: NDArray[Any], exponent: int
) -> SparseStorage:
    """`SparseStorage.of` for products alone. Its survey is left as zeros."""
    entries = kept_entries(starts, columns, words_for(values, exponent), exponent)
    return SparseStorage(shape, entries, empty_survey(shape))


def empty_survey(shape: tuple[int, int]) -> Survey:
    return Survey(0, np.zeros(shape[0], np.int64), np.zeros(shape[1], np.int64))


def panel_part(x: Floats, span: slice | range) -> Floats:
    """A run of a panel's rows, as a panel of its own."""
    length = span.stop - span.start
    if length == padded(length):
        return x[span.start : span.stop]
    part = aligned_zeros(padded(length), PANEL_LANES)
    part[:length] = x[span.start : span.stop]
    return part


@kernel
def _keep_rows(words: Cells, fraction_bits: int, exponent_bits: int, down: int, out: Cells) -> None:
    for i in range(len(words)):
        keep_run(words[i], fraction_bits, exponent_bits, down, out[i])
