"""Making a panel orthonormal, to a basis and within itself (specs/fx2.md, section 2)."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel import Panel, combine, inner, leading_bits, length_bits
from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES, Floats, Squares, pass_cost
from fxsvd.exact.scalar import (
    bit_length,
    round_shift,
    scratch,
    wide,
    wide_product,
    wide_quotient,
    wide_root,
)
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct.arithmetic import WORKING_BITS, WORKING_ONE, rescale
from fxsvd.solvers.direct.cholesky import factor_gram, solve_upper
from fxsvd.solvers.start import StartVectors

UNIT_BITS = PANEL_BITS - 1
"""A unit vector's integers have the length 2^UNIT_BITS, which leaves room for its errors."""
OVERLAP_BITS = 2 * UNIT_BITS - PANEL_BITS
"""An inner product of two unit vectors is scaled by 2^OVERLAP_BITS."""
# The triangle's entries start below 2^this, so that the sums of their products fit 128 bits.
TRIANGLE_BITS = 58
# A lane that keeps under 2^-4 of its length beside the earlier lanes is not scaled in this pass,
# and later lanes are not projected on it. That stops its roundings from spreading to them.
PIVOT_FLOOR = WORKING_ONE >> 10
# A pass that magnified its roundings by more than this many bits is repeated.
MOST_CANCELLED = 4
# So is a pass against everything that met an overlap above this.
SLIGHT_OVERLAP = 1 << OVERLAP_BITS - 7
# `least_pivot` keeps its ratios to the first many bits, and gives up on one above 2^ the second.
RATIO_BITS, MOST_RATIO_BITS = 8, 20
UNSETTLED = 64
"""What a pass reports as cancelled if it had to leave a lane unscaled."""

_IDENTITY = np.eye(PANEL_LANES, dtype=np.int64)


class Projection(NamedTuple):
    """What a pass took from each lane."""

    overlaps: Ints
    """[i, lane] is vector i times the lane, in 2^(1 − places[lane]) of the lane's units."""
    places: Ints
    """Each lane was first multiplied by 2^place."""


def subtract(basis: Floats, places: Ints, panels: Floats, out: Floats) -> tuple[Ints, Squares]:
    """Scale the lanes by 2^places, and put them in `out` less their parts along the basis.

    It returns the overlaps and the new squares. What is left after any part of a sum is itself a
    projection of the lane, and so is short enough for the arithmetic.
    """
    overlaps = inner(basis, panels, places)
    coefficients = np.empty(overlaps.shape, np.int64)
    _as_coefficients(overlaps, coefficients)
    return overlaps, combine(basis, coefficients, places[:0], panels, out)


def projected_out(panel: Panel, basis: Floats) -> Panel:
    """The panel less its parts along the basis. It uses the panel up."""
    place, panels = PANEL_BITS - panel.bits, panel.ints[None]
    _, squares = subtract(basis, np.full(PANEL_LANES, place), panels, panels)
    return Panel(panel.ints, panel.exponent - place, squares[0])


