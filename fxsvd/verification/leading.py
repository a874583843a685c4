"""Whether a claim's values are the outermost ones (specs/verification.md, sections 5 to 8)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from fxsvd.verification import cholesky, krylov
from fxsvd.verification.claim import Claim
from fxsvd.verification.deflated import Deflated, Projected
from fxsvd.verification.norms import Known, mass
from fxsvd.verification.rational import UNIT, root_above

Verdict = Literal["proved", "probable", "refuted", "undecided", "skipped"]
Method = Literal["complete", "mass", "cholesky", "krylov"]

# The randomized test's margin at a tie, as a share of the threshold. The steps that it takes go as
# the inverse root of this at worst.
WIDEST, NARROWEST = Fraction(1, 2**10), Fraction(1, 2**20)


@dataclass(frozen=True)
class Leading:
    """A verdict, how it was reached, and how far from the centre a value left out may lie."""

    verdict: Verdict
    method: Method | None = None
    bound: Fraction | None = None


def judge_leading(claim: Claim, wanted: Fraction, threshold: Fraction) -> Leading:
    """The strongest verdict within reach, for a claim that leaves something out and has δ ≤ 1/4.

    It tries for the bound `wanted`, which shows a gap, and settles for about `threshold`.
    """
    left_over = remaining_mass(claim)
    if left_over is not None and left_over <= threshold**2:
        return Leading("proved", "mass", root_above(left_over))
    if cholesky.within_reach(claim.matrix):
        return _by_cholesky(claim, wanted, threshold)
    return _by_krylov(claim, wanted, threshold)


def remaining_mass(claim: Claim) -> Fraction | None:
    """‖A − U·Σ·Vᵀ‖_F², for values that lead by size, of a matrix whose entries are known."""
    if not claim.by_size or not isinstance(claim.matrix, Known):
        return None
    sigma = claim.values.astype(object)
    left, right = claim.residuals.left, claim.residuals.right
    shared = np.dot(sigma, np.array(left.dots)) * UNIT
    claimed = sigma @ (left.gram.numerators() * right.gram.numerators()) @ sigma * UNIT**6
    return Fraction(mass(claim.matrix) - 2 * shared + claimed)


def _by_cholesky(claim: Claim, wanted: Fraction, threshold: Fraction) -> Leading:
    deflated = Deflated.of(claim)
    projected, shape = Projected(deflated), deflated.shape
    tries: list[tuple[Deflated | Projected, cholesky.Level]] = []
    if wanted > 0:
        tries.append((deflated, cholesky.Level.under(shape, wanted, cholesky.ROUGH_BITS)))
        tries.append((projected, cholesky.Level.under(shape, wanted, cholesky.LEVEL_BITS)))
    for matrix, level in [*tries, (projected, cholesky.Level.of(shape, threshold))]:
        attempt = cholesky.factorize(matrix, level)
        if attempt.factor is not None:
            return Leading("proved", "cholesky", level.bound)
    found = attempt.direction is not None and projected.stretches(attempt.direction(), threshold)
    return Leading("refuted" if found else "undecided", "cholesky")


def _by_krylov(claim: Claim, wanted: Fraction, threshold: Fraction) -> Leading:
    deflated, seed = Deflated.without_empty_lines(claim), claim.seed()
    projected = Projected(deflated)
    relative = min(max(WIDEST * abs(claim.last) / threshold, NARROWEST), WIDEST)
    width = WIDEST if claim.by_size else relative
    bounds = [wanted] if wanted > 0 else []
    bounds.extend(threshold * (1 + share * 7 / 8) for share in sorted({width, WIDEST}))
    # Either matrix gives a sound bound. This only guesses whether D's noise will be in the way.
    noise = claim.reach * (claim.residuals.total + claim.reach * claim.residuals.defect)
    is_quiet = 4 * noise**2 < width * claim.radius**4
    matrices: list[Deflated | Projected] = [deflated, projected] if is_quiet else [projected]
    for matrix in matrices:
        symmetric = matrix.squared_times if claim.by_size else matrix.outward_times
        for bound in bounds:
            level = bound**2 if claim.by_size else bound
            run = krylov.stays_below(symmetric, deflated.shape[1], level, width, seed)
            if run.outcome == "passed":
                return Leading("probable", "krylov", bound)
            if projected.stretches(run.directions, threshold):
                return Leading("refuted", "krylov")
    return Leading("undecided", "krylov")
