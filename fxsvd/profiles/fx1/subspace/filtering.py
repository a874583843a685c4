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


@dataclass(frozen=True)
class Filter:
    edge: int
    """In the units of the Ritz values. Singular values below it are damped."""
    degrees: list[int]
    """For each vector, or for the wanted ones if the guards are to rest. They never fall."""
    trusted: list[bool]
    """Whether each residual is more than noise. A vector whose residual is not stays as it is."""
    deflated: int
    """How many leading vectors are projected out after each product."""
    spread: int
    """The bits between σ₁ and σₖ."""
    narrow_bits: int
    narrow_degree: int
    """Products up to this degree are at `narrow_bits`, since later steps damp their roundings."""
    bits: int
    result_bits: int


def filtered(ritz: Ritz, gram: Gram, plan: Filter) -> Block:
    count = len(plan.degrees)
    interval = Interval.of(plan.edge**2, 0, [s * s for s in ritz.sigma[:count]], 2 * ritz.exponent)
    residuals = ritz.residuals[:count].rounded(plan.bits)
    exponents = np.where(plan.trusted[:count], residuals.exponents, ZERO_EXPONENT)
    residuals = residuals.with_exponents(exponents)
    needed_bits, leading, passes = 2 * plan.spread + 6, ritz.vectors[: plan.deflated], 0
    if plan.deflated and plan.degrees[-1] > 1:
        leading = leading.rounded(min(width_for(needed_bits), leading.bits))
        passes = 1 if needed_bits <= leading.bits else 2

    def times(block: Block, degree: int) -> Block:
        bits = plan.narrow_bits if degree <= plan.narrow_degree else plan.bits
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
