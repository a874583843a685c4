"""Eight vectors of integers with one exponent: what `fx2` multiplies (specs/panels.md)."""

from collections.abc import Sequence

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.kernel import kernel
from fxsvd.exact.logarithm import BIT, NOTHING, lg
from fxsvd.exact.panel_interface import (
    DIGIT_BITS,
    FINE_BITS,
    PANEL_BITS,
    PANEL_LANES,
    Floats,
    Scaling,
    Squares,
)
from fxsvd.exact.scalar import bit_length, narrow, wide
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints

# A square whose leading bits are all ones, up to this many, counts as having one bit more. That
# leaves room, in every bound that rests on a length, for the halves that make terms odd and for the
# roundings of up to 2^26 terms.
MARGIN_BITS = 10
# `lg` reads no more than this many leading bits.
LEADING_BITS = 40
NO_PLACES = np.zeros(0, np.int64)


def length_bits(square: int, exponent: int = 0) -> int:
    """A b for which √(square·2^exponent) is safely below 2^b. It is 0 only for a square of zero."""
    bits = bit_length(square)
    nearly_next = square >> max(bits - MARGIN_BITS, 0) == (1 << MARGIN_BITS) - 1
    return bits + exponent + (2 if nearly_next else 1) >> 1


def leading_bits(squares: Cells, lane: int) -> tuple[int, int]:
    """One lane's square, floored to LEADING_BITS: an integer and its exponent. For kernels."""
    low = (wide(squares[1, lane]) << DIGIT_BITS) + wide(squares[0, lane])
    high = (wide(squares[2, lane]) << DIGIT_BITS) + (low >> DIGIT_BITS)
    total, exponent = (high, DIGIT_BITS) if high >> DIGIT_BITS > wide(0) else (low, 0)
    excess = max(bit_length(total) - LEADING_BITS, 0)
    return narrow(total >> excess), exponent + excess


@kernel
def _longest(squares: Cells) -> tuple[int, int]:
    """The `leading_bits` of the largest square."""
    largest, top = 0, 0
    for lane in range(PANEL_LANES):
        square, exponent = leading_bits(squares, lane)
        if exponent > top or (exponent == top and square > largest):
            largest, top = square, exponent
    return largest, top


def exact_squares(squares: Squares) -> list[int]:
    """Every lane's square, for one panel or for several."""
    panels = squares.reshape(-1, *squares.shape[-2:]).tolist()
    return [
        low + (middle << DIGIT_BITS) + (high << 2 * DIGIT_BITS)
        for digits in panels
        for low, middle, high in zip(*digits[:3], strict=True)
    ]


def inner(basis: Floats, panels: Floats, places: Ints) -> Ints:
    """`PanelAlgebra.inner` on the current back end."""
    return current_backend().panel_algebra.inner(basis, panels, places)


def combine(basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats) -> Squares:
    """`PanelAlgebra.combine` on the current back end."""
    return current_backend().panel_algebra.combine(basis, coefficients, places, onto, out)


def scaling_for(row_bits: int, bits: int) -> Scaling:
    """For rows shorter than 2^row_bits against vectors shorter than 2^bits.

    By Cauchy-Schwarz, the terms of each sum then add up to less than 2^PANEL_BITS in magnitude.
    """
    return Scaling(row_bits + bits - PANEL_BITS, max(PANEL_BITS - bits, 0))


class Panel:
    """The vectors ints[:, lane]·2^exponent."""

    __slots__ = ("_longest", "bits", "exponent", "ints", "noise", "squares")

    def __init__(
        self,
        ints: Floats,
        exponent: int,
        squares: Squares | None = None,
        *,
        bits: int | None = None,
        noise: int = NOTHING,
    ) -> None:
        """Every lane's integers are shorter than 2^bits. With `bits`, the panel is not measured,
        and has no `squares` or `size`. `noise` is `lg` of about how long each vector's error is."""
        self.ints, self.exponent, self.noise = ints, exponent, noise
        if bits is None:
            self.squares = (
                current_backend().panel_algebra.squares(ints) if squares is None else squares
            )
            self._longest = _longest(self.squares)
            bits = length_bits(*self._longest)
        self.bits = bits

    @property
    def size(self) -> int:
        """`lg` of the longest vector's length."""
        square, exponent = self._longest
        return lg(square, exponent + 2 * self.exponent) // 2

    def times_power(self, places: int) -> "Panel":
        """The vectors times 2^places, which share these integers."""
        return Panel(
            self.ints, self.exponent + places, self.squares, noise=self.noise + places * BIT
        )


def rounding_noise(count: int, exponent: int) -> int:
    """`lg` of the length of `count` independent roundings to multiples of 2^exponent.

    Each has a variance of 1/12, for which 1/8 stands here.
    """
    return lg(count, 2 * exponent - 3) // 2


def weighted_sum(terms: Sequence[tuple[Panel, int, int]]) -> Panel:
    """Σ panel·mantissa·2^exponent over one to three terms."""
    # No entry exceeds its vector's length or 2^PANEL_BITS, so at this unit no sum leaves the range.
    live, tops, noise = [], [], NOTHING
    for panel, mantissa, exponent in terms:
        if panel.bits and mantissa:
            gain = (abs(mantissa) - 1).bit_length() + exponent
            live.append((panel.ints, mantissa, exponent + panel.exponent))
            tops.append(min(panel.bits, PANEL_BITS) + panel.exponent + gain)
            noise = max(noise, panel.noise + gain * BIT)
    if not live:
        return Panel(np.zeros_like(terms[0][0].ints), terms[0][0].exponent)
    unit = max(tops) + (len(live) - 1).bit_length() - PANEL_BITS
    scaled = [(ints, mantissa, exponent - unit) for ints, mantissa, exponent in live]
    ints, squares = current_backend().panel_algebra.weighted_sum(scaled)
    return Panel(ints, unit, squares, noise=max(noise, rounding_noise(len(live) * len(ints), unit)))


def from_fine_sums(words: Ints) -> tuple[Floats, int]:
    """The sums of a fine product rounded to PANEL_BITS, and the bits that this dropped."""
    wholes, rests = words[0].reshape(-1), words[1].reshape(-1)
    out, cost = aligned_empty(*words.shape[1:]), 0.3 * len(wholes)
    peak = max(map_ranges(lambda a, b: _peak(wholes[a:b], rests[a:b]), len(wholes), cost))
    dropped = max(peak.bit_length() + FINE_BITS - PANEL_BITS, 0)
    flat = out.reshape(-1)
    map_ranges(lambda a, b: _narrow(wholes[a:b], rests[a:b], dropped, flat[a:b]), len(flat), cost)
    return out, dropped


@kernel
def _peak(wholes: Cells, rests: Cells) -> int:
    """An integer with as many bits, less the sign, as the widest ⌊sum / 2^FINE_BITS⌋."""
    peak = 0
    for i in range(len(wholes)):
        whole = wholes[i] + (rests[i] >> FINE_BITS)
        peak |= whole ^ (whole >> 63)
    return peak


@kernel
def _narrow(wholes: Cells, rests: Cells, dropped: int, out: Cells) -> None:
    half = 1 << dropped >> 1
    for i in range(len(out)):
        out[i] = (wholes[i] << FINE_BITS - dropped) + (rests[i] + half >> dropped)
