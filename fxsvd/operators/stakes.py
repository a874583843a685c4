"""A sparse matrix of whole numbers of any size over one divisor."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import BigInts
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.loss import safe_peak
from fxsvd.numbers.messages import shown
from fxsvd.numbers.ratios import nearest_each
from fxsvd.operators.given import GivenMatrix, Pattern
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.values import exponent_for
from fxsvd.operators.sparse import SparseMatrix


class Stakes(GivenMatrix):
    """The entries are sums[i] / divisor. Both forms have the bits that those fractions would."""

    def __init__(self, pattern: Pattern, stakes: object, divisor: object) -> None:
        if not isinstance(divisor, int | np.integer):
            raise FxTypeError(f"divisor is {shown(divisor)}; pass a whole number")
        if divisor <= 0:
            raise FxValueError(f"divisor is {shown(divisor)}; pass 1 or more")
        sums = _whole_numbers(stakes)
        self.sums = sums if pattern.groups is None else np.add.reduceat(sums, pattern.groups)
        self.pattern = Pattern(pattern.shape, pattern.starts, pattern.columns)
        self.divisor, self.shape = int(divisor), pattern.shape

    @property
    def all_sparse(self) -> bool:
        return True

    def keep(self, hashed: bool = False) -> KeptMatrix:
        exponent = exponent_for(Fraction(np.abs(self.sums).max(initial=0), self.divisor))
        return self.pattern.keep(self._rounded_at(exponent).astype(np.int64), exponent)

    def round(self) -> SparseMatrix:
        scaled = self._rounded_at(-FRACTION_BITS)
        if safe_peak(len(scaled)) <= np.abs(scaled).max(initial=0) <= LIMIT:
            return self.pattern.on_grid(FxArray.adopt(scaled.astype(np.int64)))
        # It may have to be refused, and the general rule says why.
        return self.pattern.on_grid(self.sums * Fraction(1, self.divisor))

    def _rounded_at(self, exponent: int) -> BigInts:
        raised: Any = self.sums << max(-exponent, 0)
        return nearest_each(raised, self.divisor << max(exponent, 0))


def are_python_ints(values: Any) -> bool:
    """Whether `values` is a flat array of Python's integers, as numpy makes of very large ones."""
    is_objects = isinstance(values, np.ndarray) and values.dtype == object
    return is_objects and set(map(type, values)) <= {int, bool}


def _whole_numbers(stakes: Any) -> NDArray[np.object_]:
    if isinstance(stakes, np.ndarray) and (stakes.dtype.kind in "biu" or are_python_ints(stakes)):
        return stakes.astype(object)
    raise FxTypeError(
        "with a divisor, the values must be Python's integers or an array of an integer type"
    )
