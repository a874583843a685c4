"""A block that stays in the layout of `lanes` through sparse products and sums.

It gives the same integers as any `Block`, and turns into rows for whatever else is asked of it.
"""

from collections.abc import Sequence

import numpy as np

from fxsvd.exact.block import Block, Weight, tabulated
from fxsvd.exact.native import lanes
from fxsvd.exact.native.lanes import MOST_BITS
from fxsvd.exact.native.lines import LANES
from fxsvd.exact.native.sparse import Shorts, interleaved
from fxsvd.exact.products import Multiplier, SparseMultiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT

__all__ = ["LANES", "MOST_BITS", "LaneBlock"]


class LaneBlock(Block):
    """The vectors are the last lanes of `lines`, so leaving out the first few moves nothing."""

    __slots__ = ("_rows", "lines")

    def __init__(self, lines: Shorts, exponents: Ints, rows: Ints | None = None) -> None:
        self.lines, self.exponents, self.bits, self._rows = lines, exponents, MOST_BITS, rows

    @staticmethod
    def holding(block: Block) -> "LaneBlock":
        """At most LANES vectors of at most MOST_BITS."""
        if isinstance(block, LaneBlock):
            return block
        return LaneBlock(interleaved(block.ints, MOST_BITS)[0], block.exponents, block.ints)

    @property
    def _first(self) -> int:
        return LANES - len(self)

    @property
    def ints(self) -> Ints:  # type: ignore[override]
        if self._rows is None:
            self._rows = np.empty((len(self), self.length), np.int64)
            self.copy_into(self._rows)
        return self._rows

    def copy_into(self, out: Ints) -> None:
        lanes.separate(self.lines, self._first, out)

    @property
    def length(self) -> int:
        return len(self.lines)

    def __getitem__(self, vectors: slice | Sequence[int]) -> Block:
        if not isinstance(vectors, slice):
            return super().__getitem__(vectors)
        start, stop, _ = vectors.indices(len(self))
        if stop == len(self):
            return LaneBlock(self.lines, self.exponents[vectors])
        ints = np.empty((stop - start, self.length), np.int64)
        lanes.separate(self.lines, self._first + start, ints)
        return Block(ints, self.exponents[vectors], self.bits)

    def with_exponents(self, exponents: Ints) -> Block:
        return LaneBlock(self.lines, exponents, self._rows)

    def through(self, matrix: Multiplier, exponent: int, bits: int) -> Block:
        if bits == self.bits and isinstance(matrix, SparseMultiplier):
            lines, shifts, dropped = lanes.product(matrix.packed, self.lines)
            # Flooring first cannot change a rounding at a higher place.
            if not dropped or (shifts[self._first :] > 0).all():
                return self._shifted_to(lines, self.exponents + (exponent + dropped), shifts)
        return super().through(matrix, exponent, bits)

    def combined(self, weight: Weight, *others: tuple[Block, Weight], bits: int) -> Block:
        terms = ((self, weight), *others)
        if bits != self.bits or any(block.bits > bits for block, _ in others):
            return super().combined(weight, *others, bits=bits)
        laid_out = [LaneBlock.holding(block).lines for block, _ in terms]
        lines, shifts, exponents = lanes.combine(laid_out, *tabulated(terms))
        return self._shifted_to(lines, exponents, shifts)

    def _shifted_to(self, lines: Shorts, exponents: Ints, shifts: Ints) -> Block:
        own = shifts[self._first :]
        return LaneBlock(lines, np.where(own == ZERO_EXPONENT, own, exponents + own))
