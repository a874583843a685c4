"""What every iterative SVD does around its method.

The driver drops empty rows and columns, sends small matrices to a direct solver, gives the method a
matrix that is no wider than it is tall, and puts the triples in order and under the sign rule.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fxsvd.exact.settings import interpret_if_sooner
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Entries, Operator
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.memory import BlockNeed, check_direct, check_need, check_result
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.residual import measured
from fxsvd.solvers.signs import column_signs, negate_columns
from fxsvd.solvers.start import StartVectors


class Solution(NamedTuple):
    """The triples of a matrix or of a stack, and how the solver reached them."""

    triples: GridTriples
    converged: bool
    iterations: int


class Method(ABC):
    """The part of an iterative SVD that a profile chooses. Throughout, 1 ≤ k ≤ min(m, n)."""

    default_iters: int
    """The bound on iterations when the caller gives none."""

    @abstractmethod
    def goes_direct(self, m: int, n: int, k: int) -> bool:
        """Whether a stored matrix of this shape is left to `solve_directly`."""

    @abstractmethod
    def solve_directly(self, entries: Entries, k: int) -> GridTriples:
        """The finished triples of a matrix of either orientation: descending and under SC-1."""

    @abstractmethod
    def start_key(self, matrix: Operator) -> str:
        """The key, in hex, of the start vectors. `matrix` still has its empty rows and columns."""

    @abstractmethod
    def memory_need(self, m: int, n: int, k: int) -> BlockNeed:
        """What `iterate` needs for an m×n matrix, with m ≥ n."""

    @abstractmethod
    def iterate(
        self, matrix: Operator, k: int, iters: int, start: StartVectors, watcher: Watcher
    ) -> Solution:
        """The triples of a matrix with m ≥ n, in any order and with any signs.

        Their residuals count only if it converged. Otherwise the driver measures them.
        """


def solve(
    method: Method, matrix: Operator, k: int, iters: int | None, watcher: Watcher
) -> Solution:
    """The k leading triples of any operator. k is cut to its shorter side."""
    m, n = matrix.shape
    if (k := min(k, m, n)) == 0:
        return Solution(zero_triples(m, n, 0), True, 0)
    if matrix.entries is not None:
        interpret_if_sooner(m * n * min(m, n))
    check_result(m, n, k)
    bound = method.default_iters if iters is None else iters
    solution = _without_empty_lines(method, matrix.colocated(), k, bound, watcher)
    if solution.converged:
        return solution
    # A method's own bounds rest on a precision that it had yet to reach.
    u, sigma, v, _ = solution.triples
    return solution._replace(triples=measured(matrix, u, sigma, v))


def zero_triples(m: int, n: int, k: int, *stack: int) -> GridTriples:
    """Zeros in the shapes of a result."""
    shapes = (m, k), (k,), (n, k), (k,)
    return GridTriples(*(np.zeros((*stack, *shape), np.int64) for shape in shapes))


def _without_empty_lines(
    method: Method, matrix: Operator, k: int, iters: int, watcher: Watcher
) -> Solution:
    """Solve what is left without empty rows and columns, and put those back as zeros."""
    (m, n), entries = matrix.shape, matrix.entries
    if entries is None or method.goes_direct(m, n, k):
        return _by_route(method, matrix, matrix, k, iters, watcher)
    occupancy = entries.occupancy()
    if (max(np.count_nonzero(occupancy[0]), k), max(np.count_nonzero(occupancy[1]), k)) == (m, n):
        return _by_route(method, matrix, matrix, k, iters, watcher)
    rows, columns = (_kept(occupied, k) for occupied in occupancy)
    solution = _by_route(method, entries.restricted(rows, columns), matrix, k, iters, watcher)
    u, sigma, v, residuals = solution.triples
    u, v = _with_zero_rows(u, rows, m), _with_zero_rows(v, columns, n)
    return solution._replace(triples=GridTriples(u, sigma, v, residuals))


def _kept(occupied: Ints, k: int) -> Ints:
    """The rows that are not empty, and the first empty ones if it takes them to make k."""
    kept = occupied != 0
    kept[np.flatnonzero(~kept)[: max(k - np.count_nonzero(kept), 0)]] = True
    return np.flatnonzero(kept)


def _with_zero_rows(vectors: Ints, rows: Ints, length: int) -> Ints:
    whole = np.zeros((length, vectors.shape[1]), np.int64)
    whole[rows] = vectors
    return whole


def _by_route(
    method: Method, matrix: Operator, whole: Operator, k: int, iters: int, watcher: Watcher
) -> Solution:
    """Solve `matrix`, which is what is left of `whole`, directly or by iterating."""
    (m, n), entries = matrix.shape, matrix.entries
    if entries is not None and method.goes_direct(m, n, k):
        check_direct(m, n, k)
        return Solution(method.solve_directly(entries, k), True, 0)
    check_need(matrix, method.memory_need(max(m, n), min(m, n), k), k)
    start = StartVectors(method.start_key(whole), beside=matrix)
    solution = method.iterate(matrix if m >= n else matrix.T, k, iters, start, watcher)
    u, sigma, v, residuals = solution.triples
    u, v = (u, v) if m >= n else (v, u)
    return solution._replace(triples=_in_standard_form(u, sigma, v, residuals))


def _in_standard_form(u: Ints, sigma: Ints, v: Ints, residuals: Ints) -> GridTriples:
    """Descending, with ties in the order they came, and under SC-1. It uses u and v up."""
    if (values := sigma.tolist()) != sorted(values, reverse=True):
        order = np.argsort(-sigma, kind="stable")
        u, sigma, v, residuals = (part.take(order, axis=-1) for part in (u, sigma, v, residuals))
    signs = column_signs(u)
    negate_columns(u, signs)
    negate_columns(v, signs)
    return GridTriples(u, sigma, v, residuals)
