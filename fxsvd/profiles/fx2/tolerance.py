"""Which Ritz pairs may be locked. This alone makes a result right (specs/fx2.md, section 5).

Every size here is an integer in one *unit*, a power of two far below all that matters, or in that
unit's square if it belongs to G. The bounds come from the contract in docs/accuracy.md, where
e = 2^-32 and r = √n·e.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from fxsvd.exact.logarithm import BIT, NOTHING, whole_bits
from fxsvd.exact.panel_interface import PANEL_LANES
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator

# The unit is this many bits below the operator's reach.
UNIT_BELOW_REACH = 100
# The contract lets a residual be (8e + r)·σ. A quarter of that leaves room for rounding the result.
RESIDUAL_BITS = FRACTION_BITS + 2
# It lets a value be off by e, of which rounding takes half. A quarter is left to convergence.
VALUE_BITS = FRACTION_BITS + 2
# It adds 2^-46·σ₁ to either, or 2^-46 of a composed operator's noise. The solver takes a quarter of
# the first. The second bounds roundings that are far from it in practice, so it takes less.
TOP_BITS, REACH_BITS = 48, 52
# It lets a vector's residual be e/16 of the lesser of σ₁ and 1, however small its own σ.
SMALL_BITS = FRACTION_BITS + 6
# It excuses a value within 2^-24 of the first that is left out. Half of that counts as a tie.
TIE_BITS = 25
# A panel sees at most as many copies of a value as it has lanes, and cannot tell copies from values
# that agree to this many bits.
CLUSTER_BITS = 21
# A run that meets such a cluster locks nothing more than this many bits below it.
BELOW_CLUSTER_BITS = 8
# Orthogonalizing leaves errors of about 2^-48·(8 + √n) of the largest value in the run.
BASIS_NOISE_BITS = 48
# With fine products, nothing is more accurate. Values this near the top are then locked regardless.
SURELY_LOCKED_BITS = 3


class Estimate(NamedTuple):
    """A Ritz pair, in terms of M."""

    sigma: int
    residual: int
    """‖G·x − σ²·x‖."""
    noise: int
    """How much of that could be hidden by rounding, or 0 if this run cannot resolve the pair."""


class Verdict(NamedTuple):
    wanted: int
    """How many leading pairs this run would need, to settle the k largest."""
    lockable: int
    """How many of them it is accurate enough for."""
    converged: int
    """How many of those, from the first on, meet their tolerance."""
    met: int
    """How many of those meet it, in any position."""
    excess: int
    """The most bits by which one of them misses it."""
    needed: int
    """The bits from that pair's σ² down to its tolerance."""
    cluster: int | None
    """The first of a full panel of close values that stand above the k-th. It may have more."""
    reaches_k: bool
    """Whether the last wanted pair is the k-th largest value, or below it."""


