"""A block that stays in the back end's lane layout through sparse products and sums.

It gives the same integers as any `Block`, and turns into rows for whatever else is asked of it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.block import Block, Weight, tabulated
from fxsvd.exact.interface import LanePrimitives, Lines, Multiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT


def for_sparse_products(block: Block) -> Iterator[tuple[slice, Block]]:
    """The block a few vectors at a time, laid out for a run of sparse products and sums.

    That keeps the run in cache and its temporaries small, and changes no result.
    """
    if (lanes := current_backend().lanes) is None:
        yield slice(0, len(block)), block
        return
    for first in range(0, len(block), lanes.LANES):
        part = block[(group := slice(first, first + lanes.LANES))]
        yield group, LaneBlock.holding(lanes, part) if block.bits == lanes.MOST_BITS else part


class LaneBlock(Block):
    """The vectors are the last lanes of `lines`, so leaving out the first few moves nothing."""

    __slots__ = ("_lanes", "_rows", "lines")

    def __init__(
        self, lanes: LanePrimitives, lines: Lines, exponents: Ints, rows: Ints | None = None
    ) -> None:
        self.lines, self.exponents, self.bits = lines, exponents, lanes.MOST_BITS
        self._lanes, self._rows = lanes, rows

    @staticmethod
    def holding(lanes: LanePrimitives, block: Block) -> "LaneBlock":
        """At most LANES vectors of at most MOST_BITS."""
        if isinstance(block, LaneBlock):
            return block
        return LaneBlock(lanes, lanes.laid_out(block.ints), block.exponents, block.ints)

    @property
    def _first(self) -> int:
        return self._lanes.LANES - len(self)

    @property
    def ints(self) -> Ints:  # type: ignore[override]
        if self._rows is None:
            self._rows = np.empty((len(self), self.length), np.int64)
            self.copy_into(self._rows)
        return self._rows

    def copy_into(self, out: Ints) -> None:
        self._lanes.separate(self.lines, self._first, out)

    @property
    def length(self) -> int:
        return len(self.lines)

    def __getitem__(self, vectors: slice | Sequence[int]) -> Block:
        if not isinstance(vectors, slice):
            return super().__getitem__(vectors)
        start, stop, _ = vectors.indices(len(self))
        if stop == len(self):
            return LaneBlock(self._lanes, self.lines, self.exponents[vectors])
        ints = np.empty((stop - start, self.length), np.int64)
        self._lanes.separate(self.lines, self._first + start, ints)
        return Block(ints, self.exponents[vectors], self.bits)

    def with_exponents(self, exponents: Ints) -> Block:
        return LaneBlock(self._lanes, self.lines, exponents, self._rows)

    def through(self, matrix: Multiplier, exponent: int, bits: int) -> Block:
        if bits == self.bits and (image := self._lanes.product(matrix, self.lines)):
            lines, shifts, dropped = image
            # Flooring first cannot change a rounding at a higher place.
            if not dropped or (shifts[self._first :] > 0).all():
                return self._shifted_to(lines, self.exponents + (exponent + dropped), shifts)
        return super().through(matrix, exponent, bits)

    def combined(self, weight: Weight, *others: tuple[Block, Weight], bits: int) -> Block:
        terms = ((self, weight), *others)
        if bits != self.bits or any(block.bits > bits for block, _ in others):
            return super().combined(weight, *others, bits=bits)
        laid_out = [LaneBlock.holding(self._lanes, block).lines for block, _ in terms]
        lines, shifts, exponents = self._lanes.combine(laid_out, *tabulated(terms))
        return self._shifted_to(lines, exponents, shifts)

    def _shifted_to(self, lines: Lines, exponents: Ints, shifts: Ints) -> Block:
        own = shifts[self._first :]
        return LaneBlock(self._lanes, lines, np.where(own == ZERO_EXPONENT, own, exponents + own))
