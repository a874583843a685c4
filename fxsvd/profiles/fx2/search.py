"""Runs of Lanczos, each on the complement of what the earlier ones locked (specs/fx2.md)."""

import hashlib
import math

from fxsvd.exact.logarithm import BIT
from fxsvd.exact.panel import Panel
from fxsvd.exact.panel_interface import NARROW_LANES, PANEL_LANES, padded
from fxsvd.profiles.fx2.judging import Judge, Test
from fxsvd.profiles.fx2.lanczos import Run
from fxsvd.profiles.fx2.polish import polish
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.projected import Ritz
from fxsvd.profiles.fx2.schedule import Schedule, capacity_for, kept_at_restart
from fxsvd.profiles.fx2.steering import Steering, is_crowded
from fxsvd.profiles.fx2.tolerance import Estimate
from fxsvd.solvers.direct.cholesky import MAX_ORDER
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors

# Cycle c allows 2^min(c, LAST_DOUBLING)·CYCLE_PRODUCTS·(k + 8) products with G.
CYCLE_PRODUCTS, LAST_DOUBLING = 4, 8
# A run is tested at once if its last image left this many bits less than its largest.
COLLAPSE_BITS = 18
# A hunt follows more pairs than it needs, so that new copies on their way are among them.
HUNTED_PAIRS = 2 * PANEL_LANES


