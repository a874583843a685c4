"""The choice of each filter's edge, degrees and widths, and of when the block grows.

Nothing here decides whether a result is right, only how soon it is reached. Sizes are `lg`.
"""

from itertools import accumulate

from fxsvd.exact.block import width_for
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.solvers.chebyshev import growth_rate
from fxsvd.solvers.subspace.filtering import Filter
from fxsvd.solvers.subspace.ritz import Ritz
from fxsvd.solvers.subspace.tolerance import Judgement

# The edge stays below σₖ by at least 2^-clearance of it.
FIRST_CLEARANCE, LAST_CLEARANCE = 7, 23
T = dict(room=0, slack=8, gain=1, most=19, ramp=2, first=2, over=1, ahead=0)


class Steering:
    def __init__(self, k: int, thin: bool) -> None:
        self.k, self.stalls = k, 0
        self._clearance = FIRST_CLEARANCE
        self._least_bits = 25 if thin else 12
        self._degrees_so_far = 0
        # What the last filter started from and was expected to gain.
        self._excess = self._rate = self._promised = 0
        self._grew = False

    def plan(self, ritz: Ritz, verdict: Judgement) -> tuple[Filter, bool]:
        """The next filter, and whether the block should grow after it."""
        k, values = self.k, verdict.values
        stalled = self._review(ritz, verdict)
        edge = self._edge(ritz, verdict)
        edge_size = lg(edge, ritz.exponent)
        rates = [growth_rate(2 * (value - edge_size)) for value in values[:k]]
        spread = values[0] - values[k - 1]
        # A filter's roundings are magnified by the spread, and by a narrow gap.
        loss = spread + max(-lg(rates[-1], -32), 0)
        bits = max(width_for(whole_bits(loss) + T["slack"]), self._least_bits)
        gain = min(max((bits - T["gain"]) * BIT - loss, 6 * BIT), T["most"] * BIT)

        needs = [min(excess + T["over"] * BIT, gain) for excess in verdict.excess]
        degrees = list(accumulate((max(-(-n // r), 1) for n, r in zip(needs, rates)), max))
        sizes = ritz.residual_sizes
        accuracy = [max(2 * value - size, 0) for value, size in zip(values[:k], sizes)]
        # Early Ritz values understate the largest, so the degree starts low.
        wanted = min(degrees[-1], T["ramp"] * self._degrees_so_far + T["first"])
        # Vector i may outgrow the others by what their width holds, from the trace they have of it.
        reach = [
            ((bits + T["room"]) * BIT + min(known, bits * BIT - spread)) // rate
            for known, rate in zip(accuracy, rates)
        ]
        deflated = 0
        for i in range(k - 1):
            if sizes[i] > values[i] + values[k - 1] - BIT:
                break
            if reach[i] < wanted:
                deflated = i + 1
        most = max(min(wanted, *reach[deflated:]), 1)

        trusted = [size > noise + BIT for size, noise in zip(sizes, ritz.noise_sizes)]
        blind = any(e > 0 and not t for e, t in zip(verdict.excess, trusted))
        gained = min(most * rates[-1], gain)
        ahead = (
            min(accuracy)
            + gained
            + min(gain, (3 * most + 2) * rates[-1])
            + spread
            + T["ahead"] * BIT
        )
        result_bits = min(width_for(whole_bits(ahead)), verdict.full_bits)
        if max(verdict.excess) <= gained:
            result_bits = verdict.full_bits
        result_bits = max(result_bits, width_for(ritz.vectors.bits + blind))

        self._degrees_so_far += most
        self._excess, self._rate = max(verdict.excess), rates[-1]
        self._promised = max(needs) if most == degrees[-1] and not blind and not stalled else 0
        degrees = [min(d, most) for d in degrees] + [most] * (len(values) - k)
        return Filter(
            edge, degrees, trusted, deflated, whole_bits(spread), bits, result_bits
        ), stalled

    def _edge(self, ritz: Ritz, verdict: Judgement) -> int:
        last = ritz.sigma[self.k - 1]
        lowest = 1 << min(max(whole_bits(verdict.floor) - 7 - ritz.exponent, 0), 62)
        return max(min(ritz.sigma[-1], last - (last >> self._clearance)), lowest)

    def _review(self, ritz: Ritz, verdict: Judgement) -> bool:
        """Learn from a filter that did less than it promised. True if it did next to nothing."""
        excess, edge = max(verdict.excess), self._edge(ritz, verdict)
        gained = self._excess - excess
        rate = growth_rate(2 * (verdict.values[self.k - 1] - lg(edge, ritz.exponent)))
        # If the rate has fallen, the promise rested on an edge that was too low.
        if (
            excess <= 0
            or self._promised <= 0
            or 2 * gained >= self._promised
            or 4 * rate < 3 * self._rate
        ):
            return False
        crowded = edge < ritz.sigma[-1]
        if crowded:
            self._clearance = min(self._clearance + 2, LAST_CLEARANCE)
        if gained >= 2 * BIT:
            return False
        self.stalls += 1
        self._least_bits = (
            width_for(self._least_bits + 1) if not crowded else max(self._least_bits, 25)
        )
        return True
