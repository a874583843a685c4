"""The two layouts of int16 limbs that the dense tile reads.

A left factor is rows[limb, row, pair]. A right factor is panels[panel, limb, pair, lane]. Each
int32 holds the limbs of two neighbouring terms of a sum.
"""

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.limbs import LIMB_BITS, cut_for, limb
from fxsvd.exact.native.lines import LANES, as_int
from fxsvd.exact.types import Ints

Packed = NDArray[np.int32]


@compile_kernel
def pack_rows(values: Ints, shift: int, row: int, first: int, last: int, out: Packed) -> None:
    """Pack as many rows from `row` as there are and `out` holds, in columns `first` to `last`."""
    limbs, depth = out.view(np.int16), last - first
    for r in range(min(out.shape[1], len(values) - row)):
        source = values[row + r, first:last]
        for index in range(len(out)):
            cut = cut_for(index, len(out), shift, LIMB_BITS)
            for k in range(depth):
                limbs[index, r, k] = limb(source[k], cut)
            if depth % 2:
                limbs[index, r, depth] = 0


def copy_panel(rows: Packed, row: int, panels: Packed, panel: int, to_rows: bool) -> None:
    """Between a panel and the rows from `row` that are its transpose."""
    for index in range(len(rows)):
        for lane in range(min(LANES, rows.shape[1] - row)):
            own = np.uint64(row + lane)
            for pair in range(rows.shape[2]):
                if to_rows:
                    rows[index, own, pair] = panels[np.uint64(panel), index, pair, lane]
                else:
                    panels[np.uint64(panel), index, pair, lane] = rows[index, own, pair]


@compile_kernel
def pack_panels(
    values: Ints, transposed: bool, shift: int, column: int, first: int, last: int, out: Packed
) -> None:
    """Pack rows `first` to `last`, in as many columns from `column` as fit `out`."""
    count, pairs = out.shape[1], (last - first + 1) // 2
    if transposed:
        rows = np.empty((count, LANES, pairs), np.int32)
        for panel in range(len(out)):
            pack_rows(values, shift, column + panel * LANES, first, last, rows)
            copy_panel(rows, as_int(0), out, panel, not transposed)
        return
    line = np.empty((count, len(out) * LANES), np.int32)
    width = min(line.shape[1], values.shape[1] - column)
    for pair in range(pairs):
        even = values[first + 2 * pair, column:]
        odd = values[min(first + 2 * pair + 1, last - 1), column:]
        for index in range(count):
            cut, present = (
                cut_for(index, count, shift, LIMB_BITS),
                -int(first + 2 * pair + 1 < last),
            )
            for j in range(width):
                line[index, j] = limb(even[j], cut) & 0xFFFF | limb(odd[j], cut) << 16 & present
        for panel in range(len(out)):
            for index in range(count):
                for lane in range(LANES):
                    out[panel, index, pair, lane] = line[index, np.uint64(panel * LANES + lane)]
