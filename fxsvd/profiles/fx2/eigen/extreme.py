"""The `fx2` eigenpairs at the ends of a symmetric operator's spectrum (specs/eigsh.md)."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.backend import with_device
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.operators.base import Operator
from fxsvd.operators.grid import MOVE_BITS
from fxsvd.operators.types import Which
from fxsvd.profiles.fx2.eigen.pairs import MARGIN_BITS, Pairs
from fxsvd.profiles.fx2.eigen.signed import eigenvectors
from fxsvd.profiles.fx2.locked import on_grid
from fxsvd.profiles.fx2.polish import polish
from fxsvd.profiles.fx2.problem import Plan
from fxsvd.profiles.fx2.rules import BlockLanczos
from fxsvd.profiles.fx2.search import Search
from fxsvd.profiles.fx2.triples import Triples
from fxsvd.profiles.fx2.values import values_on_grid
from fxsvd.solvers.memory import check_need
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.signs import column_signs, negate_columns
from fxsvd.solvers.start import StartVectors


class Extreme(NamedTuple):
    """Pairs in units of the grid, ascending and under SC-1."""

    values: Ints
    vectors: Ints
    residual: int
    converged: bool
    iterations: int


@with_device
def extreme_pairs(
    matrix: Operator, k: int, which: Which, iters: int | None, watcher: Watcher
) -> Extreme:
    """For a symmetric operator of order n, and 1 ≤ k ≤ n."""
    n, method = matrix.shape[0], BlockLanczos()
    check_need(matrix, method.memory_need(n, n, k), k)
    start = StartVectors(method.start_key(matrix))
    pairs = Pairs(matrix, k, -1 if which == "SA" else 1)
    # In A², the two ends compete, so a value cannot be missed at the end that converges slower.
    problem = Triples(matrix, k, start) if which == "LM" else pairs
    search = Search(problem, method.default_iters if iters is None else iters, start, watcher)
    converged = search.find()
    if isinstance(problem, Triples):
        _lock_signed(pairs, problem, start)
        if converged:
            polish(pairs)
    values, locked, contract = pairs.values(), pairs.locked, pairs.contract
    ranking = locked.ranking()
    if which == "LM":
        ranking.sort(key=lambda j: -abs(values[j]))
    chosen = sorted(ranking[:k], key=values.__getitem__)
    exponent = 2 * contract.exponent
    on_the_grid = values_on_grid(
        matrix, [values[j] for j in chosen], contract.norm, exponent, "the largest eigenvalue"
    )
    vectors, moved = on_grid(locked.vectors, n, [locked.places[j] for j in chosen])
    negate_columns(vectors, column_signs(vectors))
    # Rounding a vector by δ adds at most ‖A − w‖·δ, and w lies within the spectrum.
    spread = contract.greatest - contract.least + (contract.norm >> MARGIN_BITS - 1)
    residual = max(locked.residuals[j] * locked.sigmas[j] for j in chosen)
    residual += spread * max(moved) >> FRACTION_BITS + MOVE_BITS
    bound = min(scaled(residual, exponent + FRACTION_BITS) + 2, LIMIT)
    return Extreme(np.array(on_the_grid), vectors, bound, converged, search.cycle)


def _lock_signed(pairs: Pairs, triples: Triples, start: StartVectors) -> None:
    place = triples.contract.exponent - 2 * pairs.contract.exponent
    norm = scaled(max(triples.locked.sigmas), place)
    pairs.widen([-norm, norm])
    vectors, squares = eigenvectors(triples, pairs.forward, start)
    pairs.lock(vectors, squares, [0] * len(triples.locked), Plan())
