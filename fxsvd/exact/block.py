"""Block floating point: vectors of integers with one exponent each (specs/blocks.md).

Every operation is exact, and then rounds each vector once to the width that it is asked for.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.factor import Factor
from fxsvd.exact.interface import DROP_BITS, Multiplier
from fxsvd.exact.kernel import kernel
from fxsvd.exact.products import deep_product, dense_multiplier
from fxsvd.exact.squares import row_squares
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align
from fxsvd.exact.wide import Wide

FULL = 61
"""The greatest width."""

# A product's top word seldom holds more bits than this below its leading one.
MOST_BITS_FROM_ONE_WORD = 40


class Block:
    """Vectors ints[j]·2^exponents[j], one to a row, with no integer above 2^bits in magnitude.

    A block is never modified. One whose vectors have a single entry serves as a list of scalars.
    """

    __slots__ = ("bits", "exponents", "ints")

    remote = False
    """Whether the integers are kept outside this process."""

    def __init__(self, ints: Ints, exponents: Ints, bits: int) -> None:
        self.ints, self.exponents, self.bits = ints, exponents, bits

    @staticmethod
    def of(ints: Ints, exponents: Ints | int, bits: int) -> "Block":
        """The rows of `ints` times 2^exponents, rounded to `bits`."""
        return Block.from_wide(Wide(np.array(ints[None], order="C")), exponents, bits)

    @staticmethod
    def from_wide(exact: Wide, exponents: Ints | int, bits: int) -> "Block":
        """The rows of `exact` times 2^exponents, rounded to `bits`. It uses `exact` up."""
        if isinstance(exponents, int):
            exponents = np.full(exact.words.shape[1], exponents)
        ints, exponents = current_backend().blocks.normalize(exact, exponents, bits)
        return Block(ints, exponents, bits)

    @staticmethod
    def gathered(parts: Iterable["Block"], count: int) -> "Block":
        """`count` vectors of one width from parts that are made one by one, and not kept."""
        whole, done, parts = None, 0, iter(parts)
        for part in parts:
            if len(part) == count:
                return part
            if whole is None:
                if part.remote:
                    return part.joined(*parts)
                whole = Block(
                    np.empty((count, part.length), np.int64), np.empty(count, np.int64), part.bits
                )
            whole.exponents[done : done + len(part)] = part.exponents
            part.copy_into(whole.ints[done : done + len(part)])
            done += len(part)
        assert whole is not None
        return whole

    def copy_into(self, out: Ints) -> None:
        map_ranges(lambda a, b: np.copyto(out[a:b], self.ints[a:b]), len(out), out.size / 2)

    def __len__(self) -> int:
        return len(self.exponents)

    @property
    def length(self) -> int:
        """The entries in each vector."""
        return int(self.ints.shape[1])

    def __getitem__(self, vectors: slice | Sequence[int]) -> "Block":
        return Block(self.ints[vectors], self.exponents[vectors], self.bits)

    def joined(self, *others: "Block") -> "Block":
        """This block's vectors and then the others', all of the same width."""
        return Block.gathered((self, *others), len(self) + sum(map(len, others)))

    def with_exponents(self, exponents: Ints) -> "Block":
        return Block(self.ints, exponents, self.bits)

    def shifted(self, places: int | Ints) -> "Block":
        """The vectors times 2^places."""
        return self.with_exponents(self.exponents + places)

    def rounded(self, bits: int) -> "Block":
        """The block at another width. At its own width it is left as it is."""
        return self if bits == self.bits else Block.of(self.ints, self.exponents, bits)

    def through(self, matrix: Multiplier, exponent: int, bits: int) -> "Block":
        """matrix·2^exponent applied to each vector."""
        exponents = self.exponents + exponent
        dropped = -(-(matrix.gain + self.bits - 62) // DROP_BITS)
        if dropped <= 0 or bits > MOST_BITS_FROM_ONE_WORD:
            return Block.from_wide(matrix.product(self.ints, self.bits), exponents, bits)
        # The top word nearly always holds every bit that rounding reads, and flooring first cannot
        # change a rounding at a higher place. So try without the low words.
        floored = exponents + DROP_BITS * dropped
        image = Block.from_wide(matrix.product(self.ints, self.bits, dropped), floored, bits)
        if (failed := image.exponents <= np.maximum(floored, ZERO_EXPONENT)).any():
            again = Block.from_wide(
                matrix.product(self.ints[failed], self.bits), exponents[failed], bits
            )
            image.ints[failed], image.exponents[failed] = again.ints, again.exponents
        return image

    def mixed(self, coefficients: "Block", bits: int) -> "Block":
        """Vector j of the result is Σ coefficients[j][i]·self[i]."""
        weights = coefficients.weighted(self.exponents, bits)
        return weights.through(dense_multiplier(Factor(self.ints, self.bits)), 0, bits)

    def weighted(self, exponents: Ints, bits: int) -> "Block":
        """Entry i of every vector times 2^exponents[i]."""
        ints, own = np.empty_like(self.ints), self.exponents.copy()
        _weigh(self.ints, exponents, bits, ints, own)
        return Block(ints, own, bits)

    def inner(self, other: "Block", lower: bool = False) -> "Block":
        """Entry i of vector j is self[j]·other[i], or with `lower`, 0 where i > j."""
        left, right = Factor(self.ints, self.bits), Factor(other.ints, other.bits, True)
        products = Block.from_wide(deep_product(left, right, lower), self.exponents, FULL)
        return products.weighted(other.exponents, FULL)

    def squares(self) -> list[int]:
        """Each vector's sum of squared integers."""
        return row_squares(np.arange(len(self) + 1) * self.length, self.ints.ravel())

    def combined(self, weight: "Weight", *others: tuple["Block", "Weight"], bits: int) -> "Block":
        """weight·self plus up to three more such terms, vector by vector."""
        terms = ((self, weight), *others)
        mantissas, exponents = tabulated(terms)
        vectors, precision = [block.ints for block, _ in terms], precision_for(terms)
        ints, exponents = current_backend().blocks.combine(
            vectors, mantissas, exponents, precision, bits
        )
        return Block(ints, exponents, bits)

    def aligned(self) -> tuple[Ints, int]:
        """The vectors floored to their greatest exponent, and that exponent."""
        exponent = int(self.exponents.max())
        return self.ints >> np.minimum(exponent - self.exponents, 63)[:, None], exponent

    def digest(self) -> str:
        """SHA-256 of the exponents and then the vectors, as little-endian int64."""
        parts = (self.exponents, self.ints)
        return hashlib.sha256(b"".join(part.astype("<i8").tobytes() for part in parts)).hexdigest()


