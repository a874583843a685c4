"""The `fx1` SVD of any operator: which solver takes it, and the form of the result."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.settings import interpret_if_sooner
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Operator
from fxsvd.operators.stored import StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.solvers.direct.arithmetic import MAX_SIDE
from fxsvd.solvers.direct.svd import GridTriples, grid_svd
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.signs import column_signs
from fxsvd.solvers.start import StartVectors
from fxsvd.solvers.subspace.finish import triples
from fxsvd.solvers.subspace.iteration import first_columns, iterate

DEFAULT_ITERS = 100
DIRECT_WORK = 1 << 23


class Solution(NamedTuple):
    triples: GridTriples
    converged: bool
    iterations: int


def goes_direct(m: int, n: int, k: int) -> bool:
    """Whether the matrix is small, or the block would be about as large as the matrix."""
    short, long = min(m, n), max(m, n)
    mostly_wanted = 2 * first_columns(k, short) > short and long <= 2 * short
    return long <= MAX_SIDE and (long * short * short <= DIRECT_WORK or mostly_wanted)


def solve(matrix: Operator, k: int, iters: int, watcher: Watcher) -> Solution:
    """The k leading triples, for 1 ≤ k ≤ min(m, n)."""
    m, n = matrix.shape
    if isinstance(matrix, StoredMatrix):
        interpret_if_sooner(m * n * min(m, n))
    check_memory(k * (m + n), f"the result for k = {k}")
    if matrix.workers:
        from fxsvd.operators.cluster.matrix import on_workers

        matrix = on_workers(matrix.workers, matrix)
    if not isinstance(matrix, StoredMatrix) or goes_direct(m, n, k):
        return _solve(matrix, matrix, k, iters, watcher)
    census = matrix.census
    rows, columns = _kept(census.row_counts, k), _kept(census.occupied, k)
    if (len(rows), len(columns)) == (m, n):
        return _solve(matrix, matrix, k, iters, watcher)
    found, converged, iterations = _solve(
        matrix.restricted(rows, columns), matrix, k, iters, watcher
    )
    found = found._replace(u=_spread(found.u, rows, m), v=_spread(found.v, columns, n))
    return Solution(found, converged, iterations)


def _kept(occupied: Ints, k: int) -> Ints:
    """The rows that are not empty, and the first empty ones if it takes them to make k."""
    kept = occupied != 0
    kept[np.flatnonzero(~kept)[: max(k - np.count_nonzero(kept), 0)]] = True
    return np.flatnonzero(kept)


def _spread(vectors: Ints, rows: Ints, length: int) -> Ints:
    whole = np.zeros((length, vectors.shape[1]), np.int64)
    whole[rows] = vectors
    return whole


def _solve(matrix: Operator, whole: Operator, k: int, iters: int, watcher: Watcher) -> Solution:
    m, n = matrix.shape
    if isinstance(matrix, StoredMatrix) and goes_direct(m, n, k):
        check_memory(6 * m * n, f"the direct solver for k = {k}")
        stack = grid_svd(matrix.dense_rows(0, m)[None], k)
        return Solution(GridTriples(*(part[0] for part in stack)), True, 0)
    if isinstance(matrix, StreamedMatrix):
        matrix.check_block(first_columns(k, min(m, n)))
    start = StartVectors(whole.digest(), workers=matrix.workers)
    tall = matrix if m >= n else matrix.T
    right, verdict, iterations = iterate(tall, k, iters, start, watcher)
    u, sigma, v, residuals = triples(tall, right, verdict, start)
    u, v = (u, v) if m >= n else (v, u)
    order = np.argsort(-sigma, kind="stable")
    if (np.diff(order) != 1).any():
        u, sigma, v, residuals = (part.take(order, axis=-1) for part in (u, sigma, v, residuals))
    signs = column_signs(u)
    u *= signs
    v *= signs
    return Solution(GridTriples(u, sigma, v, residuals), verdict.converged == k, iterations)
