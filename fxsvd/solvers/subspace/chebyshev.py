"""The Chebyshev filter, run on each vector's correction so that few bits are enough.

With A = 2G/β − 1 and τ = 2σ²/β − 1, the filtered vector is Tᵢ(A)·x = Tᵢ(τ)·x + γ·fᵢ, where
γ = 4/β, f₀ = 0, f₁ = r/2 and fᵢ₊₁ = γG·fᵢ − 2fᵢ − fᵢ₋₁ + Tᵢ(τ)·r. Roundings are then relative
to the residual r, however small that has become.
"""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from fxsvd.exact.block import FULL, Block, width_for
from fxsvd.exact.weights import ZERO_EXPONENT
from fxsvd.solvers.orthonormal import projected_out
from fxsvd.solvers.subspace.gram import Gram
from fxsvd.solvers.subspace.ritz import Ritz, scalars


@dataclass(frozen=True)
class Filter:
    edge: int
    """√β, in the units of the Ritz values. What lies below it is damped."""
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
    places = 2 * plan.edge.bit_length() + 30
    inverse = (1 << places) // (plan.edge * plan.edge)
    gamma = scalars([inverse], 2 - places - 2 * ritz.exponent)
    twice_tau = scalars([4 * s * s * inverse - (2 << places) for s in ritz.sigma], -places)
    drive = ritz.residuals.rounded(plan.bits)
    drive = drive.with_exponents(np.where(plan.trusted, drive.exponents, ZERO_EXPONENT))
    leading = ritz.vectors[: plan.deflated]
    if plan.deflated:
        leading = leading.rounded(min(width_for(2 * plan.spread + 6), leading.bits))

    # The first vector has the highest degree last, so the vectors still at work are a suffix.
    older, correction = drive.shifted(ZERO_EXPONENT), drive.shifted(-1)
    older_t, t = scalars([1] * len(drive), 0), twice_tau.shifted(-1)
    vectors, finished, done = ritz.vectors, [], 0
    for degree in range(1, plan.degrees[-1] + 1):
        if count := bisect_right(plan.degrees, degree) - done:
            head = vectors[:count].combined(
                t[:count], (correction[:count], gamma), bits=plan.result_bits
            )
            finished.append(head)
            done += count
            if done == len(plan.degrees):
                break
            vectors, drive, older, correction, older_t, t, twice_tau = (
                part[count:] for part in (vectors, drive, older, correction, older_t, t, twice_tau)
            )
        image = gram.times(correction, plan.bits, plan.spread)
        if plan.deflated:
            if 2 * plan.spread + 6 > leading.bits:
                image = projected_out(image, leading, plan.bits)
            image = projected_out(image, leading, plan.bits)
        terms = (correction, -2), (older, -1), (drive, t)
        older, correction = correction, image.combined(gamma, *terms, bits=plan.bits)
        older_t, t = t, t.combined(twice_tau, (older_t, -1), bits=FULL)
    return finished[0].joined(*finished[1:])
