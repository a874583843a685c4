"""One end of a symmetric A's spectrum, as the top of G = lift ± A (specs/eigsh.md).

Lanczos does not notice a multiple of the identity, so runs take ±A itself. The lift comes from what
the first run shows of the far end, and only a filter depends on its being enough.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel import exact_squares
from fxsvd.exact.panel_interface import PANEL_LANES, Floats
from fxsvd.exact.scalar import narrow, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import BigInts, Cells, Ints
from fxsvd.exact.weights import scaled
from fxsvd.operators.base import Operator
from fxsvd.operators.kept.values import kept_scalar, times_power
from fxsvd.profiles.fx2.filter import Filtered
from fxsvd.profiles.fx2.gram import OneProduct
from fxsvd.profiles.fx2.lanczos import Run, Symmetric, unit_panel
from fxsvd.profiles.fx2.locked import Locked
from fxsvd.profiles.fx2.orthonormal import UNIT_BITS
from fxsvd.profiles.fx2.polish import all_scaled, dots, fine_images
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.products import on_panels
from fxsvd.profiles.fx2.projected import Ritz
from fxsvd.profiles.fx2.schedule import Work
from fxsvd.profiles.fx2.tolerance import RESIDUAL_BITS, TIE_BITS, TOP_BITS, VALUE_BITS, Contract

# The far end is read from at most this many vectors. Those 24 steps come within 2^-MARGIN_BITS of
# the norm of it, however the spectrum lies, unless all eight start vectors nearly miss it.
SURVEYED_ORDER = 192
MARGIN_BITS = 4
# An exact dot product is handed over as two words, of which the lower has this many bits.
LOW_BITS = 60
# Rough nanoseconds for one row of two panels.
DOT_COST = 6.0


@dataclass(frozen=True)
class PairContract(Contract):
    """The contract of docs/eigen.md, whose bounds go by ‖A‖ and not by each value.

    Its sizes belong to G, and `least_floor` does too. Dividing one by σ₁ puts it in terms of σ.
    """

    least: int = 0
    greatest: int = 0
    """The extreme values of ±A that have been seen."""

    @property
    def norm(self) -> int:
        return max(-self.least, self.greatest)

    @property
    def lift(self) -> int:
        return (self.norm >> MARGIN_BITS) - self.least

    @property
    def floor_in_g(self) -> int:
        return max(self.norm >> TOP_BITS, self.least_floor)

    def floor(self, top: int) -> int:
        return self._over_top(self.floor_in_g)

    def allowed(self, floor: int) -> int:
        return max(floor, self._over_top(self.power(-VALUE_BITS - self.exponent)))

    def residual_limit(self, sigma: int, floor: int) -> int:
        return max(self.norm * self.rounding >> RESIDUAL_BITS, self.floor_in_g)

    def tie(self, sigma: int, floor: int) -> int:
        # Two σ differ by half their θ's difference over σ.
        relative = self._over_top(abs(sigma * sigma - self.lift) >> TIE_BITS)
        return max(relative, self.allowed(floor)) // 2

    def _over_top(self, size: int) -> int:
        return size // (math.isqrt(self.lift + self.greatest) + 1) + 1


class Pairs(Problem):
    """The largest eigenvalues of sign·A."""

    can_deflate, filters_early = False, True
    contract: PairContract

    def __init__(self, matrix: Operator, k: int, sign: int) -> None:
        self.matrix, n, self._sign = matrix, matrix.shape[0], sign
        self.forward = on_panels(matrix)
        self._signed = self.forward if sign > 0 else on_panels(-matrix)
        self.contract = PairContract.of(matrix, k, power=2)
        self.work, self.locked = Work.of(matrix.shape, matrix.nonzeros, 1), Locked(n)
        self._surveyed = 0

    @property
    def lift(self) -> int:
        return self.contract.lift

    def values(self) -> list[int]:
        """The locked eigenvalues of A, in the unit's square."""
        return [self._sign * (sigma * sigma - self.lift) for sigma in self.locked.sigmas]

    def operator(self, plan: Plan) -> Symmetric:
        if (polynomial := plan.polynomial) is None:
            return OneProduct(self._signed, plan.fine)
        # The polynomial is even, so the sign can go from A to the centre, where it costs nothing.
        place = 2 * self.contract.exponent - polynomial.exponent + 1
        centre = self._sign * (times_power(self.lift * polynomial.mantissa, place) - 1)
        return Filtered(OneProduct(self.forward, plan.fine), polynomial, kept_scalar(centre))

    def observe(self, run: Run, ritz: Ritz) -> None:
        seen = [(ritz.values[0], ritz.exponent), (ritz.values[-1], ritz.exponent)]
        if (order := min(run.order, SURVEYED_ORDER)) > self._surveyed:
            seen.append(run.least(order))
        self.widen([scaled(value, place - 2 * self.contract.exponent) for value, place in seen])
        self._surveyed = max(self._surveyed, order)

    def widen(self, values: list[int]) -> None:
        """Take in these values of ±A, and state the locked σ anew for the lift that they give."""
        if self._surveyed:
            values = [*values, self.contract.least, self.contract.greatest]
        old_lift = self.lift
        self.contract = replace(self.contract, least=min(values), greatest=max(values))
        if move := self.lift - old_lift:
            self.locked.sigmas = [math.isqrt(sigma * sigma + move) for sigma in self.locked.sigmas]

    def lock(self, vectors: Floats, squares: list[int], residuals: list[int], plan: Plan) -> bool:
        """The values are the Rayleigh quotients, and the residuals are measured too."""
        found = [pair for panel in vectors for pair in self._measured(panel)][: len(residuals)]
        thetas = [
            self._sign * dot // square + self.lift
            for (dot, _), square in zip(found, squares, strict=False)
        ]
        sigmas = [math.isqrt(max(theta, 0)) for theta in thetas]
        measured = [
            math.isqrt(max(image // square - (theta - self.lift) ** 2, 0))
            for (_, image), square, theta in zip(found, squares, thetas, strict=False)
        ]
        limit = self.contract.residual_limit(0, 0)
        strayed = min(thetas) < 0 or any(
            size > 2 * max(limit, residual * sigma)
            for size, residual, sigma in zip(measured, residuals, sigmas, strict=True)
        )
        if strayed and plan.polynomial is not None:  # pragma: no cover (no small case is known)
            # The filter also lifts whatever lies below zero, so there was more than had been seen.
            self.widen([self.contract.least - (self.contract.norm >> MARGIN_BITS - 2)])
            return False
        residuals = [
            max(residual, size // max(sigma, 1))
            for size, residual, sigma in zip(measured, residuals, sigmas, strict=True)
        ]
        self.locked.add(vectors, sigmas, residuals)
        return True

    def projection(self, vectors: Ints) -> BigInts:
        images, factors, exponent = fine_images(vectors, self.forward)
        products = self._sign * dots(vectors, images) * factors
        place = exponent - UNIT_BITS - 2 * self.contract.exponent
        lifted = self.lift * dots(vectors, vectors) >> 2 * UNIT_BITS
        return np.asarray(all_scaled(products + products.T, place - 1) + lifted)

    def _measured(self, x: Floats) -> list[tuple[int, int]]:
        """Each lane's xᵀAx and ‖Ax‖², scaled so that dividing by its integers' square gives them
        for a unit vector, in the unit's square and in that square's."""
        image = self.forward.times(unit_panel(x), fine=True)
        place = image.exponent + UNIT_BITS - 2 * self.contract.exponent
        pairs = zip(_exact_dots(x, image.ints), exact_squares(image.squares), strict=True)
        return [(scaled(dot, place), scaled(square, 2 * place)) for dot, square in pairs]


def _exact_dots(x: Floats, y: Floats) -> list[int]:
    """Each lane of x times that of y."""

    def task(start: int, stop: int) -> list[int]:
        words = np.empty((2, PANEL_LANES), np.int64)
        _dots(x[start:stop], y[start:stop], words)
        return [(high << LOW_BITS) + low for high, low in words.T.tolist()]

    return list(map(sum, zip(*map_ranges(task, len(x), DOT_COST * len(x)), strict=True)))


@kernel
def _dots(x: Cells, y: Cells, words: Cells) -> None:
    """A lane of x is shorter than 2^51 and one of y than 2^64, so the sum is below 2^115."""
    for lane in range(PANEL_LANES):
        total = wide(0)
        for i in range(len(x)):
            total += wide_product(int(x[i, lane]), int(y[i, lane]))
        high = total >> LOW_BITS
        words[0, lane], words[1, lane] = narrow(high), narrow(total - (high << LOW_BITS))
