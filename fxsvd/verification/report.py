"""The whole verdict on a claim (specs/verification.md)."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.types import Ints
from fxsvd.operators.types import Which
from fxsvd.verification.claim import Claim
from fxsvd.verification.leading import Leading, Method, Verdict, judge_leading
from fxsvd.verification.residuals import Residuals, Tolerance
from fxsvd.verification.second_order import SecondOrder

# The proofs' constants assume that ‖UᵀU − I‖ and ‖VᵀV − I‖ are no more than this.
MAX_DEFECT = Fraction(1, 4)
# The sign rule "first" of specs/signs.md passes over entries up to this many units.
FIRST_NOISE = 256
# Where a missed value lies from the last one given.
_BEYOND = {None: "above", "LA": "above", "SA": "below", "LM": "of larger magnitude than"}


@dataclass(frozen=True)
class Report:
    """What `fxsvd.verify` found. Its numbers are exact fractions, and each is an upper bound."""

    reason: str | None
    """The first check that failed, in words, or None."""
    residuals: tuple[Fraction, ...]
    """The larger of ‖A·v − σ·u‖ and ‖Aᵀ·u − σ·v‖, for each triple."""
    orthonormality: Fraction
    """The largest magnitude in UᵀU − I and VᵀV − I."""
    tolerance: Tolerance
    """The limits on those two, and on the values."""
    ordered: bool
    signs: bool
    sigma_error: Fraction | None
    """Each value is this near a true one of its own. None if the claim is too wrong to bound.

    Where a gap after the last value is proved, it is a few units while σ₁ is below 2^13.
    """
    leading: Verdict
    method: Method | None
    """The argument behind `leading`."""
    margin: Fraction | None
    """Nothing left out lies more than this beyond the last value."""
    recomputed: bool | None = None
    """Whether solving again gave the same digest, or None if that was not tried."""
    which: Which | None = None
    """The eigenvalues that `leading` is about. None for an SVD."""

    @property
    def ok(self) -> bool:
        return self.reason is None

    @property
    def residual(self) -> Fraction:
        """The largest of `residuals`."""
        return max(self.residuals, default=Fraction(0))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        leading = f"{self.leading} ({self.method})" if self.method else self.leading
        rows = {
            "ok": "yes" if self.ok else f"no: {self.reason}",
            "residual": f"{show(self.residual)} (limit {show(self.tolerance.residual)})",
            "orthonormality": f"{show(self.orthonormality)} (limit {show(self.tolerance.skew)})",
            "ordered": "yes" if self.ordered else "no",
            "signs": "yes" if self.signs else "no",
            "sigma_error": show(self.sigma_error),
            "leading": leading,
            "margin": show(self.margin),
        }
        if self.which is not None:
            rows["which"] = self.which
        if self.recomputed is not None:
            rows["recomputed"] = "the same digest" if self.recomputed else "another digest"
        return "\n".join(f"{name:15} {text}" for name, text in rows.items())


def judge(claim: Claim, tol: Fraction | None, leading: bool, signs: bool) -> Report:
    """Check `claim`. The costly test of `leading` runs only if all else holds."""
    residuals, limits = claim.residuals, claim.tolerance(tol)
    order_fault, sign_fault = find_order_fault(claim), find_sign_fault(claim)
    reason = (
        _find_skew_fault(residuals, limits)
        or _find_residual_fault(residuals.norms, limits)
        or order_fault
    )
    closely = None if reason or not len(claim.values) else SecondOrder(claim, limits.value)
    reason = reason or _find_value_fault(closely) or (sign_fault if signs else None)
    found = _judge_rest(claim, closely) if leading and not reason else Leading("skipped")
    return Report(
        reason=reason or _find_leading_fault(claim, found.verdict),
        residuals=tuple(residuals.norms),
        orthonormality=residuals.skew,
        tolerance=limits,
        ordered=order_fault is None,
        signs=sign_fault is None,
        sigma_error=_sigma_error(claim, closely, Fraction(0) if claim.complete else found.bound),
        leading=found.verdict,
        method=found.method,
        margin=_margin(claim, closely, found),
        which=claim.which,
    )


def _judge_rest(claim: Claim, closely: SecondOrder | None) -> Leading:
    if closely is None or claim.complete:
        return Leading("proved", "complete")
    return judge_leading(claim, closely.wanted_bound, claim.threshold(closely.limit))


def _sigma_error(
    claim: Claim, closely: SecondOrder | None, bound: Fraction | None
) -> Fraction | None:
    if closely is not None and bound is not None:
        return closely.error(bound)
    if claim.residuals.defect > MAX_DEFECT or (not claim.eigen and (claim.values < 0).any()):
        return None
    return claim.residuals.first_order_error


def _margin(claim: Claim, closely: SecondOrder | None, found: Leading) -> Fraction | None:
    if closely is None or found.bound is None:
        return Fraction(0) if found.method == "complete" else None
    # The mass is that of A less a matrix of rank k, so it bounds value k + 1 as it stands.
    farthest = found.bound if found.method == "mass" else closely.next_value(found.bound)
    return max(farthest - claim.radius, Fraction(0))


def _find_value_fault(closely: SecondOrder | None) -> str | None:
    if closely is None:
        return None
    limit = f"the limit of {show(closely.limit)}"
    if (excess := closely.excess) is not None:
        first, second = sorted(excess.columns)
        if first == second:
            return (
                f"value {first} is not the matrix's value on its vectors: it is off by "
                f"{show(excess.coupling)}, above {limit}"
            )
        return (
            f"the vectors of columns {first} and {second} are mixed: the matrix couples them by "
            f"{show(excess.coupling)}, which moves their values by more than {limit}"
        )
    if (column := closely.stray_column) is not None:
        return (
            f"the vectors of column {column} are mixed with some that are left out, which moves "
            f"its value by more than {limit}"
        )
    return None


def _find_skew_fault(residuals: Residuals, limits: Tolerance) -> str | None:
    if residuals.skew > limits.skew:
        return (
            f"the vectors are not orthonormal: a dot product is off by {show(residuals.skew)}, "
            f"above the limit of {show(limits.skew)}"
        )
    if residuals.defect > MAX_DEFECT:
        return "the vectors are too far from orthonormal for any bound to follow"
    return None


def _find_residual_fault(norms: list[Fraction], limits: Tolerance) -> str | None:
    worst = max(norms, default=Fraction(0))
    if worst <= limits.residual:
        return None
    return (
        f"the residual of column {norms.index(worst)} is {show(worst)}, "
        f"above the limit of {show(limits.residual)}"
    )


def find_order_fault(claim: Claim) -> str | None:
    values = claim.values
    wrong = values[1:] < values[:-1] if claim.eigen else values[1:] > values[:-1]
    if wrong.any():
        order = "ascending" if claim.eigen else "descending"
        return f"value {wrong.argmax() + 1} is out of {order} order"
    if not claim.eigen and (values < 0).any():
        return f"value {(values < 0).argmax()} is negative"
    return None


def find_sign_fault(claim: Claim) -> str | None:
    wrong = _breaks_sc1(claim.u)
    if not wrong.any() or (claim.eigen and _first_entries_are_positive(claim.u)):
        return None
    return (
        f"the sign of column {wrong.argmax()} breaks SC-1: "
        "its first entry of largest magnitude is not positive"
    )


def _breaks_sc1(block: Ints) -> NDArray[np.bool_]:
    highest, lowest = block.max(axis=0), block.min(axis=0)
    wrong: NDArray[np.bool_] = highest <= -lowest
    for j in np.flatnonzero(highest == -lowest):
        wrong[j] = block[:, j].argmin() <= block[:, j].argmax()
    return wrong


def _first_entries_are_positive(block: Ints) -> bool:
    first = (np.abs(block) > FIRST_NOISE).argmax(axis=0)
    return bool((block[first, np.arange(len(first))] > 0).all())


def _find_leading_fault(claim: Claim, verdict: Verdict) -> str | None:
    if verdict == "refuted":
        side, last = _BEYOND[claim.which], show(claim.last, digits=10)
        return f"a value is missed: the matrix has another {side} the last one given, {last}"
    if verdict == "undecided":
        return "it could not be decided whether a value is missed"
    return None


def show(value: Fraction | None, digits: int = 3) -> str:
    """For people to read; no decision passes through it."""
    if value is None:
        return "none"
    return f"{float(value):.{digits}g}" if abs(value) < 2**1000 else "over 1e+300"
