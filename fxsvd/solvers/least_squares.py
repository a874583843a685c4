"""Least squares from the direct SVD at working precision (specs/derived.md).

The singular vectors keep their 60 bits and never meet the grid, so only the solution is rounded.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fxsvd.errors import FxPrecisionError
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.products import exact_product
from fxsvd.exact.squares import row_squares
from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.loss import LOSS_DIVISOR
from fxsvd.numbers.matmul import words_on_grid
from fxsvd.numbers.messages import range_error
from fxsvd.numbers.ratios import in_range, nearest_each
from fxsvd.operators.kept.values import times_power
from fxsvd.solvers.direct.arithmetic import MAX_SIDE, WORKING_BITS
from fxsvd.solvers.direct.svd import leading_triples

# A band's projection has up to √MAX_SIDE times its largest entry, which leaves room for two bits.
BAND_BITS = 2
# The part of b that A can fit is mere rounding if it is below 2^-this of b.
NOISE_BITS = 44
# The quotients by σ have this many bits after the point, before they are cut to WORKING_BITS.
QUOTIENT_BITS = 64


class Fit(NamedTuple):
    x: Ints
    """In units, with a column for each right-hand side."""
    squares: list[Fraction]
    """‖b − A·x‖² before x was rounded. Empty unless A is tall and of full rank."""
    rank: int
    sigma: Ints
    """In units."""


def least_squares(a: Ints, exponent: int, b: Ints, exponents: Ints, rcond: Fraction) -> Fit:
    """The shortest best fit for the matrix a·2^exponent to each b[:, j]·2^exponents[j]."""
    (m, n), b_exponents = a.shape, exponents.astype(object)
    short_a, short_b, finer = (*_shortened(a, b), BAND_BITS) if m > MAX_SIDE else (a, b, 0)
    u, sigma, v, shift = leading_triples(short_a, min(m, n))
    values = _values_on_grid(sigma.astype(object), shift + exponent - finer)
    rank = sum(value > rcond * int(sigma[0]) for value in sigma.tolist())

    # The solution for the integers of a and b is z·2^places, with a power for each column.
    projections = exact_product(u[:, :rank].T, short_b).to_ints()
    quotients = nearest_each(projections << QUOTIENT_BITS, sigma[:rank, None].astype(object))
    peaks = np.abs(quotients).max(axis=0, initial=0)
    cuts = np.array([max(peak.bit_length() - WORKING_BITS, 0) for peak in peaks], object)
    y = _times_power(quotients, -cuts).astype(np.int64)
    z = exact_product(v[:, :rank], y).to_ints()
    places = cuts - QUOTIENT_BITS - 2 * WORKING_BITS - shift

    in_units = places + b_exponents - exponent + FRACTION_BITS
    x = _times_power(z, in_units)
    floors = _column_squares(b) << 2 * (WORKING_BITS + finer - NOISE_BITS)
    for j in np.flatnonzero((projections**2).sum(axis=0) > floors):
        _check_loss(x[:, j], z[:, j], in_units[j])
    squares = _residual_squares(a, b, z, places) if rank == n < m else []
    return Fit(
        in_range(x, x.shape, "the solution"),
        [times_power(square, 2 * e) for square, e in zip(squares, b_exponents, strict=False)],
        rank,
        values,
    )


def _shortened(a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """A problem with the same solution that is short enough for the direct solver.

    Each band of rows is replaced by its projection on its own left singular vectors.
    """
    parts = []
    for start in range(0, len(a), MAX_SIDE):
        band = slice(start, start + MAX_SIDE)
        u, *_ = leading_triples(a[band], min(a[band].shape))
        projected = exact_product(u.T, np.hstack([a[band], b[band]]))
        parts.append(words_on_grid(projected, WORKING_BITS - BAND_BITS))
    short_a, short_b = np.hsplit(np.vstack(parts), [a.shape[1]])
    return short_a, short_b


def _times_power(ints: BigInts, places: BigInts) -> BigInts:
    """ints·2^places, to nearest."""
    divisors = np.array([1 << max(-count, 0) for count in places], object)
    return nearest_each(ints << np.maximum(places, 0), divisors)


def _column_squares(ints: Ints) -> BigInts:
    starts = np.arange(ints.shape[1] + 1) * len(ints)
    return np.array(row_squares(starts, for_kernel(ints.T).reshape(-1)), object)


def _values_on_grid(sigma: BigInts, exponent: int) -> Ints:
    values = _times_power(sigma, np.array([exponent + FRACTION_BITS], object))
    if values[0] > LIMIT:
        excess = (values[0] // (LIMIT + 1)).bit_length()
        raise range_error("the largest singular value", f"multiply A and b by 2**-{excess}")
    return values.astype(np.int64)


def _check_loss(x: BigInts, z: BigInts, places: int) -> None:
    """Refuse a solution of z·2^places units if rounding it to x costs over 1% of its length."""
    if places < 0 and LOSS_DIVISOR**2 * (((x << -places) - z) ** 2).sum() > (z**2).sum():
        scale = FRACTION_BITS - places - np.abs(z).max().bit_length()
        raise FxPrecisionError(
            "rounding to the grid of 2**-32 would lose over 1% of the solution; "
            f"multiply b by 2**{scale}"
        )


def _residual_squares(a: Ints, b: Ints, z: BigInts, places: BigInts) -> list[int]:
    """The squared lengths of b − a·z·2^places, with each entry rounded to a whole number."""
    cuts = np.array([max(p.bit_length() - WORKING_BITS, 0) for p in np.abs(z).max(axis=0)], object)
    words = exact_product(a, _times_power(z, -cuts).astype(np.int64)).words
    fitted, shifts = np.empty_like(b), -(places + cuts)
    for shift in set(shifts):
        alike = shifts == shift
        fitted[:, alike] = words_on_grid(Wide(words[..., alike]), shift)
    # This bound keeps the difference inside an int64.
    if fitted.max() > LIMIT >> 1 or fitted.min() < -LIMIT >> 1:
        raise FxPrecisionError("the fit is over 2**11 times any entry of b; raise rcond")
    return list(_column_squares(b - fitted))
