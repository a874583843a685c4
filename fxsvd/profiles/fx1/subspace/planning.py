"""The choice of a filter's degrees and widths (specs/fx1.md, section 4).

Nothing here decides whether a result is right, only how soon it is reached. A filter's *gain* is
how far it lowers a residual, and a vector's *rate* is its gain for each degree. These and all other
sizes are `lg`. The constants were settled by counting the work on spectra from flat to geometric.
"""

from itertools import accumulate
from typing import NamedTuple

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.profiles.fx1.chebyshev import growth_rate
from fxsvd.profiles.fx1.subspace.filtering import Filter
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.subspace.tolerance import Judgement
from fxsvd.profiles.fx1.widths import TWO_LIMBS, width_for

# A filter aims this far below each tolerance, since falling just short costs a whole iteration.
MARGIN = 2 * BIT
# What one filter is expected to gain at any width, and the most that is ever asked of one.
LEAST_GAIN, MOST_GAIN = 6 * BIT, 20 * BIT
# Even residuals that are mostly rounding are worth a filter of this gain.
LEAST_CAP = 4 * BIT
# Roundings cost a filter at least LEAST_LOSS, and all of the spread but the first FREE_SPREAD.
LEAST_LOSS, FREE_SPREAD = 2 * BIT, 4 * BIT
# The bits that the narrow width keeps beyond the loss, and the result's beyond its accuracy.
NARROW_SPARE_BITS, RESULT_SPARE_BITS = 5, 6
# A leading vector may come to outweigh the others by this many bits more than the width.
OVERGROWTH_BITS = 5
# A filter may add this many wide steps to its narrow ones, if that saves an iteration.
WIDE_STEPS = 8
# Projection costs a sparse matrix more than a product does, so it serves only to reach this degree.
SPARSE_DEGREE = 3


class Limits(NamedTuple):
    """What earlier iterations have taught."""

    edge: int
    least_bits: int
    most_degree: int
    most_growth: int
    """The bits by which a leading vector may come to outweigh the others."""
    sparse: bool
    may_rest: bool


class _Outlook(NamedTuple):
    """Where the k wanted vectors stand before the filter."""

    rates: list[int]
    known: list[int]
    """How far each vector's residual lies below its σ²."""
    spread: int
    """σ₁ over σₖ."""
    loss: int
    """By how much a filter's roundings are magnified."""


class _Aim(NamedTuple):
    """What the filter is to gain, and the widths that it may use."""

    gain: int
    final: bool
    """Whether that gain meets every tolerance."""
    narrow: int
    narrow_gain: int
    """What the narrow width alone can gain."""
    wide: int


def plan_filter(ritz: Ritz, verdict: Judgement, limits: Limits) -> tuple[Filter, int]:
    """The next filter, and the gain that it should bring, or 0 if that cannot be told.

    It settles the gain to aim for, then the degrees that reach it, then cuts those to what the
    widths can bear, and last chooses the width of the result and whether the guards can rest.
    """
    outlook = _outlook(ritz, verdict, limits.edge)
    aim = _aim(ritz, verdict, outlook, limits.least_bits)

    needs = [min(excess + MARGIN, aim.gain) for excess in verdict.excess]
    degrees = _degrees(needs, outlook.rates)
    wanted = min(degrees[-1], limits.most_degree)
    early = _early_degree(wanted, outlook.rates[-1], aim.narrow_gain)
    broad = aim.wide if wanted > early else aim.narrow

    degree_limits = _degree_limits(outlook, aim.narrow, early, broad, limits.most_growth)
    worth_deflating = min(wanted, SPARSE_DEGREE) if limits.sparse else wanted
    deflated = _deflated(degree_limits, worth_deflating, ritz.residual_sizes, verdict.values)
    degree = max(min(wanted, *degree_limits[deflated:]), 1)

    blind = _is_blind(verdict)
    whole = degree == degrees[-1] and not blind
    rest = limits.may_rest and aim.final and whole and _guards_can_rest(verdict, outlook)
    guards = 0 if rest else len(ritz.vectors) - len(degrees)
    won = min(degree * outlook.rates[-1], aim.gain)
    plan = Filter(
        edge=limits.edge,
        degrees=[min(own, degree) for own in degrees] + [degree] * guards,
        deflated=deflated,
        spread=whole_bits(outlook.spread),
        narrow_bits=aim.narrow,
        early_degree=early,
        broad_bits=broad,
        result_bits=_result_bits(ritz, verdict, outlook, won, blind),
    )
    return plan, max(needs) if whole and guards else 0


