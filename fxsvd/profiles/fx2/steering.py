"""How the next run takes its products, and when a run gives way to it (specs/fx2.md, 6 to 8)."""

from fxsvd.exact.panel_interface import PANEL_LANES
from fxsvd.profiles.fx2.filter import (
    LEAST_DEGREE,
    MOST_DEGREE,
    Polynomial,
    is_apart,
    least_polynomial,
    mild_polynomial,
)
from fxsvd.profiles.fx2.judging import Test
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.schedule import LEAST_CAPACITY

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
# A run of more pairs than this hunts as soon as it can, and not only once it is ripe.
EARLY_HUNT_PAIRS = 2 * PANEL_LANES


class Steering:
    """Chooses the plans of one search. They set its speed; `tolerance` makes its result right."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._locked, self._work = problem, problem.locked, problem.work
        self._most_degree = MOST_DEGREE

    def plan_after_test(self, plan: Plan, test: Test, pairs: int, order: int) -> Plan | None:
        """A plan that is worth leaving an unripe run for at once."""
        # The other copies of a value may displace most of what this run is working on.
        copies, early = test.copies, not plan.hunting and pairs > EARLY_HUNT_PAIRS
        if early and copies is not None and test.verdict.converged >= copies:
            hunt = self._hunt(plan, test, copies)
            if hunt.hunting:
                return hunt
        polynomial = self._early_polynomial(plan, test, order)
        return plan._replace(polynomial=polynomial) if polynomial else None

    def plan_for_restart(self, plan: Plan, test: Test) -> Plan | None:
        """A plan whose filter is worth starting again for, in place of a restart."""
        found = self._polynomial(*levels) if (levels := self._levels(plan, test)) else None
        degree = plan.polynomial.degree if plan.polynomial else 1
        if found and found.degree >= LEAST_DEGREE * degree:
            return plan._replace(polynomial=found, hunting=False)
        return None

    def plan_after_locking(self, plan: Plan, test: Test, count: int) -> Plan:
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
        largest = max([top, *self._locked.sigmas])
        return plan.deflated or (self._problem.can_deflate and largest > 2 * sought)

    def _hunt(self, plan: Plan, test: Test, cluster: int) -> Plan:
        """The plan that looks for more copies of a cluster's value."""
        sought = test.sigmas[cluster]
        plan = Plan(self._must_deflate(plan, sought, test.sigmas[0]), plan.fine)
        # Lanczos soon disposes of the next few values, so the edge goes below them.
        lower = [sigma for sigma in test.sigmas if is_apart(sigma, sought, HUNT_EDGE_BITS)]
        top = sought if plan.deflated else max([test.sigmas[0], *self._locked.sigmas])
        polynomial = self._polynomial(top, sought, lower[:HUNT_DEPTH][-1]) if lower else None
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


def is_crowded(test: Test) -> bool:
    """Whether the top value may be one of a cluster, which it takes a whole panel to resolve."""
    first, second = test.sigmas[:2]
    return first - second < first >> NARROW_GAP_BITS
