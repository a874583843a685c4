"""The loop: Rayleigh-Ritz, judge, filter.

The block holds the k wanted vectors and some *guards*, which keep the wanted ones clear of the edge
of what the filter damps.
"""

from typing import NamedTuple

from fxsvd.exact.block import Block, identity
from fxsvd.operators.base import Operator
from fxsvd.profiles.fx1.subspace.filtering import filtered
from fxsvd.profiles.fx1.subspace.gram import Gram
from fxsvd.profiles.fx1.subspace.ritz import rayleigh_ritz
from fxsvd.profiles.fx1.subspace.steering import Steering
from fxsvd.profiles.fx1.subspace.tolerance import Judgement, judge
from fxsvd.profiles.fx1.widths import LEAST_FINAL_WIDTH, TWO_LIMBS
from fxsvd.solvers.direct.cholesky import MAX_ORDER
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors

START_BITS = TWO_LIMBS
LEAST_GUARDS = 8
# A stalled block may double, or grow to this many vectors if they have no more than these entries.
MOST_GROWN_COLUMNS, MOST_GROWN_ENTRIES = 512, 1 << 24


class Outcome(NamedTuple):
    vectors: Block
    verdict: Judgement
    iterations: int


def first_columns(k: int, n: int) -> int:
    """The block's first size: the wanted vectors, and half as many guards."""
    return min(k + max(LEAST_GUARDS, k // 2), n)


def most_columns(k: int, n: int) -> int:
    """The size to which the block may grow."""
    affordable = min(MOST_GROWN_COLUMNS, MOST_GROWN_ENTRIES // n)
    return min(max(2 * first_columns(k, n), affordable), n, MAX_ORDER)


def iterate(matrix: Operator, k: int, iters: int, start: StartVectors, watcher: Watcher) -> Outcome:
    """The leading right singular vectors of a matrix that is no wider than it is tall."""
    n = matrix.shape[1]
    columns, most = first_columns(k, n), most_columns(k, n)
    gram = Gram(matrix, columns)
    if gram.formed:
        start.beside = gram.formed  # the products are now with G
    steering, block = Steering(k, gram.sparse), _first_block(gram, columns, start)
    iteration, spread, probed = 0, 0, False
    # Guards that the last filter left out, with their values and those values' exponent.
    resting: tuple[Block, list[int], int] | None = None
    while True:
        ritz = rayleigh_ritz(block, gram, k, spread, start)
        del block
        if resting is not None:
            ritz = ritz.with_guard_values(*resting[1:])
        verdict = judge(ritz, k, matrix.noise, probed)
        if watcher is not None and iteration > 0:
            watcher(Progress(iteration, verdict.converged, k, columns, ritz.vectors.digest))
        if verdict.converged == k or iteration == iters:
            return Outcome(ritz.vectors[:k], verdict, iteration)

        if verdict.stuck_from is None:
            plan, grow = steering.next_filter(ritz, verdict, most - columns)
            block, spread = filtered(ritz, gram, plan, verdict.trusted), plan.spread
        else:
            # No filter can resolve the tail cluster. Its residuals lie in it too, and hold far more
            # of any value that stands above it, so they take its place and must converge in turn.
            probes = ritz.residuals[verdict.stuck_from :].rounded(ritz.vectors.bits)
            block, grow, probed = ritz.vectors[: verdict.stuck_from].joined(probes), False, True
            steering.start_again()
        if resting is not None:
            block, resting = block.joined(resting[0].rounded(block.bits)), None
        elif len(block) < columns:
            resting = ritz.vectors[range(k, columns)], ritz.sigma[k:], ritz.exponent
        if grow and (extra := min(columns // 2, most - columns)):
            # Residuals point at what the block is missing.
            block, columns = (
                block.joined(ritz.residuals[:extra].rounded(block.bits)),
                columns + extra,
            )
            if columns == n:
                block = identity(n, max(block.bits, LEAST_FINAL_WIDTH))
        del ritz
        iteration += 1


def _first_block(gram: Gram, columns: int, start: StartVectors) -> Block:
    """Start vectors, after one product with Mᵀ unless the long side makes that dear."""
    m, n = gram.matrix.shape
    if columns == n:
        return identity(n, LEAST_FINAL_WIDTH)
    if m > 2 * n:
        return start.take(columns, n).rounded(START_BITS)
    return gram.matrix.T.applied(start.take(columns, m).rounded(START_BITS), START_BITS)
