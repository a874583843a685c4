"""Reduction to bidiagonal form, and implicit QR on that form.

A bidiagonal matrix of order n is held as a path of 2n nodes. Even nodes are the coordinates of the
short side and odd nodes those of the long side, `links[j]` joins nodes j and j + 1, and the last
link is zero. Left and right rotations are then one step, on nodes j and j + 2, and a zero on the
diagonal splits the path like any other zero.
"""

from typing import TypeAlias

from fxsvd.exact.scalar import bit_length, narrow, round_shift, scratch, wide, wide_product
from fxsvd.exact.types import Cells
from fxsvd.solvers.direct.arithmetic import (
    NEGLIGIBLE,
    hypotenuse,
    inverse_root,
    magnitude,
    over_root,
    rescale,
)
from fxsvd.solvers.direct.transforms import (
    check_room,
    make_reflection,
    reflect_columns,
    reflect_rows,
)

# A sweep carries its shift in the ratio of two numbers that can both be far below one unit. In
# fixed point the shift would be lost and clusters would stall, so the few numbers in flight are
# pairs (mantissa of 62 bits, exponent).
Scaled: TypeAlias = tuple[int, int]
_ZERO_EXPONENT = -(1 << 40)


def bidiagonalize(work: Cells, reflections: Cells, links: Cells, start: int, stop: int) -> None:
    """Reduce rows `start` to `stop` of `work`, which is no taller than wide, and fill `links`.

    The long side's reflections replace the rows of `work`; the short side's go in `reflections`.
    """
    order = len(work)
    sums = scratch((2, work.shape[1]))
    for j in range(max(start, 0), stop):
        links[2 * j] = make_reflection(work[j], j)
        links[2 * j + 1] = 0
        if j + 1 < order:
            reflect_rows(work, work[j], j, j + 1)
            for i in range(j + 1, order):
                reflections[j, i] = work[i, j]
            links[2 * j + 1] = make_reflection(reflections[j], j + 1)
            reflect_columns(work, reflections[j], j + 1, j + 1, sums)


def diagonalize(links: Cells, log: Cells, unwanted: int) -> int:
    """Sweep until no two nonzero links touch; return the number of rotations logged.

    The log numbers the short side's coordinates first. Nodes of parity `unwanted` are left out.
    """
    count = taken = 0
    last = len(links) - 1
    while last > 0:
        first = last
        while first > 0 and abs(links[first - 1]) > NEGLIGIBLE:
            first -= 1
        if first > 0:
            links[first - 1] = 0
        if last - first < 2:
            last = first - 1
        else:
            taken += last - first - 1
            check_room(log, taken)
            count = _sweep(links, first, last, log, count, unwanted)
    return count


def _shift(links: Cells, first: int, last: int) -> int:
    """Wilkinson's shift, or zero for an odd number of nodes, which have a null vector."""
    if (last - first) & 1 == 0:
        return 0
    a, b, c = abs(links[last - 3]), links[last - 2], abs(links[last - 1])
    total, spread = hypotenuse(a + c, b), hypotenuse(a - c, b)
    smaller = wide_product(c, c) <= wide_product(a, a) + wide_product(b, b)
    return (total - spread if smaller else total + spread) >> 1


def _sweep(links: Cells, first: int, last: int, log: Cells, count: int, unwanted: int) -> int:
    shift, head, second = _shift(links, first, last), links[first], links[first + 1]
    kept = _scaled(wide_product(head - shift, head + shift), 0)
    bulge = _scaled(wide_product(head, second), 0)
    x, y = _scaled(wide(head), 0), _scaled(wide(second), 0)
    for j in range(max(first, 0), last - 1):
        top = max(kept[1], bulge[1])
        f, g = kept[0] >> min(top - kept[1], 63), bulge[0] >> min(top - bulge[1], 63)
        inverse, bits, length = inverse_root(wide_product(f, f) + wide_product(g, g))
        cosine = round_shift(wide_product(kept[0], inverse), 62), kept[1] - top - bits + 1
        sine = round_shift(wide_product(bulge[0], inverse), 62), bulge[1] - top - bits + 1
        if j > first:
            links[j - 1] = rescale(length, -top)
        kept, x = _mix(cosine, x, sine, y), _mix(cosine, y, (-sine[0], sine[1]), x)
        bulge = _scaled(wide_product(sine[0], links[j + 2]), sine[1])
        y = _scaled(wide_product(cosine[0], links[j + 2]), cosine[1])
        if j & 1 != unwanted:
            row = (j >> 1) + (j & 1) * (len(links) >> 1)
            log[count, 0], log[count, 1] = row, row + 1
            log[count, 2] = over_root(f, inverse, bits)
            log[count, 3] = over_root(g, inverse, bits)
            count += 1
    links[last - 2] = rescale(kept[0], -kept[1])
    links[last - 1] = rescale(x[0], -x[1])
    return count


def _scaled(value: int, exponent: int) -> Scaled:
    """The wide value·2^exponent. Setting the last bit takes the bias out of the truncation."""
    if value == wide(0):
        return 0, _ZERO_EXPONENT
    bits = bit_length(magnitude(value))
    return narrow((value << (126 - bits)) >> 64) | 1, exponent + bits - 62


def _mix(a: Scaled, x: Scaled, b: Scaled, y: Scaled) -> Scaled:
    """a·x + b·y."""
    left, right = a[1] + x[1], b[1] + y[1]
    top = max(left, right)
    total = wide_product(a[0], x[0]) >> min(top - left, 127)
    return _scaled(total + (wide_product(b[0], y[0]) >> min(top - right, 127)), top)
