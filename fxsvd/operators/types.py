"""What callers may pass where a matrix, or an end of its spectrum, is asked for."""

from typing import Any, Literal, Protocol, TypeAlias

from fxsvd.numbers.types import ArrayLike
from fxsvd.operators.base import Operator


class SparseLike(Protocol):
    """A scipy sparse matrix or array. Naming its class would import scipy."""

    def tocoo(self) -> Any: ...


MatrixLike: TypeAlias = ArrayLike | SparseLike | Operator
"""Anything that `asarray` takes, a scipy sparse matrix, a dask array or an `Operator`."""

Which = Literal["LM", "LA", "SA"]
"""The eigenvalues of largest magnitude, the largest, or the smallest."""
