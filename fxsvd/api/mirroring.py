"""Mirrored entries replaced by their mean, if they are close enough (specs/eigh.md)."""

from decimal import Context

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.fx import Fx
from fxsvd.operators.kept.values import times_power
from fxsvd.operators.sparse import SparseMatrix

# Mirrored entries may differ by their last place plus 2^-bits of the scale of their row and column.
# That leaves room for the rounding errors of long sums in the type that the matrix was computed in.
SLACK_BITS = 40
# No entry has this many bits, so a longer shift would leave the same.
LONGEST_SHIFT = 62
# So many digits tell apart two entries that differ by more than the slack.
SHOWN_DIGITS = 14


def symmetric_dense(
    scaled: Ints, bits: int = SLACK_BITS, exponents: Ints | int = -FRACTION_BITS
) -> Ints:
    """A square matrix, or a stack of them, with each mirrored pair replaced by its mean.

    Each matrix stands for its integers times 2 to the power of its exponent.
    """
    mirror = scaled.mT
    if (scaled == mirror).all():
        return scaled
    roots = _whole_roots(np.maximum(np.abs(scaled), np.abs(mirror)).max(axis=-1))
    places = _last_places(np.bitwise_or.reduce(scaled, axis=(-2, -1)), exponents)
    slack = places[..., None, None] + (roots[..., :, None] * roots[..., None, :] >> bits)
    mean, worst = _reconcile(scaled, mirror, slack)
    if worst is not None:
        index = tuple(map(int, np.unravel_index(worst, scaled.shape)))
        exponent = np.broadcast_to(exponents, scaled.shape[:-2])[index[:-2]]
        raise refusal(index, scaled[index], mirror[index], int(exponent))
    return mean


def symmetric_sparse(matrix: SparseMatrix, bits: int = SLACK_BITS) -> SparseMatrix:
    """`symmetric_dense` for a square sparse matrix, with the same result and the same errors."""
    order = matrix.shape[0]
    rows, columns = np.repeat(np.arange(order), np.diff(matrix.indptr)), matrix.indices
    places, mirrored = rows * order + columns, columns * order + rows
    ranking = np.argsort(mirrored)
    mirrored, mirror_entries = mirrored[ranking], matrix.scaled[ranking]
    if np.array_equal(places, mirrored):
        scaled, mirror = matrix.scaled, mirror_entries
        if np.array_equal(scaled, mirror):
            return matrix
    else:
        own, places = places, np.union1d(places, mirrored)
        scaled, mirror = np.zeros((2, len(places)), np.int64)
        scaled[np.searchsorted(places, own)] = matrix.scaled
        mirror[np.searchsorted(places, mirrored)] = mirror_entries
        rows, columns = np.divmod(places, order)
    peaks = np.zeros(order, np.int64)
    np.maximum.at(peaks, rows, np.maximum(np.abs(scaled), np.abs(mirror)))
    roots = _whole_roots(peaks)
    place = _last_places(np.bitwise_or.reduce(scaled), matrix.exponent)
    mean, worst = _reconcile(scaled, mirror, place + (roots[rows] * roots[columns] >> bits))
    if worst is not None:
        index = divmod(int(places[worst]), order)
        raise refusal(index, scaled[worst], mirror[worst], matrix.exponent)
    rows, columns = rows[mean != 0], columns[mean != 0]
    indptr = np.searchsorted(rows, np.arange(order + 1))
    result = type(matrix)(matrix.shape, indptr, columns, mean[mean != 0])
    result.exponent = matrix.exponent
    return result


def _whole_roots(peaks: Ints) -> Ints:
    """⌊√peak⌋ for each. The product of two is below 2^63.

    The scale of entry (i, j) is the geometric mean of the largest entries at i and at j, as is the
    rounding error of that entry of XᵀX. A large entry elsewhere in the matrix excuses nothing.
    """
    return FxArray.adopt(peaks).sqrt().scaled >> FRACTION_BITS // 2


def _last_places(masks: Ints, exponents: Ints | int) -> Ints:
    """For each matrix 1, or a unit of the grid if it lies on that, as what was computed there does.

    A mask is the bitwise or of a matrix's integers.
    """
    units = np.int64(1) << np.clip(-FRACTION_BITS - np.asarray(exponents), 0, LONGEST_SHIFT)
    return np.where(masks & units - 1 | (masks == 0), 1, units)


def _reconcile(scaled: Ints, mirror: Ints, slack: Ints) -> tuple[Ints, int | None]:
    """The means, ties to even, and the flat index of the widest gap that exceeds its slack."""
    low = np.minimum(scaled, mirror)
    # A gap can pass 2^63, and is then right only when read as unsigned.
    gaps = (np.maximum(scaled, mirror) - low).view(np.uint64)
    too_wide = gaps > slack.astype(np.uint64)
    if too_wide.any():
        return low, int(np.argmax(gaps * too_wide))
    small_gaps = gaps.view(np.int64)
    mean = low + (small_gaps >> 1)
    return mean + (mean & small_gaps & 1), None


def refusal(
    index: tuple[int, ...], entry: int, mirrored: int, exponent: int = -FRACTION_BITS
) -> FxValueError:
    *stack, i, j = index
    first, second = (shown_entry(each, exponent) for each in (entry, mirrored))
    return FxValueError(
        f"the matrix is not symmetric: A{[*stack, i, j]} is {first} but A{[*stack, j, i]} is "
        f"{second}; pass (A + A.T) / 2 if that is what you mean, or use svd"
    )


def shown_entry(entry: int, exponent: int) -> str:
    """entry·2^exponent, for a message."""
    if exponent == -FRACTION_BITS:
        return str(Fx.from_scaled(entry))
    digits = Context(SHOWN_DIGITS)
    value = digits.divide(*times_power(int(entry), exponent).as_integer_ratio()).normalize(digits)
    return f"{value:f}" if 0 <= value.adjusted() < SHOWN_DIGITS else f"{value:g}"
