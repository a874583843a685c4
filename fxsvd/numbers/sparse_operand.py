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
    order = np.argsort(places)
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))
    distinct = places[order[starts]]
    sums = scaled_sums(
        entries.data[order], starts, index_of=lambda i: position(distinct[i], entries.shape)
    )
    return distinct, scaled_from(sums != 0) if entries.dtype == bool else sums


def scaled_operand(x: Any) -> Ints:
    """`scaled_from`, which also lays out a sparse matrix in full."""
    if not is_sparse(x):
        return scaled_from(x)
    places, entries = scaled_entries(x)
    scaled = np.zeros(x.shape, np.int64)
    scaled.flat[places] = entries
    return scaled
