"""The two layouts of int16 limbs that the dense tile reads.

A left factor is rows[limb, row, k]. A right factor is panels[panel, limb, pair, lane], where each
int32 holds the limbs of two neighbouring rows. Both are packed from `values` or its transpose.
"""

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, cut_for, limb
from fxsvd.exact.native.lines import LANES
from fxsvd.exact.types import Ints

Packed = NDArray[np.int32]


@compile_kernel
def pack_rows(
    values: Ints, transposed: bool, shift: int, row: int, first: int, last: int, out: Packed
) -> None:
    """Pack as many rows from `row` as there are and `out` holds, in columns `first` to `last`."""
    limbs, depth = out.view(np.int16), last - first
    height = min(out.shape[1], values.shape[1 if transposed else 0] - row)
    column = np.empty(depth if transposed else 0, np.int64)
    for r in range(height):
        for k in range(len(column)):
            column[k] = values[np.uint64(first + k), np.uint64(row + r)]
        source = column if transposed else values[row + r, first:last]
        for index in range(len(out)):
            cut = cut_for(index, len(out), shift, LIMB_BITS)
            for k in range(depth):
                limbs[index, r, k] = limb(source[k], cut)
            if depth % 2:
                limbs[index, r, depth] = 0


@compile_kernel
def pack_panels(
    values: Ints, transposed: bool, shift: int, column: int, first: int, last: int, out: Packed
) -> None:
    """Pack rows `first` to `last`, in as many columns from `column` as there are and `out` holds."""
    count, pairs = out.shape[1], (last - first + 1) // 2
    if transposed:
        rows = np.empty((count, LANES, pairs), np.int32)
        for panel in range(len(out)):
            pack_rows(
                values, np.bool_(not transposed), shift, column + panel * LANES, first, last, rows
            )
            for index in range(count):
                for pair in range(pairs):
                    for lane in range(LANES):
                        out[panel, index, pair, lane] = rows[index, lane, pair]
        return
    line = np.empty((count, len(out) * LANES), np.int32)
    width = min(line.shape[1], values.shape[1] - column)
    for pair in range(pairs):
        # An odd last row is paired with itself, and meets a zero in the left factor.
        even = values[first + 2 * pair, column:]
        odd = values[min(first + 2 * pair + 1, last - 1), column:]
        for index in range(count):
            cut = cut_for(index, count, shift, LIMB_BITS)
            for j in range(width):
                line[index, j] = (limb(even[j], cut) & 0xFFFF) | (limb(odd[j], cut) << 16)
        for panel in range(len(out)):
            for index in range(count):
                for lane in range(LANES):
                    out[panel, index, pair, lane] = line[index, np.uint64(panel * LANES + lane)]
