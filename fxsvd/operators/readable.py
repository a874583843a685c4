"""How a matrix gives its data back."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.operators.base import CompressedRows, Entries, Operator

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Readable(Operator):
    """An operator that is one matrix, and so has entries to give back."""

    @abstractmethod
    def _grid_entries(self) -> Entries:
        """The entries in units."""

    @abstractmethod
    def _finest_entries(self) -> Entries:
        """The entries that `@` multiplies by."""

    @property
    def nnz(self) -> int:
        """How many entries are not zero, once those that share a place are summed."""
        return self.nonzeros

    def toarray(self) -> FxArray:
        """Every entry, on the grid, in a new array. The loss rule applies if they are rounded."""
        found = self._grid_entries().arrays("toarray")
        if not isinstance(found, CompressedRows):
            return FxArray.adopt(found.copy())
        return FxArray.adopt(_compressed(found, self.shape).toarray())

    def to_scipy(self) -> "csr_array[np.float64]":
        """The entries as the nearest float64s, in a new `scipy.sparse.csr_array`."""
        entries = self._finest_entries()
        matrix = _compressed(entries.arrays("to_scipy"), self.shape).astype(np.float64)
        np.ldexp(matrix.data, entries.exponent, out=matrix.data)
        return matrix


def _compressed(found: Ints | CompressedRows, shape: tuple[int, int]) -> "csr_array[np.int64]":
    from scipy.sparse import csr_array

    if isinstance(found, CompressedRows):
        return csr_array((found.values, found.columns, found.starts), shape, copy=True)
    return csr_array(found)