Weight = Block | int
"""A whole number, one scalar for every vector, or a scalar for each."""


def tabulated(terms: Sequence[tuple[Block, Weight]]) -> tuple[Ints, Ints]:
    """The mantissa and exponent that multiply each vector's integers, a term to a column."""
    mantissas, exponents = np.empty((2, len(terms[0][0]), len(terms)), np.int64)
    for t, (block, weight) in enumerate(terms):
        if isinstance(weight, int):
            mantissas[:, t], exponents[:, t] = weight, block.exponents
        else:
            mantissas[:, t], exponents[:, t] = weight.ints[:, 0], block.exponents + weight.exponents
    return mantissas, exponents


def precision_for(terms: Sequence[tuple[Block, Weight]]) -> int:
    """The bits to which a sum's multipliers are rounded."""
    return 30 if max([block.bits for block, _ in terms]) <= 30 else 60


def scalars(values: list[int], exponent: int) -> Block:
    """values·2^exponent as weights, each floored to its leading 60 bits."""
    cuts = [max(value.bit_length() - 60, 0) for value in values]
    ints = np.array([value >> cut for value, cut in zip(values, cuts, strict=True)], np.int64)
    return Block(ints[:, None], np.array(cuts, np.int64) + exponent, FULL)


def identity(order: int, bits: int) -> Block:
    return Block.of(np.eye(order, dtype=np.int64), 0, bits)


@kernel
def _weigh(vectors: Cells, weights: Cells, bits: int, out: Cells, exponents: Cells) -> None:
    for j in range(len(vectors)):
        exponents[j] += align(vectors[j], weights, bits, out[j])
