"""A randomized test that a symmetric N has no eigenvalue at or above a level t.

It runs conjugate gradients on t·I − N from random probes. If N had such an eigenvalue, no step
could shorten a probe's part along its vector, so residuals that all become tiny show that it has
none (specs/verification.md, section 8).
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import narrow, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.verification.dyadic import Dyadic, by_columns, combine, peak
from fxsvd.verification.rational import ceil_root, floor_log2, power_of_two
from fxsvd.verification.sums import column_squares, squares_and_dots

Symmetric = Callable[[Ints, int], Dyadic]
"""Maps a block and an exponent s to N·block, with an error below 1.12·√k·2^s in each column."""

# Each run errs less than once in 2^104, so the six that one verdict may take err less than once
# in 2^100.
SECURITY_BITS = 104
LEVEL_BITS = 32
COEFFICIENT_BITS = 36
# Entries and coefficients stay below this, so that a sum of two of them fits an int64.
CEILING = 1 << 61


@dataclass(frozen=True)
class Plan:
    """Probes with entries of `probe_bits`, each of which is fooled once in 2^`security` at most."""

    security: int
    probe_bits: int

    @property
    def probes(self) -> int:
        return -(-SECURITY_BITS // self.security)

    def allowance(self, root: int) -> int:
        """The most that a residual's norm and the rounding errors behind it may add up to."""
        return (1 << (self.probe_bits - self.security)) // 5 - 2 * root

    def most_steps(self, root: int, width: Fraction) -> int:
        """About three times what exact arithmetic needs, if N stays `width` below the level."""
        return (self.security + root.bit_length() + 16) * ceil_root(math.ceil(1 / width))


# The cheapest comes first. The later ones leave more room for rounding errors and for growth.
PLANS = (Plan(26, 51), Plan(13, 46), Plan(4, 42))


@dataclass(frozen=True)
class Run:
    """How a run ended, and the directions in which N then seemed to reach the level."""

    outcome: Literal["passed", "failed", "too narrow"]
    directions: Ints


def draw_probes(seed: bytes, rows: int, plan: Plan) -> Ints:
    """Independent integers, uniform on [−2^(b−1), 2^(b−1)) for b = `plan.probe_bits`."""
    stream = hashlib.shake_256(b"fxsvd probes\0" + seed).digest(8 * rows * plan.probes)
    words = np.frombuffer(stream, "<i8").astype(np.int64).reshape(rows, plan.probes)
    return words >> (64 - plan.probe_bits)


def stays_below(
    symmetric: Symmetric, order: int, level: Fraction, width: Fraction, seed: bytes
) -> Run:
    """The test, by the first plan whose integers are wide enough for it."""
    for plan in PLANS:
        run = _descend(symmetric, draw_probes(seed, order, plan), level, width, plan)
        if run.outcome != "too narrow":
            break
    return run


def _descend(
    symmetric: Symmetric, probes: Ints, level: Fraction, width: Fraction, plan: Plan
) -> Run:
    root = ceil_root(len(probes))
    allowance = plan.allowance(root)
    residuals = directions = probes
    squares = _integers(column_squares(Dyadic.of(probes)))
    errors = np.zeros(plan.probes, object)
    for _ in range(plan.most_steps(root, width)):
        images = _shortfall(symmetric, directions, level)
        curvatures = _integers(squares_and_dots(Dyadic.of(images), directions)[1])
        if peak(images) >= CEILING or (curvatures <= 0).any():
            return Run("failed" if (curvatures <= 0).any() else "too narrow", directions)
        lengths = (squares << COEFFICIENT_BITS) // curvatures
        # An image is off by less than 3·root in norm, and rounding the residual adds `root`.
        errors += root * ((3 * lengths >> COEFFICIENT_BITS) + 2)
        shorter = _plus_multiples(residuals, -lengths, images)
        if shorter is None or (errors >= allowance).any():
            return Run("too narrow", directions)
        before, squares = squares, _integers(column_squares(Dyadic.of(shorter)))
        turned = _plus_multiples(shorter, (squares << COEFFICIENT_BITS) // before, directions)
        if turned is None:
            return Run("too narrow", directions)
        going = squares > (allowance - errors) ** 2
        if not going.any():
            return Run("passed", turned)
        residuals, directions = shorter.T[going].T, turned.T[going].T
        squares, errors = squares[going], errors[going]
    return Run("failed", directions)


def _integers(values: list[Fraction]) -> np.ndarray:
    return np.array([int(value) for value in values], object)


def _shortfall(symmetric: Symmetric, block: Ints, level: Fraction) -> Ints:
    """⌊(t·I − N)·block / 2^s⌋, where t is `level` rounded down and t/2^s lies in [1/2, 1)."""
    exponent = floor_log2(level) + 1
    height = math.floor(level / power_of_two(exponent - LEVEL_BITS))
    own = Dyadic.of(block, LEVEL_BITS - exponent)
    return combine([(height, own), (-1, symmetric(block, exponent))]).floor(exponent)


def _plus_multiples(block: Ints, coefficients: np.ndarray, other: Ints) -> Ints | None:
    """block + ⌊other·diag(coefficients) / 2^COEFFICIENT_BITS⌋, or None if that might not fit."""
    largest = int(np.abs(coefficients).max())
    if max(largest, peak(block) + (largest * peak(other) >> COEFFICIENT_BITS)) >= CEILING:
        return None
    out = by_columns(block).copy()
    _add_multiples(out, coefficients.astype(np.int64), by_columns(other))
    return out.T


@kernel
def _add_multiples(out: Cells, coefficients: Cells, other: Cells) -> None:
    for j in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[j, i] += narrow(wide_product(coefficients[j], other[j, i]) >> COEFFICIENT_BITS)
