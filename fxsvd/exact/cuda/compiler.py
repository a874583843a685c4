"""Compiling the kernels with numba-cuda, to which this introduces the functions that they call."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import cuda
from numba.cuda.extending import overload, register_jitable

from fxsvd.exact.cuda import kernels, terms

HELPERS = (terms.made_odd, terms.fine_term, terms.nearest, kernels.place_of, kernels.row_holding)

for helper in HELPERS:
    register_jitable(helper)
overload(terms.fma)(lambda a, b, c: lambda a, b, c: cuda.fma(a, b, c))


@cache
def compiled(kernel: Callable[..., None]) -> Any:
    """It is compiled at its first launch, without `fastmath`, which could reorder roundings."""
    return cuda.jit(kernel)
