"""Checking a result against its matrix."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fxsvd.api.claims import Number, check_type, claim_of, claimed_end, exact_tolerance
from fxsvd.api.eig_result import Eig
from fxsvd.api.eigh import eigh
from fxsvd.api.eigsh import eigsh
from fxsvd.api.lobpcg import lobpcg
from fxsvd.api.svd import svd
from fxsvd.api.svd_result import Svd
from fxsvd.api.verify_stack import judge_each, stack_shape
from fxsvd.errors import FxValueError
from fxsvd.operators.build import as_kept
from fxsvd.operators.types import Which
from fxsvd.verification.report import Report, judge


def verify(
    A: object,
    result: Svd | Eig,
    *,
    which: Which | None = None,
    tol: Number = None,
    leading: bool = True,
    signs: bool = True,
    recompute: bool = False,
) -> Report:
    """Check a claimed SVD, or claimed eigenpairs, of `A` in exact integers.

    Very many results pass for one matrix, as the limits leave each vector's last bits free. Only
    `recompute` shows that a result is the one that its profile defines.

    Parameters
    ----------
    A : array, sparse matrix or operator
        The matrix or stack, as the solver was given it. An operator must be composed of matrices.
    result : Svd or Eig
        The claim, from any source. Its profile says which form of `A` it is about: "fx1" and
        "tru-0.1" are checked against `A` rounded to the grid, and "fx2" or a result with no profile
        against `A` as given.
    which : {"LM", "LA", "SA"}, optional
        The eigenvalues that an `Eig` must hold: those of largest magnitude, the largest, or the
        smallest. By default it is what the result's origin records, or else "SA".
    tol : number or decimal string, optional
        Replaces the accuracy contract: residuals may be one unit plus tol·‖A‖, values twice that,
        and dot products may be off by tol.
    leading : bool
        Whether to test that no value is missed, which is most of the cost.
    signs : bool
        Whether the vectors must obey the sign rule.
    recompute : bool
        Whether to solve again with the recorded profile and parameters, if all else holds, and
        require the same digest.

    Returns
    -------
    Report
        True if every check passed. It has the first that failed, and the bounds that were proved.
        For a stack it has the worst of each, and its `members` are each matrix's own report.

    Raises
    ------
    FxTypeError
        If `result` is of another type, or `A` has a callback in it.
    FxValueError
        If the shapes do not fit, `tol` is outside [0, 1), the matrix of an `Eig` is not symmetric,
        an `Svd` is given a `which`, or `recompute` is asked for and the result does not record a
        call that can be repeated.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0], [0, 2], [0, 0]]
    >>> fxsvd.verify(A, fxsvd.svd(A, 1), recompute=True).leading
    'proved'
    """
    check_type(result)
    exact_tol, end = exact_tolerance(tol), claimed_end(result, which)

    def judge_one(matrix: object, claimed: Svd | Eig) -> Report:
        return judge(claim_of(matrix, claimed, end), exact_tol, leading, signs)

    solve_again = _recorded_call(result) if recompute else None
    report = judge_each(A, result, judge_one) if stack_shape(result) else judge_one(A, result)
    if solve_again is None or not report.ok:
        return report
    if (digest := solve_again(A).digest()) == result.digest():
        return replace(report, recomputed=True)
    reason = f"solving again gives the digest {digest}, and the result has {result.digest()}"
    return replace(report, recomputed=False, reason=reason)


def _recorded_call(result: Svd | Eig) -> Callable[[object], Svd | Eig]:
    """The call that `result` says made it, as a function of the matrix."""
    origin = result.origin
    given: dict[str, Any] = dict(origin.parameters) if origin else {}
    given["profile"] = result.profile
    match result.profile and origin and origin.solver, sorted(given):
        case "svd", ["iters", "k", "profile"]:
            return partial(svd, **given)
        case "eigsh", ["iters", "k", "profile", "which"]:
            return partial(eigsh, **given)
        case "eigh", ["method", "profile", "sign"]:
            return partial(eigh, **given)
        case "lobpcg", ["iters", "k", "precond", "profile", "tol"]:
            return partial(_lobpcg_again, given)
    raise FxValueError(
        "the result records no call of svd, eigh, eigsh or lobpcg that can be repeated; "
        "leave out recompute"
    )


def _lobpcg_again(parameters: dict[str, Any], A: Any) -> Eig:
    """A preconditioner is recorded by its digest, so only "jacobi" can be built again."""
    recorded = parameters["precond"]
    options: dict[str, Any] = parameters | {"precond": recorded and "jacobi"}
    if recorded:
        stored, profile = as_kept(A).entries is not None, parameters["profile"]
        origin = lobpcg(A, 0, precond="jacobi", profile=profile).origin if stored else None
        if origin is None or origin.parameters["precond"] != recorded:
            raise FxValueError(
                "the result records only the digest of its preconditioner; call lobpcg with it "
                "and compare the digests"
            )
    return lobpcg(A, **options)