def _one_pass(
    work: Floats,
    squares: Squares,
    locked: Floats,
    basis: Floats,
    first: int,
    cleaned: int,
    lanes: int,
    pending: int,
    triangle: Ints,
) -> tuple[Ints, Ints, Squares, int, int]:
    """Make the last panel of `basis` from `work`, a basis of one panel, which is used up.

    It takes off the panels from `first` on, and then the locked vectors. Next the last `cleaned`
    panels lose what they have of the earlier ones, and last the lanes are made orthonormal. It
    returns the overlaps with the panels from `first` on, the places, the new squares, the bits that
    were cancelled, and the largest overlap that was cleaned, or else the largest of all.
    """
    out, recent = basis[len(basis) - 1 :], basis[first : len(basis) - 1]
    places, later = np.zeros(PANEL_LANES, np.int64), np.zeros(PANEL_LANES, np.int64)
    overlaps, largest = np.zeros((1, 0, PANEL_LANES), np.int64), 0
    projected = len(recent) + len(locked) > 0
    if projected:
        _to_full_length(squares, places)
    if len(recent):
        overlaps, left = subtract(recent, places, work, out)
        work, squares, largest = out, left[0], largest_magnitude(overlaps)
    if len(locked):
        along, left = subtract(locked, places[:0] if len(recent) else places, work, out)
        work, squares, largest = out, left[0], max(largest, largest_magnitude(along))
    if cleaned:
        dirty = basis[len(basis) - cleaned :]
        largest = largest_magnitude(subtract(basis[:first], places[:0], dirty, dirty)[0])
        # What the recent panels leave grows too, by as much as the images shrink along the run.
        squares = subtract(recent, places[:0], out, out)[1][0]
    _to_full_length(squares, later)
    gram = inner(work, work, later)
    coefficients = np.zeros((1, PANEL_LANES, PANEL_LANES), np.int64)
    growths = np.zeros(PANEL_LANES, np.int64)
    cancelled = _cholesky_pass(
        gram[0], lanes, pending, places, later, int(projected), triangle, coefficients[0], growths
    )
    squares = combine(work, coefficients, growths, work[:0], out)[0]
    return overlaps, places, squares, cancelled, largest


class Orthonormalizer:
    """Turns the first `lanes` vectors of a panel into unit vectors, as the last panel of `basis`.

    The panel, less its projections, is those vectors times the upper `triangle`·2^exponent. A
    vector that vanishes is replaced by a start vector, and its row of the triangle is zero.
    """

    def __init__(
        self, locked: Floats, basis: Floats, lanes: int, length: int, start: StartVectors
    ) -> None:
        self._locked, self._basis, self._lanes, self._length = locked, basis, lanes, length
        self._start = start
        self._replaced: set[int] = set()
        self.triangle = _IDENTITY.copy()

    def first_pass(self, panel: Panel, first: int = 0, cleaned: int = 0) -> Projection:
        """`_one_pass` for the panel, which is used up."""
        self.exponent = panel.exponent + panel.bits - TRIANGLE_BITS
        pending = UNIT_BITS + TRIANGLE_BITS - panel.bits
        return self._pass(panel.ints[None], panel.squares, first, cleaned, pending)

    @property
    def settled(self) -> bool:
        """Whether the last pass had little to do, so that its result can be trusted."""
        return self._cancelled <= MOST_CANCELLED

    def settle(self) -> None:
        """Pass against everything, until a pass has had next to nothing to take off."""
        while True:
            self._replace_vanished()
            self._pass(self._basis[-1:], self._squares, 0, 0, 0)
            if self._is_final:
                return

    def run(self, panel: Panel) -> Projection:
        """Make the panel orthonormal to everything. Returns what the first pass took from it."""
        projection = self.first_pass(panel)
        if not self._is_final:
            self.settle()
        return projection

    @property
    def _is_final(self) -> bool:
        # A pass leaves the basis's own overlaps times its coefficients, which must not build up.
        return self.settled and self.largest_overlap <= SLIGHT_OVERLAP

    def _pass(
        self, work: Floats, squares: Squares, first: int, cleaned: int, pending: int
    ) -> Projection:
        cost = pass_cost(self._basis[0 if cleaned else first :], 1) + pass_cost(self._locked, 1)
        run = current_backend().panel_algebra.as_one_call(_one_pass, cost)
        overlaps, places, self._squares, self._cancelled, self.largest_overlap = run(
            work,
            squares,
            self._locked,
            self._basis,
            first,
            cleaned,
            self._lanes,
            pending,
            self.triangle,
        )
        return Projection(overlaps[0], places)

    def _replace_vanished(self) -> None:
        weights = self.triangle[: self._lanes].tolist()
        vanished = [
            lane
            for lane, row in enumerate(weights)
            if not any(row) and (lane not in self._replaced or not self._squares[:3, lane].any())
        ]
        if vanished:
            fresh = self._start.take(len(vanished), self._length).ints
            self._basis[-1][: self._length, vanished] = fresh.T
            self._squares = current_backend().panel_algebra.squares(self._basis[-1])
            self._replaced.update(vanished)


