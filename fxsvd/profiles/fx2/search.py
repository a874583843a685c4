"""Runs of Lanczos, each on the complement of what the earlier ones locked (specs/fx2.md)."""

import hashlib
import math
from typing import NamedTuple

from fxsvd.exact.logarithm import BIT, whole_bits
from fxsvd.exact.panel import Panel
from fxsvd.exact.panel_interface import NARROW_LANES, PANEL_LANES, padded
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx2.filter import (
    LEAST_DEGREE,
    MOST_DEGREE,
    PLACES,
    RESOLVED,
    WHOLE,
    Polynomial,
    is_apart,
    least_polynomial,
    mild_polynomial,
)
from fxsvd.profiles.fx2.lanczos import Run
from fxsvd.profiles.fx2.polish import polish
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.projected import Ritz
from fxsvd.profiles.fx2.schedule import (
    LEAST_CAPACITY,
    Schedule,
    capacity_for,
    kept_at_restart,
)
from fxsvd.profiles.fx2.tolerance import BASIS_NOISE_BITS, CLUSTER_BITS, Estimate, Verdict
from fxsvd.solvers.direct.cholesky import MAX_ORDER
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors

# A test finds this many values past those that it wants, to see clusters and to place an edge.
FURTHER_VALUES = PANEL_LANES + 1
# Cycle c allows 2^min(c, LAST_DOUBLING)·CYCLE_PRODUCTS·(k + 8) products with G.
CYCLE_PRODUCTS, LAST_DOUBLING = 4, 8
# A run is tested at once if its last image left this many bits less than its largest.
COLLAPSE_BITS = 18
# Values that agree to this many bits count as copies of one.
COPY_BITS = 32
# A hunt follows more pairs than it needs, so that new copies on their way are among them.
HUNTED_PAIRS = 2 * PANEL_LANES
# A hunt for copies puts its edge at this many values below them.
HUNT_DEPTH = 2 * PANEL_LANES
# An edge lies at least 2^-bits below the last wanted value, which bounds the filter's degree.
EDGE_BITS, HUNT_EDGE_BITS = 20, 12
# An early filter waits until every residual is this many bits below its value. Its products may
# cost so many times the rest of a step.
PLACING_BITS, EARLY_COST = 4, 4
# A narrow run goes on only while its second value is this many bits below its first.
NARROW_GAP_BITS = 12
# The next run takes fine products if plain ones could not lock values this many bits below its top.
LEAST_SPREAD_BITS = 4


class Test(NamedTuple):
    ritz: Ritz
    estimates: list[Estimate]
    sigmas: list[int]
    """Those of the estimates, and some further ones."""
    verdict: Verdict

    @property
    def copies(self) -> int | None:
        """Where the verdict's cluster starts, if its values are too close for a run to part."""
        if (first := self.verdict.cluster) is None:
            return None
        return first if _are_copies(self.sigmas, first) else None

    @property
    def is_ripe(self) -> bool:
        """Whether the run has given all that it can, or a panel of copies that calls for a hunt."""
        converged, copies = self.verdict.converged, self.copies
        enough_copies = copies is not None and converged >= copies + PANEL_LANES
        return converged == self.verdict.lockable or enough_copies


