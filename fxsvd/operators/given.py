"""A caller's matrix with no value changed, from which each profile takes its own form."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxOverflowError
from fxsvd.exact.block import Block
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.group_sums import scaled_sums
from fxsvd.numbers.messages import located, position
from fxsvd.numbers.reals import rounded
from fxsvd.numbers.sparse_operand import group_starts
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.sparse import SparseStorage
from fxsvd.operators.kept.values import NotFiniteError, Words, as_words, group_words
from fxsvd.operators.readable import Readable
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import StoredMatrix, check_shape

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class GivenMatrix(Readable):
    """Its two forms are made when they are first needed, and each refuses what it cannot hold."""

    @abstractmethod
    def keep(self, hashed: bool = False) -> KeptMatrix:
        """To 2^-51 of the largest entry. `hashed` says that its digest will be wanted."""

    @abstractmethod
    def round(self) -> StoredMatrix:
        """On the grid."""

    @cached_property
    def kept(self) -> KeptMatrix:
        return self.keep()

    @cached_property
    def rounded(self) -> StoredMatrix:
        return self.round()

    @cached_property
    def _finer(self) -> StoredMatrix:
        """What `@` multiplies by: the kept form, unless the grid is finer for such large entries.

        A matrix that lies on the grid therefore loses nothing.
        """
        if self.kept.exponent > -FRACTION_BITS and self.kept.nonzeros:
            try:
                return self.rounded
            except FxOverflowError:
                pass
        return self.kept.exact

    def _grid_entries(self) -> StoredMatrix:
        return self.rounded

    def _finest_entries(self) -> StoredMatrix:
        return self._finer

    @property
    def nnz(self) -> int:
        return int(self.to_scipy().nnz)

    @cached_property
    def T(self) -> "GivenMatrix":
        return Transposed(self)

    @property
    def nonzeros(self) -> int:
        return self._finer.nonzeros

    @property
    def reach(self) -> int:
        return self._finer.reach

    def times(self, block: Block, bits: int) -> Block:
        return self._finer.times(block, bits)

    def on_grid(self, x: Ints) -> Ints:
        return self._finer.on_grid(x)

    def digest(self) -> str:
        """That of the kept form."""
        return self.kept.digest()


class Transposed(GivenMatrix):
    """Its forms are the transposes of the original's, so no value is converted twice."""

    def __init__(self, original: GivenMatrix) -> None:
        self.original, self.shape = original, original.shape[::-1]

    @property
    def all_sparse(self) -> bool:
        return self.original.all_sparse

    def keep(self, hashed: bool = False) -> KeptMatrix:
        return self.original.kept.T

    def round(self) -> StoredMatrix:
        return self.original.rounded.T

    def to_scipy(self) -> "csr_array[np.float64]":
        return self.original.to_scipy().T.tocsr()


class GivenDense(GivenMatrix):
    """`values` are not copied, and must not change afterwards."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values, self.shape = values, check_shape(values.shape)

    def keep(self, hashed: bool = False) -> KeptMatrix:
        return keep_dense(self.values, 0, hashed)

    def round(self) -> DenseMatrix:
        return DenseMatrix(scaled_from(self.values, refuse_loss=True))


def keep_dense(values: NDArray[Any], exponent: int, hashed: bool = False) -> KeptMatrix:
    """The matrix values·2^exponent, in any layout."""
    by_columns = values.flags.f_contiguous and not values.flags.c_contiguous
    try:
        words = as_words(values.T if by_columns else values, exponent)
        matrix = KeptMatrix(*DenseStorage.keeping(words, hashed and not by_columns))
    except (NotFiniteError, FxError):
        check_values(values)
        raise
    return matrix.T if by_columns else matrix


@dataclass(frozen=True)
class Pattern:
    """The places of a sparse matrix, as compressed rows with each row's columns ascending."""

    shape: tuple[int, int]
    starts: Ints
    columns: NDArray[np.integer[Any]]
    groups: Ints | None = None
    """If several values share a place, where each place's values start."""

    @staticmethod
    def of(shape: tuple[int, int], places: Ints) -> "Pattern":
        """From ascending row-major places, which may repeat."""
        groups = group_starts(places)
        rows, columns = np.divmod(places[groups], max(shape[1], 1))
        starts = np.append(0, np.cumsum(np.bincount(rows, minlength=shape[0])))
        return Pattern(shape, starts, columns, groups if len(groups) < len(places) else None)

    def index_of(self, place: int) -> tuple[int, int]:
        return int(np.searchsorted(self.starts, place, "right")) - 1, int(self.columns[place])

    def on_grid(self, values: Any) -> SparseMatrix:
        """The matrix of these values, with each place's sum rounded to the grid once."""
        groups = np.arange(len(values)) if self.groups is None else self.groups
        sums = scaled_sums(values, groups, refuse_loss=True, index_of=self.index_of)
        starts = np.append(0, np.cumsum(nonzero := sums != 0))[self.starts]
        columns = self.columns[nonzero].astype(np.int64, copy=False)
        return SparseMatrix(self.shape, starts, columns, sums[nonzero])

    def keep(self, values: NDArray[Any], exponent: int) -> KeptMatrix:
        """The matrix of values·2^exponent, with each place's sum rounded once."""
        try:
            words: Words = (
                as_words(values, exponent)
                if self.groups is None
                else group_words(values, self.groups, exponent)
            )
            unit = words.kept_exponent()
        except (NotFiniteError, FxError):
            self.check(values)
            raise
        return KeptMatrix(
            SparseStorage.of(self.shape, self.starts, self.columns, words, unit), unit
        )

    def check(self, values: NDArray[Any]) -> None:
        """`check_values`, with an error that gives the row and column."""
        if fault := _first_fault(values):
            index, error = fault
            if self.groups is not None:
                index = int(np.searchsorted(self.groups, index, "right")) - 1
            raise located(error, self.index_of(index))


class GivenSparse(GivenMatrix):
    """`values` are not copied, and must not change afterwards."""

    def __init__(self, pattern: Pattern, values: NDArray[Any]) -> None:
        self.pattern, self.values, self.shape = pattern, values, pattern.shape

    @property
    def all_sparse(self) -> bool:
        return True

    def keep(self, hashed: bool = False) -> KeptMatrix:
        return self.pattern.keep(self.values, 0)

    def round(self) -> SparseMatrix:
        return self.pattern.on_grid(self.values)

    def to_scipy(self) -> "csr_array[np.float64]":
        """If no two values share a place, they come back as they were given."""
        from scipy.sparse import csr_array

        if self.pattern.groups is not None or self.values.dtype == object:
            return super().to_scipy()
        parts = self.values.astype(np.float64), self.pattern.columns, self.pattern.starts
        matrix = csr_array(parts, self.shape, copy=True)
        matrix.eliminate_zeros()
        return matrix


def check_values(values: NDArray[Any]) -> None:
    """Refuse anything that is not a finite real number, and say where it is."""
    if fault := _first_fault(values):
        raise located(fault[1], position(fault[0], values.shape))


def _first_fault(values: NDArray[Any]) -> tuple[int, FxError] | None:
    """The flat index of the first value that is no finite real number, and its error."""
    suspects: Any = range(values.size) if values.dtype.kind == "O" else ()
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        suspects = [int(finite.argmin())]
    for index in suspects:
        try:
            rounded(values.flat[index])
        except FxError as error:
            return index, error
    return None
