"""Cholesky factorization of a Gram matrix that may be singular, and solves with its factor.

Read the Gram matrix G and the factor R as scaled by WORKING_ONE = 2^60. Then RᵀR = G. The order
is at most `MAX_ORDER`, which keeps every sum within 128 bits.
"""

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import bit_length, round_shift, scratch, wide, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import WORKING_BITS, inverse_root, magnitude, rescale

MAX_ORDER = 4000
# No entry of a solution exceeds 2^SOLUTION_BITS by more than a rounding.
SOLUTION_BITS = 55


def cholesky(gram: Ints, floor: int) -> tuple[Ints, NDArray[np.bool_]]:
    """(r, kept) with r upper triangular and rᵀ·r = gram·2^60.

    `gram` is positive semidefinite up to rounding, with each diagonal entry 0 or in [2^58, 2^60);
    only its lower triangle is read. Where the squared pivot is below `floor`, in gram's units,
    the row of r is zero and `kept` is false.
    """
    if len(gram) > MAX_ORDER:
        raise FxValueError(f"a block of {len(gram)} columns is past the limit of {MAX_ORDER}")
    r = np.zeros(gram.shape, np.int64)
    _factor_gram(np.array(gram, order="C"), floor, r)
    return r, r.diagonal() != 0


def back_substitute(r: Ints, w: Ints) -> tuple[Ints, Ints]:
    """(x, exponents) with (r / 2^60)⁻¹·w[:, j] = x[:, j]·2^exponents[j], over the kept columns.

    Rows of x that belong to dropped columns are zero, and those rows of w are not read.
    """
    x, exponents = np.empty(w.shape, np.int64), np.empty(w.shape[1], np.int64)
    _solve_upper(np.array(r, order="C"), np.array(w, order="C"), x, exponents)
    return x, exponents


def factor_gram(gram: Cells, floor: int, r: Cells) -> None:
    """`cholesky` for use inside a kernel, into an `r` of zeros."""
    order = len(gram)
    lower, inverses, bits = scratch((order, order)), scratch(order), scratch(order)
    for j in range(order):
        pivot = wide(gram[j, j]) << WORKING_BITS
        for i in range(j):
            # Rounding can leave `gram` indefinite. Such a column is dropped; the clamp and this
            # test only keep it from overflowing first.
            if inverses[i] == 0 or pivot < -(wide(1) << 120):
                continue
            total = wide(gram[j, i]) << WORKING_BITS
            for p in range(i):
                total -= wide_product(lower[i, p], lower[j, p])
            bound = wide(1) << (bits[i] + WORKING_BITS)
            total = bound if total > bound else -bound if total < -bound else total
            r[i, j] = lower[j, i] = _divide(total, inverses[i], bits[i])
            pivot -= wide_product(r[i, j], r[i, j])
        if pivot >= wide(max(floor, 1)) << WORKING_BITS:
            inverses[j], bits[j], r[j, j] = inverse_root(pivot)


def solve_upper(r: Cells, w: Cells, x: Cells, exponents: Cells) -> None:
    """`back_substitute` for use inside a kernel."""
    order, width = w.shape
    inverses, bits, column = scratch(order), scratch(order), scratch(order)
    for i in range(order):
        if r[i, i] != 0:
            inverses[i], bits[i], _ = inverse_root(wide_product(r[i, i], r[i, i]))
    for j in range(width):
        peak = 0
        for i in range(order):
            if inverses[i] != 0:
                peak |= abs(w[i, j])
        exponent = bit_length(peak) - SOLUTION_BITS
        for i in range(order - 1, -1, -1):
            if inverses[i] == 0:
                continue
            up = WORKING_BITS - exponent
            total = wide(w[i, j]) << up if up >= 0 else wide(rescale(w[i, j], -up))
            for p in range(i + 1, order):
                total -= wide_product(r[i, p], column[p])
            excess = max(bit_length(magnitude(total)) - bits[i] + 1 - SOLUTION_BITS, 0)
            if excess > 0:
                exponent += excess
                for p in range(i + 1, order):
                    column[p] = rescale(column[p], excess)
            column[i] = _divide(total >> excess, inverses[i], bits[i])
        exponents[j] = exponent
        for i in range(order):
            x[i, j] = column[i]


def _divide(total: int, inverse: int, bits: int) -> int:
    """total / √square from `inverse_root`'s results, for a wide |total| ≤ 2^(bits + 60)."""
    return round_shift(wide_product(round_shift(total, bits - 2), inverse), 63)


_factor_gram = kernel(factor_gram)
_solve_upper = kernel(solve_upper)
