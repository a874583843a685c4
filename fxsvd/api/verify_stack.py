"""Checking a stack's result one matrix at a time."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction

import numpy as np

from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxError, FxValueError
from fxsvd.numbers.messages import located
from fxsvd.operators.build import dense_values, is_array
from fxsvd.verification.report import Report
from fxsvd.verification.residuals import Tolerance

# The verdicts on `leading`, from the worst to the best.
_VERDICTS = ("refuted", "undecided", "skipped", "probable", "proved")


@dataclass(frozen=True, repr=False)
class StackReport(Report):
    """The worst of each finding over a stack. `residuals` has every matrix's, in order."""

    members: tuple[Report, ...] = ()
    """Each matrix's own report, in row-major order."""


def stack_shape(result: object) -> tuple[int, ...]:
    """The shape of the stack that a result covers. It is empty for anything else."""
    if isinstance(result, Svd):
        return result.sigma.shape[:-1]
    return result.values.shape[:-1] if isinstance(result, Eig) else ()


def judge_each(
    A: object, result: Svd | Eig, judge: Callable[[object, Svd | Eig], Report]
) -> StackReport:
    shape = stack_shape(result)
    stack = dense_values(A) if is_array(A) else None
    vectors = result.u if isinstance(result, Svd) else result.vectors
    if stack is None or not stack.shape[:-2] == vectors.shape[:-2] == shape:
        raise FxValueError(
            f"the result is of a stack of shape {shape}; pass the stack that it was computed from"
        )
    reports: dict[tuple[int, ...], Report] = {}
    for index in np.ndindex(shape):
        try:
            reports[index] = judge(stack[index], _member(result, index))
        except FxError as error:
            raise located(error, index) from None
    faults = (f"matrix {list(at)}: {each.reason}" for at, each in reports.items() if not each.ok)
    return _worst(tuple(reports.values()), next(faults, None))


def _member(result: Svd | Eig, at: tuple[int, ...]) -> Svd | Eig:
    if isinstance(result, Eig):
        return Eig(values=result.values[at], vectors=result.vectors[at], profile=result.profile)
    return Svd(u=result.u[at], sigma=result.sigma[at], v=result.v[at], profile=result.profile)


def _worst(reports: tuple[Report, ...], reason: str | None) -> StackReport:
    def largest(bounds: list[Fraction]) -> Fraction:
        return max(bounds, default=Fraction(0))

    def if_all_known(name: str) -> Fraction | None:
        bounds = [getattr(each, name) for each in reports]
        return None if None in bounds else largest(bounds)

    weakest = min(reports, key=lambda each: _VERDICTS.index(each.leading), default=None)
    limits = ([getattr(each.tolerance, f.name) for each in reports] for f in fields(Tolerance))
    return StackReport(
        reason=reason,
        residuals=tuple(residual for each in reports for residual in each.residuals),
        orthonormality=largest([each.orthonormality for each in reports]),
        tolerance=Tolerance(*map(largest, limits)),
        ordered=all(each.ordered for each in reports),
        signs=all(each.signs for each in reports),
        sigma_error=if_all_known("sigma_error"),
        leading="proved" if weakest is None else weakest.leading,
        method="complete" if weakest is None else weakest.method,
        margin=if_all_known("margin"),
        which=None if weakest is None else weakest.which,
        members=reports,
    )
