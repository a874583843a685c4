"""The truncated SVD of a matrix, an operator or a stack of matrices."""

import math

import numpy as np

from fxsvd.api.checks import choice, function, settle, whole_number
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.profiles import PROFILES, fx1_solution, tru_solution
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxError, FxValueError
from fxsvd.exact.settings import with_settings
from fxsvd.exact.threads import map_threads
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.messages import position
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_operator, dense_input, is_array, is_mapped
from fxsvd.operators.dense import DenseMatrix
from fxsvd.solvers import derived
from fxsvd.solvers.direct.svd import GridTriples, grid_svd
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.svd import Solution, goes_direct


@with_settings
def svd(
    A: object, k: int, iters: int | None = None, *, profile: str = "fx1", progress: Watcher = None
) -> Svd:
    """The k largest singular triples of a dense or sparse matrix, an operator or a stack (…, m, n).

    k is cut to min(m, n). `iters` bounds the iterations: if they run out, the result has
    `converged=False` and a `ConvergenceWarning` is issued. Without `iters` the call converges or
    raises `ConvergenceError`. `progress` is called with a `Progress` after each iteration.

    The profile "tru-0.1" gives the Rust crate's bits for a square matrix, and needs `iters`.
    """
    k, iters = checked_arguments(k, iters, profile, progress)
    given = _converted(A)
    if isinstance(given, FxArray) and given.ndim > 2:
        solution = _solve_stack(given.scaled, k, iters, profile, progress)
        digest = input_digest(given.scaled)
    else:
        matrix = DenseMatrix(given.scaled) if isinstance(given, FxArray) else given
        solution, digest = solve_one(matrix, k, iters, profile, progress), input_digest(matrix)
    result = as_result(solution, profile, Origin("svd", {"k": k, "iters": iters}, digest))
    return settle(result, iters)


dense_svd = svd


def pinv(A: object, tol: object = None) -> FxArray:
    """The pseudoinverse of a matrix or a stack. Singular values up to `tol` count as zero."""
    matrix = _converted(A)
    check_memory(6 * math.prod(matrix.shape), "the pseudoinverse of A", "use svd for a few triples")
    full = svd(matrix, min(matrix.shape[-2:], default=0))
    return derived.pseudoinverse(full.u, full.sigma, full.v, tol)


def _converted(A: object) -> FxArray | Operator:
    dense = is_array(A) and not is_mapped(A)
    given = FxArray.adopt(dense_input("A", A)) if dense else as_operator(A)
    if 0 in given.shape[-2:]:
        raise FxValueError(f"A has shape {given.shape}; it needs at least one row and one column")
    return given


def checked_arguments(
    k: object, iters: object, profile: object, progress: object
) -> tuple[int, int | None]:
    choice("profile", profile, PROFILES)
    function("progress", progress, optional=True)
    if iters is None and profile == "tru-0.1":
        raise FxValueError('the profile "tru-0.1" runs a fixed number of iterations; pass iters')
    return whole_number("k", k), None if iters is None else whole_number("iters", iters)


def solve_one(
    matrix: Operator, k: int, iters: int | None, profile: str, progress: Watcher
) -> Solution:
    if profile == "fx1":
        return fx1_solution(matrix, k, iters, progress)
    assert iters is not None
    return tru_solution(matrix, k, iters, progress)


def as_result(solution: Solution, profile: str, origin: Origin) -> Svd:
    u, sigma, v, residual = map(FxArray.adopt, solution.triples)
    return Svd(
        u=u,
        sigma=sigma,
        v=v,
        converged=solution.converged,
        iterations=solution.iterations,
        residual=residual,
        profile=profile,
        origin=origin,
    )


def _solve_stack(
    scaled: Ints, k: int, iters: int | None, profile: str, progress: Watcher
) -> Solution:
    if progress is not None:
        raise FxValueError("progress follows one matrix, and this is a stack; leave it out")
    *stack, m, n = scaled.shape
    k, matrices = min(k, m, n), scaled.reshape(math.prod(stack), m, n)
    check_memory(2 * len(matrices) * k * (m + n), f"the result for k = {k}")

    def solve(index: int) -> Solution:
        try:
            return solve_one(DenseMatrix(matrices[index]), k, iters, profile, None)
        except FxError as error:
            raise type(error)(f"matrix {list(position(index, stack))}: {error}") from None

    if len(matrices) == 0 or k == 0:
        shapes = (m, k), (k,), (n, k), (k,)
        parts = GridTriples(*(np.zeros((len(matrices), *shape), np.int64) for shape in shapes))
        converged, iterations = True, 0
    elif profile == "fx1" and goes_direct(m, n, k):
        parts, converged, iterations = grid_svd(matrices, k), True, 0
    else:
        found, flags, counts = zip(*map_threads(solve, range(len(matrices))), strict=True)
        parts = GridTriples(*map(np.stack, zip(*found, strict=True)))
        converged, iterations = all(flags), max(counts)
    shaped = GridTriples(*(part.reshape(*stack, *part.shape[1:]) for part in parts))
    return Solution(shaped, converged, iterations)
