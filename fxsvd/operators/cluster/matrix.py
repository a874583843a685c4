"""A matrix whose rows stay on the workers."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from operator import add, methodcaller, or_
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.block import Block
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide, carry
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator, PartMaker, unsupported
from fxsvd.operators.cluster import stripe
from fxsvd.operators.cluster.block import SpreadBlock
from fxsvd.operators.cluster.workers import Handle, Workers
from fxsvd.operators.composed import rebuilt
from fxsvd.operators.stored import Statistics, StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix

# A product gives one worker whole vectors, so it takes no more of them at once than fill this.
GATHERED_CELLS = 1 << 26


class Band(NamedTuple):
    """Tiles that lie side by side and span a matrix's width."""

    height: int
    tiles: list[Handle]


class StripedMatrix(StoredMatrix):
    """Each part of the rows is a `Stripe`. `bands` gives them, cut anyhow, when first needed."""

    def __init__(
        self,
        workers: Workers,
        shape: tuple[int, ...],
        bands: Callable[[], Sequence[Band]],
        sparse: bool,
        exponent: int = -FRACTION_BITS,
    ) -> None:
        super().__init__(shape)
        self.exponent = exponent
        self.workers, self.sparse, self._bands = workers, sparse, bands
        self._parts = workers.parts(self.shape[0])

    @staticmethod
    def holding(workers: Workers, matrix: StoredMatrix) -> "StripedMatrix":
        """`matrix`, sent to the workers unless it is there already."""
        if isinstance(matrix, StreamedMatrix):
            matrix = matrix.loaded("sending it to a cluster")
        if not isinstance(matrix, StripedMatrix):
            parts = workers.parts(matrix.shape[0])
            bands = [Band(len(rows), [stripe.tile_of(matrix, rows)]) for rows in parts]
            return StripedMatrix(
                workers, matrix.shape, lambda: bands, matrix.all_sparse, matrix.exponent
            )
        if matrix.workers == workers:
            return matrix
        if getattr(matrix.workers, "client", None) is not getattr(workers, "client", None):
            raise FxValueError("the operator has matrices of two Dask clients; use one for all")
        tiles = matrix.workers.each(stripe.entries, matrix.stripes)
        bands = [Band(len(rows), [tile]) for rows, tile in zip(matrix._parts, tiles, strict=True)]
        return StripedMatrix(workers, matrix.shape, lambda: bands, matrix.sparse, matrix.exponent)

    @property
    def host(self) -> "StripedMatrix":
        return self

    def hold(self, operator: Operator) -> Operator:
        """`operator`, with all its matrices on these workers."""
        return on_workers(self.workers, operator)

    def new_block(self, make: PartMaker, count: int, length: int, bits: int) -> Block:
        return SpreadBlock.generated(self.workers, make, count, length, bits)

    @cached_property
    def stripes(self) -> list[Handle]:
        bands = self._bands()
        del self._bands  # lets the workers drop the tiles
        tops = [0, *accumulate(band.height for band in bands)]

        def tiles(index: int, rows: range) -> list[list[Handle]]:
            grid = []
            for top, (height, row) in zip(tops, bands, strict=False):
                start, stop = max(rows.start - top, 0), min(rows.stop - top, height)
                if 0 < stop - start < height:
                    row = [self.workers.run(index, stripe.cut, tile, start, stop) for tile in row]
                grid += [row] * (start < stop)
            return grid

        grids = (tiles(index, rows) for index, rows in enumerate(self._parts))
        return self.workers.each(stripe.assembled, grids, self.sparse)

    def _asked(self, method: str, *arguments: Any) -> list[Any]:
        """What each stripe's own `StoredMatrix` answers."""
        question = methodcaller(method, *arguments)
        return self.workers.fetch(
            self.workers.each(stripe.asked, self.stripes, self.mask, question)
        )

    @cached_property
    def _stripe_statistics(self) -> list[Statistics]:
        return self.workers.fetch(self.workers.each(stripe.statistics, self.stripes))

    @cached_property
    def statistics(self) -> Statistics:
        counts, occupied, masks = zip(*self._stripe_statistics, strict=True)
        columns = np.unpackbits(reduce(or_, occupied), count=self.shape[1]).astype(np.int64)
        return Statistics(np.concatenate(counts), columns, reduce(or_, masks))

    @cached_property
    def _reads(self) -> list[slice]:
        """The parts of a vector that each stripe meets. For a diagonal, that is just its own."""
        starts = [part.start // 8 for part in self.workers.parts(self.shape[1])]
        met = (
            np.flatnonzero(np.maximum.reduceat(s.occupied, starts)) for s in self._stripe_statistics
        )
        if not self.sparse:
            return [slice(None)] * len(self._parts)
        return [slice(parts[0], parts[-1] + 1) if len(parts) else slice(1) for parts in met]

    def times(self, block: Block, bits: int) -> Block:
        spread = SpreadBlock.holding(self.workers, block.rounded(min(bits, block.bits)))
        step = max(GATHERED_CELLS // self._gathered_length, 1)
        firsts = range(0, len(block), step)
        # Dask moves a piece whole, so a slice is first made into a piece of its own.
        groups = (spread[j : j + step].joined() for j in firsts) if len(firsts) > 1 else [spread]

        def images(group: SpreadBlock) -> Block:
            exponents = group.exponents + (self.exponent + self._shift(bits))
            pieces = self._images(group, bits)
            return SpreadBlock.pending(self.workers, pieces, self.shape[0], exponents, bits)

        return Block.gathered(map(images, groups), len(block))

    @property
    def _gathered_length(self) -> int:
        return self.shape[1]

    def _images(self, block: SpreadBlock, bits: int) -> list[Handle]:
        columns, calls = self.workers.parts(self.shape[1]), []
        for index, (rows, read) in enumerate(zip(self.stripes, self._reads, strict=True)):
            window = range(columns[read][0].start, columns[read][-1].stop)
            calls.append((index, (rows, self.mask, window, block.shares[read], block.bits, bits)))
        return self.workers.started(stripe.image, calls)

    def _transposed(self) -> Any:
        # A sparse product costs less than adding up its partial sums would, so the transpose of
        # a sparse matrix is striped by its own rows.
        if self.sparse:
            return StripedMatrix(self.workers, self.shape[::-1], self._columns, True)
        return _DenseTranspose(self)

    def _columns(self) -> list[Band]:
        return [
            Band(len(columns), self.workers.each(stripe.transposed, self.stripes, columns))
            for columns in self.workers.parts(self.shape[1])
        ]

    def restricted(self, rows: Ints, columns: Ints) -> "StripedMatrix":
        bands = []
        for index, part in enumerate(self._parts):
            own = rows[(part.start <= rows) & (rows < part.stop)] - part.start
            tile = self.workers.run(index, stripe.restricted, self.stripes[index], own, columns)
            bands.append(Band(len(own), [tile]))
        shape = len(rows), len(columns)
        return StripedMatrix(self.workers, shape, lambda: bands, self.sparse, self.exponent)

    def _leaves(self) -> list[bytes]:
        return [leaf for leaves in self._asked("_leaves") for leaf in leaves]

    def largest_square_norm(self) -> int:
        return int(max(self._asked("largest_square_norm")))

    def exact_gram(self) -> tuple[Wide, int]:
        sums, exponents = zip(*self._asked("exact_gram"), strict=True)
        # A stripe takes its integers for units, whatever the matrix's exponent.
        return reduce(add, sums), exponents[0] + 2 * (self.exponent + FRACTION_BITS)

    def exact_times(self, x: Ints) -> Wide:
        images = [image.words for image in self._asked("exact_times", x)]
        count = max(map(len, images))
        words = np.hstack([np.pad(w, ((0, count - len(w)), (0, 0), (0, 0))) for w in images])
        carry(words)
        return Wide(words)

    def dense_rows(self, start: int, stop: int) -> Ints:
        handles = []
        for index, part in enumerate(self._parts):
            own = max(start - part.start, 0), min(stop - part.start, len(part))
            if own[0] < own[1]:
                arguments = self.stripes[index], self.mask, methodcaller("dense_rows", *own)
                handles.append(self.workers.run(index, stripe.asked, *arguments))
        return np.concatenate(self.workers.fetch(handles))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise unsupported("this function")

    nonzero_entries = diagonal = arrays = _new_multiplier = _refuse


class _DenseTranspose(StripedMatrix):
    """Its products use the original's stripes, and add their partial products exactly."""

    def __init__(self, original: StripedMatrix) -> None:
        super().__init__(original.workers, original.shape[::-1], original._columns, False)
        self._original = original

    def _transposed(self) -> Any:
        return self._original

    @property
    def _gathered_length(self) -> int:
        return self.shape[0]

    def _images(self, block: SpreadBlock, bits: int) -> list[Handle]:
        workers, parts = self.workers, list(enumerate(self._parts))
        operands = enumerate(zip(self._original.stripes, block.shares, strict=True))
        calls = [(i, (rows, self.mask, share, block.bits, bits)) for i, (rows, share) in operands]
        partials = workers.started(stripe.partial_image, calls)
        # A worker's terms for another's part are cut out before they travel.
        routes = [(i, j) for i in range(len(partials)) for j, _ in parts if i != j]
        cuts = [(i, (partials[i], self._parts[j])) for i, j in routes]
        sent = dict(zip(routes, workers.started(stripe.terms_for, cuts), strict=True))
        entry = max(self.mask.bit_length() - self._shift(bits), 0)
        width = entry + block.bits + self.shape[1].bit_length()
        sums = [
            (j, ([sent.get((i, j), own) for i, own in enumerate(partials)], part, width, bits))
            for j, part in parts
        ]
        return workers.started(stripe.summed, sums)

    def largest_square_norm(self) -> int:
        sums = self.workers.fetch(self.workers.each(stripe.column_squares, self._original.stripes))
        return int(max(map(sum, zip(*sums, strict=True))))


def on_workers(workers: Workers, operator: Operator) -> Operator:
    """The same operator with every one of its matrices on the workers, each sent once."""

    def send(matrix: Operator) -> Operator:
        assert isinstance(matrix, StoredMatrix)
        return StripedMatrix.holding(workers, matrix)

    return rebuilt(operator, send)
