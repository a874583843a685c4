"""Whether a claim's values are the outermost ones (specs/verification.md, sections 4 to 7)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from fxsvd.verification import chebyshev, cholesky
from fxsvd.verification.claim import Claim
from fxsvd.verification.deflated import Deflated
from fxsvd.verification.norms import Known, mass
from fxsvd.verification.rational import UNIT, root_above

Verdict = Literal["proved", "probable", "refuted", "undecided", "skipped"]
Method = Literal["complete", "mass", "cholesky", "chebyshev"]

# The randomized test's margin, as a share of the threshold. Its degree goes as the inverse root.
WIDEST, NARROWEST = Fraction(1, 2**10), Fraction(1, 2**20)


@dataclass(frozen=True)
class Leading:
    """A verdict, how it was reached, and how far past the last value one left out may lie."""

    verdict: Verdict
    method: Method | None = None
    margin: Fraction | None = None


def judge_leading(claim: Claim) -> Leading:
    """The strongest verdict within reach, for a claim with δ ≤ 1/4."""
    if claim.complete:
        return Leading("proved", "complete", Fraction(0))
    threshold = claim.threshold(claim.residuals.total, claim.residuals.defect)
    left_over = remaining_mass(claim)
    if left_over is not None and left_over <= threshold**2:
        return Leading("proved", "mass", max(root_above(left_over) - claim.radius, Fraction(0)))
    if cholesky.within_reach(claim.matrix):
        return _by_cholesky(claim, threshold)
    return _by_chebyshev(claim, threshold)


def remaining_mass(claim: Claim) -> Fraction | None:
    """‖A − U·Σ·Vᵀ‖_F², for the singular triples of a matrix whose entries are known."""
    if claim.eigen or not isinstance(claim.matrix, Known):
        return None
    sigma = claim.values.astype(object)
    left, right = claim.residuals.left, claim.residuals.right
    shared = np.dot(sigma, np.array(left.dots)) * UNIT
    claimed = sigma @ (left.gram.numerators() * right.gram.numerators()) @ sigma * UNIT**6
    return Fraction(mass(claim.matrix) - 2 * shared + claimed)


def _by_cholesky(claim: Claim, threshold: Fraction) -> Leading:
    deflated = Deflated.of(claim)
    level = cholesky.Level.of(deflated.shape, threshold)
    attempt = cholesky.factorize(deflated, level)
    if attempt.factor is not None:
        return Leading("proved", "cholesky", level.bound - claim.radius)
    found = attempt.direction is not None and deflated.stretches(attempt.direction, threshold)
    return Leading("refuted" if found else "undecided", "cholesky")


def _by_chebyshev(claim: Claim, threshold: Fraction) -> Leading:
    last = abs(int(claim.values[-1])) * UNIT
    width = min(max(WIDEST * last / threshold, NARROWEST), WIDEST) if claim.eigen else WIDEST
    plan = chebyshev.Plan.of(claim.matrix.shape, threshold, width)
    verdict = chebyshev.probe(Deflated.of(claim), threshold, plan, claim.seed())
    return Leading(
        verdict, "chebyshev", plan.bound - claim.radius if verdict == "probable" else None
    )
