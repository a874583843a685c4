"""Lengths, means and variances from exact sums, rounded once (specs/arithmetic.md)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.messages import shown
from fxsvd.numbers.ratios import in_range, nearest_each
from fxsvd.numbers.reductions import summed_halves

Axes = int | tuple[int, ...] | None


class Lines(NamedTuple):
    """The entries that go into each result: those of result i are ints[i] / 2^finer[i] units."""

    ints: Ints
    finer: BigInts | int
    shape: tuple[int, ...]
    """That of the results."""

    @staticmethod
    def on_grid(scaled: Ints, axis: Axes, keepdims: bool) -> "Lines":
        ints, shape = as_rows(scaled, axis, keepdims)
        return Lines(ints, 0, shape)

    def norms(self) -> Ints:
        """The Euclidean lengths."""
        # ⌊√x + 1/2⌋ = ⌊(⌊√⌊4·x⌋⌋ + 1) / 2⌋ for any real x ≥ 0.
        doubled = np.frompyfunc(math.isqrt, 1, 1)(4 * self._squares() >> 2 * self.finer)
        return in_range(doubled + 1 >> 1, self.shape, "the norm")

    def means(self) -> Ints:
        if (count := self.ints.shape[1]) == 0:
            raise FxValueError("there are no entries to take the mean of; pass at least one")
        return in_range(nearest_each(self._sums(), count << self.finer), self.shape, "the mean")

    def variances(self, ddof: int) -> Ints:
        """The sums of squared distances from the mean, over the count less `ddof`."""
        if not isinstance(ddof, int | np.integer):
            raise FxTypeError(f"ddof is {shown(ddof)}; pass an integer")
        count = self.ints.shape[1]
        if count <= max(ddof, 0):
            raise FxValueError(f"{count} entries have no variance with ddof={ddof}; pass more")
        spreads = count * self._squares() - self._sums() ** 2
        divisors = count * (count - int(ddof)) << FRACTION_BITS + 2 * self.finer
        return in_range(nearest_each(spreads, divisors), self.shape, "the variance")

    def _sums(self) -> BigInts:
        wholes, fractions = summed_halves(self.ints, lambda x: x.sum(1))
        sums: BigInts = (wholes.astype(object) << FRACTION_BITS) + fractions.astype(object)
        return sums

    def _squares(self) -> BigInts:
        starts = np.arange(len(self.ints) + 1) * self.ints.shape[1]
        return np.array(row_squares(starts, for_kernel(self.ints.reshape(-1))), object)


def as_rows(
    values: NDArray[Any], axis: Axes, keepdims: bool
) -> tuple[NDArray[Any], tuple[int, ...]]:
    """A row for each result of a reduction along `axis`, and the shape of those results."""
    every = range(values.ndim)
    try:
        axes = tuple(every) if axis is None else normalize_axis_tuple(axis, values.ndim)
    except ValueError as error:
        raise FxValueError(str(error)) from None
    others = [i for i in every if i not in axes]
    shape = tuple(1 if i in axes else values.shape[i] for i in (every if keepdims else others))
    length = math.prod(values.shape[i] for i in axes)
    return values.transpose(*others, *axes).reshape(math.prod(shape), length), shape
