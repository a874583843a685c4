"""The truncated SVD of a matrix, an operator or a stack of matrices."""

import math

from fxsvd.api.checks import function, profile_named, settle, whole_number
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxValueError
from fxsvd.exact.settings import with_settings
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.types import RealLike
from fxsvd.operators.base import Operator, unsupported
from fxsvd.operators.stack import Stack
from fxsvd.operators.types import MatrixLike
from fxsvd.profiles.profile import Profile
from fxsvd.profiles.registry import DEFAULT_PROFILE, ProfileName
from fxsvd.solvers import derived
from fxsvd.solvers.driver import Solution
from fxsvd.solvers.inverse_check import check_inverse
from fxsvd.solvers.memory import check_pseudoinverse
from fxsvd.solvers.progress import Watcher


@with_settings
def svd(
    A: MatrixLike,
    k: int | None = None,
    iters: int | None = None,
    *,
    profile: ProfileName = DEFAULT_PROFILE,
    progress: Watcher = None,
) -> Svd:
    """The k largest singular triples of a matrix, an operator or a stack of matrices.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An m×n matrix, or a dense stack of shape (…, m, n). It is never modified.
    k : int, optional
        How many triples to find. It is cut to min(m, n), which is also the default.
    iters : int, optional
        A bound on the iterations. If they run out, the result has ``converged=False`` and a
        `ConvergenceWarning` is issued. Without it, the call converges or raises.
    profile : {"fx2", "fx1", "tru-0.1"}
        The rules that fix every bit of the result; name one wherever digests are compared. "fx2"
        meets the accuracy contract for `A` as given, and "fx1" for `A` rounded to the grid.
        "tru-0.1" gives the Rust crate's bits for a square matrix, and needs `iters`.
    progress : callable, optional
        Called with a `Progress` after each iteration. A stack takes none.

    Returns
    -------
    Svd
        The triples, descending. It unpacks as ``u, s, vt``.

    Raises
    ------
    ConvergenceError
        If there is no `iters` and the solver does not converge. Its `result` is what was reached.
    FxOverflowError
        If a singular value, or an entry that is rounded, is outside the range of about ±2^31.
    FxPrecisionError
        If the grid would lose over 1% of σ₁, or of a matrix that is rounded, or if an operator's
        terms cancel too far.
    FxMemoryError
        Before any work, if the result or the solver's vectors cannot fit.
    FxValueError, FxTypeError
        If `A` is empty, not finite or not real, or another argument is not as above.

    Examples
    --------
    >>> import fxsvd
    >>> u, s, vt = fxsvd.svd([[3, 0], [0, -4], [0, 0]], 1)
    >>> s.to_float(), vt.to_float()
    (array([4.]), array([[ 0., -1.]]))
    """
    chosen = profile_named(profile)
    count, iters = checked_arguments(chosen, 0 if k is None else k, iters, progress)
    matrix = _matrix_for(chosen, A)
    count = min(matrix.shape[-2:]) if k is None else count
    return settle(_solved(chosen, matrix, count, iters, progress), iters)


dense_svd = svd


@with_settings
def pinv(
    A: MatrixLike, tol: RealLike | None = None, *, profile: ProfileName = DEFAULT_PROFILE
) -> FxArray:
    """The pseudoinverse of a matrix or a stack, from its whole SVD.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An m×n matrix, or a dense stack of shape (…, m, n).
    tol : number, optional
        Singular values up to this count as zero. The default is that of `Svd.rank`.
    profile : {"fx2", "fx1"}
        That of the SVD.

    Returns
    -------
    FxArray
        Of shape (…, n, m).

    Raises
    ------
    FxOverflowError
        If an entry of the pseudoinverse is outside the range of about ±2^31.
    FxPrecisionError
        If on the grid it would no longer invert `A`.
    FxError
        As `svd` does.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.pinv([[2, 0, 0], [0, 4, 0]]).to_float().tolist()
    [[0.5, 0.0], [0.0, 0.25], [0.0, 0.0]]
    """
    chosen = profile_named(profile)
    if not chosen.accurate:
        raise FxValueError(f'the profile "{chosen.name}" has no pseudoinverse; leave profile out')
    matrix = _matrix_for(chosen, A)
    check_pseudoinverse(math.prod(matrix.shape))
    full = settle(_solved(chosen, matrix, min(matrix.shape[-2:]), None, None), None)
    inverse = derived.pseudoinverse(full.u, full.sigma, full.v, tol, chosen.as_given)
    check_inverse(matrix, inverse, (full.u, full.sigma, full.v), full.rank(tol))
    return inverse


def _matrix_for(profile: Profile, A: object) -> Operator | Stack:
    given = profile.rules.matrix_from(A)
    if 0 in given.shape[-2:]:
        raise FxValueError(f"A has shape {given.shape}; it needs at least one row and one column")
    if not profile.runs_on_cluster and isinstance(given, Operator) and given.on_cluster:
        raise unsupported(f'the profile "{profile.name}"')
    return given


def _solved(
    profile: Profile, given: Operator | Stack, k: int, iters: int | None, progress: Watcher
) -> Svd:
    if not isinstance(given, Stack):
        solution = profile.rules.solve(given, k, iters, progress)
    elif progress is None:
        solution = profile.rules.solve_stack(given, k, iters)
    else:
        raise FxValueError("progress follows one matrix, and this is a stack; leave it out")
    origin = Origin("svd", {"k": k, "iters": iters}, input_digest(given))
    return as_result(solution, profile, origin)


def checked_arguments(
    profile: Profile, k: object, iters: object, progress: object
) -> tuple[int, int | None]:
    """k and `iters` as plain integers."""
    function("progress", progress, optional=True)
    if iters is None and profile.fixed_iterations:
        raise FxValueError(
            f'the profile "{profile.name}" runs a fixed number of iterations; pass iters'
        )
    return whole_number("k", k), None if iters is None else whole_number("iters", iters)


def as_result(solution: Solution, profile: Profile, origin: Origin) -> Svd:
    u, sigma, v, residual = map(FxArray.adopt, solution.triples)
    return Svd(
        u=u,
        sigma=sigma,
        v=v,
        converged=solution.converged,
        iterations=solution.iterations,
        residual=residual,
        profile=profile.name,
        origin=origin,
    )
