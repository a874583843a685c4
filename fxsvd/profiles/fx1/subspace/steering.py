"""What each iteration learns from the last (specs/fx1.md, section 4).

It chooses the edge of what the filter damps, and says when the block should grow. Sizes are `lg`.
"""

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.profiles.fx1.chebyshev import growth_rate
from fxsvd.profiles.fx1.subspace.filtering import Filter
from fxsvd.profiles.fx1.subspace.planning import Limits, plan_filter
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.subspace.tolerance import Judgement
from fxsvd.profiles.fx1.widths import ONE_LIMB, TWO_LIMBS, width_for

# The edge stays below σₖ by at least 2^-clearance of it. It moves nearer when a filter disappoints.
FIRST_CLEARANCE, CLEARANCE_STEP, LAST_CLEARANCE = 7, 2, 23
# No nearer edge can split a cluster that is this many bits narrower than the clearance.
UNSPLITTABLE_BITS = 10
# The edge is at least 2^-7 of the floor, just under the least value that the judge tells apart,
# but stays within an int64.
EDGE_UNDER_FLOOR_BITS, MOST_EDGE_BITS = 7, 62
# The bits by which a leading vector may outgrow the others. They fall each time a block collapses.
FIRST_GROWTH, GROWTH_STEP, LAST_GROWTH = 21, 4, 9
# A Rayleigh-Ritz step that loses more bits than this found its block all but collapsed.
COLLAPSED_BITS = 17
# Whatever its filters promised, a run is stagnant if this many of them together gain so little.
WINDOW, LEAST_PROGRESS = 8, 4 * BIT


class Steering:
    """The state that lasts through one solve."""

    def __init__(self, k: int, sparse: bool) -> None:
        self._k, self._sparse = k, sparse
        self._clearance, self._growth = FIRST_CLEARANCE, FIRST_GROWTH
        # A sparse product costs the same at one limb as at two.
        self._least_bits = TWO_LIMBS if sparse else ONE_LIMB
        self._total_degree, self._may_rest = 0, True
        # Where the last filter started, and what it was expected to do.
        self._old_excess = self._old_rate = self._promised = 0
        self._history: list[int] = []

    def next_filter(self, ritz: Ritz, verdict: Judgement, room: int) -> tuple[Filter, bool]:
        """The next filter, and whether the block, with `room` for more vectors, should grow."""
        stalled = self._review(ritz, verdict, room)
        if self._is_stagnant(max(verdict.excess)):
            stalled, self._sparse = True, False
        if stalled:
            self._may_rest = False
        edge, self._old_rate = self._edge(ritz, verdict)
        # Early Ritz values understate the largest, so the degree starts low.
        most_degree = 2 * self._total_degree + 2
        limits = Limits(
            edge, self._least_bits, most_degree, self._growth, self._sparse, self._may_rest
        )
        plan, promised = plan_filter(ritz, verdict, limits)
        self._old_excess, self._promised = max(verdict.excess), 0 if stalled else promised
        self._total_degree += plan.degrees[-1]
        self._may_rest &= len(plan.degrees) == len(ritz.sigma)
        return plan, stalled

    def start_again(self) -> None:
        """The block is no longer what the last filter left."""
        self._promised = 0

    def _is_stagnant(self, excess: int) -> bool:
        """A filter that is cut short promises nothing, so `_review` cannot see it stall."""
        self._history.append(excess)
        if len(self._history) % WINDOW or len(self._history) == WINDOW:
            return False
        return self._history[-WINDOW - 1] - excess < LEAST_PROGRESS

    def _edge(self, ritz: Ritz, verdict: Judgement) -> tuple[int, int]:
        """The edge, and the rate at which σₖ outgrows it."""
        last = ritz.sigma[self._k - 1]
        lowest_bit = whole_bits(verdict.floor) - EDGE_UNDER_FLOOR_BITS - ritz.exponent
        lowest = 1 << min(max(lowest_bit, 0), MOST_EDGE_BITS)
        edge = max(min(ritz.sigma[-1], last - (last >> self._clearance)), lowest)
        return edge, growth_rate(2 * (verdict.values[self._k - 1] - lg(edge, ritz.exponent)))

    def _review(self, ritz: Ritz, verdict: Judgement, room: int) -> bool:
        """Learn from a filter that gained under half its promise. True if under a quarter."""
        if max(ritz.lost) > COLLAPSED_BITS and self._total_degree:
            self._growth = max(self._growth - GROWTH_STEP, LAST_GROWTH)
            return False
        excess, (edge, rate) = max(verdict.excess), self._edge(ritz, verdict)
        gained = self._old_excess - excess
        # If the rate has fallen by a quarter, the promise rested on an edge that was too low.
        rate_fell = 4 * rate < 3 * self._old_rate
        if min(excess, self._promised) <= 0 or 2 * gained >= self._promised or rate_fell:
            return False
        # The whole block lies within the clearance of σₖ. Its residuals show how wide that is.
        clustered = edge < ritz.sigma[-1]
        width = max(verdict.residuals) - verdict.values[self._k - 1]
        if clustered and (room == 0 or width > -(self._clearance + UNSPLITTABLE_BITS) * BIT):
            self._clearance = min(self._clearance + CLEARANCE_STEP, LAST_CLEARANCE)
        if stalled := 4 * gained < self._promised:
            self._least_bits = (
                max(self._least_bits, TWO_LIMBS) if clustered else width_for(self._least_bits + 1)
            )
        return stalled
