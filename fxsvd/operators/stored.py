"""Matrices whose entries are held as integers. Storage never changes what they compute."""

import hashlib
import struct
from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.block import Block
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.interface import Multiplier
from fxsvd.exact.logarithm import lg
from fxsvd.exact.products import deep_product, width_of
from fxsvd.exact.settings import backend_name
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.matmul import checked, words_on_grid
from fxsvd.operators.base import CompressedRows, tagged_digest
from fxsvd.operators.readable import Readable

MAX_SIDE = 1 << 26
LEAF_ROWS = 64
# From this width up, `times` uses the matrix's own entries; below it, entries rounded to the width.
# That is part of the definition of `times` (specs/operators.md), on which frozen profiles rest.
EXACT_FROM = 38
_GRAM_CELLS = 1 << 22


class Statistics(NamedTuple):
    """What one pass over the entries finds."""

    row_counts: Ints  # of nonzero entries
    occupied: Ints  # nonzero for each column that has a nonzero entry
    mask: int  # the bitwise or of all magnitudes


def check_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2:
        raise FxValueError(f"expected a matrix, with two dimensions, but the shape is {shape}")
    if max(shape) > MAX_SIDE:
        raise FxValueError(f"the shape {shape} is past the limit of {MAX_SIDE:,} on a side")
    return int(shape[0]), int(shape[1])


class StoredMatrix(Readable):
    """A matrix with entries in units, or in multiples of 2^exponent."""

    exponent = -FRACTION_BITS

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = check_shape(shape)
        self._multipliers: dict[tuple[str, int], Multiplier] = {}

    @abstractmethod
    def _transposed(self) -> Self: ...

    @property
    @abstractmethod
    def statistics(self) -> Statistics: ...

    @abstractmethod
    def dense_rows(self, start: int, stop: int) -> Ints:
        """The entries of a range of rows."""

    @abstractmethod
    def nonzero_entries(self, start: int, stop: int) -> tuple[Ints, Ints]:
        """The columns and values of the nonzero entries in a range of rows, in row-major order."""

    @abstractmethod
    def restricted(self, rows: Ints, columns: Ints) -> "StoredMatrix":
        """The submatrix on ascending `rows` and `columns` that take in every nonzero entry."""

    @abstractmethod
    def diagonal(self) -> Ints:
        """The diagonal of a square matrix."""

    @abstractmethod
    def largest_square_norm(self) -> int:
        """The largest sum of squared entries in any row."""

    @abstractmethod
    def arrays(self, purpose: str) -> Ints | CompressedRows:
        """All the entries, in this process. `purpose` names the work if they do not fit."""

    @abstractmethod
    def _new_multiplier(self, width: int, shift: int) -> Multiplier: ...

    @property
    def entries(self) -> Self:
        return self

    def _grid_entries(self) -> Self:
        assert self.exponent == -FRACTION_BITS  # Only `verify` and `@` meet any other.
        return self

    def _finest_entries(self) -> Self:
        return self

    def occupancy(self) -> tuple[Ints, Ints]:
        """For the rows and for the columns, a number that is zero only for an empty one."""
        return self.statistics.row_counts, self.statistics.occupied

    @cached_property
    def T(self) -> Self:
        transpose = self._transposed()
        transpose.mask, transpose.nonzeros = self.mask, self.nonzeros
        transpose.exponent = self.exponent
        return transpose

    @cached_property
    def reach(self) -> int:
        square = max(self.largest_square_norm(), self.T.largest_square_norm())
        return lg(square, 2 * self.exponent) // 2

    @cached_property
    def nonzeros(self) -> int:
        return int(self.statistics.row_counts.sum())

    @cached_property
    def mask(self) -> int:
        return self.statistics.mask

    def multiplier(self, bits: int) -> tuple[Multiplier, int]:
        """The entries as a product at `bits` takes them, and their exponent."""
        shift = self._shift(bits)
        return self._multiplier(shift), self.exponent + shift

    def _multiplier(self, shift: int) -> Multiplier:
        if (key := (backend_name(), shift)) not in self._multipliers:
            width = max(self.mask.bit_length() - shift, 0)
            self._multipliers[key] = self._new_multiplier(width, shift)
        return self._multipliers[key]

    def _shift(self, bits: int) -> int:
        """The low bits that a product at `bits` leaves out of each entry."""
        # Bits that are zero in every entry go too. That changes no result and saves limbs.
        zeros = max((self.mask & -self.mask).bit_length() - 1, 0)
        return max(self.mask.bit_length() - bits, zeros) if bits < EXACT_FROM else zeros

    def times(self, block: Block, bits: int) -> Block:
        # Widening a block is exact, so leaving it narrow changes nothing but the cost.
        return block.rounded(min(bits, block.bits)).through(*self.multiplier(bits), bits)

    def exact_times(self, x: Ints) -> Wide:
        """The entries times the columns of `x`."""
        if 0 in (*self.shape, x.size):
            return Wide(np.zeros((1, self.shape[0], x.shape[1]), np.int64))
        return self._multiplier(0).product(for_kernel(x.T), width_of(x)).T

    def on_grid(self, x: Ints) -> Ints:
        return checked(words_on_grid(self.exact_times(x), -self.exponent), "the product")

    def exact_gram(self) -> tuple[Wide, int]:
        """The lower triangle of AᵀA, and the exponent of its entries."""
        (m, n), shift = self.shape, self._shift(EXACT_FROM)
        step, total = max(_GRAM_CELLS // n, 1), None
        for start in range(0, m, step):
            rows = self.dense_rows(start, min(start + step, m))
            factor = Factor.of(rows, max(self.mask.bit_length() - shift, 0), shift)
            part = deep_product(factor.T, factor, lower=True)
            total = part if total is None else total + part
        assert total is not None
        return total, 2 * (self.exponent + shift)

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        header = struct.pack("<3Q", *self.shape, self.mask >= 1 << 31)
        return tagged_digest("fxsvd matrix 1", header, *self._leaves())

    def _leaves(self) -> list[bytes]:
        """The hashes of all the runs of LEAF_ROWS rows, joined in any way."""

        def leaves(start: int, stop: int) -> bytes:
            firsts = range(start, stop, LEAF_ROWS)
            return b"".join(self._leaf(first, min(first + LEAF_ROWS, stop)) for first in firsts)

        return map_ranges(leaves, self.shape[0], 5 * self.nonzeros, LEAF_ROWS)

    def _leaf(self, start: int, stop: int) -> bytes:
        """The hash of a run of rows, in the form that suits its content rather than its storage."""
        counts = self.statistics.row_counts[start:stop]
        entry = "<i4" if self.mask < 1 << 31 else "<i8"
        if 4 * int(counts.sum()) >= (stop - start) * self.shape[1]:
            form, parts = b"D", [(self.dense_rows(start, stop), entry)]
        else:
            columns, values = self.nonzero_entries(start, stop)
            form, parts = b"S", [(counts, "<u4"), (columns, "<u4"), (values, entry)]
        leaf = hashlib.sha256(form)
        for part, kind in parts:
            leaf.update(np.ascontiguousarray(part, kind).ravel().data)
        return leaf.digest()
