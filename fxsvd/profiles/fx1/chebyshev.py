"""Chebyshev filters, run on each vector's correction so that few bits are enough.

Let x have the Rayleigh quotient θ and the residual r = G·x − θ·x, and let t(λ) = (γ·λ + c) / 2
map the unwanted eigenvalues onto [−1, 1]. Then Tᵢ(t(G))·x = Tᵢ(t(θ))·x + γ·fᵢ, where

    f₀ = 0,    f₁ = r / 2,    fᵢ₊₁ = γ·G·fᵢ + c·fᵢ − fᵢ₋₁ + Tᵢ(t(θ))·r.

Roundings are then relative to r, however small that has become.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fxsvd.exact.block import FULL, Block, scalars
from fxsvd.exact.logarithm import BIT
from fxsvd.exact.weights import ZERO_EXPONENT


class Interval(NamedTuple):
    """The weights of the recurrence."""

    gamma: Block
    centre: Block
    twice_t: Block

    @staticmethod
    def of(near: int, far: int, values: list[int], exponent: int) -> "Interval":
        """To damp from `near` to `far` and lift `values`, all in multiples of 2^exponent."""
        places = (near - far).bit_length() + 30
        gamma = (4 << places) // (near - far)
        centre = -(gamma * (near + far) >> 1)
        twice_t = scalars([gamma * value + centre for value in values], -places)
        return Interval(scalars([gamma], -places - exponent), scalars([centre], -places), twice_t)

    def of_vectors(self, group: slice) -> "Interval":
        return self._replace(twice_t=self.twice_t[group])


def growth_rate(lead: int) -> int:
    """About the `lg` of what each degree gains, given the `lg` of (θ − far) / (near − far)."""
    lead = max(lead, 1)
    return math.isqrt(lead * lead + 11 * BIT // 2 * lead)


def corrections(
    residuals: Block, times: Callable[[Block, int], Block], interval: Interval, degrees: list[int]
) -> Iterator[tuple[Block, Block]]:
    """Tᵢ(t(θ)) and fᵢ for each run of vectors with one degree i. `degrees` never fall."""
    gamma, centre, twice_t = interval
    older, current = residuals.shifted(ZERO_EXPONENT), residuals.shifted(-1)
    older_t, t = scalars([1] * len(residuals), 0), twice_t.shifted(-1)
    done = 0
    for degree in range(1, degrees[-1]):
        if count := bisect_right(degrees, degree) - done:
            yield t[:count], current[:count]
            done += count
            residuals, older, current, older_t, t, twice_t = (
                part[count:] for part in (residuals, older, current, older_t, t, twice_t)
            )
        terms = (current, centre), (older, -1), (residuals, t)
        older, current = (
            current,
            times(current, degree + 1).combined(gamma, *terms, bits=residuals.bits),
        )
        older_t, t = t, t.combined(twice_t, (older_t, -1), bits=FULL)
    yield t, current
