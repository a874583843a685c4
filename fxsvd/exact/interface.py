"""What a back end offers. Every back end gives the same integers.

The primitives come in groups, and a module of functions can serve as a group. To add one, declare
its protocol and its property here, and give `ReferenceBackend` and `NativeBackend` that property.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.factor import Factor
from fxsvd.exact.panel_interface import PanelAlgebra, PanelProducts
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide

Result = TypeVar("Result")
Group = TypeVar("Group")

# `Multiplier.product` may be asked to leave out low bits in steps of this many.
DROP_BITS = 13

Lines: TypeAlias = NDArray[np.int32]
"""Narrow vectors side by side: lines[entry, lane]."""


class Multiplier(Protocol):
    """A matrix of integers made ready to be applied to many vectors."""

    @property
    def gain(self) -> int:
        """The most bits that applying the matrix can add to a vector's width.

        A multiplier that cannot leave out low bits gives 0, and is then never asked to.
        """

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        """The matrix times each row of `vectors`, whose entries are at most 2^width in size.

        The result is floored by 2^(DROP_BITS·dropped), which saves words.
        """


class BlockPrimitives(Protocol):
    """Passes over long vectors (specs/blocks.md). Each vector is a row."""

    def normalize(self, exact: Wide, exponents: Ints, bits: int) -> tuple[Ints, Ints]:
        """Each vector rounded to `bits`, and its new exponent. It may use `exact` up."""

    def combine(
        self, terms: list[Ints], mantissas: Ints, exponents: Ints, precision: int, bits: int
    ) -> tuple[Ints, Ints]:
        """`normalize` of Σ terms[t][j]·mantissas[j, t]·2^exponents[j, t], for each vector j.

        A vector's multipliers are first rounded together to `precision` bits.
        """

    def statistics(self, rows: Ints) -> tuple[Ints, Ints]:
        """Each row's count of nonzero entries, and the bitwise or of each column's magnitudes."""


class ExactProducts(Protocol):
    """Matrix products in which no term is rounded."""

    def dense_multiplier(self, factor: Factor, reused: bool = False) -> Multiplier:
        """Maps a row x to x·factor. With `reused`, it is worth packing the factor once."""

    def sparse_multiplier(
        self, starts: Ints, columns: Ints, values: Ints, width: int, shift: int
    ) -> Multiplier:
        """Applies the compressed rows `values` / 2^shift, rounded, at most 2^width in size."""

    def deep_product(self, left: Factor, right: Factor, lower: bool = False) -> Wide:
        """left·right, for a small result of long sums. With `lower`, zero above the diagonal."""


class LanePrimitives(Protocol):
    """`normalize` after a sparse product, and `combine`, on vectors that lie side by side.

    The vectors are the last of the LANES lanes, and are MOST_BITS wide. A *shift* is what
    rounding added to a lane's exponent, or ZERO_EXPONENT for a lane of zeros.
    """

    LANES: int
    MOST_BITS: int

    def laid_out(self, vectors: Ints) -> Lines:
        """The rows of `vectors` as lanes."""

    def separate(self, lines: Lines, first: int, out: Ints) -> None:
        """Fill the rows of `out` with the vectors from lane `first` on."""

    def product(self, matrix: Multiplier, lines: Lines) -> tuple[Lines, Ints, int] | None:
        """The rounded product, its shifts, and the low bits that were floored away before them.

        It is None if the matrix cannot take this layout.
        """

    def combine(
        self, terms: list[Lines], mantissas: Ints, exponents: Ints
    ) -> tuple[Lines, Ints, Ints]:
        """The rounded sum, its shifts, and the vectors' exponents before them."""


class ElementwiseKernels(Protocol):
    """The arithmetic of the grid, entry by entry. Each fills its last argument."""

    round_floats: Any
    add: Any
    subtract: Any
    multiply: Any
    divide: Any
    sqrt: Any
    exp: Any
    ln: Any


class Backend(Protocol):
    """A group that is None is only a faster way, and its callers have a plain one."""

    @property
    def blocks(self) -> BlockPrimitives: ...

    @property
    def products(self) -> ExactProducts: ...

    @property
    def panel_products(self) -> PanelProducts: ...

    @property
    def panel_algebra(self) -> PanelAlgebra: ...

    @property
    def lanes(self) -> LanePrimitives | None: ...

    @property
    def elementwise(self) -> ElementwiseKernels | None: ...

    def entry_point(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """How this back end runs the plain function under a `@kernel`."""

    def choose(self, reference: Group, load_native: Callable[[], Group]) -> Group:
        """This back end's form of primitives that one profile keeps in its own folder."""
