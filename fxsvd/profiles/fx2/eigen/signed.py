"""Eigenvectors of a symmetric A, from its singular triples (specs/eigsh.md).

A singular vector can be any mixture of the eigenvectors for +σ and −σ. Then v + u is its part along
the first and v − u that along the second, and at least one of them is long.
"""

import numpy as np

from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.panel import NO_PLACES, Panel, combine, exact_squares, inner
from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES, Floats, Squares, padded
from fxsvd.exact.types import Ints
from fxsvd.profiles.fx2.lanczos import unit_panel
from fxsvd.profiles.fx2.leading import VECTOR_BITS, leading_eigenpairs
from fxsvd.profiles.fx2.orthonormal import Orthonormalizer, Projection
from fxsvd.profiles.fx2.products import PanelOperator
from fxsvd.profiles.fx2.projected import Projected
from fxsvd.profiles.fx2.triples import Triples
from fxsvd.solvers.start import StartVectors


def eigenvectors(
    triples: Triples, matrix: PanelOperator, start: StartVectors
) -> tuple[Floats, list[int]]:
    """As many eigenvectors as there are triples, as a basis, and their squares."""
    count, n = len(triples.locked), triples.locked.n
    parts, squares = _longer_parts(triples)
    basis, projected = aligned_empty(*parts.shape), Projected(count)
    # The parts of one sign are mixed with each other. Rayleigh-Ritz on their span undoes that.
    for index, part in enumerate(parts):
        lanes, covered = min(PANEL_LANES, count - projected.order), basis[: index + 1]
        Orthonormalizer(basis[:0], covered, lanes, n, start).run(Panel(part, 0, squares[index]))
        image = matrix.times(unit_panel(basis[index]), fine=False)
        places = np.full(PANEL_LANES, PANEL_BITS - image.bits)
        overlaps = inner(covered, image.ints[None], places)[0]
        projected.extend(image, Projection(overlaps, places), 0, lanes)
    ritz = projected.ritz(count, count, np.zeros((PANEL_LANES, PANEL_LANES), np.int64), 0)
    return basis, exact_squares(combine(basis, ritz.coefficients, NO_PLACES, basis[:0], basis))


def _longer_parts(triples: Triples) -> tuple[Floats, Squares]:
    """(V ± U)·y / 4 for each eigenvector y of VᵀU, with the sign of its value.

    Those are orthogonal, and none is shorter than √2/4, however the triples were mixed.
    """
    right, left, places = triples.locked.vectors, triples.left, np.array(triples.locked.places)
    count = len(places)
    overlaps = np.hstack(list(inner(right, left, NO_PLACES)))[np.ix_(places, places)]
    found = leading_eigenpairs(np.ascontiguousarray(overlaps + overlaps.T), count, count, count)
    signs = np.ones(padded(count), np.int64)
    signs[:count][found.values < 0] = -1
    weights: Ints = np.zeros((len(found.vectors), len(right) * PANEL_LANES, PANEL_LANES), np.int64)
    weights[:, places] = found.vectors[:, :count].astype(np.int64) << PANEL_BITS - 2 - VECTOR_BITS
    parts = aligned_empty(len(weights), *right.shape[1:])
    combine(right, weights, NO_PLACES, parts[:0], parts)
    return parts, combine(
        left, weights * signs.reshape(-1, 1, PANEL_LANES), NO_PLACES, parts, parts
    )
