"""One matrix under each profile, with an honest account of how good the result is."""

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.operators.base import Operator
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.stored import StoredMatrix
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.svd import DEFAULT_ITERS, Solution, solve

PROFILES = ("fx1", "tru-0.1")


def fx1_solution(matrix: Operator, k: int, iters: int | None, watcher: Watcher) -> Solution:
    m, n = matrix.shape
    if (k := min(k, m, n)) == 0:
        empty = (np.zeros(shape, np.int64) for shape in ((m, 0), 0, (n, 0), 0))
        return Solution(GridTriples(*empty), True, 0)
    solution = solve(matrix, k, DEFAULT_ITERS if iters is None else iters, watcher)
    if solution.converged:
        return solution
    # The solver's own bounds rest on widths that it had yet to reach.
    return solution._replace(triples=_measured(matrix, *solution.triples[:3])[0])


def tru_solution(matrix: Operator, k: int, iters: int, watcher: Watcher) -> Solution:
    from fxsvd.solvers.tru_svd import tru_products, tru_svd

    if not isinstance(matrix, StoredMatrix | Callbacks):
        raise FxValueError('the profile "tru-0.1" takes no composed operator; use "fx1"')
    m, n = matrix.shape
    if m != n:
        raise FxValueError(f'the profile "tru-0.1" needs a square matrix, and this is {m}×{n}')

    def report(iteration: int, block: Ints) -> None:
        if watcher is not None:
            count, vectors = block.shape[1], FxArray.adopt(block)
            watcher(Progress(iteration, 0, count, count, lambda: digest_arrays("block", vectors)))

    stored = isinstance(matrix, StoredMatrix)
    products = tru_products(matrix) if stored else (matrix.on_grid, matrix.T.on_grid)  # type: ignore[arg-type]
    triples, converged = _measured(matrix, *tru_svd(n, *products, k, iters, report))
    return Solution(triples, converged, iters)


def _measured(matrix: Operator, u: Ints, sigma: Ints, v: Ints) -> tuple[GridTriples, bool]:
    """The triples with their exact residuals, and whether they meet the contract."""
    from fxsvd.verification.residuals import meets_contract, svd_residuals

    residuals = svd_residuals(matrix, u, sigma, v)
    triples = GridTriples(u, sigma, v, residuals.in_units())
    return triples, meets_contract(residuals, matrix.shape, sigma)
