"""QR on a tridiagonal matrix, for its largest eigenvalues alone (specs/projected.md).

`bands` holds the diagonal in its first row and the entries beside it in its second. The leading
minors of μ·I less the matrix change sign once for each eigenvalue above μ. Only the ratio of the
last two matters, so they are scaled together at each row.
"""

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length, narrow, scratch, wide, wide_product
from fxsvd.exact.types import Cells
from fxsvd.solvers.direct.arithmetic import (
    WORKING_BITS,
    WORKING_ONE,
    padded,
    product,
    rank_ascending,
)
from fxsvd.solvers.direct.transforms import check_room
from fxsvd.solvers.direct.tridiagonal import deflate, split_above, sweep

# Aims are found in this many bits, so that a product fits a machine word. A poor one only costs
# time.
AIM_BITS = 30
BISECTIONS = 27
# If aiming has missed some values, at least this many more are deflated before the next check.
LEAST_DEFLATED = 8


@kernel
def deflate_leading(bands: Cells, log: Cells, rows: Cells) -> int:
    """Fill `rows` with where the largest values end up, descending. Returns the log's length."""
    order, count, length = bands.shape[1], len(rows), 0
    aims, last = _aims(bands, count), order - 1
    for j in range(count):
        first = split_above(bands, last)
        if first < last:
            check_room(log, length + last - first)
            sweep(bands, first, last, aims[j] << WORKING_BITS - AIM_BITS, log, length)
            length += last - first
        length = deflate(bands, last, log, length)
        last -= 1
    while True:
        # Ties go in the order that they were deflated.
        found, ranking = bands[0, last + 1 :], scratch(order - last - 1)
        rank_ascending(found, ranking)
        for j in range(count):
            rows[j] = last + 1 + ranking[len(found) - 1 - j]
        if _is_above_all(bands, last, bands[0, rows[count - 1]]):
            return length
        for _ in range(min(max(count // 4, LEAST_DEFLATED), last + 1)):
            length = deflate(bands, last, log, length)
            last -= 1


def _aims(bands: Cells, count: int) -> Cells:
    """The largest eigenvalues in AIM_BITS, by bisecting for all of them side by side."""
    lanes, coarser = padded(count), WORKING_BITS - AIM_BITS
    aims, minors, earlier, changes = scratch(lanes), scratch(lanes), scratch(lanes), scratch(lanes)
    for bisection in range(BISECTIONS):
        for j in range(lanes):
            minors[j], earlier[j], changes[j] = 1 << AIM_BITS, 0, 0
        for i in range(bands.shape[1]):
            diagonal, beside = bands[0, i] >> coarser, bands[1, i - 1] >> coarser if i else 0
            for j in range(lanes):
                minor = minors[j]
                new = (aims[j] - diagonal) * minor - beside * (beside * earlier[j] >> AIM_BITS) | 1
                changes[j] += 1 if (new < 0) != (minor < 0) else 0
                excess = max(bit_length(abs(new) | abs(minor) << AIM_BITS) - AIM_BITS, 0)
                minors[j], earlier[j] = new >> excess | 1, minor << AIM_BITS >> excess
        step = 1 << AIM_BITS - 1 - bisection
        for j in range(lanes):
            aims[j] += step if changes[j] > j else -step
    return aims


def _is_above_all(bands: Cells, last: int, bound: int) -> bool:
    """Whether the rows up to `last` have no eigenvalue as large as `bound`."""
    minor, earlier, beside = WORKING_ONE, 0, 0
    for i in range(last + 1):
        new = wide_product(bound - bands[0, i], minor) - wide_product(
            beside, product(beside, earlier)
        )
        if new <= wide(0):
            return False
        old = wide(minor) << WORKING_BITS
        excess = bit_length(new if new > old else old) - WORKING_BITS
        minor, earlier, beside = max(narrow(new >> excess), 1), narrow(old >> excess), bands[1, i]
    return True
