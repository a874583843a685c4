"""What pipelines compute from singular triples. `specs/derived.md` defines every bit.

Each function takes u (m×k), sigma (k) and v (n×k), or stacks of them. An output that would
vanish into the grid is refused by the rule for inputs: rounding may cost it 1% of its norm.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fxsvd.errors import FxError, FxPrecisionError, FxValueError
from fxsvd.exact.factor import Factor, for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import PANEL_BITS
from fxsvd.exact.products import dense_multiplier, width_of
from fxsvd.exact.scalar import (
    bit_length,
    narrow,
    round_shift,
    wide,
    wide_product,
    wide_quotient,
    wide_root,
)
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import BigInts, Cells, Ints
from fxsvd.exact.wide import Wide
from fxsvd.numbers.array import FxArray, wrapped
from fxsvd.numbers.display import shortest_text
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.loss import GUARD_BITS, LOSS_DIVISOR, loss_and_norm, safe_peak
from fxsvd.numbers.matmul import checked, round_words
from fxsvd.numbers.messages import decimal_text, located, position, shown
from fxsvd.numbers.reals import rounded
from fxsvd.numbers.transcendental import rounded_exp, rounded_ln
from fxsvd.numbers.types import RealLike
from fxsvd.numbers.units import nearest

RECIPROCAL_BITS = 96
ENTROPY_BITS = 64
# A product is held in wide form a band at a time, which stays in the cache but fills the tiles.
_BAND, _LEAST_ROWS = 1 << 15, 24
# Rough nanoseconds to add up and round one entry of it.
_ROUNDING_COST = 10
# A refusal names the scale that gives the largest scaled σ this many bits, which is about 2^20.
_AMPLE_BITS = 52


def reconstruct(u: FxArray, sigma: FxArray, v: FxArray) -> FxArray:
    """U·Σ·Vᵀ, exact and rounded once."""

    def one(left: Ints, values: Ints, right: Ints) -> Ints:
        def product(extra_bits: int) -> Ints:
            shift = 2 * FRACTION_BITS - extra_bits
            return _weighted_product(left, values.astype(object), right, shift)

        return _unless_vanishing(product, values, "the reconstruction")

    return FxArray.adopt(_each(one, (u.shape[-2], v.shape[-2]), u, sigma, v))


def pseudoinverse(
    u: FxArray, sigma: FxArray, v: FxArray, tol: RealLike | None = None, as_given: bool = False
) -> FxArray:
    """V·Σ⁺·Uᵀ, where Σ⁺ inverts the values that `rank` counts."""
    shape = u.shape[-2], v.shape[-2]

    def one(left: Ints, values: Ints, right: Ints) -> Ints:
        kept = values > _threshold(values, shape, tol, as_given)
        weights = [nearest(1 << RECIPROCAL_BITS, value) for value in values[kept].tolist()]
        product = _weighted_product(
            right[:, kept], np.array(weights, object), left[:, kept], RECIPROCAL_BITS
        )
        return checked(product, "the pseudoinverse", "raise tol, or scale the input up")

    return FxArray.adopt(_each(one, shape[::-1], u, _not_negative(sigma), v))


def embedding(vectors: FxArray, sigma: FxArray, unit_rows: bool = False) -> FxArray:
    """vectors·√Σ. With `unit_rows`, each row that is not zero is then scaled to length 1."""

    def one(rows: Ints, values: Ints) -> Ints:
        # Each √σ has an exponent of its own, so that it has 62 bits however small it is.
        exponents = np.array([(124 - x.bit_length()) // 2 for x in values.tolist()], np.int64)
        pairs = zip(values.tolist(), exponents.tolist(), strict=True)
        roots = np.array([math.isqrt(x << 2 * exponent) for x, exponent in pairs], np.int64)
        fill = _fill_unit_rows if unit_rows else _fill_rows

        def weighted(extra_bits: int) -> Ints:
            result, shifts = np.empty(rows.shape, np.int64), exponents - extra_bits

            def run(start: int, stop: int) -> None:
                fill(for_kernel(rows[start:stop]), roots, shifts, result[start:stop])

            map_ranges(run, len(rows), cost=4 * rows.size)
            return result

        return weighted(0) if unit_rows else _unless_vanishing(weighted, values, "the embedding")

    return FxArray.adopt(_each(one, vectors.shape[-2:], vectors, _not_negative(sigma)))


def rank(
    sigma: FxArray, shape: tuple[int, ...], tol: RealLike | None = None, as_given: bool = False
) -> Any:
    """How many values exceed `tol`: an int, or an array of them for a stack.

    By default `tol` is the most that rounding an m×n matrix and solving it can make of a zero.
    `as_given` says that the solver kept the entries to 2^-51 of the largest.
    """
    counts = _each(lambda x: np.count_nonzero(x > _threshold(x, shape, tol, as_given)), (), sigma)
    return counts if counts.ndim else int(counts)


def effective_rank(sigma: FxArray) -> Any:
    """The exponential of the entropy of σ/Σσ: an `Fx`, or an `FxArray` for a stack."""
    return wrapped(_each(_effective_rank, (), _not_negative(sigma))[()])


def _effective_rank(sigma: Ints) -> int:
    values = sigma[sigma > 0].tolist()
    if not values:
        return 0
    total = sum(values)
    # Each value may be half a unit out, even one that is 0.
    if LOSS_DIVISOR * len(sigma) > 2 * total:
        raise _too_small(
            "rounding to the grid of 2**-32 may have moved σ by over 1% of its sum", sigma
        )
    mean_log = nearest(sum(x * rounded_ln(x, 0, ENTROPY_BITS) for x in values), total)
    return rounded_exp(rounded_ln(total, 0, ENTROPY_BITS) - mean_log, ENTROPY_BITS, FRACTION_BITS)


def _threshold(sigma: Ints, shape: tuple[int, ...], tol: RealLike | None, as_given: bool) -> int:
    if tol is None:
        return _rounding_threshold(sigma, shape, as_given)
    try:
        threshold = rounded(tol)
    except FxError as error:
        raise type(error)(f"tol: {error}") from None
    if threshold < 0:
        raise FxValueError(f"tol is {shown(tol)}; pass 0 or more")
    return min(threshold, LIMIT)


def _rounding_threshold(sigma: Ints, shape: tuple[int, ...], as_given: bool) -> int:
    """The most that rounding can make of a zero, unless that would hide much of the spectrum."""
    largest = int(sigma.max(initial=0))
    root = math.isqrt(shape[-2] * shape[-1])
    # The grid's term stays for a matrix as given, since the caller may have rounded it already.
    threshold = 2 + root // 2 + (largest >> 46)
    if as_given:
        # Keeping moves an entry by at most 2^-51 of the largest one, which is at most σ₁.
        threshold += root * largest >> PANEL_BITS
    hidden = int(sigma[sigma <= threshold].max(initial=0))
    if LOSS_DIVISOR * hidden > largest:
        raise _too_small(
            f"σ = {shortest_text(hidden)} is over 1% of the largest, yet rounding a matrix of this "
            "size could make it of a zero, so the rank is in doubt",
            sigma,
            ", or pass tol",
        )
    return threshold


def _unless_vanishing(compute: Callable[[int], Ints], sigma: Ints, what: str) -> Ints:
    """`compute(0)`, if it is in range and rounding it cost little.

    `compute(bits)` gives the output on a grid that many bits finer.
    """
    result = compute(0)
    peak = max(int(result.max(initial=0)), -int(result.min(initial=0)))
    if peak >= safe_peak(result.size):
        return checked(result, what) if peak > LIMIT else result
    loss, norm = loss_and_norm(result, compute(GUARD_BITS))
    # A loss of up to one unit for each σ is no more than their own rounding may have cost.
    if LOSS_DIVISOR**2 * loss > norm and loss > len(sigma) << 2 * GUARD_BITS:
        raise _too_small(f"rounding to the grid of 2**-32 would lose over 1% of {what}", sigma)
    return result


def _too_small(cause: str, sigma: Ints, alternative: str = "") -> FxPrecisionError:
    scale = max(_AMPLE_BITS - int(np.abs(sigma).max()).bit_length(), 1)
    return FxPrecisionError(f"{cause}; multiply the input by 2**{scale}{alternative}")


def _not_negative(sigma: FxArray) -> FxArray:
    if (negative := sigma.scaled < 0).any():
        first = negative.argmax()
        value = decimal_text(int(sigma.scaled.flat[first]))
        error = FxValueError(f"sigma is {value}; make it positive and negate its vector in v")
        raise located(error, position(first, sigma.shape))
    return sigma


def _each(function: Callable[..., Any], shape: tuple[int, ...], *parts: FxArray) -> Ints:
    """`function`, whose result has `shape`, of each member of a stack."""
    stack = min((part.shape for part in parts), key=len)[:-1]
    if not stack:
        return np.asarray(function(*(part.scaled for part in parts)), np.int64)
    results = np.empty(stack + shape, np.int64)
    for index in np.ndindex(stack):
        try:
            results[index] = function(*(part.scaled[index] for part in parts))
        except FxError as error:
            raise located(error, index) from None
    return results


def _weighted_product(a: Ints, weights: BigInts, b: Ints, shift: int) -> Ints:
    """a·diag(weights)·bᵀ / 2^shift, rounded once and not yet checked against the range."""
    if len(a) < len(b):
        return _weighted_product(b, weights, a, shift).T
    result = np.zeros((len(a), len(b)), np.int64)
    if result.size == 0 or weights.size == 0:
        return result
    # The shorter factor takes the weights, and is multiplied one 52-bit word at a time.
    factors = Wide.from_ints((b.astype(object) * weights).T).words
    *lower, top = (dense_multiplier(Factor.of(x, width_of(x)), reused=True) for x in factors)
    rows, width = max(_BAND // len(b), _LEAST_ROWS), width_of(a)

    def fill(first: int, last: int) -> None:
        for start in range(first, last, rows):
            band = for_kernel(a[start : start + rows])
            total = top.product(band, width)
            for word in reversed(lower):
                total = Wide(np.insert(total.words, 0, 0, axis=0)) + word.product(band, width)
            result[start : start + rows] = round_words(total.words, shift)

    map_ranges(fill, len(a), result.size * (_ROUNDING_COST + len(weights) / 4), rows)
    return result


@kernel
def _fill_rows(rows: Cells, roots: Cells, exponents: Cells, out: Cells) -> None:
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            halves = wide_product(abs(rows[i, j]), roots[j]) >> (exponents[j] + 15)
            if halves > wide_product(LIMIT, 2):
                out[i, j] = LIMIT + 1
            else:
                magnitude = round_shift(halves, 1)
                out[i, j] = -magnitude if rows[i, j] < 0 else magnitude


@kernel
def _fill_unit_rows(rows: Cells, roots: Cells, exponents: Cells, out: Cells) -> None:
    for i in range(rows.shape[0]):
        top = -64
        for j in range(rows.shape[1]):
            if rows[i, j] != 0 and roots[j] != 0:
                top = max(top, bit_length(abs(rows[i, j])) - exponents[j])
        # The row's largest entry comes to between 2^46 and 2^48, however small the row is.
        squares = wide(0)
        for j in range(rows.shape[1]):
            shift = max(top + exponents[j] + 14, 0)
            out[i, j] = magnitude = narrow(wide_product(abs(rows[i, j]), roots[j]) >> shift)
            squares += wide_product(magnitude, magnitude)
        reciprocal = 0 if top == -64 else wide_quotient(wide(1) << 108, wide_root(squares))
        for j in range(rows.shape[1]):
            magnitude = round_shift(wide_product(out[i, j], reciprocal), 76)
            out[i, j] = -magnitude if rows[i, j] < 0 else magnitude
