"""The eigenpairs at the ends of a symmetric matrix's or operator's spectrum."""

from typing import Literal, get_args

import numpy as np

from fxsvd.api.checks import choice, function, settle, whole_number
from fxsvd.api.eig_result import Eig
from fxsvd.api.origin import Origin
from fxsvd.api.symmetry import symmetric_as_given
from fxsvd.exact.settings import with_settings
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.fx import Fx
from fxsvd.operators.types import MatrixLike, Which
from fxsvd.profiles.fx2.eigen.extreme import Extreme, extreme_pairs
from fxsvd.profiles.registry import FX2
from fxsvd.solvers.progress import Watcher


@with_settings
def eigsh(
    A: MatrixLike,
    k: int,
    which: Which = "LM",
    iters: int | None = None,
    *,
    profile: Literal["fx2"] = "fx2",
    progress: Watcher = None,
) -> Eig:
    """The k eigenpairs at one end of a symmetric matrix's or operator's spectrum, or at both.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An n×n matrix, definite or not, that is symmetric up to float rounding.
    k : int
        How many pairs to find. It is cut to n.
    which : {"LM", "LA", "SA"}
        Those of the largest magnitude, the largest, or the smallest.
    iters, progress
        As for `svd`.
    profile : {"fx2"}
        The rules that fix every bit of the result; name it wherever digests are compared.

    Returns
    -------
    Eig
        The pairs, ascending. It unpacks as ``w, v``.

    Raises
    ------
    ConvergenceError
        If there is no `iters` and the solver does not converge. Its `result` is what was reached.
    FxValueError
        If `A` is not square or not symmetric, or another argument is not as above.
    FxError
        For input that is out of range, too small or too large for memory, as `svd` does.

    Examples
    --------
    >>> import fxsvd
    >>> A = fxsvd.diagonal(range(-50, 41))
    >>> [fxsvd.eigsh(A, 2, which).values.to_float().tolist() for which in ("LM", "LA")]
    [[-50.0, -49.0], [39.0, 40.0]]
    """
    k = whole_number("k", k)
    choice("which", which, get_args(Which))
    iters = None if iters is None else whole_number("iters", iters)
    choice("profile", profile, (FX2.name,))
    function("progress", progress, optional=True)
    given, matrix = symmetric_as_given(A)
    n = matrix.shape[0]
    if k == 0:
        found = Extreme(np.zeros(0, np.int64), np.zeros((n, 0), np.int64), 0, True, 0)
    else:
        found = extreme_pairs(matrix, min(k, n), which, iters, progress)
    result = Eig(
        values=FxArray.adopt(found.values),
        vectors=FxArray.adopt(found.vectors),
        converged=found.converged,
        iterations=found.iterations,
        residual=Fx.from_scaled(found.residual),
        profile=profile,
        origin=Origin("eigsh", {"k": k, "which": which, "iters": iters}, given.digest()),
    )
    return settle(result, iters)
