"""A scipy sparse matrix as an operand of an `FxArray`."""

import sys
from typing import Any

import numpy as np

from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.group_sums import scaled_sums
from fxsvd.numbers.messages import position


def is_sparse(x: object) -> bool:
    """Whether `x` is a scipy sparse matrix. No such thing exists until scipy is imported."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def is_legacy_matrix(x: object) -> bool:
    """Whether `x` is of scipy's older sparse classes, such as `csr_matrix`."""
    return is_sparse(x) and isinstance(x, sys.modules["scipy.sparse"].spmatrix)


def scaled_entries(matrix: Any) -> tuple[Ints, Ints]:
    """The ascending row-major places of a sparse matrix's entries, and their scaled integers.

    Entries that share a place are summed exactly and rounded once; booleans are joined by "or".
    """
    entries = matrix.tocoo(copy=False)
    places = np.ravel_multi_index(entries.coords, entries.shape).astype(np.int64)
    places, values = join_booleans(*sort_by_place(places, entries.data))
    starts = group_starts(places)
    distinct = places[starts]
    return distinct, scaled_sums(
        values, starts, index_of=lambda i: position(distinct[i], entries.shape)
    )


def sort_by_place(places: Ints, values: Any) -> tuple[Ints, Any]:
    """The places ascending, and the values in their order."""
    if (places[1:] >= places[:-1]).all():
        return places, values
    order = np.argsort(places)
    return places[order], values[order]


def group_starts(places: Ints) -> Ints:
    """Where each run of equal places starts."""
    return np.flatnonzero(np.diff(places, prepend=-1))


def join_booleans(places: Ints, values: Any) -> tuple[Ints, Any]:
    """Sorted entries, with booleans that share a place joined by "or", as in scipy's `toarray`."""
    if values.dtype != bool:
        return places, values
    starts = group_starts(places)
    return places[starts], np.logical_or.reduceat(values, starts)


def scaled_operand(x: Any) -> Ints:
    """`scaled_from`, which also lays out a sparse matrix in full."""
    if not is_sparse(x):
        return scaled_from(x)
    places, entries = scaled_entries(x)
    scaled = np.zeros(x.shape, np.int64)
    scaled.flat[places] = entries
    return scaled
