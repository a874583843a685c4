"""The choice of each filter's edge, degrees and widths, and of when the block grows.

Nothing here decides whether a result is right, only how soon it is reached. Sizes are `lg`.
"""

import math

from fxsvd.exact.block import FULL, width_for
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.solvers.subspace.chebyshev import Filter
from fxsvd.solvers.subspace.ritz import Ritz
from fxsvd.solvers.subspace.tolerance import Judgement

FIRST_CLEARANCE, LAST_CLEARANCE = 7, 27


def growth_rate(value: int, edge: int) -> int:
    """The bits by which each degree lifts a singular value above those below the edge."""
    t = max(2 * (value - edge), 1)
    return math.isqrt(t * t + 11 * BIT // 2 * t)


class Steering:
    def __init__(self, k: int, thin: bool) -> None:
        self.k = k
        self.stalls = 0
        self._clearance = FIRST_CLEARANCE
        self._least_bits = 25 if thin else 12
        self._degrees_so_far = 0
        self._excess = self._promised = 0
        self._held_back = False

    def stalled(self, verdict: Judgement) -> bool:
        """Take in what the last filter achieved. True if the block should grow."""
        gained, self._excess = self._excess - max(verdict.excess), max(verdict.excess)
        if self._excess <= 0 or 2 * gained >= self._promised or not self._promised:
            return False
        if self._held_back:
            self._clearance = min(self._clearance + 2, LAST_CLEARANCE)
        if gained >= 2 * BIT:
            return False
        self.stalls += 1
        self._least_bits = width_for(self._least_bits + 1) if self.stalls % 2 else self._least_bits
        return True

    def plan(self, ritz: Ritz, verdict: Judgement) -> Filter:
        k, sigma, values = self.k, ritz.sigma, verdict.values
        lowest = 1 << min(max(whole_bits(verdict.floor) - 7 - ritz.exponent, 0), 62)
        clear = sigma[k - 1] - (sigma[k - 1] >> self._clearance)
        edge, self._held_back = max(min(sigma[-1], clear), lowest), clear < sigma[-1]
        edge_size = lg(edge, ritz.exponent)
        rates = [growth_rate(value, edge_size) for value in values[:k]]
        spread = values[0] - values[k - 1]
        closeness = max(-lg(max(2 * (values[k - 1] - edge_size), 1), -32), 0)
        bits = max(width_for(whole_bits(spread + closeness // 2) + 8), self._least_bits)
        gain = max(bits * BIT - spread - closeness // 2 - BIT, 6 * BIT)
        gain = min(gain, 19 * BIT)

        sizes = ritz.residual_sizes
        accuracy = [
            max(2 * value - size, 0) for value, size in zip(values[:k], sizes, strict=False)
        ]
        needs = [min(excess + 2 * BIT, gain) for excess in verdict.excess]
        degrees, degree = [], 1
        for need, rate in zip(needs, rates, strict=True):
            degree = max(degree, -(-need // rate))
            degrees.append(degree)

        ramp = 2 * self._degrees_so_far + 2
        wanted = min(degree, ramp)

        def reach(first: int) -> int:
            room = max(bits * BIT - gain, 0) + min(accuracy[first], bits * BIT) + 6 * BIT
            return 1 + room // max(rates[first] - rates[k - 1], 1)

        deflated = 0
        while (
            deflated < k - 1
            and reach(deflated) < wanted
            and sizes[deflated] <= values[deflated] + values[k - 1] - BIT
        ):
            deflated += 1
        most = min(wanted, reach(deflated))
        self._promised = max(needs) if most == degree and max(needs) >= 4 * BIT else 0
        self._degrees_so_far += most
        degrees = [min(d, most) for d in degrees] + [most] * (len(sigma) - k)

        trusted = [size > noise + BIT for size, noise in zip(sizes, ritz.noise_sizes, strict=True)]
        ahead = (
            min(accuracy)
            + min(most * rates[k - 1], gain)
            + min(gain, (3 * most + 2) * rates[k - 1])
            + spread
        )
        result_bits = min(width_for(whole_bits(ahead)), verdict.full_bits)
        if any(e > 0 and not t for e, t in zip(verdict.excess, trusted, strict=False)):
            result_bits = max(result_bits, width_for(ritz.vectors.bits + 1))
            self._promised = 0
        if max(verdict.excess) <= gain and most == degree:
            result_bits = max(result_bits, verdict.full_bits)
        result_bits = max(result_bits, ritz.vectors.bits)
        return Filter(
            edge,
            degrees,
            trusted,
            deflated if most > 1 else 0,
            whole_bits(spread),
            bits,
            result_bits,
        )