class Search:
    """Locks the leading pairs of a problem, as many as its contract asks for."""

    def __init__(self, problem: Problem, iters: int, start: StartVectors, watcher: Watcher) -> None:
        self._problem, self._locked, self._work = problem, problem.locked, problem.work
        self._k, self._n, self._iters = problem.contract.k, problem.locked.n, iters
        self._start, self._watcher = start, watcher
        self._most_degree, self._has_copies = MOST_DEGREE, False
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
            residuals = [self._residual_in_m(estimate) for estimate in test.estimates[:count]]
            if count and not self._problem.lock(
                vectors, squares, residuals, plan
            ):  # pragma: no cover
                plan = Plan(plan.deflated, plan.fine)
                continue
            settled = count == verdict.wanted and verdict.reaches_k and saw_every_copy
            if settled or len(self._locked) == self._n:
                return converged
            if self._exhausted and len(self._locked) >= self._k:
                return False
            plan = better or self._next_plan(plan._replace(whole=False, narrow=False), test, count)

    @property
    def _is_whole_cheaper(self) -> bool:
        """Whether the search has cost more than spanning the space would, which never stalls."""
        dimension = self._n - len(self._locked)
        could_widen = capacity_for(self._k, self._n, dimension) < dimension <= MAX_ORDER
        return could_widen and self._spent > self._work.whole(dimension, self._k)

    def _follow(self, plan: Plan, first: Panel | None) -> tuple[Run, Test, Plan | None]:
        """Run until there is something to lock, or a plan that would serve better."""
        locked, dimension = self._locked, self._n - len(self._locked)
        # After a first run, copies of a locked value may yet displace as many as a panel holds.
        pairs = max(self._k - len(locked), 0) + PANEL_LANES * bool(locked)
        pairs = min(self._k if plan.whole else HUNTED_PAIRS if plan.hunting else pairs, dimension)
        operator = self._problem.operator(plan)
        capacity = padded(dimension) if plan.whole else capacity_for(pairs, self._n, dimension)
        width = NARROW_LANES if plan.narrow else PANEL_LANES
        run = Run(operator, self._n, locked.vectors, dimension, capacity, self._start, first, width)
        schedule = Schedule(self._work, pairs, operator.degree)
        while True:
            run.step()
            self._count_products(width * operator.degree)
            self._spent += 0 if plan.whole else self._work.step(run.order, operator.degree)
            stopping = run.complete or (self._exhausted and run.order >= pairs)
            collapsed = run.steps > 2 and run.coupling < run.top - COLLAPSE_BITS * BIT
            due = not plan.whole and (run.steps >= schedule.due or run.full or collapsed)
            if not stopping and (run.almost_complete or not due):
                continue
            restarting = run.full and not run.complete
            test = self._test(
                run, plan, pairs, kept_at_restart(pairs, capacity) if restarting else 0
            )
            self._spent += 0 if plan.whole else self._work.test(run.order, pairs)
            # Telling a cluster from its top takes a whole panel.
            is_crowded = (
                plan.narrow and test.sigmas[0] - test.sigmas[1] < test.sigmas[0] >> NARROW_GAP_BITS
            )
            if is_crowded and not stopping:
                return run, test, Plan()
            if stopping or test.is_ripe:
                return run, test, None
            # The other copies of a value may displace most of what this run is working on.
            copies, early = test.copies, not plan.hunting and pairs > 2 * PANEL_LANES
            if early and copies is not None and test.verdict.converged >= copies:
                hunt = self._hunt(plan, test, copies)
                if hunt.hunting:
                    return run, test, hunt
            if polynomial := self._early_polynomial(plan, test, run.order):
                return run, test, plan._replace(polynomial=polynomial)
            if restarting:
                if self._is_whole_cheaper:
                    return run, test, Plan(plan.deflated, plan.fine)
                if polynomial := self._better_polynomial(plan, test):
                    return run, test, plan._replace(polynomial=polynomial, hunting=False)
                run.restart(test.ritz)
            schedule.after_test(run.steps, run.order, test.verdict)

    def _test(self, run: Run, plan: Plan, pairs: int, kept: int) -> Test:
        """Judge the run's leading pairs. `kept` says how many vectors a restart will need."""
        values = max(pairs + FURTHER_VALUES, kept)
        ritz = run.ritz(values, values if self._has_copies else max(pairs, kept))
        if plan.polynomial is None:
            self._problem.observe(run, ritz)
        test = self._judged(run, ritz, plan, pairs)
        # A value that has more copies than a panel has lanes spoils its own Ritz vectors.
        group = _copies_among(test.sigmas[: len(ritz.residuals)], test.verdict.converged)
        self._has_copies |= bool(group)
        if len(group) > PANEL_LANES and group[0] <= test.verdict.converged < test.verdict.lockable:
            refined = self._judged(run, ritz.refined(group), plan, pairs)
            test = refined if refined.is_ripe else test
        if self._watcher is not None:
            met = min(len(self._locked) + test.verdict.met, self._k)
            self._watcher(Progress(self.cycle, met, self._k, run.order, lambda: _digest(ritz)))
        return test

    def _judged(self, run: Run, ritz: Ritz, plan: Plan, pairs: int) -> Test:
        sigmas, estimates = self._in_terms_of_m(run, ritz, plan.polynomial, pairs)
        locked = sorted(self._locked.sigmas, reverse=True)
        verdict = self._problem.contract.judge(
            estimates, sigmas[len(estimates) :], locked, plan.fine
        )
        return Test(ritz, estimates, sigmas, verdict)

    def _in_terms_of_m(
        self, run: Run, ritz: Ritz, polynomial: Polynomial | None, pairs: int
    ) -> tuple[list[int], list[Estimate]]:
        """Every σ, and the estimates of the first `pairs`."""
        unit = 2 * self._problem.contract.exponent if polynomial is None else -PLACES
        lift = self._problem.lift if polynomial is None else 0
        values = [max(scaled(value, ritz.exponent - unit) + lift, 0) for value in ritz.values]
        residuals = [scaled(size, ritz.exponent - unit) for size in ritz.residuals[:pairs]]
        own = max(values[0], abs(lift)) * self._problem.contract.rounding >> BASIS_NOISE_BITS
        noise = max(
            own,
            scaled(ritz.noise, ritz.exponent - unit),
            scaled(1, whole_bits(run.operator.noise) - unit),
            1,
        )
        if polynomial is None:
            sigmas = [math.isqrt(value) for value in values]
            return sigmas, [Estimate(s, r, noise) for s, r in zip(sigmas, residuals, strict=False)]
        thetas = [
            polynomial.preimage(value, 2 * self._problem.contract.exponent) for value in values
        ]
        sigmas, estimates = [math.isqrt(theta) for theta in thetas], []
        for sigma, theta, value, residual in zip(sigmas, thetas, values, residuals, strict=False):
            # The polynomial is convex above the edge and at most 1 below it, so an error's
            # residual in G is at most θ / (p − 1) times its residual here.
            lead = max(value - WHOLE, WHOLE)
            resolved = value >= RESOLVED
            estimates.append(
                Estimate(sigma, residual * theta // lead, (noise * theta // lead + 1) * resolved)
            )
        return sigmas, estimates

    def _residual_in_m(self, estimate: Estimate) -> int:
        """A bound on ‖Mᵀu − σv‖. Where σ is too small to divide by, the pair is all error."""
        size = max(estimate.residual, estimate.noise)
        return size // max(estimate.sigma, math.isqrt(size), 1)

    def _next_plan(self, plan: Plan, test: Test, count: int) -> Plan:
        """How to go on after a run has locked `count` pairs."""
        if count == 0:
            if plan.polynomial is None:
                return plan._replace(fine=True, hunting=False)
            # Unless a hunt has found nothing above its edge, the filter was too sharp.
            if not plan.hunting or test.estimates[0].noise:
                self._most_degree = plan.polynomial.degree // LEAST_DEGREE
            return Plan(plan.deflated, plan.fine)
        if (copies := test.copies) is not None and copies < count:
            return plan if plan.hunting else self._hunt(plan, test, copies)
        if plan.hunting:
            return Plan(plan.deflated, plan.fine)
        sought = test.sigmas[count] if count < len(test.sigmas) else 0
        # A product's noise goes as the length of its image.
        noise = test.estimates[0].noise * sought // max(test.sigmas[0], 1)
        floor = self._problem.contract.floor(max(self._locked.sigmas))
        coarse = noise > self._problem.contract.residual_limit(sought >> LEAST_SPREAD_BITS, floor)
        return Plan(self._must_deflate(plan, sought), plan.fine or (plan.deflated and coarse))

    def _must_deflate(self, plan: Plan, sought: int, top: int = 0) -> bool:
        largest = max(top, *self._locked.sigmas, 0)
        return plan.deflated or (self._problem.can_deflate and largest > 2 * sought)

    def _hunt(self, plan: Plan, test: Test, cluster: int) -> Plan:
        """The plan that looks for more copies of a cluster's value."""
        sought = test.sigmas[cluster]
        plan = Plan(self._must_deflate(plan, sought, test.sigmas[0]), plan.fine)
        # Lanczos soon disposes of the next few values, so the edge goes below them.
        lower = [sigma for sigma in test.sigmas if is_apart(sigma, sought, HUNT_EDGE_BITS)][
            :HUNT_DEPTH
        ]
        top = sought if plan.deflated else max([test.sigmas[0], *self._locked.sigmas])
        polynomial = self._polynomial(top, sought, lower[-1]) if lower else None
        return plan._replace(polynomial=polynomial, hunting=polynomial is not None)

    def _levels(self, plan: Plan, test: Test) -> tuple[int, int, int] | None:
        """The top, the last sought value and the edge of a filter, if much is left to gain."""
        last = test.sigmas[test.verdict.lockable - 1]
        beyond = test.sigmas[test.verdict.lockable + PANEL_LANES - 1 :]
        lower = [sigma for sigma in beyond if is_apart(sigma, last, EDGE_BITS)]
        if not lower or 2 * test.verdict.excess < test.verdict.needed:
            return None
        return (
            max([test.sigmas[0], *([] if plan.deflated else self._locked.sigmas)]),
            last,
            lower[0],
        )

    def _better_polynomial(self, plan: Plan, test: Test) -> Polynomial | None:
        """A filter that is worth starting again for, in place of a restart."""
        found = self._polynomial(*levels) if (levels := self._levels(plan, test)) else None
        degree = plan.polynomial.degree if plan.polynomial else 1
        return found if found and found.degree >= LEAST_DEGREE * degree else None

    def _early_polynomial(self, plan: Plan, test: Test, order: int) -> Polynomial | None:
        """A mild filter, as soon as the values are known well enough to place it."""
        is_placed = test.verdict.needed - test.verdict.excess >= PLACING_BITS
        may_start = self._problem.filters_early and is_placed and plan.polynomial is None
        if not may_start or (levels := self._levels(plan, test)) is None:
            return None
        affordable = EARLY_COST * self._work.orthogonalizing(order) // self._work.product
        top, last, edge = (level * level for level in levels)
        exponent = 2 * self._problem.contract.exponent
        return mild_polynomial(top, last, edge, exponent, min(affordable, self._most_degree))

    def _polynomial(self, top: int, last: int, edge: int) -> Polynomial | None:
        if self._work.product > self._work.orthogonalizing(LEAST_CAPACITY):
            return None
        exponent = 2 * self._problem.contract.exponent
        return least_polynomial(top * top, last * last, edge * edge, exponent, self._most_degree)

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


def _are_copies(sigmas: list[int], first: int) -> bool:
    """Whether a panel of values, from this one on, are too close for a run to tell apart."""
    end = first + PANEL_LANES - 1
    return end < len(sigmas) and 0 <= sigmas[first] - sigmas[end] < sigmas[first] >> COPY_BITS


def _copies_among(sigmas: list[int], limit: int) -> range:
    """The cluster of the last copies that start by `limit`, or an empty range."""
    firsts = [j for j in range(min(limit + 1, len(sigmas))) if _are_copies(sigmas, j)]
    if not firsts:
        return range(0)
    near = sigmas[firsts[-1]] >> CLUSTER_BITS
    first = next(j for j in firsts if sigmas[j] - sigmas[firsts[-1]] <= near)
    return range(first, sum(sigma >= sigmas[first] - near for sigma in sigmas))


def _digest(ritz: Ritz) -> str:
    text = " ".join(map(str, [ritz.exponent, *ritz.values]))
    return hashlib.sha256(text.encode()).hexdigest()
