"""The `fx2` SVD: input as given, and block Lanczos under the driver (specs/fx2.md)."""

import numpy as np

from fxsvd.errors import FxPrecisionError
from fxsvd.exact.backend import with_device
from fxsvd.exact.panel_interface import PANEL_LANES, padded
from fxsvd.exact.settings import settings
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import located, position
from fxsvd.operators.base import Entries, Operator
from fxsvd.operators.build import kept_as_given
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.grid import MOVE_BITS
from fxsvd.operators.kept.stack import KeptStack
from fxsvd.operators.kept.values import times_power
from fxsvd.operators.stack import Stack
from fxsvd.profiles.fx1.probe import probe
from fxsvd.profiles.fx2.locked import on_grid
from fxsvd.profiles.fx2.schedule import capacity_for
from fxsvd.profiles.fx2.search import Search
from fxsvd.profiles.fx2.triples import Triples
from fxsvd.profiles.fx2.values import SAFE_UNITS, check_loss, values_on_grid
from fxsvd.profiles.rules import Rules
from fxsvd.solvers import driver
from fxsvd.solvers.direct.arithmetic import MAX_SIDE
from fxsvd.solvers.direct.svd import GridTriples, grid_svd, leading_triples
from fxsvd.solvers.driver import Method, Solution
from fxsvd.solvers.memory import BlockNeed
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.start import StartVectors

# Up to long·short² = (k + 2)·DIRECT_WORK, bidiagonalizing costs no more than Lanczos's overheads.
DIRECT_WORK, MOST_DIRECT_WORK = 1 << 18, 1 << 23
# Lanczos on fewer entries is mostly Python, and threads would only wait for each other.
LEAST_SHARED_ENTRIES = 1 << 16


class BlockLanczos(Method):
    default_iters = 100

    def goes_direct(self, m: int, n: int, k: int) -> bool:
        """Whether the matrix is small, or the basis would be about as large as the matrix."""
        short, long = min(m, n), max(m, n)
        mostly_wanted = 3 * k > short and long <= 2 * short
        is_small = long * short * short <= min((k + 2) * DIRECT_WORK, MOST_DIRECT_WORK)
        return long <= MAX_SIDE and (is_small or mostly_wanted)

    def solve_directly(self, entries: Entries, k: int) -> GridTriples:
        matrix = entries.dense_rows(0, entries.shape[0])[None]
        u, sigma, v, residuals = _direct(
            matrix, np.array([entries.exponent + FRACTION_BITS]), k, ()
        )
        return GridTriples(u[0], sigma[0], v[0], residuals[0])

    def start_key(self, matrix: Operator) -> str:
        return matrix.digest()

    def memory_need(self, m: int, n: int, k: int) -> BlockNeed:
        # A run after the first looks for up to a panel of further pairs.
        basis, pairs = capacity_for(k + PANEL_LANES, n, n) + PANEL_LANES, padded(k + PANEL_LANES)
        # Locked vectors are held twice while they grow or go to the grid, and a product's image
        # and temporaries come to about four panels.
        most = n * basis + (m + n) * (2 * pairs + 4 * PANEL_LANES)
        least = n * capacity_for(k, n, n) + m * k
        # A streaming budget takes the most, as so many vectors on both sides. A basis must have
        # room for half as many vectors again as it keeps.
        return BlockNeed(-(-most // (m + n)), least, min(k + k // 2, n))

    @with_device
    def iterate(
        self, matrix: Operator, k: int, iters: int, start: StartVectors, watcher: Watcher
    ) -> Solution:
        start = StartVectors(start.key)
        problem = Triples(matrix, k, start)
        search = Search(problem, iters, start, watcher)
        converged = search.find()
        locked, exponent = problem.locked, problem.contract.exponent
        chosen = locked.ranking()[:k]
        sigmas = [locked.sigmas[j] for j in chosen]
        sigma = values_on_grid(matrix, sigmas, sigmas[0], exponent)
        places, (m, n) = [locked.places[j] for j in chosen], matrix.shape
        u, u_moved = on_grid(problem.left, m, places)
        v, v_moved = on_grid(locked.vectors, n, places)
        # Rounding one vector by δ adds at most σ₁·δ to one residual and σ·δ to the other.
        bounds = [
            (sigma[0] * max(a, b) + value * min(a, b) >> FRACTION_BITS + MOVE_BITS)
            + scaled(locked.residuals[j], exponent + FRACTION_BITS)
            + 2
            for j, value, a, b in zip(chosen, sigma, u_moved, v_moved, strict=True)
        ]
        triples = GridTriples(u, np.array(sigma), v, np.array([min(b, LIMIT) for b in bounds]))
        return Solution(triples, converged, search.cycle)


def _direct(stack: Ints, offsets: Ints, k: int, outer: tuple[int, ...]) -> GridTriples:
    """`grid_svd`, with the rule on loss. An error gives its matrix's index in the shape `outer`."""
    triples = grid_svd(stack, k, offsets)
    if min(triples.sigma[:, 0].tolist()) < SAFE_UNITS:
        for index in np.flatnonzero((triples.sigma[:, 0] < SAFE_UNITS) & stack.any(axis=(1, 2))):
            _, (top,), _, shift = leading_triples(stack[index], 1, want_left=False)
            norm = times_power(int(top), shift + int(offsets[index]) - FRACTION_BITS)
            try:
                check_loss(norm, norm)
            except FxPrecisionError as error:
                raise located(error, position(index, outer)) from None
    return triples


class Fx2Rules(Rules):
    method = BlockLanczos()

    def matrix_from(self, A: object) -> Operator | Stack:
        return kept_as_given(A)

    def prepare_callbacks(self, matrix: Callbacks) -> None:
        probe(matrix)

    def solve(self, matrix: Operator, k: int, iters: int | None, watcher: Watcher) -> Solution:
        return driver.solve(self.method, matrix, k, iters, watcher)

    def solve_stack(self, stack: Stack, k: int, iters: int | None) -> Solution:
        m, n = stack.shape[-2:]
        in_turn = m * n < LEAST_SHARED_ENTRIES and not self.method.goes_direct(m, n, k)
        with settings(threads=1 if in_turn else None):
            return super().solve_stack(stack, k, iters)

    def solve_together(self, stack: Stack, k: int) -> GridTriples | None:
        assert isinstance(stack, KeptStack)
        count, m, n = stack.shape
        if not self.method.goes_direct(m, n, k):
            return None
        return _direct(stack.scaled, stack.exponents + FRACTION_BITS, k, (count,))
