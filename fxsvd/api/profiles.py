"""One matrix under each profile, with an honest account of how good the result is."""

import numpy as np

from fxsvd.errors import FxValueError
from fxsvd.exact.logarithm import lg
from fxsvd.exact.products import exact_product
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.stored import StoredMatrix
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.residual import residual_norms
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
    return solution._replace(triples=_measured(matrix, *solution.triples[:3]))


def tru_solution(matrix: Operator, k: int, iters: int, watcher: Watcher) -> Solution:
    from fxsvd.profiles.tru.iteration import tru_products, tru_svd

    if matrix.workers:
        from fxsvd.operators.cluster.matrix import unsupported

        raise unsupported('the profile "tru-0.1"')
    if not isinstance(matrix, StoredMatrix | Callbacks):
        raise FxValueError('the profile "tru-0.1" takes no composed operator; use "fx1"')
    m, n = matrix.shape
    if m != n:
        raise FxValueError(f'the profile "tru-0.1" needs a square matrix, and this is {m}×{n}')
    check_memory(5 * n * min(k, n), f"the block for k = {k}")

    def report(iteration: int, block: Ints) -> None:
        if watcher is not None:
            count, vectors = block.shape[1], FxArray.adopt(block)
            watcher(Progress(iteration, 0, count, count, lambda: digest_arrays("block", vectors)))

    if isinstance(matrix, StoredMatrix):
        u, sigma, v = tru_svd(n, *tru_products(matrix), k, iters, report)
    else:
        u, sigma, v = tru_svd(n, matrix.on_grid, matrix.T.on_grid, k, iters, report)
        matrix.use_range(lg(int(sigma.max(initial=0)), -FRACTION_BITS))
    triples = _measured(matrix, u, sigma, v)
    return Solution(triples, _meets_contract(triples), iters)


def _measured(matrix: Operator, u: Ints, sigma: Ints, v: Ints) -> GridTriples:
    sides = residual_norms(matrix, v, sigma, u), residual_norms(matrix.T, u, sigma, v)
    return GridTriples(u, sigma, v, np.maximum(*sides))


def _meets_contract(triples: GridTriples) -> bool:
    """Whether the residuals and the orthonormality are within the accuracy contract."""
    from fxsvd.verification.rational import UNIT
    from fxsvd.verification.residuals import Tolerance

    u, sigma, v, residuals = triples
    limits = Tolerance.of((len(u), len(v)), int(sigma.max(initial=0)) * UNIT)
    identity = np.eye(len(sigma), dtype=object) << 2 * FRACTION_BITS
    skew = max(abs(exact_product(q.T, q).to_ints() - identity).max(initial=0) for q in (u, v))
    worst = int(residuals.max(initial=0))
    return bool(worst * UNIT <= limits.residual and skew * UNIT**2 <= limits.skew)
