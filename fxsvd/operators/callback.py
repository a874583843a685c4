"""An operator that is known only by the caller's two functions on the grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxsvd.errors import FxOverflowError, FxTypeError, FxValueError
from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.fx import Fx
from fxsvd.operators.base import Operator, tagged_digest
from fxsvd.operators.grid import log_norms, on_grid

Callback = Callable[[FxArray], object]

# Inputs are scaled so that outputs are at most about 2^this long, out of the range's 2^31.
OUTPUT_BITS = 27
RETREAT_BITS = 4


@dataclass
class Level:
    """How the inputs of both functions are scaled."""

    norm_bits: int = 0
    """The operator's norm is at most about 2^this."""
    input_bits: int = 0
    """Inputs are between a half and all of 2^this long."""


class Callbacks(Operator):
    def __init__(
        self,
        shape: tuple[int, int],
        functions: dict[str, Callback],
        blockwise: bool,
        seed: int,
        level: Level | None = None,
    ) -> None:
        """`functions` has the one for the operator and then the one for its transpose, by name."""
        self.shape, self.level = shape, level or Level()
        self._functions, self._blockwise, self._seed = functions, blockwise, seed

    @cached_property
    def T(self) -> "Callbacks":
        swapped = dict(reversed(self._functions.items()))
        return Callbacks(self.shape[::-1], swapped, self._blockwise, self._seed, self.level)

    @property
    def nonzeros(self) -> int:
        return 0  # unknown

    @property
    def noise(self) -> int:
        # 2^-52 of this is four times what rounding an input or an output to the grid can cost.
        return lg(max(self.shape)) // 2 + (22 + self.level.norm_bits - self.level.input_bits) * BIT

    def digest(self) -> str:
        return tagged_digest("fxsvd seed 1", str(self._seed).encode())

    def use_range(self, norm: int) -> None:
        """Scale later inputs for an operator whose norm has about this `lg`."""
        self.level.norm_bits = max(whole_bits(norm), 0)
        self.level.input_bits = max(OUTPUT_BITS - self.level.norm_bits, 0)

    def times(self, block: Block, bits: int) -> Block:
        lengths = np.array([whole_bits(norm + BIT // 64) for norm in log_norms(block)])
        while True:
            shifts = np.where(block.ints.any(axis=1), self.level.input_bits - lengths, 0)
            try:
                image = self.on_grid(on_grid(block.shifted(shifts))[0])
                return Block.of(image.T, -FRACTION_BITS - shifts, bits)
            except FxOverflowError:
                # The function's own steps may be larger than its result.
                if self.level.input_bits == 0:
                    raise
                self.level.input_bits = max(self.level.input_bits - RETREAT_BITS, 0)

    def on_grid(self, x: Ints) -> Ints:
        if self._blockwise:
            return self._call(x)
        return np.stack([self._call(column) for column in x.T], axis=1)

    def _call(self, x: Ints) -> Ints:
        name, function = next(iter(self._functions.items()))
        result = function(FxArray.adopt(x.copy()))
        if isinstance(result, list | tuple) and all(isinstance(e, Fx | FxArray) for e in result):
            result = asarray(result)
        if not isinstance(result, FxArray):
            kind = getattr(result, "dtype", type(result).__name__)
            raise FxTypeError(
                f"{name} returned {kind} values, and must return an FxArray; floats would not "
                "give the same bits on every machine, so multiply by fxsvd.operator(A), not by A"
            )
        if result.shape != (shape := (self.shape[0], *x.shape[1:])):
            raise FxValueError(f"{name} returned shape {result.shape}, and must return {shape}")
        return result.scaled.copy()