class Search:
    """Locks the leading pairs of a problem, as many as its contract asks for."""

    def __init__(self, problem: Problem, iters: int, start: StartVectors, watcher: Watcher) -> None:
        self._problem, self._locked, self._work = problem, problem.locked, problem.work
        self._k, self._n, self._iters = problem.contract.k, problem.locked.n, iters
        self._start, self._watcher = start, watcher
        self._judge, self._steering = Judge(problem), Steering(problem)
        self.cycle = min(iters, 1)
        self._products_left = self._products_in(self.cycle)
        # The work done since the search began, or last spanned the whole space.
        self._spent = 0

    def find(self) -> bool:
        """Lock at least k pairs. Returns whether they converged."""
        if converged := self._lock_all():
            polish(self._problem)
        return converged

    def _lock_all(self) -> bool:
        plan, first, converged = self._problem.first_plan, None, True
        while True:
            if self._is_whole_cheaper:
                self._problem.check_room_to_span(self._n - len(self._locked))
                plan, self._spent = Plan(plan.deflated, plan.fine, whole=True), 0
            run, test, better = self._follow(plan, first)
            verdict, first = test.verdict, None
            count = 0 if better and not better.hunting else verdict.converged
            if self._exhausted and count < verdict.wanted:
                count, converged, better = verdict.wanted, False, None
            if count:
                vectors, squares = run.vectors(test.ritz, count)
            else:
                # The next run takes its products in another way, and starts from what this found.
                first = run.blend(test.ritz, PANEL_LANES if better and better.hunting else None)
            saw_every_copy = (plan.whole and run.complete) or verdict.cluster is None
            del run  # Its basis is the largest thing in memory.
            residuals = [_residual_in_m(estimate) for estimate in test.estimates[:count]]
            is_refused = count > 0 and not self._problem.lock(vectors, squares, residuals, plan)
            if is_refused:  # pragma: no cover (no small case is known)
                plan = Plan(plan.deflated, plan.fine)
                continue
            settled = count == verdict.wanted and verdict.reaches_k and saw_every_copy
            if settled or len(self._locked) == self._n:
                return converged
            if self._exhausted and len(self._locked) >= self._k:
                return False
            usual = plan._replace(whole=False, narrow=False)
            plan = better or self._steering.plan_after_locking(usual, test, count)

    @property
    def _is_whole_cheaper(self) -> bool:
        """Whether the search has cost more than spanning the space would, which never stalls."""
        dimension = self._n - len(self._locked)
        could_widen = capacity_for(self._k, self._n, dimension) < dimension <= MAX_ORDER
        return could_widen and self._spent > self._work.whole(dimension, self._k)

    def _pairs_sought(self, plan: Plan) -> int:
        if plan.whole:
            return self._k
        if plan.hunting:
            return HUNTED_PAIRS
        # After a first run, copies of a locked value may yet displace as many as a panel holds.
        return max(self._k - len(self._locked), 0) + PANEL_LANES * bool(self._locked)

    def _follow(self, plan: Plan, first: Panel | None) -> tuple[Run, Test, Plan | None]:
        """Run until there is something to lock, or a plan that would serve better."""
        locked, dimension = self._locked, self._n - len(self._locked)
        pairs, operator = min(self._pairs_sought(plan), dimension), self._problem.operator(plan)
        capacity = padded(dimension) if plan.whole else capacity_for(pairs, self._n, dimension)
        width = NARROW_LANES if plan.narrow else PANEL_LANES
        run = Run(operator, self._n, locked.vectors, dimension, capacity, self._start, first, width)
        schedule = Schedule(self._work, pairs, operator.degree)
        while True:
            stopping = self._step_until_test(run, plan, pairs, width, schedule)
            restarting = run.full and not run.complete
            kept = kept_at_restart(pairs, capacity) if restarting else 0
            test = self._test(run, plan, pairs, kept)
            if plan.narrow and not stopping and is_crowded(test):
                return run, test, Plan()
            if stopping or test.is_ripe:
                return run, test, None
            if better := self._steering.plan_after_test(plan, test, pairs, run.order):
                return run, test, better
            if restarting:
                if self._is_whole_cheaper:
                    return run, test, Plan(plan.deflated, plan.fine)
                if better := self._steering.plan_for_restart(plan, test):
                    return run, test, better
                run.restart(test.ritz)
            schedule.after_test(run.steps, run.order, test.verdict)

    def _step_until_test(
        self, run: Run, plan: Plan, pairs: int, width: int, schedule: Schedule
    ) -> bool:
        """Take at least one step. Returns whether the run must end with the test that follows."""
        while True:
            run.step()
            self._count_products(width * run.operator.degree)
            self._spent += 0 if plan.whole else self._work.step(run.order, run.operator.degree)
            if run.complete or (self._exhausted and run.order >= pairs):
                return True
            collapsed = run.steps > 2 and run.coupling < run.top - COLLAPSE_BITS * BIT
            due = not plan.whole and (run.steps >= schedule.due or run.full or collapsed)
            if due and not run.almost_complete:
                return False

    def _test(self, run: Run, plan: Plan, pairs: int, kept: int) -> Test:
        """Test the run, count the work, and report the progress."""
        test, unrefined = self._judge.test(run, plan, pairs, kept)
        self._spent += 0 if plan.whole else self._work.test(run.order, pairs)
        if self._watcher is not None:
            met = min(len(self._locked) + test.verdict.met, self._k)
            self._watcher(Progress(self.cycle, met, self._k, run.order, lambda: _digest(unrefined)))
        return test

    def _products_in(self, cycle: int) -> int:
        return CYCLE_PRODUCTS * (self._k + PANEL_LANES) << min(cycle, LAST_DOUBLING)

    def _count_products(self, count: int) -> None:
        self._products_left -= count
        while self._products_left < 0 and self.cycle < self._iters:
            self.cycle += 1
            self._products_left += self._products_in(self.cycle)

    @property
    def _exhausted(self) -> bool:
        return self._products_left < 0


def _residual_in_m(estimate: Estimate) -> int:
    """A bound on ‖Mᵀu − σv‖. Where σ is too small to divide by, the pair is all error."""
    size = max(estimate.residual, estimate.noise)
    return size // max(estimate.sigma, math.isqrt(size), 1)


def _digest(ritz: Ritz) -> str:
    text = " ".join(map(str, [ritz.exponent, *ritz.values]))
    return hashlib.sha256(text.encode()).hexdigest()
