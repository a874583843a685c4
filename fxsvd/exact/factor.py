"""A dense matrix of integers as one side of a product."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.types import Ints


class Factor(NamedTuple):
    """The C-contiguous `values` / 2^shift, rounded with ties upward, or the transpose of that.

    No entry then exceeds 2^width in magnitude.
    """

    values: Ints
    width: int
    transposed: bool = False
    shift: int = 0

    @classmethod
    def of(cls, matrix: Ints, width: int, shift: int = 0) -> "Factor":
        """A view of `matrix` where its layout allows one, and otherwise a copy."""
        transposed = matrix.flags.f_contiguous and not matrix.flags.c_contiguous
        return cls(for_kernel(matrix.T if transposed else matrix), width, transposed, shift)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[::-1] if self.transposed else self.values.shape

    @property
    def T(self) -> "Factor":
        return Factor(self.values, self.width, not self.transposed, self.shift)


def for_kernel(array: Ints) -> Ints:
    """`array` as the one type that kernels are compiled for: contiguous and flagged writable.

    A read-only view of writable memory is not copied, so the kernel must only read it.
    """
    if not array.flags.c_contiguous:
        return np.array(array, order="C")
    if array.flags.writeable:
        return array
    view = array.view()
    try:
        view.flags.writeable = True
    except ValueError:
        return array.copy()
    return view
