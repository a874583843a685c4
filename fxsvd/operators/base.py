"""What every matrix and operator offers to solvers and to users."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fxsvd.exact.block import Block
from fxsvd.exact.lane_block import for_sparse_products
from fxsvd.exact.logarithm import NOTHING
from fxsvd.exact.types import Ints

if TYPE_CHECKING:
    from fxsvd.operators.cluster.workers import Workers


class Operator(ABC):
    """A linear map that is applied to blocks and never needs to be formed.

    Operators combine lazily by `@`, `+`, `-`, scalar `*`, `**` and `.T`, and `@` applies one to an
    array. They are immutable.
    """

    shape: tuple[int, int]

    workers: "Workers | None" = None
    """The cluster that holds any of its matrices. No result may depend on this."""

    # numpy then leaves `array @ operator` and `scalar * operator` to the methods below.
    __array_ufunc__ = None

    @property
    @abstractmethod
    def T(self) -> "Operator":
        """The transpose."""

    @abstractmethod
    def times(self, block: Block, bits: int) -> Block:
        """The operator applied to each vector, with every rounding at `bits`."""

    @abstractmethod
    def digest(self) -> str:
        """SHA-256, in hex, of the operator's content (specs/operators.md)."""

    @property
    @abstractmethod
    def nonzeros(self) -> int:
        """The multiplications that one vector costs, whatever the storage."""

    @property
    def all_sparse(self) -> bool:
        """Whether every matrix in it is stored sparse. No result may depend on this."""
        return False

    def groups(self, block: Block) -> Iterable[tuple[slice, Block]]:
        """The block in the pieces that are best taken through a run of products, one by one."""
        return for_sparse_products(block) if self.all_sparse else [(slice(0, len(block)), block)]

    def applied(self, block: Block, bits: int, then: "Operator | None" = None) -> Block:
        """`times` for a large block, a group at a time, and then another operator's."""
        images = (self.times(part, bits) for _, part in self.groups(block))
        return Block.gathered(
            images if then is None else (then.times(x, bits) for x in images), len(block)
        )

    @property
    def scale(self) -> int:
        """`lg` of the size that the roundings inside `times` are relative to, if there are any."""
        return NOTHING

    @abstractmethod
    def on_grid(self, x: Ints) -> Ints:
        """The operator times the columns of `x`, both in units."""

    def __matmul__(self, other: Any) -> Any:
        return _algebra().matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _algebra().reversed_matmul(self, other)

    def __add__(self, other: Any) -> "Operator":
        return _algebra().add(self, other)  # type: ignore[no-any-return]

    def __radd__(self, other: Any) -> "Operator":
        return _algebra().add(other, self)  # type: ignore[no-any-return]

    def __sub__(self, other: Any) -> "Operator":
        return self + _algebra().multiply(other, -1)  # type: ignore[no-any-return]

    def __rsub__(self, other: Any) -> "Operator":
        return _algebra().add(other, -self)  # type: ignore[no-any-return]

    def __mul__(self, factor: Any) -> "Operator":
        return _algebra().multiply(self, factor)  # type: ignore[no-any-return]

    __rmul__ = __mul__

    def __neg__(self) -> "Operator":
        return self * -1

    def __pow__(self, exponent: int) -> "Operator":
        return _algebra().power(self, exponent)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape[0]}×{self.shape[1]}>"


def _algebra() -> Any:
    # The composed operators derive from `Operator`, so they can only be imported on use.
    from fxsvd.operators import algebra

    return algebra


def tagged_digest(tag: str, *parts: bytes) -> str:
    """SHA-256, in hex, of the tag, a zero byte and the parts."""
    return hashlib.sha256(b"".join([tag.encode(), b"\0", *parts])).hexdigest()
