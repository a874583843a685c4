"""The Rust crate's arithmetic on scaled integers: every product rounded, every result mod p.

Modular sums do not depend on their order, so a sum may wrap once at its end, and a loop whose
operands are too small to wrap at all may stay in int64, where it is vectorized.
"""

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import (
    bit_length,
    narrow,
    scratch,
    wide,
    wide_product,
    wide_quotient,
    wide_root,
)
from fxsvd.exact.types import Cells
from fxsvd.numbers.field import ONE

HALF = 1 << 31
LARGEST = (1 << 63) - HALF  # (p - 1) / 2
ADD, SUBTRACT, MULTIPLY, DIVIDE, ROOT = range(5)


def wrap(value: int) -> int:
    """The int in [-LARGEST, LARGEST] that is congruent to a wide value below 2^126 in size."""
    while value > wide(LARGEST) or value < wide(-LARGEST):
        # p is just under 2^64, so this is the number of p's in the value to about 32 bits.
        turns = value >> 64
        if turns == wide(0):
            turns = wide(1)
        value -= (turns << 64) - (turns << 32) + turns
    return narrow(value)


def rounded_product(a: int, b: int) -> int:
    """a·b / 2^32 as a wide value, to nearest with ties away from zero."""
    return (wide_product(a, b) + wide(HALF + ((a ^ b) >> 63))) >> 32


def low_half(value: int) -> int:
    """The l in [-2^31, 2^31) with value = h·2^32 + l."""
    return ((value & (ONE - 1)) ^ HALF) - HALF


def small_product(a: int, b: int) -> int:
    """`rounded_product` as an int, from 32-bit halves, for operands that `stays_small` admits."""
    a_low, b_low = low_half(a), low_half(b)
    # The high halves fit 32 bits already. Saying so makes each product one vector instruction.
    a_high, b_high = low_half((a + HALF) >> 32), low_half((b + HALF) >> 32)
    whole = (a_high * b_high << 32) + a_high * b_low + a_low * b_high
    return whole + ((a_low * b_low + HALF + ((a ^ b) >> 63)) >> 32)


def stays_small(a_peak: int, b_peak: int, terms: int) -> bool:
    """Whether sums of `terms` products of operands up to these sizes stay below 2^62.

    The parts of a `small_product` come to at most (|a| + 2^32)·(|b| + 2^32) / 2^32 + 1 in size.
    """
    return max(bit_length(a_peak), 32) + max(bit_length(b_peak), 32) + bit_length(terms) <= 90


def quotient(a: int, b: int) -> int:
    """a·2^32 / b, wrapped: to nearest with ties away from zero for b > 0, and 0 for b = 0.

    For b < 0 the crate takes half the divisor away where it should add it, and so does this.
    """
    if b == 0:
        return 0
    divisor = abs(b)
    whole = abs(a) // divisor
    half = divisor >> 1 if b > 0 else divisor - (divisor >> 1)
    fraction = wide_quotient((wide(abs(a) - whole * divisor) << 32) + wide(half), divisor)
    if b < 0 and (whole > 0 or fraction > 0):
        fraction -= 1
    size = wrap((wide(whole) << 32) + wide(fraction))
    return -size if (a ^ b) < 0 else size


def root(a: int) -> int:
    """⌊√(a·2^32)⌋, and 0 for a ≤ 0."""
    return wide_root(wide(max(a, 0)) << 32)


def peak(x: Cells) -> int:
    largest = 0
    for i in range(len(x)):
        largest = max(largest, abs(x[i]))
    return largest


def dot(x: Cells, y: Cells, small: bool) -> int:
    """The sum of the rounded products. `small` promises that they pass `stays_small`."""
    total = 0
    if small:
        for i in range(len(x)):
            total += small_product(x[i], y[i])
        return total
    wide_total = wide(0)  # each term is below 2^94
    for i in range(len(x)):
        wide_total += rounded_product(x[i], y[i])
    return wrap(wide_total)


def add_multiple(y: Cells, factor: int, x: Cells, small: bool) -> None:
    """y += factor·x. `small` promises that the products pass `stays_small` and nothing wraps."""
    if small:
        for i in range(len(x)):
            y[i] += small_product(factor, x[i])
    else:
        for i in range(len(x)):
            y[i] = wrap(wide(y[i]) + rounded_product(factor, x[i]))


def peak_scale(x: Cells) -> None:
    """Divide x by its largest absolute entry, unless that is 0."""
    divisor = peak(x)
    if divisor == 0:
        return
    # The reciprocal's 61 bits leave each estimate less than 2^-29 short before it is floored.
    # So the nearest integer is the estimate or the next, and the exact remainder says which.
    bits = bit_length(divisor)
    reciprocal = wide_quotient(wide(1) << (bits + 61), divisor)
    for i in range(len(x)):
        size = abs(x[i])
        estimate = narrow(wide_product(size, reciprocal) >> (bits + 29))
        remainder = (wide(size) << 32) - wide_product(estimate, divisor)
        estimate += int(remainder + remainder >= wide(divisor))
        x[i] = -estimate if x[i] < 0 else estimate


@kernel
def elementwise(operation: int, a: Cells, b: Cells, out: Cells) -> None:
    """out[i] = a[i] `operation` b[i]. `ROOT` ignores b."""
    for i in range(len(out)):
        if operation == ADD:
            out[i] = wrap(wide(a[i]) + wide(b[i]))
        elif operation == SUBTRACT:
            out[i] = wrap(wide(a[i]) - wide(b[i]))
        elif operation == MULTIPLY:
            out[i] = wrap(rounded_product(a[i], b[i]))
        elif operation == DIVIDE:
            out[i] = quotient(a[i], b[i])
        else:
            out[i] = root(a[i])


@kernel
def paired_dots(a: Cells, b: Cells, out: Cells) -> None:
    """out[i] = dot(a[i], b[i])."""
    for i in range(len(out)):
        out[i] = dot(a[i], b[i], stays_small(peak(a[i]), peak(b[i]), a.shape[1]))


@kernel
def sweep(vectors: Cells, scale_first: bool) -> None:
    """The crate's Gram-Schmidt pass over the rows, after peak-scaling them all if `scale_first`."""
    count, length = vectors.shape
    squares = scratch(count)
    for j in range(count):
        vector = vectors[j]
        if scale_first:
            peak_scale(vector)
        # Earlier rows are peak-scaled, so taking c times one away adds at most |c| to an entry.
        size = peak(vector)
        small = stays_small(ONE, size, length)
        for i in range(j):
            if squares[i] != 0:
                factor = quotient(dot(vectors[i], vector, small), squares[i])
                size = min(size, 1 << 61) + min(abs(factor), 1 << 61)
                small = stays_small(ONE, size, length)
                add_multiple(vector, -factor, vectors[i], small)
        peak_scale(vector)
        squares[j] = dot(vector, vector, stays_small(ONE, ONE, length))


@kernel
def dense_product(rows: Cells, columns: Cells, small: bool, out: Cells) -> None:
    """out[i, c] = dot(rows[i], columns[c])."""
    for i in range(len(rows)):
        for c in range(len(columns)):
            out[i, c] = dot(rows[i], columns[c], small)


@kernel
def sparse_product(
    indptr: Cells, indices: Cells, values: Cells, block: Cells, small: bool, out: Cells
) -> None:
    """Add compressed rows times `block` to `out`. A zero entry's rounded product is zero."""
    for i in range(len(out)):
        for entry in range(indptr[i], indptr[i + 1]):
            add_multiple(out[i], values[entry], block[indices[entry]], small)