def _outlook(ritz: Ritz, verdict: Judgement, edge: int) -> _Outlook:
    values, edge_size = verdict.values[: len(verdict.excess)], lg(edge, ritz.exponent)
    rates = [growth_rate(2 * (value - edge_size)) for value in values]
    known = [max(2 * value - ritz.residual_sizes[j], 0) for j, value in enumerate(values)]
    spread = values[0] - values[-1]
    # A rate under one bit means a narrow gap, which magnifies the roundings as a spread does.
    from_gap = max(lg(BIT) - lg(rates[-1]), 0)
    return _Outlook(rates, known, spread, max(spread - FREE_SPREAD, LEAST_LOSS) + from_gap)


def _aim(ritz: Ritz, verdict: Judgement, outlook: _Outlook, least_bits: int) -> _Aim:
    """Wide steps cost more, so they are used only in a filter that can finish the run."""
    narrow = max(width_for(whole_bits(outlook.loss) + NARROW_SPARE_BITS), least_bits)
    wide = max(narrow, TWO_LIMBS)
    narrow_gain, wide_gain = (
        min(max(bits * BIT - outlook.loss, LEAST_GAIN), MOST_GAIN) for bits in (narrow, wide)
    )
    cap = _cap(ritz, verdict, outlook.loss)
    best = min(wide_gain, narrow_gain + WIDE_STEPS * outlook.rates[-1], cap)
    final = max(verdict.excess) + MARGIN <= best
    return _Aim(best if final else min(narrow_gain, cap), final, narrow, narrow_gain, wide)


def _cap(ritz: Ritz, verdict: Judgement, loss: int) -> int:
    """The gain that the residuals themselves are good for, since a filter starts from them."""
    if ritz.vectors.bits >= verdict.full_bits:
        return MOST_GAIN
    last = len(verdict.excess) - 1
    from_width = 2 * verdict.values[last] + loss - ritz.vectors.bits * BIT
    return max(ritz.residual_sizes[last] - max(ritz.rounding_sizes[last], from_width), LEAST_CAP)


def _degrees(needs: list[int], rates: list[int]) -> list[int]:
    """The degree at which each vector gains its need. For the recurrence, they never fall."""
    own = (max(-(-need // rate), 1) for need, rate in zip(needs, rates, strict=True))
    return list(accumulate(own, max))


def _early_degree(wanted: int, rate: int, narrow_gain: int) -> int:
    """How many of the products are narrow. All are, if the last step overshoots by little."""
    return wanted if (wanted - 1) * rate <= narrow_gain + BIT else max(narrow_gain // rate, 1)


def _degree_limits(
    outlook: _Outlook, narrow: int, early: int, broad: int, most_growth: int
) -> list[int]:
    """For each vector, the degree past which it would swamp the others.

    They hold a trace of it, as large as its own error, and that trace grows at its rate.
    """
    limits = []
    for known, rate in zip(outlook.known, outlook.rates, strict=True):
        trace = min(known, narrow * BIT - outlook.spread)
        while_narrow, while_broad = (
            (min(bits + OVERGROWTH_BITS, most_growth) * BIT + trace) // rate
            for bits in (narrow, broad)
        )
        limits.append(while_narrow if while_narrow < early else while_broad)
    return limits


def _deflated(limits: list[int], degree: int, residual_sizes: list[int], values: list[int]) -> int:
    """How many leading vectors to project out, so that those left allow this degree."""
    count, last = 0, len(limits) - 1
    for j in range(last):
        if residual_sizes[j] > values[j] + values[last] - BIT:
            break  # what it leaves of the true vector would outgrow the last wanted one
        if limits[j] < degree:
            count = j + 1
    return count


def _is_blind(verdict: Judgement) -> bool:
    """Whether rounding hides what the filter should mend. Only a wider block can help then."""
    unmet = zip(verdict.excess, verdict.trusted, strict=False)
    return not verdict.guards_sound or any(excess > 0 and not trusted for excess, trusted in unmet)


def _guards_can_rest(verdict: Judgement, outlook: _Outlook) -> bool:
    """The error along a guard is a product of two vectors' errors, so guards need half the bits."""
    return verdict.guards_apart and min(outlook.known) + MARGIN >= max(verdict.excess)


def _result_bits(ritz: Ritz, verdict: Judgement, outlook: _Outlook, won: int, blind: bool) -> int:
    """The width that holds the accuracy that the filter will reach. It never falls."""
    bits = verdict.full_bits
    if max(verdict.excess) > won:
        reached = whole_bits(min(outlook.known) + won + outlook.loss)
        bits = min(width_for(reached + RESULT_SPARE_BITS), bits)
    return max(bits, width_for(ritz.vectors.bits + 1 if blind else ritz.vectors.bits))
