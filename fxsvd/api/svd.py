"""The truncated SVD of a matrix, an operator or a stack of matrices."""

import math

from fxsvd.api.checks import function, profile_named, settle, whole_number
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxValueError
from fxsvd.exact.settings import with_settings
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.types import ArrayLike, RealLike
from fxsvd.operators.base import Operator, unsupported
from fxsvd.operators.stack import Stack
from fxsvd.profiles.profile import Profile
from fxsvd.profiles.registry import DEFAULT_PROFILE, FX1, ProfileName
from fxsvd.solvers import derived
from fxsvd.solvers.driver import Solution
from fxsvd.solvers.inverse_check import check_inverse
from fxsvd.solvers.memory import check_pseudoinverse
from fxsvd.solvers.progress import Watcher


@with_settings
def svd(
    A: object,
    k: int,
    iters: int | None = None,
    *,
    profile: ProfileName = DEFAULT_PROFILE,
    progress: Watcher = None,
) -> Svd:
    """The k largest singular triples of a dense or sparse matrix, an operator or a stack (…, m, n).

    k is cut to min(m, n). `iters` bounds the iterations: if they run out, the result has
    `converged=False` and a `ConvergenceWarning` is issued. Without `iters` the call converges or
    raises `ConvergenceError`. `progress` is called with a `Progress` after each iteration.

    The profile "tru-0.1" gives the Rust crate's bits for a square matrix, and needs `iters`.
    """
    chosen = profile_named(profile)
    k, iters = checked_arguments(chosen, k, iters, progress)
    return settle(_solved(chosen, _matrix_for(chosen, A), k, iters, progress), iters)


dense_svd = svd


@with_settings
def pinv(A: ArrayLike | Operator, tol: RealLike | None = None) -> FxArray:
    """The pseudoinverse of a matrix, or of each in a stack.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        Of shape (…, m, n). It is rounded to the grid.
    tol : number, optional
        Singular values up to this count as zero. By default it is as for `Svd.rank`.

    Returns
    -------
    FxArray
        Of shape (…, n, m). Each entry of `pinv(A) @ A` is within 2^-16 of the projector onto the
        right singular vectors that count, which is the identity at full column rank.

    Raises
    ------
    FxPrecisionError
        If the grid cannot hold it so well, because `A` is very large, very small or
        ill-conditioned.
    FxOverflowError
        If an entry is outside the range.

    Examples
    --------
    >>> pinv([[2, 0, 0], [0, 4, 0]]).T
    FxArray([[ 0.5,    0,    0],
             [   0, 0.25,    0]])
    """
    matrix = _matrix_for(FX1, A)
    check_pseudoinverse(math.prod(matrix.shape))
    full = settle(_solved(FX1, matrix, min(matrix.shape[-2:]), None, None), None)
    inverse = derived.pseudoinverse(full.u, full.sigma, full.v, tol)
    check_inverse(matrix, inverse, (full.u, full.sigma, full.v), tol)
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
