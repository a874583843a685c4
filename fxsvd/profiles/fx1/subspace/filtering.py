"""One filter of the block: damp what lies below an edge, with the leading vectors set aside."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.weights import ZERO_EXPONENT
from fxsvd.profiles.fx1.chebyshev import Interval, corrections
from fxsvd.profiles.fx1.orthonormal import projected_out
from fxsvd.profiles.fx1.subspace.gram import Gram
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.widths import width_for

PROJECTION_SPARE_BITS = 6


@dataclass(frozen=True)
class Filter:
    edge: int
    """In the units of the Ritz values. Singular values below it are damped."""
    degrees: list[int]
    """For each vector, or for the wanted ones if the guards are to rest. They never fall."""
    deflated: int
    """How many leading vectors are projected out after each product."""
    spread: int
    """The bits between σ₁ and σₖ."""
    narrow_bits: int
    early_degree: int
    """Products up to this degree are at `narrow_bits`, since later steps damp their roundings."""
    broad_bits: int
    """The width of the later products, and of the recurrence."""
    result_bits: int


def filtered(ritz: Ritz, gram: Gram, plan: Filter, trusted: list[bool]) -> Block:
    """The Ritz vectors after the filter. One whose residual is not `trusted` stays as it is."""
    count = len(plan.degrees)
    interval = Interval.of(plan.edge**2, 0, [s * s for s in ritz.sigma[:count]], 2 * ritz.exponent)
    residuals = ritz.residuals[:count].rounded(plan.broad_bits)
    exponents = np.where(trusted[:count], residuals.exponents, ZERO_EXPONENT)
    residuals = residuals.with_exponents(exponents)
    # A product magnifies what is left of a leading vector by the square of the spread.
    needed_bits = 2 * plan.spread + PROJECTION_SPARE_BITS
    leading, passes = ritz.vectors[: plan.deflated], 0
    if plan.deflated and plan.degrees[-1] > 1:
        leading = leading.rounded(min(width_for(needed_bits), leading.bits))
        passes = 1 if needed_bits <= leading.bits else 2

    def times(block: Block, degree: int) -> Block:
        bits = plan.narrow_bits if degree <= plan.early_degree else plan.broad_bits
        block = gram.times(block, bits, plan.spread)
        for _ in range(passes):
            block = projected_out(block, leading)
        return block

    def runs() -> Iterator[Block]:
        for group, part in gram.groups(residuals):
            done, weights = group.start, interval.of_vectors(group)
            for t, correction in corrections(part, times, weights, plan.degrees[group]):
                vectors, done = ritz.vectors[done : done + len(t)], done + len(t)
                yield vectors.combined(t, (correction, interval.gamma), bits=plan.result_bits)

    return Block.gathered(runs(), count)
