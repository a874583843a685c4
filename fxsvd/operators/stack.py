"""Dense matrices of one shape, each of which is solved alone."""

import math
from dataclasses import dataclass, replace
from typing import Self

from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix


@dataclass(frozen=True)
class Stack:
    """Matrices on the grid. `scaled` has shape (…, m, n), and must not change while in use."""

    scaled: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scaled.shape

    def __len__(self) -> int:
        """The number of matrices."""
        return math.prod(self.shape[:-2])

    def flattened(self) -> Self:
        """The same matrices along one axis."""
        return replace(self, scaled=self.scaled.reshape(len(self), *self.shape[-2:]))

    def matrix(self, index: int) -> Operator:
        """One matrix of a flattened stack."""
        return DenseMatrix(self.scaled[index])

    def copy(self) -> Self:
        return replace(self, scaled=self.scaled.copy())

    def digest(self) -> str:
        """SHA-256, in hex, of the shape and the entries."""
        return digest_arrays("stack", FxArray.adopt(self.scaled))
