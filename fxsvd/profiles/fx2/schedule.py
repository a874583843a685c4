"""How large a run's basis grows, and when it is tested (specs/fx2.md, section 8).

Nothing here decides whether a result is right, only how soon it is reached. Work is counted in
terms of a dense product, from the shape and the nonzeros alone, so storage changes no bit.
"""

import math
from typing import NamedTuple

from fxsvd.exact.panel_interface import PANEL_LANES, padded
from fxsvd.profiles.fx2.tolerance import Verdict
from fxsvd.solvers.direct.cholesky import MAX_ORDER

# A basis takes no more than this many entries, 2 GiB, unless it needs them to hold its pairs twice.
MOST_BASIS_ENTRIES = 1 << 28
LEAST_CAPACITY = 128
# A term costs this many times more where under a quarter of the entries are nonzero.
SPARSE_TERM = 8
# What a step and a test cost however small they are.
STEP_OVERHEAD, TEST_OVERHEAD = 3 << 19, 1 << 23


def capacity_for(pairs: int, n: int, dimension: int) -> int:
    """The most vectors in the basis of a run that looks for this many pairs.

    The vectors have length n, and lie in a space of this dimension.
    """
    roomy = min(5 * pairs + LEAST_CAPACITY, max(MOST_BASIS_ENTRIES // n, 2 * pairs + 32), MAX_ORDER)
    roomy -= roomy % PANEL_LANES
    # A restart needs a whole panel outside the basis.
    return roomy if roomy + PANEL_LANES <= dimension else padded(dimension)


def kept_at_restart(pairs: int, capacity: int) -> int:
    return padded(pairs + (capacity - pairs) // 4)


class Work(NamedTuple):
    n: int
    product: int
    """One product of G with a panel."""

    @staticmethod
    def of(shape: tuple[int, int], nonzeros: int, factors: int) -> "Work":
        """For a G that is a product of this many such matrices."""
        m, n = shape
        # Callbacks' cost is unknown, and is taken to be that of a dense matrix.
        terms = SPARSE_TERM * nonzeros if 0 < 4 * nonzeros < m * n else nonzeros or m * n
        return Work(n, factors * PANEL_LANES * terms)

    def orthogonalizing(self, order: int) -> int:
        return PANEL_LANES * self.n * (64 + order) + STEP_OVERHEAD

    def step(self, order: int, degree: int) -> int:
        return degree * self.product + self.orthogonalizing(order)

    @staticmethod
    def test(order: int, pairs: int) -> int:
        return 2 * order**3 + 4000 * order * pairs + TEST_OVERHEAD

    def whole(self, dimension: int, pairs: int) -> int:
        """A run that goes on until it spans a space of this dimension."""
        return dimension // PANEL_LANES * self.step(dimension, 1) + self.test(dimension, pairs)


class Schedule:
    """Says at which step a run is next tested. A test that fails is work lost, and so is a step too
    many, so the dearer a test is beside a step, the later it comes."""

    def __init__(self, work: Work, pairs: int, degree: int) -> None:
        self._work, self._pairs, self._degree = work, pairs, degree
        # Few spectra are resolved by fewer than two vectors for each pair.
        soonest = 2 * padded(pairs) + 2 * PANEL_LANES
        # A filtered run gains bits so fast that waiting would let roundings grow into new copies.
        test, step = self._costs(soonest)
        self.due = soonest // PANEL_LANES + 3 * test // (2 * step) * (degree == 1)

    def after_test(self, steps: int, order: int, verdict: Verdict) -> None:
        """The bits that the slowest pair has gained go about as the cube of the steps."""
        gained, needed = max(verdict.needed - verdict.excess - 1, 1), verdict.needed
        wait = next(
            (w for w in range(1, steps) if (steps + w) ** 3 * gained >= steps**3 * needed), steps
        )
        test, step = self._costs(order + wait * PANEL_LANES)
        # If that forecast says nothing, this wait balances the tests against the steps too many.
        blind = 2 + math.isqrt(4 * steps * test // step)
        self.due = steps + min(wait + test // (4 * step), blind)

    def _costs(self, order: int) -> tuple[int, int]:
        return self._work.test(order, self._pairs), self._work.step(order, self._degree)
