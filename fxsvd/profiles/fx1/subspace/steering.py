"""What each iteration learns from the last: where the edge goes, and when the block grows."""

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.profiles.fx1.chebyshev import growth_rate
from fxsvd.profiles.fx1.subspace.filtering import Filter
from fxsvd.profiles.fx1.subspace.planning import Limits, plan_filter
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.subspace.tolerance import Judgement
from fxsvd.profiles.fx1.widths import width_for

# The edge stays below σₖ by at least 2^-clearance of it.
FIRST_CLEARANCE, LAST_CLEARANCE = 7, 23
FIRST_GROWTH, LAST_GROWTH = 21, 9
# A Rayleigh-Ritz step that cancels more bits than this found its block all but collapsed.
COLLAPSED = 17
# Whatever its filters promised, a run is stuck if this many of them together gain so little.
WINDOW, LEAST_PROGRESS = 8, 4 * BIT


class Steering:
    def __init__(self, k: int, thin: bool) -> None:
        self._k, self._thin = k, thin
        self._clearance, self._growth = FIRST_CLEARANCE, FIRST_GROWTH
        # A sparse product costs the same at 12 bits as at 25.
        self._least_bits = 25 if thin else 12
        self._degrees_so_far, self._may_rest = 0, True
        # Where the last filter started, and what it was expected to do.
        self._excess = self._rate = self._promised = 0
        self._history: list[int] = []

    def next_filter(self, ritz: Ritz, verdict: Judgement, room: int) -> tuple[Filter, bool]:
        """The next filter, and whether the block, with `room` for more vectors, should grow."""
        stalled = self._review(ritz, verdict, room)
        if self._is_stuck(max(verdict.excess)):
            stalled, self._thin = True, False
        if stalled:
            self._may_rest = False
        edge, self._rate = self._edge(ritz, verdict)
        # Early Ritz values understate the largest, so the degree starts low.
        most_degree = 2 * self._degrees_so_far + 2
        limits = Limits(
            edge, self._least_bits, most_degree, self._growth, self._thin, self._may_rest
        )
        plan, promised = plan_filter(ritz, verdict, limits)
        self._excess, self._promised = max(verdict.excess), 0 if stalled else promised
        self._degrees_so_far += plan.degrees[-1]
        self._may_rest &= len(plan.degrees) == len(ritz.sigma)
        return plan, stalled

    def start_again(self) -> None:
        """The block is no longer what the last filter left."""
        self._promised = 0

    def _is_stuck(self, excess: int) -> bool:
        """A filter that is cut short promises nothing, so `_review` cannot see it stall."""
        self._history.append(excess)
        if len(self._history) % WINDOW or len(self._history) == WINDOW:
            return False
        return self._history[-WINDOW - 1] - excess < LEAST_PROGRESS

    def _edge(self, ritz: Ritz, verdict: Judgement) -> tuple[int, int]:
        """The edge, and the rate at which σₖ outgrows it."""
        last = ritz.sigma[self._k - 1]
        lowest = 1 << min(max(whole_bits(verdict.floor) - 7 - ritz.exponent, 0), 62)
        edge = max(min(ritz.sigma[-1], last - (last >> self._clearance)), lowest)
        return edge, growth_rate(2 * (verdict.values[self._k - 1] - lg(edge, ritz.exponent)))

    def _review(self, ritz: Ritz, verdict: Judgement, room: int) -> bool:
        """Learn from a filter that did less than it promised. True if it did next to nothing."""
        if max(ritz.cancelled) > COLLAPSED and self._degrees_so_far:
            self._growth = max(self._growth - 4, LAST_GROWTH)
            return False
        excess, (edge, rate) = max(verdict.excess), self._edge(ritz, verdict)
        gained = self._excess - excess
        # If the rate has fallen, the promise rested on an edge that was too low.
        if (
            min(excess, self._promised) <= 0
            or 2 * gained >= self._promised
            or 4 * rate < 3 * self._rate
        ):
            return False
        # The residual is the width of what is unresolved. No nearer edge splits a thin cluster.
        width = max(verdict.residuals) - verdict.values[self._k - 1]
        crowded = edge < ritz.sigma[-1]
        if crowded and (room == 0 or width > -(self._clearance + 10) * BIT):
            self._clearance = min(self._clearance + 2, LAST_CLEARANCE)
        if stalled := 4 * gained < self._promised:
            self._least_bits = (
                max(self._least_bits, 25) if crowded else width_for(self._least_bits + 1)
            )
        return stalled