@dataclass(frozen=True)
class Contract:
    """What the tolerances of one solve rest on."""

    k: int
    exponent: int
    """Of the unit."""
    rounding: int
    """8 + √n: what rounding a unit vector to the grid can cost, in units of the grid."""
    least_floor: int

    @classmethod
    def of(cls, matrix: Operator, k: int, power: int = 1) -> Self:
        """`power` is 1 if the matrix's values are the σ, and 2 if they are those of G."""
        # An operator that is surely zero has no size, so any unit serves.
        reach = matrix.reach if matrix.reach > NOTHING // 4 else 0
        exponent = whole_bits(reach) // power - UNIT_BELOW_REACH
        floor = 1 << max(whole_bits(matrix.noise - REACH_BITS * BIT) - power * exponent, 0)
        return cls(k, exponent, 8 + math.isqrt(matrix.shape[1]), floor)

    def floor(self, top: int) -> int:
        """No residual need be below this, if σ₁ is `top`."""
        small = min(top, self.power(0)) >> SMALL_BITS
        return max(top >> TOP_BITS, small, self.least_floor)

    def allowed(self, floor: int) -> int:
        """The error that convergence may leave in a value."""
        return max(floor, self.power(-VALUE_BITS))

    def power(self, bits: int) -> int:
        """2^bits in units, or 0 if that is less than one. It is cut far above any σ."""
        return scaled(1, min(bits - self.exponent, 1 << 16))

    def residual_limit(self, sigma: int, floor: int) -> int:
        """The residual in G that the contract's vectors allow."""
        return max(sigma * self.rounding >> RESIDUAL_BITS, floor) * max(sigma, floor)

    def tie(self, sigma: int, floor: int) -> int:
        """A value this near the first that is left out need not be told from it."""
        return max(sigma >> TIE_BITS, floor)

    def judge(
        self, estimates: list[Estimate], further: list[int], locked: list[int], fine: bool
    ) -> Verdict:
        """`further` has the values after those of the estimates. `locked` is descending."""
        sigmas = [estimate.sigma for estimate in estimates] + further
        known = sorted(locked + sigmas, reverse=True)
        floor = self.floor(known[0])
        allowed = self.allowed(floor)
        last, left_out = [*known[self.k - 1 : self.k + 1], 0, 0][:2]
        wanted, reaches_k = self._wanted(sigmas[: len(estimates)], locked)
        limits = self._limits(estimates[:wanted], floor, fine)
        ties = [sigma - left_out <= self.tie(sigma, floor) for sigma in sigmas[: len(limits)]]
        clustered = _in_clusters(sigmas)
        suspects = [j for j, tied in enumerate(ties) if j in clustered and not tied]
        cluster = suspects[0] if suspects and sigmas[suspects[0]] > last + allowed else None
        if cluster is not None:
            # The image of a far smaller pair could lie mostly along a copy that is yet to be found.
            del limits[sum(sigma >= sigmas[cluster] >> BELOW_CLUSTER_BITS for sigma in sigmas) :]
        lockable = converged = len(limits)
        met = excess = needed = 0
        # A pair's error lies along the values that stay unlocked. This is the nearest below it.
        beyond = sigmas[lockable] if lockable < len(sigmas) else 0
        for j in reversed(range(lockable)):
            sigma, residual, noise = estimates[j]
            if ties[j]:
                # A value that stands above a tied cluster shows as only 1/√n of its lead.
                for_value = self.tie(sigma, floor) // self.rounding
            elif j in clustered:
                # Unseen copies could be anywhere near, so the error is of the first order.
                for_value = allowed
            else:
                # The error is residual² / gap.
                for_value = max(math.isqrt(allowed * (sigma - beyond)), allowed)
            limit = max(min(limits[j], for_value * max(sigma, floor)), noise)
            if residual <= limit:
                met += 1
                continue
            converged, beyond = j, sigma
            if (bits := (residual // limit).bit_length()) > excess:
                excess, needed = bits, (sigma * sigma // limit).bit_length()
        return Verdict(wanted, lockable, converged, met, excess, needed, cluster, reaches_k)

    def _limits(self, estimates: list[Estimate], floor: int, fine: bool) -> list[int]:
        """The `residual_limit` of each pair, as far as the run is accurate enough to lock them."""
        limits: list[int] = []
        for sigma, _, noise in estimates:
            limit = self.residual_limit(sigma, floor)
            is_sure = fine and sigma >= estimates[0].sigma >> SURELY_LOCKED_BITS
            if not noise or (noise > limit and not is_sure):
                break
            limits.append(limit)
        return limits

    def _wanted(self, sigmas: list[int], locked: list[int]) -> tuple[int, bool]:
        """The pairs up to the first that is k-th or later among all, and whether there is one."""
        above = 0
        for j, sigma in enumerate(sigmas):
            while above < len(locked) and locked[above] >= sigma:
                above += 1
            if above + j + 1 >= self.k:
                return j + 1, True
        return len(sigmas), False


def _in_clusters(sigmas: list[int]) -> set[int]:
    """The places of all values that are among a whole panel of them that agree."""
    ends = enumerate(zip(sigmas, sigmas[PANEL_LANES - 1 :], strict=False))
    firsts = [j for j, (first, last) in ends if first - last <= first >> CLUSTER_BITS]
    return {j + lane for j in firsts for lane in range(PANEL_LANES)}
