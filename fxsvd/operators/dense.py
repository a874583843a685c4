"""A matrix with every entry stored."""

from functools import cached_property

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.device import current_device
from fxsvd.exact.device_products import DeviceMultiplier, device_gram
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.interface import Multiplier
from fxsvd.exact.products import dense_multiplier
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.stored import EXACT_FROM, Statistics, StoredMatrix


class DenseMatrix(StoredMatrix):
    """The entries scaled·2^exponent. `scaled` is not copied, and must not change afterwards."""

    def __init__(self, scaled: Ints, exponent: int = -FRACTION_BITS) -> None:
        super().__init__(scaled.shape)
        self.scaled, self.exponent = scaled, exponent

    def _transposed(self) -> "DenseMatrix":
        return DenseMatrix(self.scaled.T, self.exponent)

    @cached_property
    def statistics(self) -> Statistics:
        counts, masks = current_backend().blocks.statistics(for_kernel(self.scaled))
        return Statistics(counts, masks, int(np.bitwise_or.reduce(masks)))

    def dense_rows(self, start: int, stop: int) -> Ints:
        return self.scaled[start:stop]

    def nonzero_entries(self, start: int, stop: int) -> tuple[Ints, Ints]:
        rows = self.scaled[start:stop]
        return np.nonzero(rows)[1], rows[rows != 0]

    def restricted(self, rows: Ints, columns: Ints) -> "DenseMatrix":
        return DenseMatrix(self.scaled[np.ix_(rows, columns)], self.exponent)

    def arrays(self, purpose: str) -> Ints:
        return self.scaled

    def copy(self) -> "DenseMatrix":
        return DenseMatrix(self.scaled.copy(), self.exponent)

    def diagonal(self) -> Ints:
        return self.scaled.diagonal()

    def largest_square_norm(self) -> int:
        m, n = self.shape
        return max(row_squares(np.arange(m + 1) * n, for_kernel(self.scaled).ravel()), default=0)

    def _new_multiplier(self, width: int, shift: int) -> Multiplier:
        factor, device = Factor.of(self.scaled.T, width, shift), current_device()
        return DeviceMultiplier(device, factor) if device else dense_multiplier(factor, reused=True)

    def exact_gram(self) -> tuple[Wide, int]:
        if (device := current_device()) is None:
            return super().exact_gram()
        shift = self._shift(EXACT_FROM)
        factor = Factor.of(self.scaled, max(self.mask.bit_length() - shift, 0), shift)
        return device_gram(device, factor), 2 * (self.exponent + shift)
