"""One run of block Lanczos with thick restarts (specs/fx2.md, section 3)."""

import math
from typing import Protocol

from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.logarithm import BIT, NOTHING, lg
from fxsvd.exact.panel import NO_PLACES, Panel, combine, exact_squares
from fxsvd.exact.panel_interface import (
    PANEL_BITS,
    PANEL_LANES,
    Floats,
    Squares,
    padded,
)
from fxsvd.exact.types import Ints
from fxsvd.profiles.fx2.orthonormal import (
    OVERLAP_BITS,
    UNIT_BITS,
    Orthonormalizer,
    largest_magnitude,
    least_pivot,
)
from fxsvd.profiles.fx2.projected import Projected, Ritz
from fxsvd.solvers.start import StartVectors

# Two vectors of the basis may overlap by 2^-36·(8 + √n), a sixteenth of what the contract allows.
OVERLAP_ALLOWED = -36 * BIT
# A panel that was expected to stay within that is left as it is if it misses by no more than this.
SLACK = BIT


class Symmetric(Protocol):
    """The operator of a run."""

    degree: int
    """The products with G that one application takes."""

    @property
    def noise(self) -> int:
        """`lg` of about how long the rounding error is in the image of a unit vector."""

    def times(self, x: Panel) -> Panel: ...


def unit_panel(ints: Floats) -> Panel:
    return Panel(ints, -UNIT_BITS, bits=PANEL_BITS)


