"""What a back end offers for panels: products that round each term (specs/panels.md).

A panel is PANEL_LANES vectors side by side, as an array [entry, lane]. Its length is padded with
zeros to a multiple of PANEL_LANES, and so are both sides of a matrix. A *basis* is several panels
in one array [panel, entry, lane].
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.types import Ints

Result = TypeVar("Result")

PANEL_LANES = 8
"""A row of a panel is one cache line."""

NARROW_LANES = PANEL_LANES // 2
"""A dense product takes less time if only this many lanes, the first, are not zero."""

PANEL_BITS = 51
"""No integer of a panel or of its matrix is above 2^PANEL_BITS in magnitude. A float64 holds every
integer up to 2^53, and a running sum needs the room on both sides of its origin."""

ORIGIN = 1.5 * 2.0**52
"""Between 2^52 and 2^53 the floats are exactly the integers. A running sum starts in the middle."""

FLOAT_BYTES = 8

FINE_BITS = 24
"""A fine term keeps this many more bits. Its remainders add up in an int64 for any row."""

REFLECTION_BITS = PANEL_BITS - 1
"""A reflection is I − v·vᵀ, where v's integers have the length √2·2^REFLECTION_BITS."""

DIGIT_BITS = PANEL_BITS
"""An exact sum of squares is added up in digits of this many bits."""

# Rough nanoseconds for a row of one panel against another's, and for merely reading a row.
PAIR_COST, ROW_COST = 1.3, 1.0

Floats: TypeAlias = NDArray[np.float64]
"""Integers of at most 2^PANEL_BITS in magnitude, each held exactly by a float."""


Squares: TypeAlias = Ints
"""Each lane's exact sum of squares: Σ squares[digit, lane]·2^(DIGIT_BITS·digit), over three digits
that are not negative. Rows after those are the back end's own."""


class Scaling(NamedTuple):
    """The term of an entry a and a panel's integer x is a·(x + 2^-(lift + 1)) / 2^shift, rounded.

    |a| < 2^(shift + lift), so no term is a tie, and |x| ≤ 2^(PANEL_BITS − lift).
    """

    shift: int
    lift: int


class SparseEntries(NamedTuple):
    """Row i has the nonzero values[starts[i] : starts[i + 1]], in the matching `columns`."""

    starts: Ints
    columns: NDArray[np.uint32]
    values: Floats


class PanelProducts(Protocol):
    """A matrix times a panel. The terms of each sum add up to less than 2^51 in magnitude.

    A *fine* product has the terms a·x / 2^(shift − FINE_BITS), rounded with ties to even. Each of
    its sums is words[0]·2^FINE_BITS + words[1], split in whatever way suits the back end.
    """

    def dense(self, entries: Floats, transposed: bool, x: Floats, scaling: Scaling) -> Floats:
        """`entries`, or their transpose, times x."""

    def dense_fine(self, entries: Floats, transposed: bool, x: Floats, shift: int) -> Ints: ...

    def dense_gram(self, entries: Floats, x: Floats, first: Scaling, second: Scaling) -> Floats:
        """The transpose of `entries` times their product with x."""

    def lower_gram(self, entries: Floats, shift: int) -> Floats:
        """The transpose of `entries` times their own columns, with zeros above the diagonal."""

    def sparse(self, matrix: SparseEntries, x: Floats, scaling: Scaling) -> tuple[Floats, Squares]:
        """The product, and its `squares`."""

    def sparse_fine(self, matrix: SparseEntries, x: Floats, shift: int) -> Ints: ...


class PanelAlgebra(Protocol):
    """Work among panels. The terms of `inner` and `combine` have Scaling(PANEL_BITS, 0)."""

    def inner(self, basis: Floats, panels: Floats, places: Ints) -> Ints:
        """[q, i, lane] is vector i of the basis times that lane of panels[q].

        If `places` is not empty there is one panel. Each lane is first multiplied by 2^place, in
        place, and rounded with ties to even. The basis may be that panel itself.
        """

    def combine(
        self, basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats
    ) -> Squares:
        """Make each lane of out[q] the sum of vector i of the basis times coefficients[q, i, lane].

        If `onto` is not empty, the sums start from its panels. If `places` is not empty there is
        one panel, and each lane's sum is multiplied by 2^place. `out` may be `onto`, or part of
        the basis. It returns the squares of each panel of `out`.
        """

    def weighted_sum(self, terms: Sequence[tuple[Floats, int, int]]) -> tuple[Floats, Squares]:
        """Σ x·mantissa·2^exponent over one to three terms, each rounded with ties to even, and
        its `squares`. A mantissa has at most 53 bits."""

    def as_one_call(self, function: Callable[..., Result], cost: float) -> Callable[..., Result]:
        """The best way to run `function`, whose dearest primitive takes about `cost` nanoseconds.

        It is written like a kernel, but may call kernels, `inner` and `combine` of `panel.py`, and
        the functions of `panel_transforms.py`. A cost of 0 says that it calls neither `inner` nor
        `combine`, and so has nothing for a device to do.
        """

    def squares(self, x: Floats) -> Squares: ...


def pass_cost(basis: Floats, panels: int) -> float:
    """Rough nanoseconds for `inner` or `combine` of a basis with this many panels."""
    return float(basis.shape[1] * (len(basis) * (ROW_COST + PAIR_COST * panels) + ROW_COST))


def padded(count: int) -> int:
    """`count` rounded up to a multiple of PANEL_LANES."""
    return -(-count // PANEL_LANES) * PANEL_LANES
