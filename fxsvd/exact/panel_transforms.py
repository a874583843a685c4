"""Reflections and rotations of the rows of a small basis, as the reference back end runs them.

The basis's entries are below 2^REFLECTION_BITS in magnitude. v has an entry for each row, and is
zero before row `first`. Functions under `as_one_call` use these, and `native/panel_transforms.py`
holds the compiled forms.
"""

import numpy as np

from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES, REFLECTION_BITS, Floats, Scaling
from fxsvd.exact.reference_panels import as_floats, as_integers, rounded_terms, side_by_side
from fxsvd.exact.types import Ints


def row_sum(basis: Floats, first: int, v: Ints) -> Ints:
    """The sum of each row times its entry of v, with an entry for each vector of the basis."""
    rows = side_by_side(basis)[first:] if len(basis) else np.zeros((len(v) - first, 0), object)
    terms = rounded_terms(rows, v[first:, None].astype(object), Scaling(REFLECTION_BITS, 0))
    return as_floats(terms.sum(axis=0)).astype(np.int64)


def subtract_outer(basis: Floats, first: int, v: Ints, q: Ints, symmetric: bool) -> None:
    """Take v[i]·q[j] off entry i of vector j.

    With `symmetric` the basis is the last columns of a square matrix, for which q is zero before
    `first`, and it also loses the transpose of that product.
    """
    outer = rounded_terms(q.astype(object), v[:, None].astype(object), Scaling(REFLECTION_BITS, 0))
    if symmetric:
        square = outer[len(v) - len(q) :]
        square += square.T.copy()
    for p, panel in enumerate(basis):
        panel[:] = as_floats(as_integers(panel) - outer[:, p * PANEL_LANES : (p + 1) * PANEL_LANES])


def rotate(basis: Floats, rotations: Ints) -> None:
    """For each (p, q, c, s) in turn, replace rows x = p and y = q by c·x − s·y and s·x + c·y."""
    rows, scaling = as_integers(basis).transpose(1, 0, 2), Scaling(PANEL_BITS, 0)
    for p, q, cosine, sine in rotations.tolist():
        along, across = (
            rounded_terms(rows[[p, q]], cosine, scaling),
            rounded_terms(rows[[p, q]], sine, scaling),
        )
        rows[p], rows[q] = along[0] - across[1], across[0] + along[1]
    basis[:] = as_floats(rows.transpose(1, 0, 2))
