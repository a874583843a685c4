"""The leading singular triples of M, as eigenpairs of G = MᵀM (specs/fx2.md, sections 1 and 6)."""

import math

import numpy as np

from fxsvd.exact.panel import Panel, exact_squares
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, padded
from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.weights import scaled
from fxsvd.operators.base import Operator
from fxsvd.profiles.fx2.filter import Filtered
from fxsvd.profiles.fx2.gram import Products
from fxsvd.profiles.fx2.lanczos import Symmetric, unit_panel
from fxsvd.profiles.fx2.locked import Locked, with_room
from fxsvd.profiles.fx2.orthonormal import UNIT_BITS, Orthonormalizer, Projection
from fxsvd.profiles.fx2.polish import all_scaled, dots, fine_images
from fxsvd.profiles.fx2.problem import Plan, Problem
from fxsvd.profiles.fx2.schedule import Work, capacity_for
from fxsvd.profiles.fx2.tolerance import Contract
from fxsvd.solvers.start import StartVectors

# One value needs no copies, and four keyed start vectors are still too many to hide it from. On a
# smaller matrix the extra steps cost more than narrow products save, and a larger one waits for
# memory either way.
LEAST_NARROW_ENTRIES, MOST_NARROW_ENTRIES = 1 << 18, 1 << 24


class Triples(Problem):
    """For a matrix that is no wider than it is tall. `locked` has the right vectors."""

    can_deflate, filters_early = True, False

    def __init__(self, matrix: Operator, k: int, start: StartVectors) -> None:
        self.matrix, (self._m, n), self._start = matrix, matrix.shape, start
        self.contract, self._products = Contract.of(matrix, k), Products(matrix, k)
        formed = self._products.forms_gram
        self.work = (
            Work.of((n, n), n * n, 2) if formed else Work.of(matrix.shape, matrix.nonzeros, 2)
        )
        self.first_plan = Plan(narrow=k == 1 and not formed and _suits_narrow_run(matrix))
        self.locked = Locked(n)
        self.left: Floats = np.empty((0, padded(self._m), PANEL_LANES))
        """The left vectors, at the same places as the right ones."""

    @property
    def bases(self) -> list[Floats]:
        return [self.locked.vectors, self.left]

    def operator(self, plan: Plan) -> Symmetric:
        gram = self._products.gram(self.left if plan.deflated else self.left[:0], plan.fine)
        return gram if plan.polynomial is None else Filtered(gram, plan.polynomial)

    def lock(self, vectors: Floats, squares: list[int], residuals: list[int], plan: Plan) -> bool:
        """The vectors' images give the left vectors and the values."""
        done, self.left = len(self.left), with_room(self.left, len(vectors))
        new_squares: list[int] = []
        for index, panel in enumerate(vectors):
            lanes = min(PANEL_LANES, len(residuals) - len(new_squares))
            image = self._products.forward.times(unit_panel(panel), fine=True)
            new_squares += self._add_left(image, lanes, done + index)
        sigmas = [
            math.isqrt(scaled(new, 2 * UNIT_BITS) // square)
            for new, square in zip(new_squares, squares, strict=False)
        ]
        self.locked.add(vectors, sigmas, residuals)
        return True

    def projection(self, vectors: Ints) -> BigInts:
        images, factors, exponent = fine_images(vectors, self._products.forward)
        products = dots(images, images) * np.outer(factors, factors)
        return np.asarray(all_scaled(products, 2 * (exponent - self.contract.exponent)))

    def _add_left(self, image: Panel, lanes: int, index: int) -> list[int]:
        """Orthonormalize an image. Returns the square of what was new in each lane, in units."""
        whole, basis = exact_squares(image.squares), self.left[: index + 1]
        found = Orthonormalizer(basis[:0], basis, lanes, self._m, self._start)
        place = image.exponent - self.contract.exponent
        overlaps = _overlap_squares(found.run(image), place)[:lanes]
        triangle, up = found.triangle.T.tolist(), 2 * (found.exponent - self.contract.exponent)
        squares = []
        for lane, old in enumerate(overlaps):
            total = scaled(whole[lane], 2 * place)
            old += scaled(sum(entry * entry for entry in triangle[lane][:lane]), up)
            # The exact square is better than the triangle's diagonal, unless most of it goes.
            squares.append(
                total - old if 4 * old <= total else scaled(triangle[lane][lane] ** 2, up)
            )
        return squares


def _suits_narrow_run(matrix: Operator) -> bool:
    (m, n), nonzeros = matrix.shape, matrix.nonzeros
    is_cached = LEAST_NARROW_ENTRIES <= nonzeros <= MOST_NARROW_ENTRIES
    # Lanes of zeros count in the order, so the basis must never seem to span the space.
    is_open = capacity_for(1, n, n) < n
    return matrix.entries is not None and 4 * nonzeros >= m * n and is_cached and is_open


def _overlap_squares(projection: Projection, exponent: int) -> list[int]:
    """Each lane's sum of squared overlaps, for integers that stood for 2^exponent."""
    return [
        scaled(sum(overlap * overlap for overlap in lane), 2 * (exponent + 1 - place))
        for lane, place in zip(
            projection.overlaps.T.tolist(), projection.places.tolist(), strict=True
        )
    ]
