"""Products, sums and multiples of operators. Each stands for the exact real expression."""

import struct
from functools import cached_property

import numpy as np

from fxsvd.errors import FxPrecisionError, FxValueError
from fxsvd.exact.block import FULL, Block
from fxsvd.exact.logarithm import BIT, NOTHING, lg, whole_bits
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.fx import Fx
from fxsvd.operators.base import Host, Operator, tagged_digest
from fxsvd.operators.grid import block_of_columns, log_norms, on_grid
from fxsvd.operators.stored import StoredMatrix

MAX_DEPTH = 100
MAX_FACTORS = 10_000
# The accuracy contract allows an error of 2^-46 of an operator's noise. A result is refused if that
# is over a unit, and also leaves the result fewer than 16 bits.
WORKING_PRECISION, LEAST_PRECISION = 46 * BIT, 16 * BIT


def reach(operator: Operator) -> int:
    """`lg` of a stored matrix's longest row or column, or of a composed operator's noise."""
    if not isinstance(operator, StoredMatrix):
        return operator.noise
    square = max(operator.largest_square_norm(), operator.T.largest_square_norm())
    return lg(square, 2 * operator.exponent) // 2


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
        return max(reach(self.left) + reach(self.right), NOTHING)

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
        return max(reach(self.left), reach(self.right))

    def times(self, block: Block, bits: int) -> Block:
        left, right = self.left.times(block, bits), self.right.times(block, bits)
        return left.combined(1, (right, 1), bits=bits)

    def digest(self) -> str:
        return self._digest_of("fxsvd sum 1")


class Scaled(Composed):
    def __init__(self, factor: Fx, operand: Operator) -> None:
        super().__init__(operand.shape, operand)
        self.factor, self.operand = factor, operand

    @cached_property
    def T(self) -> "Scaled":
        return Scaled(self.factor, self.operand.T)

    @cached_property
    def noise(self) -> int:
        return max(lg(abs(self.factor.scaled), -FRACTION_BITS) + reach(self.operand), NOTHING)

    def times(self, block: Block, bits: int) -> Block:
        image, factor = self.operand.times(block, bits), self.factor.scaled
        if factor > 0 and factor.bit_count() == 1:
            return image.shifted(factor.bit_length() - 1 - FRACTION_BITS)
        return image.combined(factor, bits=bits).shifted(-FRACTION_BITS)

    def digest(self) -> str:
        return self._digest_of("fxsvd multiple 1", struct.pack("<q", self.factor.scaled))
