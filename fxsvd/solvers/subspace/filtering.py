"""One filter of the block: damp what lies below an edge, with the leading vectors set aside."""

from dataclasses import dataclass

import numpy as np

from fxsvd.exact.block import Block, width_for
from fxsvd.exact.weights import ZERO_EXPONENT
from fxsvd.solvers.chebyshev import Interval, corrections
from fxsvd.solvers.orthonormal import projected_out
from fxsvd.solvers.subspace.gram import Gram
from fxsvd.solvers.subspace.ritz import Ritz


@dataclass(frozen=True)
class Filter:
    edge: int
    """In the units of the Ritz values. Singular values below it are damped."""
    degrees: list[int]
    """For each vector; they never fall."""
    trusted: list[bool]
    """Whether each residual is more than noise. A vector whose residual is not stays as it is."""
    deflated: int
    """How many leading vectors are projected out after each product."""
    spread: int
    """The bits between σ₁ and σₖ."""
    bits: int
    result_bits: int


def filtered(ritz: Ritz, gram: Gram, plan: Filter) -> Block:
    interval = Interval.of(plan.edge**2, 0, [s * s for s in ritz.sigma], 2 * ritz.exponent)
    residuals = ritz.residuals.rounded(plan.bits)
    residuals = residuals.with_exponents(np.where(plan.trusted, residuals.exponents, ZERO_EXPONENT))
    needed_bits, leading, passes = 2 * plan.spread + 6, ritz.vectors[: plan.deflated], 0
    if plan.deflated and plan.degrees[-1] > 1:
        leading = leading.rounded(min(width_for(needed_bits), leading.bits))
        passes = 1 if needed_bits <= leading.bits else 2

    def times(block: Block) -> Block:
        block = gram.times(block, plan.bits, plan.spread)
        for _ in range(passes):
            block = projected_out(block, leading, plan.bits)
        return block

    runs, done = [], 0
    for group, part in gram.groups(residuals):
        for t, correction in corrections(
            part, times, interval.of_vectors(group), plan.degrees[group]
        ):
            vectors, done = ritz.vectors[done : done + len(t)], done + len(t)
            runs.append(vectors.combined(t, (correction, interval.gamma), bits=plan.result_bits))
    return runs[0].joined(*runs[1:])
