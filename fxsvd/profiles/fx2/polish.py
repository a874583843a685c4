"""Close values of a large σ, told apart in exact arithmetic (specs/fx2.md, section 6).

A run's noise mixes the vectors of close values, which moves each value by up to noise² / gap.
Beside a large σ₁ that is more than the contract allows.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.panel import NO_PLACES, combine
from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES, Floats, padded
from fxsvd.exact.products import exact_product
from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx2.lanczos import unit_panel
from fxsvd.profiles.fx2.locked import Locked
from fxsvd.profiles.fx2.orthonormal import UNIT_BITS
from fxsvd.profiles.fx2.problem import Problem
from fxsvd.profiles.fx2.products import PanelOperator
from fxsvd.solvers.direct.arithmetic import WORKING_BITS
from fxsvd.solvers.direct.symmetric import eigenpairs

# Values further than this below σ₁ come from later runs, whose noise is small enough.
DEEPEST_BITS = 12


def polish(problem: Problem) -> None:
    """Replace each group of close pairs by those that G has on the span of their vectors."""
    locked, contract = problem.locked, problem.contract
    allowed = contract.allowed(contract.floor(max(locked.sigmas)))
    for group in _groups(locked, allowed):
        places = np.array([locked.places[j] for j in group])
        vectors = locked.vectors[places // PANEL_LANES, :, places % PANEL_LANES].astype(np.int64)
        # With θ near every σ², xᵀGx − θ·xᵀx is small, and the vectors' overlaps hardly matter.
        theta = locked.sigmas[group[0]] ** 2
        rest = problem.projection(vectors) - (theta * dots(vectors, vectors) >> 2 * UNIT_BITS)
        # By Gershgorin's theorem, no σ² moves by more than a row has off the diagonal.
        sizes = np.abs(rest)
        if (sizes.sum(axis=1) - sizes.diagonal()).max() <= allowed * locked.sigmas[group[0]]:
            continue
        coarser = max(int(sizes.max()).bit_length() - WORKING_BITS, 0)
        values, turn, shift = eigenpairs((rest >> coarser).astype(np.int64))
        for basis in problem.bases:
            _turn(basis, places, turn[:, ::-1])
        # A vector that is turned may gather all the group's residuals.
        residual = math.isqrt(sum(locked.residuals[j] ** 2 for j in group))
        for j, value in zip(group, reversed(values.tolist()), strict=True):
            sigma = math.isqrt(theta + scaled(value, shift + coarser))
            locked.residuals[j] = residual + abs(sigma - locked.sigmas[j])
            locked.sigmas[j] = sigma


def _turn(basis: Floats, places: Ints, turn: Ints) -> None:
    """Multiply the vectors at these places by an orthogonal matrix, at working precision."""
    weights = np.zeros((len(basis) * PANEL_LANES, padded(len(places))), np.int64)
    weights[places, : len(places)] = turn >> WORKING_BITS - PANEL_BITS
    coefficients = weights.reshape(len(weights), -1, PANEL_LANES).transpose(1, 0, 2).copy()
    turned = aligned_empty(len(coefficients), *basis.shape[1:])
    combine(basis, coefficients, NO_PLACES, turned[:0], turned)
    for j, place in enumerate(places.tolist()):
        basis[place // PANEL_LANES, :, place % PANEL_LANES] = turned[
            j // PANEL_LANES, :, j % PANEL_LANES
        ]


def _groups(locked: Locked, allowed: int) -> Iterator[list[int]]:
    """The runs of triples, descending, in which each could have been mixed with the one before."""
    sigmas, residuals = locked.sigmas, locked.residuals
    ranking = locked.ranking()
    group = ranking[:1]
    for j in ranking[1:]:
        noise, gap = max(residuals[j], residuals[group[-1]]), sigmas[group[-1]] - sigmas[j]
        is_shallow = sigmas[j] > sigmas[ranking[0]] >> DEEPEST_BITS
        if is_shallow and noise * noise > allowed * max(gap, allowed):
            group.append(j)
            continue
        if len(group) > 1:
            yield group
        group = [j]
    if len(group) > 1:
        yield group


class Images(NamedTuple):
    """The vectors ints[j]·factors[j]·2^exponent."""

    ints: Ints
    factors: BigInts
    exponent: int


def fine_images(vectors: Ints, matrix: PanelOperator) -> Images:
    """The fine product with each unit vector in these rows."""
    images, exponents = [], []
    for first in range(0, len(vectors), PANEL_LANES):
        own = vectors[first : first + PANEL_LANES]
        panel = aligned_zeros(vectors.shape[1], PANEL_LANES)
        panel[:, : len(own)] = own.T
        image = matrix.times(unit_panel(panel), fine=True)
        images.append(image.ints[:, : len(own)].T.astype(np.int64))
        exponents += [image.exponent] * len(own)
    common = min(exponents)
    factors = np.array([1 << own - common for own in exponents], object)
    return Images(np.concatenate(images), factors, common)


def dots(rows: Ints, others: Ints) -> BigInts:
    return exact_product(rows, others.T).to_ints()


all_scaled = np.frompyfunc(scaled, 2, 1)
