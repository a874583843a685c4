"""Reduction of a symmetric matrix to tridiagonal form, and QR on that form.

`bands` holds the diagonal in its first row and the entries beside it in its second.
"""

from fxsvd.exact.scalar import round_shift, scratch, wide, wide_product
from fxsvd.exact.types import Cells
from fxsvd.solvers.direct.arithmetic import (
    NEGLIGIBLE,
    WORKING_BITS,
    WORKING_ONE,
    halves,
    mix,
    padded,
    product,
    round_sum,
    term,
    times,
)
from fxsvd.solvers.direct.transforms import check_room, direction, make_reflection, split_pair


def tridiagonalize(work: Cells, bands: Cells, start: int, stop: int) -> None:
    """Take steps `start` to `stop`, of one for each row. Each leaves its reflection in its row.

    Only the upper triangle is used. Every row has `LANES` zeros after its end.
    """
    order = len(work)
    sums = scratch((2, work.shape[1]))
    for j in range(start, stop):
        v = work[j]
        bands[0, j] = v[j]
        bands[1, j] = make_reflection(v, j + 1)
        _multiply(work, v, j + 1, sums)
        # With q the part of A·v that is orthogonal to v, the reflected A is A - v·qᵀ - q·vᵀ.
        q, along = sums[0], wide(0)
        for i in range(j + 1, order):
            along += wide_product(v[i], q[i])
        factor = halves(round_shift(along, WORKING_BITS + 1))
        for i in range(j + 1, order):
            q[i] -= times(v[i], factor)
        for i in range(j + 1, order):
            first, v_i, q_i = max(i, 0), halves(v[i]), halves(q[i])
            for c in range(padded(order - i)):
                work[i, first + c] -= mix(v[first + c], q_i, q[first + c], v_i)


def _multiply(work: Cells, v: Cells, start: int, sums: Cells) -> None:
    """sums[0] = A·v from `start` on. Each entry of the triangle serves its row and its column."""
    order = len(work)
    for i in range(start, order):
        sums[0, i], sums[1, i] = term(work[i, i], halves(v[i]))
    for i in range(start, order):
        first, factor = max(i + 1, 0), halves(v[i])
        wholes, fines = sums[0, i], sums[1, i]
        for c in range(padded(order - first)):
            entry = work[i, first + c]
            whole, fine = term(entry, halves(v[first + c]))
            wholes += whole
            fines += fine
            whole, fine = term(entry, factor)
            sums[0, first + c] += whole
            sums[1, first + c] += fine
        sums[0, i] = round_sum(wholes, fines)


def diagonalize_bands(bands: Cells, log: Cells, ends: Cells) -> None:
    """Leave the eigenvalues on the diagonal. No rotation after `ends[i]` touches row i or later."""
    count = 0
    for last in range(bands.shape[1] - 1, -1, -1):
        ends[last] = count = deflate(bands, last, log, count)


def deflate(bands: Cells, last: int, log: Cells, count: int) -> int:
    """Sweep until row `last` holds an eigenvalue. Returns the log's new length."""
    first = split_above(bands, last)
    while first < last:
        check_room(log, count + last - first)
        _wilkinson_sweep(bands, first, last, log, count)
        count += last - first
        first = split_above(bands, last)
    return count


def split_above(bands: Cells, last: int) -> int:
    """The first row of the block that ends at `last`. The entry above the block becomes zero."""
    first = last
    while first > 0 and abs(bands[1, first - 1]) > NEGLIGIBLE:
        first -= 1
    if first > 0:
        bands[1, first - 1] = 0
    return first


def _wilkinson_sweep(bands: Cells, first: int, last: int, log: Cells, count: int) -> None:
    """One QR step with Wilkinson's shift, or the closed form for a block of two."""
    x, y, move = split_pair(bands[0, last - 1], bands[1, last - 1], bands[0, last])
    shift = bands[0, last] - move
    if last - first > 1:
        sweep(bands, first, last, shift, log, count)
        return
    log[count, 0], log[count, 1] = first, last
    log[count, 2], log[count, 3], _ = direction(x, y)
    bands[0, first] += move
    bands[0, last], bands[1, first] = shift, 0


def sweep(bands: Cells, first: int, last: int, shift: int, log: Cells, count: int) -> None:
    """One QR step on rows `first` to `last`.

    The shift is subtracted from each entry as the sweep reaches it. Chasing it in a bulge would
    be equal in exact arithmetic, but in fixed point a small entry would wipe the bulge out.
    """
    for i in range(first, last):
        log[count + i - first, 0], log[count + i - first, 1] = i, i + 1
    pivot = corner = bands[0, first] - shift
    cosine, sine = WORKING_ONE, 0
    for i in range(first, last):
        beside, below = product(cosine, bands[1, i]), bands[0, i + 1]
        sine_before, corner_before = sine, corner
        cosine, sine, length = direction(pivot, bands[1, i])
        if i > first:
            bands[1, i - 1] = product(sine_before, length)
        pivot = round_shift(
            wide_product(cosine, below - shift) - wide_product(sine, beside), WORKING_BITS
        )
        corner = product(cosine, pivot)
        bands[0, i] = corner_before + below - corner
        log[count + i - first, 2], log[count + i - first, 3] = cosine, sine
    bands[0, last], bands[1, last - 1] = corner + shift, product(sine, pivot)
