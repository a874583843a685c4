"""The smallest eigenpairs of a symmetric matrix or operator."""

from typing import Literal

import numpy as np

from fxsvd.api.checks import choice, eigen_profile_named, function, settle, whole_number
from fxsvd.api.eig_result import Eig
from fxsvd.api.mirroring import shown_entry
from fxsvd.api.origin import Origin
from fxsvd.api.symmetry import slack_bits, symmetric_operator
from fxsvd.errors import FxValueError
from fxsvd.exact.settings import with_settings
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.messages import range_error
from fxsvd.numbers.types import RealLike
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_kept, as_operator, dense_input, dense_values, is_array
from fxsvd.operators.constructors import diagonal
from fxsvd.operators.grid import on_grid
from fxsvd.operators.types import MatrixLike
from fxsvd.profiles.fx1.lobpcg.iteration import DEFAULT_ITERS, Pairs, columns_for, smallest
from fxsvd.profiles.fx1.lobpcg.preconditioners import jacobi
from fxsvd.profiles.fx1.lobpcg.rules import LobpcgRules
from fxsvd.profiles.fx2.eigen.smallest import Fx2LobpcgRules
from fxsvd.profiles.registry import DEFAULT_PROFILE, ProfileName
from fxsvd.solvers.direct.symmetric import check_order
from fxsvd.solvers.memory import check_whole_space
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.residual import residual_norms
from fxsvd.solvers.signs import column_signs


@with_settings
def lobpcg(
    A: MatrixLike,
    k: int,
    iters: int | None = None,
    *,
    tol: RealLike | None = None,
    precond: MatrixLike | Literal["jacobi"] | None = None,
    profile: ProfileName = DEFAULT_PROFILE,
    progress: Watcher = None,
) -> Eig:
    """The k smallest eigenpairs of a symmetric positive semidefinite matrix or operator.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An n×n matrix that is symmetric up to float rounding.
    k : int
        How many pairs to find. It is cut to n.
    iters, progress
        As for `svd`.
    tol : number, optional
        A bound on each ‖A·v − w·v‖, which takes the place of the accuracy contract.
    precond : array-like, sparse matrix, Operator or "jacobi", optional
        It multiplies the residuals, so it should be near the inverse of `A`. A vector stands for a
        diagonal, and "jacobi" for the inverse of `A`'s diagonal.
    profile : {"fx2", "fx1"}
        "fx2" solves `A` as given. "fx1" rounds it to the grid first, as release 0.1.0 did.

    Returns
    -------
    Eig
        The pairs, ascending. It unpacks as ``w, v``.

    Raises
    ------
    ConvergenceError
        If there is no `iters` and the solver does not converge. Its `result` is what was reached.
    FxValueError
        If `A` is not square or not symmetric, or `precond` has another shape or a diagonal that is
        not positive.
    FxError
        For input that is out of range, too small or too large for memory, as `svd` does.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.lobpcg(fxsvd.diagonal(range(1, 101)), 2).values.to_float()
    array([1., 2.])
    """
    k = whole_number("k", k)
    iters = None if iters is None else whole_number("iters", iters)
    function("progress", progress, optional=True)
    limit = None if tol is None else _tolerance(tol)
    as_given = eigen_profile_named(profile).as_given
    rules, given = (Fx2LobpcgRules(), as_kept(A)) if as_given else (LobpcgRules(), as_operator(A))
    matrix = symmetric_operator(given, slack_bits(A))
    preconditioner = _preconditioner(precond, matrix, rules, as_given)
    parameters = {
        "k": k,
        "iters": iters,
        "tol": None if limit is None else str(Fx.from_scaled(limit)),
    }
    parameters["precond"] = None if preconditioner is None else preconditioner.digest()

    n, converged, iterations = matrix.shape[0], True, 0
    if (k := min(k, n)) == 0:
        values, vectors = np.zeros(0, np.int64), np.zeros((n, 0), np.int64)
    elif columns_for(k, n) == n and matrix.entries is not None:
        check_order(n, "qr")
        check_whole_space(n, k)
        values, vectors = rules.all_pairs(matrix.entries)
        values, vectors = values[:k], np.ascontiguousarray(vectors[:, :k])
    else:
        bound = DEFAULT_ITERS if iters is None else iters
        pairs = smallest(rules, matrix, k, bound, limit, preconditioner, progress)
        (values, vectors), converged, iterations = _on_grid(pairs), *pairs[-2:]
    residual = int(residual_norms(matrix, vectors, values, vectors).max(initial=0))
    converged = converged if limit is None else residual <= limit
    result = Eig(
        values=FxArray.adopt(values),
        vectors=FxArray.adopt(vectors),
        converged=converged,
        iterations=iterations,
        residual=Fx.from_scaled(residual),
        profile=profile,
        origin=Origin("lobpcg", parameters, given.digest()),
    )
    return settle(result, iters)


def _tolerance(tol: RealLike) -> int:
    units = scaled_from(tol)
    if units.ndim != 0 or isinstance(tol, bool) or units < 0:
        raise FxValueError(f"tol must be one number that is not negative, and it is {tol!r}")
    return int(units)


def _preconditioner(
    precond: object, matrix: Operator, rules: LobpcgRules, as_given: bool
) -> Operator | None:
    if precond is None:
        return None
    if isinstance(precond, str):
        choice("precond", precond, ("jacobi",))
        if matrix.entries is None:
            raise FxValueError('"jacobi" needs a stored matrix; give precond the diagonal itself')
        entries, exponent = rules.diagonal(matrix.entries), matrix.entries.exponent
        _refuse_below(0, entries, exponent, "A's diagonal", "A is not semidefinite")
        return jacobi(entries)
    values = None
    if is_array(precond):
        values = (
            dense_values(precond) if as_given else FxArray.adopt(dense_input("precond", precond))
        )
    convert = as_kept if as_given else as_operator
    if values is not None and values.ndim == 1:
        found = convert(diagonal(values))
        assert found.entries is not None
        cause = "a preconditioner must be positive " + ("as kept" if as_given else "on the grid")
        _refuse_below(1, found.entries.diagonal(), found.entries.exponent, "precond", cause)
    else:
        found = convert(precond)
    if found.shape != matrix.shape:
        raise FxValueError(f"precond has shape {found.shape}, and A has {matrix.shape}")
    return found


def _refuse_below(least: int, entries: Ints, exponent: int, name: str, cause: str) -> None:
    if (entries < least).any():
        index = int(np.argmax(entries < least))
        entry = shown_entry(entries[index], exponent)
        raise FxValueError(f"entry {index} of {name} is {entry}; {cause}")


def _on_grid(pairs: Pairs) -> tuple[Ints, Ints]:
    up = pairs.exponent + FRACTION_BITS + 1
    values = [scaled(value, up) + 1 >> 1 for value in pairs.values]
    if max(map(abs, values)) > LIMIT:
        raise range_error("an eigenvalue", "scale the matrix down")
    vectors = on_grid(pairs.vectors)[0]
    return np.array(values), vectors * column_signs(vectors)
