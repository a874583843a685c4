"""What every way of holding kept entries offers. None of them changes a result."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from fxsvd.exact.panel import length_bits
from fxsvd.exact.panel_interface import Floats, Scaling, Squares
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Host
from fxsvd.operators.stored import LEAF_ROWS, StoredMatrix

# A survey rounds each magnitude up to a multiple of 2^COARSE_BITS. That leaves 18 bits, so the
# squares of a row of 2^26 entries add up inside an int64.
COARSE_BITS = 33
# A leaf of the digest lists all its entries if at least one in this many is nonzero.
DENSE_LEAF_SHARE = 4


class Survey(NamedTuple):
    """What one pass over the entries finds. The squares are those of the coarse magnitudes."""

    nonzeros: int
    row_squares: Ints
    column_squares: Ints

    @property
    def T(self) -> "Survey":
        return Survey(self.nonzeros, self.column_squares, self.row_squares)


def coarse_square(entry: float) -> int:
    """One entry's share of a survey's sums. It is zero only for zero."""
    size = (abs(int(entry)) + (1 << COARSE_BITS) - 1) >> COARSE_BITS
    return size * size


class Storage(ABC):
    """Integers of at most 2^PANEL_BITS in magnitude, ready to be multiplied by panels."""

    shape: tuple[int, int]
    survey: Survey
    host: Host | None = None

    @abstractmethod
    def _transposed(self) -> "Storage": ...

    @abstractmethod
    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, Squares | None]:
        """The entries times a panel, and the result's squares if they come for free."""

    @abstractmethod
    def fine_product(self, x: Floats, shift: int) -> Ints:
        """The two words of each sum, as `PanelProducts` gives them."""

    @abstractmethod
    def lower_gram(self, shift: int) -> Floats:
        """The transpose times the columns themselves, with zeros above the diagonal."""

    @abstractmethod
    def leaves(self) -> list[bytes]:
        """The hashes of all the runs of LEAF_ROWS rows, joined in any way."""

    @abstractmethod
    def restricted(self, rows: Ints, columns: Ints) -> "Storage":
        """The submatrix on ascending `rows` and `columns` that take in every nonzero entry."""

    @abstractmethod
    def exact(self, exponent: int) -> StoredMatrix:
        """The entries times 2^exponent, in the form that exact products take."""

    def gram_product(
        self, x: Floats, first: Scaling, second: Scaling
    ) -> tuple[Floats, Squares | None]:
        """The transpose times the product with x. Storage that can do so reads its entries once."""
        return self.T.product(self.product(x, first)[0], second)

    def check_block(self, vectors: int) -> None:
        """Raise if there is a memory budget, and this many vectors do not fit it."""
        return

    @cached_property
    def T(self) -> "Storage":
        return self._transposed()

    @cached_property
    def row_square(self) -> int:
        """A bound on the squared length of the longest row."""
        return int(self.survey.row_squares.max(initial=0)) << 2 * COARSE_BITS

    @cached_property
    def column_square(self) -> int:
        return int(self.survey.column_squares.max(initial=0)) << 2 * COARSE_BITS

    @cached_property
    def total_square(self) -> int:
        """A bound on the squared Frobenius norm. Its halves are added apart, so neither wraps."""
        squares = min(self.survey[1:], key=len)
        total = (int((squares >> 31).sum()) << 31) + int((squares & (1 << 31) - 1).sum())
        return total << 2 * COARSE_BITS

    @property
    def row_bits(self) -> int:
        return length_bits(self.row_square)

    def _with_survey_of(self, whole: "Storage", rows: Ints, columns: Ints) -> Self:
        nonzeros, row_squares, column_squares = whole.survey
        self.survey = Survey(nonzeros, row_squares[rows], column_squares[columns])
        return self


def is_dense_leaf(nonzeros: int, rows: int, columns: int) -> bool:
    return DENSE_LEAF_SHARE * nonzeros >= rows * columns


def dense_leaf(rows: Floats) -> bytes:
    """The hash of padded rows, each entry as the float64 that holds it."""
    return _hashed(b"D", np.asarray(rows, "<f8"))


def sparse_leaves(counts: Ints, columns: NDArray[np.integer], values: Floats) -> list[bytes]:
    """The hash of each run of rows with these counts: its counts, then columns, then values."""
    firsts = range(0, len(counts), LEAF_ROWS)
    ends = np.add.reduceat(counts, firsts).cumsum().tolist() if len(counts) else []
    parts = (counts, "<u4"), (columns, "<u4"), (values, "<f8")
    each, at, own = (np.ascontiguousarray(part, kind).data for part, kind in parts)
    return [
        _hashed(b"S", b"".join((each[first : first + LEAF_ROWS], at[start:stop], own[start:stop])))
        for first, (start, stop) in zip(firsts, pairwise([0, *ends]), strict=True)
    ]


def _hashed(form: bytes, content: Floats | bytes) -> bytes:
    # The form stands outside the hash, which runs fastest on whole aligned blocks.
    return form + blake3(memoryview(content).cast("B")).digest()  # type: ignore[arg-type]
