"""The operator as the Lanczos basis sees it, and its leading eigenpairs (specs/fx2.md, 4)."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel import Panel
from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES
from fxsvd.exact.products import exact_product
from fxsvd.exact.scalar import round_shift, wide, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx2.leading import VECTOR_BITS, leading_eigenpairs
from fxsvd.profiles.fx2.orthonormal import Projection
from fxsvd.solvers.direct.arithmetic import WORKING_BITS, rescale, root
from fxsvd.solvers.direct.svd import leading_triples

# Every image is shorter than 2^this in the matrix's units, so its eigenvalues fit an int64.
IMAGE_BITS = 56


class Ritz(NamedTuple):
    """The leading Ritz pairs, descending. There may be more values than vectors."""

    values: list[int]
    """In multiples of 2^exponent."""
    exponent: int
    residuals: list[int]
    """For each vector, ‖G·x − θ·x‖ in the same units."""
    noise: int
    """About how much of a residual the small problem's own roundings may hide."""
    coefficients: Ints
    """What `combine` takes to make the vectors from the basis."""
    outside: Ints
    """Column j is vector j's residual along the next panel, in multiples of 2^outside_exponent."""
    outside_exponent: int

    def refined(self, group: range) -> "Ritz":
        """With the group's vectors turned so that the first have the least residuals at its top.

        Roundings grow into new copies of a repeated value, and on their way they mix with the old
        ones. Every Ritz vector of the group then has a residual, though some combinations do not.
        Those are the last right singular vectors of the residuals and the distances from the top.
        """
        top, own = self.values[group[0]], slice(group.start, group.stop)
        distances = np.diag([top - value for value in self.values[own]])
        outside = np.frompyfunc(scaled, 2, 1)(
            self.outside[:, own], self.outside_exponent - self.exponent
        )
        stacked = np.vstack([distances, outside]).astype(np.int64)
        _, sizes, right, shift = leading_triples(stacked, len(group), want_left=False)
        panels, order, _ = self.coefficients.shape
        columns = self.coefficients.transpose(1, 0, 2).reshape(order, -1).copy()
        columns[:, own] = exact_product(columns[:, own], right[:, ::-1]).to_ints() >> WORKING_BITS
        values, residuals = list(self.values), list(self.residuals)
        residuals[own] = [scaled(size, shift) for size in sizes[::-1].tolist()]
        # A vector's value is no further from the top than its residual there.
        values[own] = [
            max(top - size, value) for size, value in zip(residuals[own], values[own], strict=True)
        ]
        coefficients = np.ascontiguousarray(columns.reshape(order, panels, -1).transpose(1, 0, 2))
        return self._replace(values=values, residuals=residuals, coefficients=coefficients)


class Projected:
    """The symmetric matrix QᵀGQ, as integers times 2^exponent."""

    def __init__(self, capacity: int) -> None:
        self.entries = np.zeros((capacity, capacity), np.int64)
        self.order = 0
        self.exponent: int | None = None

    def extend(self, image: Panel, projection: Projection, first: int, lanes: int) -> None:
        """Add the columns of the newest panel, from its image's overlaps with rows `first` on."""
        needed = image.exponent + image.bits - IMAGE_BITS
        if self.exponent is None or needed > self.exponent:
            coarser = 0 if self.exponent is None else min(needed - self.exponent, 63)
            self.entries[: self.order, : self.order] >>= coarser
            self.exponent = needed
        down = self.exponent - image.exponent - 1
        _add_columns(self.entries, *projection, min(down, 128), first, self.order, lanes)
        self.order += lanes

    def ritz(self, values: int, vectors: int, coupling: Ints, coupling_exponent: int) -> Ritz:
        """`coupling`·2^coupling_exponent is what the last panel's image has outside the basis."""
        assert self.exponent is not None
        values, vectors = min(values, self.order), min(vectors, self.order)
        found = leading_eigenpairs(self.entries, self.order, values, vectors)
        residuals = np.zeros(vectors, np.int64)
        outside = np.zeros((PANEL_LANES, vectors), np.int64)
        _residuals(found.vectors, self.order, coupling, outside, residuals)
        exponent = self.exponent + found.shift
        sizes = [scaled(residual, coupling_exponent - exponent) for residual in residuals.tolist()]
        coefficients = found.vectors.astype(np.int64) << PANEL_BITS - VECTOR_BITS
        return Ritz(
            found.values.tolist(),
            exponent,
            sizes,
            found.noise,
            coefficients,
            outside,
            coupling_exponent,
        )

    def least(self, order: int) -> tuple[int, int]:
        """The least eigenvalue of the leading corner of this order, and its exponent."""
        assert self.exponent is not None
        found = leading_eigenpairs(-self.entries[:order, :order], order, 1, 1)
        return -int(found.values[0]), self.exponent + found.shift

    def restart(self, ritz: Ritz) -> None:
        """The basis is now the Ritz vectors."""
        self.order, coarser = len(ritz.residuals), WORKING_BITS - IMAGE_BITS
        self.entries.fill(0)
        places = np.arange(self.order)
        self.entries[places, places] = np.array(ritz.values[: self.order]) >> coarser
        self.exponent = ritz.exponent + coarser


@kernel
def _add_columns(
    entries: Cells, overlaps: Cells, places: Cells, down: int, first: int, order: int, lanes: int
) -> None:
    for lane in range(lanes):
        column = order + lane
        for row in range(first, column + 1):
            entry = rescale(overlaps[row - first, lane], down + places[lane])
            entries[row, column] = entries[column, row] = entry


@kernel
def _residuals(
    vectors: Cells, order: int, coupling: Cells, outside: Cells, residuals: Cells
) -> None:
    """A Ritz vector's residual is the coupling times its coefficients on the last panel."""
    last = vectors.shape[1] - PANEL_LANES
    for j in range(len(residuals)):
        own, square = vectors[j // PANEL_LANES, last:, j % PANEL_LANES], wide(0)
        for i in range(order - last):
            total = wide(0)
            for p in range(i, order - last):
                total += wide_product(coupling[i, p], int(own[p]))
            outside[i, j] = entry = round_shift(total, VECTOR_BITS)
            square += wide_product(entry, entry)
        residuals[j] = root(square)
