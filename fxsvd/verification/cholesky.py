"""A proof of ‖D‖₂ ≤ t by an integer Cholesky factor (specs/verification.md, section 7)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.products import exact_product
from fxsvd.exact.scalar import wide, wide_product, wide_quotient, wide_root
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.wide import WORD_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.verification.deflated import Deflated, Projected
from fxsvd.verification.dyadic import Dyadic, by_columns, combine, peak
from fxsvd.verification.rational import ceil_root, floor_log2, power_of_two

MAX_ORDER = 4096
# A matrix that is not dense already is made so only up to this many entries.
MAX_ENTRIES = MAX_ORDER**2
# The threshold is scaled into [2^45, 2^46), so that every entry below fits three 16-bit limbs.
LEVEL_BITS = 45
REMAINDER_BITS = 48
# A clear gap needs no more than this, at which products take about a quarter of the work.
ROUGH_BITS = 27
PANEL = 128
# The entries of D that are held at full width at one time.
STRIP_ENTRIES = 1 << 20


@dataclass(frozen=True)
class Level:
    """The scale 2^exponent of D̃ = ⌊D / 2^exponent⌋, and T, for factoring T²·I − D̃ᵀD̃."""

    exponent: int
    height: int
    bound: Fraction
    """What a factor proves of ‖D‖₂."""
    remainder_bits: int

    @staticmethod
    def of(shape: tuple[int, int], threshold: Fraction) -> "Level":
        """A level at which every D with ‖D‖₂ ≤ threshold has a factor."""
        exponent, pad = floor_log2(threshold) - LEVEL_BITS, _pad(shape)
        height = math.ceil(threshold / power_of_two(exponent)) + pad
        return Level(exponent, height, (height + pad) * power_of_two(exponent), REMAINDER_BITS)

    @staticmethod
    def under(shape: tuple[int, int], target: Fraction, bits: int) -> "Level":
        """A level with T of about 2^bits, at which a factor proves ‖D‖₂ ≤ target."""
        exponent, pad = floor_log2(target) - bits, _pad(shape)
        height = math.floor(target / power_of_two(exponent)) - pad
        return Level(exponent, height, target, height.bit_length() + 2)


def _pad(shape: tuple[int, int]) -> int:
    """Covers the norms of what flooring drops from D and of the factorization's remainder."""
    return 2 * ceil_root(shape[0] * shape[1]) + 4 * min(shape) + 4


@dataclass(frozen=True)
class Attempt:
    """Either L, checked exactly, or the way to find a direction in which D seems too long."""

    factor: Ints | None
    direction: Callable[[], Ints] | None = None


def within_reach(matrix: Operator) -> bool:
    rows, columns = matrix.shape
    is_small = isinstance(matrix, DenseMatrix) or rows * columns <= MAX_ENTRIES
    return min(rows, columns) <= MAX_ORDER and is_small and not isinstance(matrix, StreamedMatrix)


def factorize(deflated: Deflated | Projected, level: Level) -> Attempt:
    """L with every entry of T²·I − D̃ᵀD̃ − L·Lᵀ small and not negative, if one is found."""
    length, order = deflated.shape
    # With D̃ᵀ and L side by side, one product gives a panel of D̃ᵀD̃ + L·Lᵀ.
    joined = np.zeros((order, length + order), np.int64)
    factor = joined[:, length:]
    _fill_rounded(joined[:, :length], deflated, level.exponent)
    if peak(joined) > level.height:
        return Attempt(
            None, partial(_direction, factor, int(np.abs(joined).max(axis=1).argmax()), 0)
        )
    return _factor_beside(joined, level)


def factorize_with(transposed: Ints, added: Ints, level: Level) -> Ints | None:
    """The same for T²·I − ÃᵀÃ + X·Xᵀ, given Ãᵀ and X."""
    room = np.zeros((len(transposed), len(transposed)), np.int64)
    return _factor_beside(np.hstack([transposed, room]), level, added).factor


def _factor_beside(joined: Ints, level: Level, added: Ints | None = None) -> Attempt:
    """Fill the last square of `joined` with L."""
    order, length = len(joined), joined.shape[1] - len(joined)
    factor = joined[:, length:]
    for start in range(0, order, PANEL):
        stop = min(start + PANEL, order)
        known = joined[start:, : length + start]
        target = _panel_target(known, stop - start, level.height)
        if added is not None:
            more = Dyadic(exact_product(added[start:], added[start:stop].T).words, 0)
            target = combine([(1, target), (1, more)])
        panel = np.zeros((order - start, stop - start), np.int64)
        row, done = _factor_panel(by_columns(target.words), level.height, panel)
        factor[start:, start:stop] = panel
        if row >= 0:
            return Attempt(None, partial(_direction, factor, start + row, start + done))
        if not _remainder_is_small(target, panel, level.remainder_bits):
            return Attempt(None)
    return Attempt(factor)


def _fill_rounded(transposed: Ints, deflated: Deflated | Projected, exponent: int) -> None:
    order, length = transposed.shape
    step = max(STRIP_ENTRIES // length, 16)
    for start in range(0, order, step):
        stop = min(start + step, order)
        transposed[start:stop] = deflated.columns(start, stop).floor(exponent).T


def _panel_target(known: Ints, width: int, height: int) -> Dyadic:
    """What the next `width` columns of L·Lᵀ have yet to supply, from the diagonal down."""
    taken = Dyadic(exact_product(known, known[:width].T).words, 0)
    diagonal = Dyadic.of(height * np.eye(len(known), width, dtype=np.int64))
    return combine([(height, diagonal), (-1, taken)])


def _remainder_is_small(target: Dyadic, panel: Ints, bits: int) -> bool:
    """The proof itself, for one panel. It trusts nothing about how the panel was found."""
    supplied = Dyadic(exact_product(panel, panel[: panel.shape[1]].T).words, 0)
    return not combine([(1, target), (-1, supplied)]).floor(bits).any()


@kernel
def _factor_panel(target: Cells, height: int, panel: Cells) -> tuple[int, int]:
    """Fill `panel` from target[word, column, row]. If a row fails, return it and how far it got."""
    # Entries are at most 2^47, so rows of up to 2^32 entries keep every sum below 2^127.
    rows, width = panel.shape
    for i in range(rows):
        for j in range(min(i + 1, width)):
            rest = wide(0)
            for w in range(len(target) - 1, -1, -1):
                rest = (rest << WORD_BITS) + wide(target[w, j, i])
            for s in range(j):
                rest -= wide_product(panel[i, s], panel[j, s])
            if i == j:
                if rest <= wide(0):
                    return i, j
                panel[i, j] = wide_root(rest)
                continue
            reach = wide_product(height + 1, panel[j, j])
            if rest >= reach or rest <= -reach:
                panel[i, j] = height if rest > wide(0) else -height
                return i, j + 1
            panel[i, j] = wide_quotient(rest + reach, panel[j, j]) - height - 1
    return -1, 0


def _direction(factor: Ints, row: int, done: int) -> Ints:
    """The x with x[row] > 0 that the first `done` columns of L map to nearly nothing."""
    x = np.zeros(len(factor), object)
    x[row] = 1 << 60
    sums = factor[row, :done].astype(object) << 60
    for j in reversed(range(done)):
        x[j] = -sums[j] // int(factor[j, j])
        sums[:j] += factor[j, :j].astype(object) * x[j]
    excess = int(np.abs(x).max()).bit_length() - 61
    return np.array(x >> excess, np.int64)[:, None]
