"""The whole verdict on a witness (specs/witness.md, section 4)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from fxsvd.verification.report import find_order_fault, find_sign_fault, judge, show
from fxsvd.verification.residuals import Tolerance
from fxsvd.verification.witness.checker import accepts
from fxsvd.verification.witness.relation import Proof, Statement

# A margin within this share of the last value is about what `verify` may give at a tie.
TRUSTED_MARGIN = Fraction(1, 2**10)


@dataclass(frozen=True)
class WitnessReport:
    """What `fxsvd.check_witness` established. It is true if the witness was accepted.

    The bounds follow from the statement and the relation, and are None unless it was.
    """

    reason: str | None
    """The first check that failed, in words, or None."""
    proof: Proof
    """The witness's argument that no value is missed."""
    tolerance: Tolerance
    """The limits on residuals, orthonormality and values."""
    sigma_error: Fraction | None = None
    """Each value is this near a true one of its own."""
    margin: Fraction | None = None
    """Nothing left out lies more than this beyond the last value. None for the proof "none"."""
    alone: bool = True
    """Whether the witness sufficed. If not, the checks of `verify` were run as well."""

    @property
    def ok(self) -> bool:
        return self.reason is None

    def __bool__(self) -> bool:
        return self.ok


def judge_witness(
    statement: Statement,
    elements: NDArray[Any],
    tol: Fraction | None,
    leading: bool,
    signs: bool,
    max_margin: Fraction | None,
) -> WitnessReport:
    """Check `elements` against `statement`, which was made with `tol`."""
    claim, proof, limits = statement.claim, statement.proof, statement.limits
    reason = _find_statement_fault(statement, leading, signs, max_margin)
    if not reason and not accepts(statement.relation, statement.seed(), elements):
        reason = "the witness does not prove this result at this tolerance"
    if reason:
        return WitnessReport(reason, proof, limits)
    too_wide = leading and max_margin is None and _has_wide_margin(statement)
    # Version 1 has no test of the second order.
    alone = statement.version > 1 and not too_wide
    if not alone and (reason := judge(claim, tol, too_wide, signs).reason):
        return WitnessReport(reason, proof, limits, alone=False)
    return WitnessReport(None, proof, limits, statement.sigma_error, statement.margin, alone)


def _find_statement_fault(
    statement: Statement, leading: bool, signs: bool, max_margin: Fraction | None
) -> str | None:
    """What can be read from the statement, with no element of the witness."""
    if not statement.is_coherent:
        return f"the proof {statement.proof!r} does not apply to this result"
    if fault := find_order_fault(statement.claim) or (signs and find_sign_fault(statement.claim)):
        return fault
    if statement.margin is None:
        needed = leading or max_margin is not None
        return "the witness has no proof that no value is missed" if needed else None
    if max_margin is not None and statement.margin > max_margin:
        return f"the margin is {show(statement.margin)}, above the limit of {show(max_margin)}"
    return None


def _has_wide_margin(statement: Statement) -> bool:
    if not statement.margin:
        return False
    return statement.margin > TRUSTED_MARGIN * abs(statement.claim.last) + statement.limits.value