@kernel
def _as_coefficients(overlaps: Cells, coefficients: Cells) -> None:
    """The multiples of unit vectors that cancel these overlaps with them."""
    for i in range(overlaps.size):
        coefficients.flat[i] = overlaps.flat[i] * -(1 << 2 * (PANEL_BITS - UNIT_BITS))


@kernel
def _to_full_length(squares: Cells, places: Cells) -> None:
    """The places by which to scale each lane that is not zero, to just under 2^PANEL_BITS."""
    for lane in range(PANEL_LANES):
        square, exponent = leading_bits(squares, lane)
        places[lane] = PANEL_BITS - length_bits(square, exponent) if square else 0


@kernel
def least_pivot(triangle: Cells, lanes: int) -> int:
    """About the triangle's least singular value, as one over the longest row of its inverse.

    The diagonal alone can overstate that. Each row is taken as if the signs were random.
    """
    pivots, least = scratch(lanes), triangle[0, 0]
    for i in range(lanes - 1, -1, -1):
        square = 1 << 2 * RATIO_BITS
        for j in range(i + 1, lanes):
            if abs(triangle[i, j]) >> MOST_RATIO_BITS >= pivots[j]:
                return 0
            ratio = wide_quotient(wide(abs(triangle[i, j])) << RATIO_BITS, pivots[j])
            square += ratio * ratio
        pivots[i] = wide_quotient(wide(triangle[i, i]) << RATIO_BITS, wide_root(wide(square)))
        least = min(least, pivots[i])
    return int(least)


@kernel
def largest_magnitude(values: Cells) -> int:
    largest = 0
    for value in values.flat:
        largest = max(largest, abs(value))
    return largest


@kernel
def _cholesky_pass(
    gram: Cells,
    lanes: int,
    pending: int,
    places: Cells,
    later: Cells,
    projected: int,
    triangle: Cells,
    coefficients: Cells,
    growths: Cells,
) -> int:
    """Factor the lanes' Gram matrix as RᵀR, multiply the triangle by R, and count the bits lost.

    The lanes have been scaled by 2^places and by 2^later, and the triangle is yet to be scaled by
    2^pending. The coefficients, times 2^growths, take the lanes to unit vectors. A lane that is too
    near the earlier ones for that only loses its parts along them.
    """
    balanced, r, ones = scratch((lanes, lanes)), scratch((lanes, lanes)), scratch((lanes, lanes))
    for i in range(lanes):
        for j in range(lanes):
            balanced[i, j] = gram[i, j] << WORKING_BITS - PANEL_BITS
            down = places[i] + later[i] - pending - 1
            triangle[i, j] = rescale(triangle[i, j], down) if gram[i, i] else 0
    factor_gram(balanced, PIVOT_FLOOR, r)
    cancelled = 0
    for j in range(lanes):
        ones[j, j] = WORKING_ONE
        if r[j, j] == 0:
            r[j, j], cancelled = WORKING_ONE, UNSETTLED
    for i in range(lanes):
        for j in range(i, lanes):
            total = wide(0)
            for p in range(i, j + 1):
                total += wide_product(r[i, p], triangle[p, j])
            triangle[i, j] = round_shift(total, WORKING_BITS)
    inverse, exponents = scratch((lanes, lanes)), scratch(lanes)
    solve_upper(r, ones, inverse, exponents)
    for j in range(lanes):
        # The lanes are shorter than 2^PANEL_BITS, so no sum overflows if the magnitudes of its
        # coefficients add up to less than 1. Unit vectors are half as long, hence the 1 here.
        place, total_size = exponents[j] - WORKING_BITS - 1, 0
        for i in range(j + 1):
            total_size += abs(inverse[i, j])
        growths[j] = max(bit_length(total_size) + place, 0)
        cancelled = max(cancelled, growths[j] + later[j] * projected)
        for i in range(j + 1):
            coefficients[i, j] = rescale(inverse[i, j], growths[j] - place - PANEL_BITS)
    return cancelled
