"""The `fx1` SVD: input on the grid, and subspace iteration under the driver (specs/fx1.md)."""

from fxsvd.operators.base import Entries, Operator
from fxsvd.operators.build import rounded_to_grid
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.stack import Stack
from fxsvd.profiles.fx1.probe import probe
from fxsvd.profiles.fx1.subspace.finish import triples
from fxsvd.profiles.fx1.subspace.iteration import first_columns, iterate
from fxsvd.profiles.rules import Rules
from fxsvd.solvers import driver
from fxsvd.solvers.direct.arithmetic import MAX_SIDE
from fxsvd.solvers.direct.svd import GridTriples, grid_svd
from fxsvd.solvers.driver import Method, Solution
from fxsvd.solvers.memory import BlockNeed, subspace_need
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.start import StartVectors

# Up to this value of long·short², bidiagonalizing costs less than the iteration's overheads.
DIRECT_WORK = 1 << 23


class SubspaceIteration(Method):
    default_iters = 100

    def goes_direct(self, m: int, n: int, k: int) -> bool:
        """Whether the matrix is small, or the block would be about as large as the matrix."""
        short, long = min(m, n), max(m, n)
        mostly_wanted = 2 * first_columns(k, short) > short and long <= 2 * short
        return long <= MAX_SIDE and (long * short * short <= DIRECT_WORK or mostly_wanted)

    def solve_directly(self, entries: Entries, k: int) -> GridTriples:
        u, sigma, v, residuals = grid_svd(entries.dense_rows(0, entries.shape[0])[None], k)
        return GridTriples(u[0], sigma[0], v[0], residuals[0])

    def start_key(self, matrix: Operator) -> str:
        return matrix.digest()

    def memory_need(self, m: int, n: int, k: int) -> BlockNeed:
        return subspace_need(n, first_columns(k, n))

    def iterate(
        self, matrix: Operator, k: int, iters: int, start: StartVectors, watcher: Watcher
    ) -> Solution:
        right, verdict, iterations = iterate(matrix, k, iters, start, watcher)
        return Solution(triples(matrix, right, verdict, start), verdict.converged == k, iterations)


class Fx1Rules(Rules):
    method = SubspaceIteration()

    def matrix_from(self, A: object) -> Operator | Stack:
        return rounded_to_grid(A)

    def prepare_callbacks(self, matrix: Callbacks) -> None:
        probe(matrix)

    def solve(self, matrix: Operator, k: int, iters: int | None, watcher: Watcher) -> Solution:
        return driver.solve(self.method, matrix, k, iters, watcher)

    def solve_together(self, stack: Stack, k: int) -> GridTriples | None:
        _, m, n = stack.shape
        return grid_svd(stack.scaled, k) if self.method.goes_direct(m, n, k) else None