class Run:
    """A basis of up to `capacity` vectors of length n, orthogonal to the `locked` ones.

    The panel after those that the projected matrix covers is ready to be multiplied next.
    """

    def __init__(
        self,
        operator: Symmetric,
        n: int,
        locked: Floats,
        dimension: int,
        capacity: int,
        start: StartVectors,
        first: Panel | None,
        width: int,
    ) -> None:
        """`dimension` is that of the complement of `locked`. Without `first`, it starts afresh.

        Each new panel has `width` vectors. Its other lanes are zero, but count in the order.
        """
        self.width = width
        self.operator, self.dimension, self.capacity = operator, dimension, capacity
        self._n, self._locked, self._start = n, locked, start
        self._basis = aligned_empty(capacity // PANEL_LANES + 1, padded(n), PANEL_LANES)
        self._projected = Projected(capacity)
        self.steps = 0
        self.top = NOTHING
        """`lg` of about the operator's norm: twice the longest image so far."""
        # The first panel that the next image overlaps.
        self._first_recent = 0
        # `lg` of what a step multiplies overlaps by, and of the last two panels' with older ones.
        self._root_n, self._growth = lg(n) // 2, 0
        self._drifts, self._least_drift = (NOTHING, NOTHING), self._root_n - PANEL_BITS * BIT
        self._allowed = OVERLAP_ALLOWED + lg(8 + math.isqrt(n))
        self._next = self._begin(0, first)

    @property
    def order(self) -> int:
        return self._projected.order

    @property
    def complete(self) -> bool:
        """Whether the basis spans the whole complement, so that its Ritz pairs are exact."""
        return self.order == self.dimension

    @property
    def full(self) -> bool:
        return self.order == self.capacity

    @property
    def almost_complete(self) -> bool:
        """Whether the next panel is a short last one. No residual is known until it is in."""
        return 0 < self.dimension - self.order < PANEL_LANES

    @property
    def coupling(self) -> int:
        """`lg` of about the most that the last image had outside the basis."""
        return lg(largest_magnitude(self._next.triangle.ravel()), self._next.exponent)

    def step(self) -> None:
        """Multiply the next panel, and make a new one from what its image adds to the basis."""
        index, first = self.order // PANEL_LANES, self._first_recent
        image = self.operator.times(unit_panel(self._basis[index]))
        self.top, self.steps = max(self.top, image.size + BIT), self.steps + 1
        lanes = min(PANEL_LANES, self.dimension - self.order)
        room = self.dimension - self.order - lanes
        self._next = self._orthonormalizer(index + 1, self.width)
        # The overlaps grow by about the same factor at each step, so the last one's foretells this.
        cleaning = first > 0 and self._drift(self._growth) > self._allowed
        cleaned = cleaning * (1 + (self._drifts[1] > NOTHING))
        projection = self._next.first_pass(image, first, cleaned)
        self._projected.extend(image, projection, first * PANEL_LANES, lanes)
        self._first_recent = index
        if room == 0:
            self._next.triangle.fill(0)
        elif room < PANEL_LANES:
            self._next = self._begin(index + 1, None)
        else:
            self._follow_drift(cleaning, first > 0)

    def ritz(self, values: int, vectors: int) -> Ritz:
        return self._projected.ritz(values, vectors, self._next.triangle, self._next.exponent)

    def least(self, order: int) -> tuple[int, int]:
        """The least Ritz value of the first `order` vectors, and its exponent."""
        return self._projected.least(order)

    def vectors(self, ritz: Ritz, count: int) -> tuple[Floats, list[int]]:
        """The first `count` Ritz vectors as a basis, and their squares. Other lanes are zero."""
        coefficients = ritz.coefficients[: padded(count) // PANEL_LANES].copy()
        coefficients[-1, :, (count - 1) % PANEL_LANES + 1 :] = 0
        out = aligned_empty(len(coefficients), *self._basis.shape[1:])
        return out, exact_squares(self._combine(coefficients, out))

    def blend(self, ritz: Ritz, count: int | None) -> Panel:
        """The first Ritz vectors, or all, added into a panel from which a run finds them again."""
        panels = padded(count) // PANEL_LANES if count else len(ritz.coefficients)
        coefficients = ritz.coefficients[:panels].sum(axis=0, keepdims=True) >> panels.bit_length()
        out = aligned_empty(1, *self._basis.shape[1:])
        return Panel(out[0], -UNIT_BITS, self._combine(coefficients, out)[0])

    def restart(self, ritz: Ritz) -> None:
        """Keep only the Ritz vectors, which fill whole panels, and the next panel."""
        index, kept = self.order // PANEL_LANES, len(ritz.coefficients)
        if self._drifts[1] > NOTHING:
            self._next.settle()
        self._combine(ritz.coefficients, self._basis[:kept])
        self._basis[kept] = self._basis[index]
        self._projected.restart(ritz)
        self._first_recent, self._drifts = 0, (NOTHING, NOTHING)

    def _combine(self, coefficients: Ints, out: Floats) -> Squares:
        covered = self._basis[: padded(self.order) // PANEL_LANES]
        return combine(covered, coefficients, NO_PLACES, out[:0], out)

    def _orthonormalizer(self, index: int, lanes: int) -> Orthonormalizer:
        return Orthonormalizer(self._locked, self._basis[: index + 1], lanes, self._n, self._start)

    def _begin(self, index: int, panel: Panel | None) -> Orthonormalizer:
        """Fill a panel of the basis from `panel`, or else from start vectors."""
        lanes = min(self.width, self.dimension - self.order)
        if panel is None:
            ints = aligned_zeros(*self._basis.shape[1:])
            ints[: self._n, :lanes] = self._start.take(lanes, self._n).ints.T
            panel = Panel(ints, 0)
        found = self._orthonormalizer(index, lanes)
        found.run(panel)
        return found

    def _drift(self, growth: int) -> int:
        """`lg` of how far a new panel may overlap those before the last two, if it is not cleaned.

        A step takes off only the last two panels. Whatever overlap there was with the others is
        multiplied by the operator, and divided by the length of what the step left.
        """
        older, newer = self._drifts
        noise = self.operator.noise - self.top - self._root_n
        return max(max(newer, self._least_drift, noise) + growth, older)

    def _follow_drift(self, cleaned: bool, has_older: bool) -> None:
        """Note how far the new panel has drifted, and pass again if it cannot be left so."""
        pivot = lg(least_pivot(self._next.triangle, self.width), self._next.exponent)
        self._growth = self.top - pivot
        drift = self._drift(self._growth) if has_older else NOTHING
        if cleaned:
            # If the estimate fell short, as it can after restarts, later ones start higher.
            found = lg(self._next.largest_overlap, -OVERLAP_BITS)
            self._least_drift += max(found - drift, 0) if self._next.settled else 0
            self._drifts, drift = (NOTHING, NOTHING), NOTHING
        if not self._next.settled or drift > self._allowed + SLACK:
            self._next.settle()
            drift = NOTHING
        self._drifts = self._drifts[1], drift
