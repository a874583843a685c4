"""Instructions that stand in for `int`, `np.empty` and `np.zeros` in kernels.

numba writes these in Python, and compiles each anew, down to machine code, for every list of types
and of options. That takes longer than most kernels' own lines do.

`min` and `max` are left to numba. Written in place, `max(i + 1, 0)` becomes `max(i, -1) + 1` before
LLVM has learnt that it is not negative, and the loops that it indexes are not vectorized.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from fxsvd.exact.buffers import CACHE_LINE_BYTES

_NO_SUCH_SHAPE = "an array's shape is negative, or too large for any memory"


@intrinsic  # type: ignore[untyped-decorator]
def _int(_: Any, number: Any) -> Any:
    """As in numba, an integer keeps its width."""
    kind = number if isinstance(number, types.Integer) else types.int64
    return kind(number), lambda context, builder, _, x: context.cast(builder, x[0], number, kind)


def _new_array(zeroed: bool) -> Any:
    """`np.zeros` or `np.empty` of a shape and, unless it is float64, a type of numpy's."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        is_tuple = isinstance(signature.args[0], types.BaseTuple)
        shape = cgutils.unpack_tuple(builder, values[0]) if is_tuple else values[:1]
        entry = context.get_data_type(kind.dtype)
        size = itemsize = cgutils.intp_t(context.get_abi_sizeof(entry))
        strides: list[Any] = []
        for side in reversed(shape):
            strides.insert(0, size)
            size, wrapped = cgutils.unpack_tuple(builder, builder.smul_with_overflow(size, side), 2)
            with cgutils.if_unlikely(
                builder, builder.or_(wrapped, cgutils.is_neg_int(builder, side))
            ):
                context.call_conv.return_user_exc(builder, ValueError, (_NO_SUCH_SHAPE,))
        # numba aligns to half a line, so by chance every vector of an array can straddle two.
        memory = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE_BYTES)
        data = context.nrt.meminfo_data(builder, memory)
        if zeroed:
            cgutils.memset(builder, data, size, 0)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(data, entry.as_pointer())
        return populate_array(array, data, shape, strides, itemsize, memory)._getvalue()

    def new_array(_: Any, shape: Any, dtype: Any = None) -> Any:
        rank, sides = 1, types.intp
        if isinstance(shape, types.BaseTuple):
            rank, sides = len(shape), types.UniTuple(types.intp, len(shape))
        if isinstance(dtype, types.DTypeSpec):
            return types.Array(dtype.dtype, rank, "C")(sides, dtype), emit
        if dtype in (None, types.none):
            return types.Array(types.float64, rank, "C")(sides, types.none), emit
        return None

    return intrinsic(new_array)


STAND_INS = (
    (int, _int),
    (np.empty, _new_array(zeroed=False)),
    (np.zeros, _new_array(zeroed=True)),
)
