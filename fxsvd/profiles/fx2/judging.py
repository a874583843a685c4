"""Tests of a run: its Ritz pairs in terms of M, and their verdict (specs/fx2.md, section 4)."""

import math
from typing import NamedTuple

from fxsvd.exact.logarithm import whole_bits
from fxsvd.exact.panel_interface import PANEL_LANES
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx2.filter import (
    PLACES,
    RESOLVED,
    WHOLE,
    Polynomial,
)
from fxsvd.profiles.fx2.lanczos import Run
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.projected import Ritz
from fxsvd.profiles.fx2.tolerance import BASIS_NOISE_BITS, CLUSTER_BITS, Estimate, Verdict

# A test finds this many values past those that it wants, to see clusters and to place an edge.
FURTHER_VALUES = PANEL_LANES + 1
# Values that agree to this many bits count as copies of one.
COPY_BITS = 32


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


class Judge:
    """Tests the runs of one search. Once it has seen copies, every value gets a vector."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._has_copies = problem, False

    def test(self, run: Run, plan: Plan, pairs: int, kept: int) -> tuple[Test, Ritz]:
        """Judge the run's leading pairs. `kept` says how many vectors a restart will need.

        The pairs are also returned as they were before any refining, which is what a trace shows.
        """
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
        return test, ritz

    def _judged(self, run: Run, ritz: Ritz, plan: Plan, pairs: int) -> Test:
        sigmas, estimates = self._in_terms_of_m(run, ritz, plan.polynomial, pairs)
        locked = sorted(self._problem.locked.sigmas, reverse=True)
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
