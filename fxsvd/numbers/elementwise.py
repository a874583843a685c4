"""The operations of `units`, entry by entry over arrays that broadcast."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxValueError
from fxsvd.exact.backend import current_backend
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import LIMIT
from fxsvd.numbers.gather import map_entries
from fxsvd.numbers.messages import located, position

# Up to this many entries, Python's integers may do the work, so that numba is not loaded.
FEW_ENTRIES = 256
# What it costs to call a kernel, and to load numba, counted in sums of two entries in Python.
_CALL_WORK, _LOADING_WORK = 32, 1_000_000
# Rough nanoseconds for one entry.
_COSTS = {"add": 1, "subtract": 1, "multiply": 1, "divide": 2, "sqrt": 2, "exp": 20, "ln": 20}

_work_in_python = 0


def worth_a_kernel(entries: int, cost: int = 1) -> bool:
    """Whether compiled code should take this job, in which an entry costs as much as `cost` sums.

    Small jobs stay in Python until numba is loaded, or they have taken as long as loading it would.
    """
    global _work_in_python
    if entries <= FEW_ENTRIES:
        if entries * cost <= _CALL_WORK:
            return False
        _work_in_python += entries * cost
        if _work_in_python < _LOADING_WORK and "numba" not in sys.modules:
            return False
    return current_backend().elementwise is not None


def apply(operation: Callable[..., int], *operands: Ints) -> Ints:
    """`operation` of the operands' matching entries; it has a kernel of the same name."""
    operands = broadcast(*operands)
    shape, name = operands[0].shape, operation.__name__
    if not worth_a_kernel(operands[0].size, _COSTS[name]):
        return np.array(map_entries(operation, *operands), np.int64).reshape(shape)
    kernel = getattr(current_backend().elementwise, name)
    result, unsettled = run_kernel(kernel, _COSTS[name], np.int64, *operands)
    # What a kernel leaves unsettled, the definition settles or explains.
    for at in np.flatnonzero(result < -LIMIT) if any(unsettled) else ():
        try:
            result.flat[at] = operation(*(int(operand.flat[at]) for operand in operands))
        except FxError as error:
            raise located(error, position(at, shape)) from None
    return result


def broadcast(*operands: Ints) -> tuple[Ints, ...]:
    """Views of the operands in their common shape."""
    try:
        return np.broadcast_arrays(*operands)
    except ValueError:
        shapes = " and ".join(str(operand.shape) for operand in operands)
        raise FxValueError(f"shapes {shapes} do not broadcast; reshape an operand") from None


def run_kernel(
    kernel: Callable[..., int], cost: float, dtype: type, *operands: NDArray[Any]
) -> tuple[Ints, list[int]]:
    """Share `kernel(*operands, result)` among the threads; also give what each piece returned."""
    result = np.empty(operands[0].size, np.int64)
    flat = [operand.reshape(-1) for operand in operands]

    def run(start: int, stop: int) -> int:
        pieces = (_bits(operand[start:stop], dtype) for operand in flat)
        return kernel(*pieces, result[start:stop])

    returned = map_ranges(run, result.size, cost * result.size, step=64)
    return result.reshape(operands[0].shape), returned


def _bits(array: NDArray[Any], dtype: type) -> Ints:
    """The bits of `array` as `dtype`, always read-only so that a kernel is compiled just once."""
    piece: Ints = np.require(array, dtype, ("C", "A")).view(np.int64)
    piece.flags.writeable = False
    return piece
