"""A block whose entries stay on the workers. It gives the same integers as any `Block`."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from fxsvd.exact.block import FULL, Block, Weight, precision_for, tabulated
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.products import deep_product, dense_multiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import ZERO_EXPONENT
from fxsvd.exact.wide import Wide
from fxsvd.operators.cluster import pieces
from fxsvd.operators.cluster.pieces import NO_PLACE, Piece, Share
from fxsvd.operators.cluster.workers import Handle, Workers


class SpreadBlock(Block):
    """The exponents are here, and `shares` says where each part's entries are.

    Reading `ints` fetches the whole block, so whatever is not overridden is right but slow.
    """

    __slots__ = ("_length", "shares", "workers")
    remote = True

    def __init__(
        self, workers: Workers, shares: list[Share], length: int, exponents: Ints, bits: int
    ) -> None:
        self.workers, self.shares, self._length = workers, shares, length
        self.exponents, self.bits = exponents, bits

    @staticmethod
    def holding(workers: Workers, block: Block) -> "SpreadBlock":
        """`block`, sent to the workers unless it is there already."""
        if isinstance(block, SpreadBlock) and block.workers == workers:
            return block
        ints = block.ints
        own = (ints[:, part.start : part.stop] for part in workers.parts(block.length))
        handles = workers.each(pieces.piece_of, own, block.bits)
        return SpreadBlock.settled(workers, handles, block.length, block.exponents, block.bits)

    @staticmethod
    def generated(
        workers: Workers, entries: Callable[[range], Ints], count: int, length: int, bits: int
    ) -> "SpreadBlock":
        """The block with exponents of zero whose entries each worker makes for itself."""
        handles = workers.each(_generated, workers.parts(length), entries, bits)
        return SpreadBlock.settled(workers, handles, length, np.zeros(count, np.int64), bits)

    @staticmethod
    def settled(
        workers: Workers, handles: list[Handle], length: int, exponents: Ints, bits: int
    ) -> "SpreadBlock":
        """From pieces that agree on every vector's last place."""
        vectors, further = range(len(exponents)), np.zeros(len(exponents), np.int64)
        shares = [(handle, vectors, further) for handle in handles]
        return SpreadBlock(workers, shares, length, exponents, bits)

    @staticmethod
    def pending(
        workers: Workers, handles: list[Handle], length: int, exponents: Ints | int, bits: int
    ) -> "SpreadBlock":
        """From floored pieces of exact vectors times 2^exponents. It waits for their places."""
        places = np.array(workers.fetch(workers.each(_places, handles)))
        last = places.max(axis=0)
        shares = [(h, range(len(last)), last - own) for h, own in zip(handles, places, strict=True)]
        exponents = np.where(last == NO_PLACE, ZERO_EXPONENT, last + exponents)
        return SpreadBlock(workers, shares, length, exponents, bits)

    def _pending(self, handles: list[Handle], exponents: Ints | int, bits: int) -> Block:
        return SpreadBlock.pending(self.workers, handles, self.length, exponents, bits)

    def _beside(self, *others: Block) -> list[list[Share]]:
        """For each part, this block's share and the others'."""
        columns = (SpreadBlock.holding(self.workers, block).shares for block in (self, *others))
        return list(map(list, zip(*columns, strict=True)))

    @property
    def length(self) -> int:
        return self._length

    @property
    def ints(self) -> Ints:  # type: ignore[override]
        out = np.empty((len(self), self.length), np.int64)
        self.copy_into(out)
        return out

    def copy_into(self, out: Ints) -> None:
        for index, part in enumerate(self.workers.parts(self.length)):
            handle = self.workers.run(index, pieces.rounded, self.shares[index])
            out[:, part.start : part.stop] = self.workers.fetch([handle])[0]

    def __getitem__(self, vectors: slice | Sequence[int]) -> "SpreadBlock":
        exponents = self.exponents[vectors]
        if isinstance(vectors, slice):
            shares = [
                (piece, own[vectors], further[vectors]) for piece, own, further in self.shares
            ]
            return SpreadBlock(self.workers, shares, self.length, exponents, self.bits)
        handles = self.workers.each(_chosen, self.shares, np.array(vectors, np.int64))
        return SpreadBlock.settled(self.workers, handles, self.length, exponents, self.bits)

    def joined(self, *others: Block) -> "SpreadBlock":
        """With no others, this is a copy that has left behind the vectors that were sliced off."""
        handles = self.workers.each(pieces.joined, self._beside(*others))
        exponents = np.concatenate([block.exponents for block in (self, *others)])
        return SpreadBlock.settled(self.workers, handles, self.length, exponents, self.bits)

    def with_exponents(self, exponents: Ints) -> Block:
        return SpreadBlock(self.workers, self.shares, self.length, exponents, self.bits)

    def rounded(self, bits: int) -> Block:
        if bits == self.bits:
            return self
        return self._pending(self.workers.each(_rounded, self.shares, bits), self.exponents, bits)

    def mixed(self, coefficients: Block, bits: int) -> Block:
        weights = coefficients.weighted(self.exponents, bits)
        handles = self.workers.each(_mixed, self.shares, self.bits, weights.ints, bits)
        return self._pending(handles, weights.exponents, bits)

    def inner(self, other: Block, lower: bool = False) -> Block:
        shares = self._beside() if other is self else self._beside(other)
        sums = self.workers.fetch(self.workers.each(_inner, shares, self.bits, other.bits, lower))
        products = Block.from_wide(reduce(add, sums), self.exponents, FULL)
        return products.weighted(other.exponents, FULL)

    def squares(self) -> list[int]:
        sums = self.workers.fetch(self.workers.each(_squares, self.shares))
        return list(map(sum, zip(*sums, strict=True)))

    def combined(self, weight: Weight, *others: tuple[Block, Weight], bits: int) -> Block:
        terms = ((self, weight), *others)
        shares = self._beside(*(block for block, _ in others))
        arguments = *tabulated(terms), precision_for(terms), bits
        return self._pending(self.workers.each(_combined, shares, *arguments), 0, bits)


def _generated(part: range, entries: Callable[[range], Ints], bits: int) -> Piece:
    return pieces.piece_of(entries(part), bits)


def _places(piece: Piece) -> Ints:
    return piece[1]


def _chosen(share: Share, vectors: Ints) -> Piece:
    halves, places = pieces.joined([share])
    return Piece(halves[vectors], places[vectors])


def _rounded(share: Share, bits: int) -> Piece:
    return pieces.floored(Wide(pieces.rounded(share)[None]), bits)


def _mixed(share: Share, width: int, weights: Ints, bits: int) -> Piece:
    vectors = dense_multiplier(Factor(pieces.rounded(share), width))
    return pieces.floored(vectors.product(for_kernel(weights), bits), bits)


def _inner(shares: list[Share], width: int, other_width: int, lower: bool) -> Wide:
    ints = [pieces.rounded(share) for share in shares]
    return deep_product(Factor(ints[0], width), Factor(ints[-1], other_width, True), lower)


def _squares(share: Share) -> list[int]:
    ints = pieces.rounded(share)
    return Block(ints, np.zeros(len(ints), np.int64), FULL).squares()


def _combined(shares: list[Share], mantissas: Ints, exponents: Ints, *widths: Any) -> Piece:
    terms = [pieces.rounded(share) for share in shares]
    return pieces.combined(terms, for_kernel(mantissas), for_kernel(exponents), *widths)
