"""A matrix whose entries are kept, as an operator."""

import struct
from functools import cached_property

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import lg
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide
from fxsvd.operators.base import CompressedRows, Operator, tagged_digest
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.storage import Storage
from fxsvd.operators.stored import StoredMatrix


class KeptMatrix(Operator):
    """The integers of `storage` times 2^exponent. Exact products go through `exact`."""

    def __init__(self, storage: Storage, exponent: int) -> None:
        self._storage, self.exponent, self.shape = storage, exponent, storage.shape

    @property
    def storage(self) -> Storage:
        return self._storage

    @cached_property
    def exact(self) -> StoredMatrix:
        """The same matrix in the form that exact products, and so `verify`, take."""
        return self.storage.exact(self.exponent)

    @cached_property
    def T(self) -> "KeptMatrix":
        return KeptMatrix(self.storage.T, self.exponent)

    @property
    def nonzeros(self) -> int:
        return self.storage.survey.nonzeros

    @cached_property
    def reach(self) -> int:
        return lg(max(self.storage.row_square, self.storage.column_square), 2 * self.exponent) // 2

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        header = struct.pack("<2Qq", *self.shape, self.exponent)
        return tagged_digest("fxsvd matrix 2", header, *self.storage.leaves())

    def times(self, block: Block, bits: int) -> Block:
        return self.exact.times(block, bits)

    def on_grid(self, x: Ints) -> Ints:
        return self.exact.on_grid(x)

    def check_block(self, vectors: int) -> None:
        self.storage.check_block(vectors)

    # It is its own `Entries`.

    @property
    def entries(self) -> "KeptMatrix":
        return self

    def occupancy(self) -> tuple[Ints, Ints]:
        return self.storage.survey.row_squares, self.storage.survey.column_squares

    def restricted(self, rows: Ints, columns: Ints) -> "KeptMatrix":
        return KeptMatrix(self.storage.restricted(rows, columns), self.exponent)

    def dense_rows(self, start: int, stop: int) -> Ints:
        return self.exact.dense_rows(start, stop)

    def diagonal(self) -> Ints:
        return self.exact.diagonal()

    def exact_gram(self) -> tuple[Wide, int]:
        return self.exact.exact_gram()

    def arrays(self, purpose: str) -> Ints | CompressedRows:
        return self.exact.arrays(purpose)


class SmallMatrix(KeptMatrix):
    """Kept integers that will most likely go to a direct solver, and so need no `Storage`."""

    def __init__(self, ints: Ints, exponent: int) -> None:
        self.ints, self.exponent, self.shape = ints, exponent, (len(ints), ints.shape[1])

    @cached_property
    def storage(self) -> Storage:
        return DenseStorage.holding(self.ints)

    def dense_rows(self, start: int, stop: int) -> Ints:
        return self.ints[start:stop]
