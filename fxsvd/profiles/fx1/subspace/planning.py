"""The choice of a filter's degrees and widths.

Nothing here decides whether a result is right, only how soon it is reached. Sizes are `lg`, and
the constants were settled by counting the work on spectra from flat to geometric.
"""

from itertools import accumulate
from typing import NamedTuple

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.profiles.fx1.chebyshev import growth_rate
from fxsvd.profiles.fx1.subspace.filtering import Filter
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.subspace.tolerance import Judgement
from fxsvd.profiles.fx1.widths import width_for

MARGIN = 2 * BIT
LEAST_GAIN, MOST_GAIN = 6 * BIT, 20 * BIT
# A filter may add this many wide steps to its narrow ones, if that saves an iteration.
WIDE_STEPS = 8
# Projection costs a sparse matrix more than a product does, so it serves only to reach this degree.
THIN_REACH = 3


class Limits(NamedTuple):
    """What earlier iterations have taught."""

    edge: int
    least_bits: int
    most_degree: int
    most_growth: int
    """The bits by which a leading vector may come to outweigh the others."""
    thin: bool
    may_rest: bool


def plan_filter(ritz: Ritz, verdict: Judgement, limits: Limits) -> tuple[Filter, int]:
    """The next filter, and the gain that it should bring, or 0 if that cannot be told."""
    k, excess = len(verdict.excess), max(verdict.excess)
    values, sizes = verdict.values[:k], ritz.residual_sizes
    edge = lg(limits.edge, ritz.exponent)
    rates = [growth_rate(2 * (value - edge)) for value in values]
    rate, spread = rates[-1], values[0] - values[-1]
    accuracy = [max(2 * value - size, 0) for value, size in zip(values, sizes, strict=False)]
    trusted = verdict.trusted
    blind = not verdict.guards_sound or any(
        e > 0 and not t for e, t in zip(verdict.excess, trusted, strict=False)
    )

    # A filter's roundings are magnified by the spread, and by a narrow gap.
    loss = max(spread - 4 * BIT, 2 * BIT) + max(-lg(rate, -32), 0)
    narrow = max(width_for(whole_bits(loss) + 5), limits.least_bits)
    wide = max(narrow, 25)
    narrow_gain, wide_gain = (
        min(max(w * BIT - loss, LEAST_GAIN), MOST_GAIN) for w in (narrow, wide)
    )
    sound = MOST_GAIN  # what the residuals themselves are good for
    if ritz.vectors.bits < verdict.full_bits:
        noise = max(ritz.noise_sizes[k - 1], 2 * values[-1] + loss - ritz.vectors.bits * BIT)
        sound = max(sizes[k - 1] - noise, 4 * BIT)
    gain = min(wide_gain, narrow_gain + WIDE_STEPS * rate, sound)
    if not (last := excess + MARGIN <= gain):
        gain = min(narrow_gain, sound)

    needs = [min(own + MARGIN, gain) for own in verdict.excess]
    degrees = list(accumulate((max(-(-n // r), 1) for n, r in zip(needs, rates, strict=True)), max))
    wanted = min(degrees[-1], limits.most_degree)
    narrow_degree = (
        wanted if (wanted - 1) * rate <= narrow_gain + BIT else max(narrow_gain // rate, 1)
    )
    bits = wide if wanted > narrow_degree else narrow

    # The others hold a trace of vector i, as large as i's own error, which grows at i's rate.
    reaches = []
    for known, own_rate in zip(accuracy, rates, strict=True):
        trace = min(known, narrow * BIT - spread)
        early, late = (
            (min(w + 5, limits.most_growth) * BIT + trace) // own_rate for w in (narrow, bits)
        )
        reaches.append(early if early < narrow_degree else late)
    deflated = _deflated(reaches, min(wanted, THIN_REACH) if limits.thin else wanted, sizes, values)
    degree = max(min(wanted, *reaches[deflated:]), 1)

    gained, whole = min(degree * rate, gain), degree == degrees[-1] and not blind
    result_bits = verdict.full_bits
    if excess > gained:
        result_bits = min(width_for(whole_bits(min(accuracy) + gained + loss) + 6), result_bits)
    result_bits = max(result_bits, width_for(ritz.vectors.bits + blind))
    # The error along a guard is the product of two vectors' errors, so guards need half the bits.
    rest = (
        limits.may_rest
        and verdict.guards_apart
        and last
        and whole
        and min(accuracy) + MARGIN >= excess
    )
    guards = 0 if rest else len(ritz.vectors) - k
    degrees = [min(own, degree) for own in degrees] + [degree] * guards
    plan = Filter(
        limits.edge,
        degrees,
        trusted,
        deflated,
        whole_bits(spread),
        narrow,
        narrow_degree,
        bits,
        result_bits,
    )
    return plan, max(needs) if whole and guards else 0


def _deflated(reaches: list[int], degree: int, sizes: list[int], values: list[int]) -> int:
    """How many leading vectors to project out, so that those left allow this degree."""
    count = 0
    for i in range(len(values) - 1):
        if sizes[i] > values[i] + values[-1] - BIT:
            break  # what it leaves of the true vector would outgrow the last wanted one
        if reaches[i] < degree:
            count = i + 1
    return count
