"""Products, sums and multiples of operators. Each stands for the exact real expression."""

import struct
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.errors import FxPrecisionError, FxValueError
from fxsvd.exact.block import FULL, Block
from fxsvd.exact.logarithm import BIT, NOTHING, lg, whole_bits
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.operators.base import Host, Operator, tagged_digest
from fxsvd.operators.grid import block_of_columns, log_norms, on_grid
from fxsvd.operators.kept.values import kept_scalar

MAX_DEPTH = 100
MAX_FACTORS = 10_000
# The accuracy contract allows an error of 2^-46 of an operator's noise. A result is refused if that
# is over a unit, and also leaves the result fewer than 16 bits.
WORKING_PRECISION, LEAST_PRECISION = 46 * BIT, 16 * BIT


def check_cancellation(noise: int, result: int) -> None:
    """Refuse a result that the roundings between factors would swamp. Both sizes are `lg`."""
    if noise - WORKING_PRECISION > max(-FRACTION_BITS * BIT, result - LEAST_PRECISION):
        size = "zero" if result < NOTHING // 4 else f"about 2**{whole_bits(result)}"
        raise FxPrecisionError(
            f"the operator's factors multiply to about 2**{whole_bits(noise)} but its result is "
            f"{size}, so cancellation would spoil it; form the terms that cancel as one matrix"
        )


class Composed(Operator):
    """An operator made of others."""

    def __init__(self, shape: tuple[int, int], *parts: Operator) -> None:
        self.shape, self._parts = shape, parts
        nested = [part for part in parts if isinstance(part, Composed)]
        self._depth: int = 1 + max((part._depth for part in nested), default=0)
        self._factors: int = len(parts) + sum(part._factors - 1 for part in nested)
        if self._depth > MAX_DEPTH or self._factors > MAX_FACTORS:
            raise FxValueError(
                f"the operator is past the limit of {MAX_DEPTH} levels of nesting or "
                f"{MAX_FACTORS:,} factors; form some of its terms as one matrix"
            )

    @cached_property
    def nonzeros(self) -> int:
        return sum(part.nonzeros for part in self._parts)

    @cached_property
    def all_sparse(self) -> bool:
        return all(part.all_sparse for part in self._parts)

    @cached_property
    def host(self) -> Host | None:
        return self._parts[0].host or self._parts[-1].host

    def check_cancellation(self, norm: int) -> None:
        check_cancellation(self.noise, norm)

    def check_block(self, vectors: int) -> None:
        for part in self._parts:
            part.check_block(vectors)

    def _digest_of(self, tag: str, *extra: bytes) -> str:
        return tagged_digest(tag, *extra, *(bytes.fromhex(part.digest()) for part in self._parts))

    def on_grid(self, x: Ints) -> Ints:
        if 0 in (*self.shape, x.size):
            return np.zeros((self.shape[0], x.shape[1]), np.int64)
        block = block_of_columns(x)
        image = self.times(block, FULL)
        for before, after in zip(log_norms(block), log_norms(image), strict=True):
            check_cancellation(self.noise + before, after)
        return on_grid(image)[0]


class Product(Composed):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape[1] != right.shape[0]:
            raise FxValueError(f"shapes {left.shape} and {right.shape} do not fit a matrix product")
        super().__init__((left.shape[0], right.shape[1]), left, right)
        self.left, self.right = left, right

    @cached_property
    def T(self) -> "Product":
        return Product(self.right.T, self.left.T)

    @cached_property
    def noise(self) -> int:
        return max(self.left.reach + self.right.reach, NOTHING)

    def times(self, block: Block, bits: int) -> Block:
        return self.left.times(self.right.times(block, bits), bits)

    def digest(self) -> str:
        return self._digest_of("fxsvd product 1")


class Sum(Composed):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape != right.shape:
            raise FxValueError(f"shapes {left.shape} and {right.shape} differ, so they cannot add")
        super().__init__(left.shape, left, right)
        self.left, self.right = left, right

    @cached_property
    def T(self) -> "Sum":
        return Sum(self.left.T, self.right.T)

    @cached_property
    def noise(self) -> int:
        return max(self.left.reach, self.right.reach)

    def times(self, block: Block, bits: int) -> Block:
        left, right = self.left.times(block, bits), self.right.times(block, bits)
        return left.combined(1, (right, 1), bits=bits)

    def digest(self) -> str:
        return self._digest_of("fxsvd sum 1")


class Scaled(Composed):
    """A multiple of an operator. `factor` is exact, and products take it as `dyadic`."""

    def __init__(self, factor: Fraction, operand: Operator) -> None:
        super().__init__(operand.shape, operand)
        self.factor, self.operand = factor, operand

    @cached_property
    def dyadic(self) -> tuple[int, int]:
        """The factor as mantissa·2^exponent: in units if it lies on the grid, or else as kept."""
        units = self.factor * ONE
        if units.denominator == 1 and abs(units) <= LIMIT:
            return units.numerator, -FRACTION_BITS
        return kept_scalar(self.factor)

    @cached_property
    def T(self) -> "Scaled":
        return Scaled(self.factor, self.operand.T)

    @cached_property
    def noise(self) -> int:
        mantissa, exponent = self.dyadic
        return max(lg(abs(mantissa), exponent) + self.operand.reach, NOTHING)

    def times(self, block: Block, bits: int) -> Block:
        image, (mantissa, exponent) = self.operand.times(block, bits), self.dyadic
        if mantissa > 0 and mantissa.bit_count() == 1:
            return image.shifted(mantissa.bit_length() - 1 + exponent)
        return image.combined(mantissa, bits=bits).shifted(exponent)

    def digest(self) -> str:
        mantissa, exponent = self.dyadic
        if exponent == -FRACTION_BITS:
            return self._digest_of("fxsvd multiple 1", struct.pack("<q", mantissa))
        return self._digest_of("fxsvd multiple 2", struct.pack("<2q", mantissa, exponent))


def rebuilt(
    operator: Operator,
    of_matrix: Callable[[Operator], Operator],
    of_factor: Callable[[Fraction], Fraction] = Fraction,
) -> Operator:
    """The same expression with each matrix and scalar changed. What it shares stays shared."""
    made: dict[int, Operator] = {}

    def make(part: Operator) -> Operator:
        if id(part) not in made:
            if isinstance(part, Product | Sum):
                made[id(part)] = type(part)(make(part.left), make(part.right))
            elif isinstance(part, Scaled):
                made[id(part)] = Scaled(of_factor(part.factor), make(part.operand))
            else:
                made[id(part)] = of_matrix(part)
        return made[id(part)]

    try:
        return make(operator)
    finally:
        # `make` refers to itself, so what it holds would otherwise last until a collection.
        made.clear()
