"""The rules that fix each vector's sign (specs/signs.md)."""

import numpy as np

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import scratch
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints

# Both rules make positive the first entry with the largest min(|entry|, ceiling), so a rule is
# its ceiling. SC-1 has none; "first" stops at the first entry above 2^-24, which is 256 units.
SC1 = 2**63 - 1
FIRST = 257
SIGN_RULES = {"sc1": SC1, "first": FIRST}
# Rough nanoseconds for one entry.
SIGN_COST = 0.4


def column_signs(block: Ints, rule: int = SC1) -> Ints:
    """The factor, 1 or -1, that puts each column of `block` under `rule`. A zero column gets 1."""
    signs = np.empty(block.shape[1], np.int64)
    _find_signs(for_kernel(block), rule, signs)
    return signs


def negate_columns(block: Ints, signs: Ints) -> None:
    """Multiply each column by its sign, in place."""

    def task(start: int, stop: int) -> None:
        block[start:stop] *= signs

    map_ranges(task, len(block), SIGN_COST * block.size)


@kernel
def _find_signs(block: Cells, rule: int, signs: Cells) -> None:
    find_signs(block, rule, signs)


def find_signs(block: Cells, rule: int, signs: Cells) -> None:
    """`column_signs` for use inside a kernel."""
    rows, columns = block.shape
    peaks = scratch(columns)
    for j in range(columns):
        signs[j] = 1
    for i in range(rows):
        for j in range(columns):
            size = min(abs(block[i, j]), rule)
            if size > peaks[j]:
                peaks[j] = size
                signs[j] = -1 if block[i, j] < 0 else 1


def fix_signs(block: Cells, start: int, stop: int, rule: int) -> None:
    """Inside a kernel, negate whole columns so that rows `start` to `stop` come under `rule`."""
    rows, columns = block.shape
    signs = scratch(columns)
    find_signs(block[start:stop], rule, signs)
    for i in range(rows):
        for j in range(columns):
            block[i, j] *= signs[j]
