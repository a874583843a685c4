"""The claimed values beside those of A on the claimed subspaces (specs/verification.md, 4).

Rounding a vector to the grid leaves a residual of the order of 2^-32·σ₁, but moves a value only by
the order of 2^-64·σ₁. So these tests and bounds see errors that the residuals hide.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxsvd.exact.types import BigInts, Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.constructors import diagonal
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import Dyadic, combine, times
from fxsvd.verification.rational import UNIT, root_above, scaled_down
from fxsvd.verification.sums import column_squares

# The couplings that are held as Python integers at one time.
STRIP_ENTRIES = 1 << 16
# Squares of residuals are summed as multiples of 2^-SQUARE_BITS, each rounded up.
SQUARE_BITS = 4 * FRACTION_BITS


@dataclass(frozen=True)
class Excess:
    """A coupling that is too strong for the values of its two columns to be right."""

    columns: tuple[int, int]
    coupling: Fraction


@dataclass(frozen=True)
class _Survey:
    """What one pass over the couplings finds."""

    excess: Excess | None
    own: Fraction
    """d, the largest coupling of a column with itself."""
    mutual: dict[Fraction, Fraction]
    """Z(φ), the effect of all the others, for two floors φ."""


@dataclass(frozen=True)
class SecondOrder:
    """For a claim with k ≥ 1, δ ≤ 1/4 and values in order, held to the value limit `limit`."""

    claim: Claim
    limit: Fraction

    @property
    def excess(self) -> Excess | None:
        """A coupling c between values g apart with c² > limit·(limit + g), if there is one."""
        return self._survey.excess

    @property
    def stray_column(self) -> int | None:
        """A column with so much residual outside the subspaces that its value is off."""
        if not self.claim.by_size:  # What is left out may then be too far away to move it.
            return None
        least = self._outside(1 - self.claim.residuals.defect)
        for j, (square, distance) in enumerate(zip(least, self._distances, strict=True)):
            if square > self.limit * (self.limit + 2 * distance):
                return j
        return None

    @property
    def wanted_bound(self) -> Fraction:
        """A bound on what is left out that lets it move no value by more than half the limit."""
        pairs = zip(self._distances, self._spills, strict=True)
        bounds = [distance - 2 * spill / self.limit for distance, spill in pairs]
        # Values that are closer than this to the last one count as its equals.
        return min(*bounds, self.claim.radius - 2 * self.limit)

    def error(self, bound: Fraction) -> Fraction:
        """How far value j may be from true value j, given this bound on what is left out.

        Without a gap after the last value, this is Theorem 1's bound and has that one's meaning.
        """
        errors = [self.claim.residuals.first_order_error]
        for floor in self._survey.mutual:
            gaps = [distance - bound + floor for distance in self._distances]
            if min(gaps) > 0:
                pull = max(spill / gap for spill, gap in zip(self._spills, gaps, strict=True))
                errors.append(self._shift(floor, pull))
        return min(errors)

    def next_value(self, bound: Fraction) -> Fraction:
        """How far from the centre true value k + 1 may be, given that bound."""
        if not self.claim.by_size:
            return bound
        pairs = list(zip(self._leaks, self._distances, strict=True))
        shifts = [
            self._shift(
                floor, _sum_above([leak / (floor + bound + sigma) for leak, sigma in pairs])
            )
            for floor in self._survey.mutual
        ]
        return bound + min(shifts)

    def _shift(self, floor: Fraction, pull: Fraction) -> Fraction:
        """A t ≥ floor with (d + pull)/t + √(Z(floor)/t) ≤ 1 − 3δ/2, from the quadratic in √t."""
        room, mutual = 1 - 3 * self.claim.residuals.defect / 2, self._survey.mutual[floor]
        root = root_above(mutual) + root_above(mutual + 4 * room * (self._survey.own + pull))
        return max(floor, math.ceil((root / (2 * room)) ** 2 / UNIT**2) * UNIT**2)

    @cached_property
    def _distances(self) -> list[Fraction]:
        """Each value's distance from the centre."""
        return [abs(weight) * UNIT for weight in self.claim.weights]

    @cached_property
    def _couplings(self) -> dict[int, Dyadic]:
        """P⁺ under the key 1, and for an SVD P⁻ under the key −1."""
        residuals = self.claim.residuals
        values, inner = diagonal(FxArray.adopt(self.claim.values)), residuals.compression
        found = {}
        for sign in (1,) if self.claim.eigen else (1, -1):
            grams = combine([(1, residuals.left.gram), (sign, residuals.right.gram)])
            twice = combine([(1, inner), (sign, inner.T), (-1, times(values, grams).T)])
            found[sign] = Dyadic(twice.words, twice.bits + 1)
        return found

    def _strips(self) -> Iterator[tuple[slice, BigInts]]:
        """Runs of columns, each with its values in units."""
        values = self.claim.values.astype(object)
        step = max(STRIP_ENTRIES // len(values), 1)
        for start in range(0, len(values), step):
            yield slice(start, start + step), values[start : start + step]

    @cached_property
    def _survey(self) -> _Survey:
        excess, own, mutual = None, Fraction(0), dict.fromkeys((UNIT, self.limit), Fraction(0))
        values = self.claim.values.astype(object)[:, None]
        for sign, couplings in self._couplings.items():
            bits = couplings.bits
            limit = math.floor(self.limit * 2**bits)
            for run, ours in self._strips():
                sizes = np.abs(Dyadic(couplings.words[:, :, run], bits).numerators())
                squares = sizes * sizes
                gaps = np.abs(sign * values - ours) << (bits - FRACTION_BITS)
                if excess is None and (over := squares > limit * (limit + gaps)).any():
                    j, i = map(int, np.argwhere(over.T)[0])
                    excess = Excess((i, run.start + j), scaled_down(sizes[i, j], bits))
                if sign == 1:
                    own = max(own, scaled_down(sizes[run].diagonal().max(), bits))
                    np.fill_diagonal(squares[run], 0)
                for floor in mutual:
                    effects = -(-squares // (math.floor(floor * 2**bits) + gaps))
                    # Each pair counts in both orders, and an SVD has each coupling twice.
                    mutual[floor] += 2 * len(self._couplings) * scaled_down(effects.sum(), bits)
        return _Survey(excess, own, mutual)

    @cached_property
    def _inside(self) -> list[Fraction]:
        """The sum of the squares of each column's couplings."""
        halves = map(column_squares, self._couplings.values())
        return [sum(squares, Fraction(0)) for squares in zip(*halves, strict=True)]

    def _outside(self, stretch: Fraction) -> list[Fraction]:
        """Each squared residual less its part in the subspaces, were XᵀX equal to stretch·I."""
        residuals = self.claim.residuals
        columns = zip(residuals.left.squares, residuals.right.squares, self._inside, strict=True)
        return [(left + right) / 2 - inside / stretch for left, right, inside in columns]

    @cached_property
    def _leaks(self) -> list[Fraction]:
        """An upper bound on each squared residual outside the subspaces."""
        if len(self._distances) == max(self.claim.matrix.shape):
            return [Fraction(0)] * len(self._distances)
        return self._outside(1 + self.claim.residuals.defect)

    @property
    def _inward_order(self) -> Ints:
        """For each column, 1 if the later ones lie toward the centre and −1 if the earlier do."""
        claim = self.claim
        if claim.which == "LM":
            return np.where(claim.values < 0, 1, -1)
        return np.full(len(claim.values), -1 if claim.which == "LA" else 1)

    @cached_property
    def _spills(self) -> list[Fraction]:
        """For each value, the leaks that can push it outward, each weighed by its nearness."""
        reach = math.ceil(self.claim.residuals.first_order_error / UNIT) + 1
        leaks = np.array([math.ceil(leak * 2**SQUARE_BITS) for leak in self._leaks], object)
        if not leaks.any():
            return self._leaks
        values, places = self.claim.values.astype(object)[:, None], np.arange(len(leaks))
        spills: list[int] = []
        order = self._inward_order
        for run, ours in self._strips():
            shares = {
                sign: -(-reach * leaks[:, None] // (reach + np.abs(sign * values - ours)))
                for sign in self._couplings
            }
            shares[1][(places[:, None] - places[run]) * order[run] < 0] = 0
            spills.extend(np.concatenate(list(shares.values())).sum(axis=0))
        return [scaled_down(spill, SQUARE_BITS) for spill in spills]


def _sum_above(terms: list[Fraction]) -> Fraction:
    """Rounding each term up keeps the denominator from growing with their number."""
    return scaled_down(sum(math.ceil(term * 2**SQUARE_BITS) for term in terms), SQUARE_BITS)
