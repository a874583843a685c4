"""The operations of `units`, entry by entry over arrays that broadcast."""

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

# Up to this many entries, Python's integers do the work and numba is not loaded.
FEW_ENTRIES = 256
# Rough nanoseconds for one entry.
_COSTS = {"add": 1, "subtract": 1, "multiply": 1, "divide": 2, "sqrt": 2, "exp": 20, "ln": 20}


def apply(operation: Callable[..., int], *operands: Ints) -> Ints:
    """`operation` of the operands' matching entries; it has a kernel of the same name."""
    operands = broadcast(*operands)
    shape = operands[0].shape
    if operands[0].size <= FEW_ENTRIES or (kernels := current_backend().elementwise) is None:
        return np.array(map_entries(operation, *operands), np.int64).reshape(shape)
    name = operation.__name__
    result, unsettled = run_kernel(getattr(kernels, name), _COSTS[name], np.int64, *operands)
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
