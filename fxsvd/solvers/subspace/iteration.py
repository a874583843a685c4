"""The loop: filter, Rayleigh-Ritz, judge."""

from typing import NamedTuple

from fxsvd.exact.block import identity
from fxsvd.operators.base import Operator
from fxsvd.operators.stored import EXACT_FROM
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors
from fxsvd.solvers.subspace.filtering import filtered
from fxsvd.solvers.subspace.gram import Gram
from fxsvd.solvers.subspace.ritz import Ritz, rayleigh_ritz
from fxsvd.solvers.subspace.steering import Steering
from fxsvd.solvers.subspace.tolerance import Judgement, judge

DEBUG = False


class Outcome(NamedTuple):
    ritz: Ritz
    verdict: Judgement
    iterations: int


def first_columns(k: int, n: int) -> int:
    return min(k + max(8, k // 2), n)


def most_columns(k: int, n: int) -> int:
    return min(max(2 * first_columns(k, n), min(512, (1 << 24) // n)), n)


def iterate(matrix: Operator, k: int, iters: int, start: StartVectors, watcher: Watcher) -> Outcome:
    """The leading right singular vectors of a matrix that is no wider than it is tall."""
    n = matrix.shape[1]
    columns = first_columns(k, n)
    check_memory(columns * (5 * n + min(matrix.shape[0], 4 * n)), f"the block for k = {k}")
    gram = Gram(matrix, columns)
    steering = Steering(k, gram.thin)
    block = identity(n, EXACT_FROM) if columns == n else start.take(columns, n)
    iteration = spread = 0
    while True:
        ritz = rayleigh_ritz(block, gram, k, spread, start)
        del block
        verdict = judge(ritz, k, matrix.scale, accept_ties=steering.stalls >= 2)
        if watcher is not None and iteration > 0:
            watcher(Progress(iteration, verdict.converged, k, columns, ritz.vectors.digest))
        if verdict.converged == k or iteration == iters:
            if DEBUG:
                print("  done", iteration, ritz.vectors.bits, max(verdict.excess) / 2**32)
            return Outcome(ritz, verdict, iteration)
        plan, grow = steering.plan(ritz, verdict)
        if DEBUG:
            print(
                f"  it {iteration} l={columns} w={ritz.vectors.bits}/{verdict.full_bits} excess={max(verdict.excess) / 2**32:.1f} conv={verdict.converged} canc={max(ritz.cancelled[:k])},{max(ritz.cancelled)} untr={plan.trusted.count(False)} -> deg {plan.degrees[0]}..{plan.degrees[-1]} sum={sum(plan.degrees) - columns} defl={plan.deflated} bits={plan.bits} spread={plan.spread} prom={steering._promised / 2**32:.1f} clear={steering._clearance} {'GROW' if grow else ''}"
            )
        block, spread = filtered(ritz, gram, plan), plan.spread
        if grow and (extra := min(columns // 2, most_columns(k, n) - columns)):
            columns += extra
            block = block.joined(ritz.residuals[:extra].rounded(block.bits))
            if columns == n:
                block = identity(n, max(block.bits, EXACT_FROM))
        del ritz
        iteration += 1
