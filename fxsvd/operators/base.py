"""What every matrix and operator offers to solvers and to users.

A solver learns all it needs by asking an `Operator`, and so never knows where the data lives. The
protocols here stand for subclasses of `Operator`, which this module could not import.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from fxsvd.errors import FxTypeError
from fxsvd.exact.block import Block
from fxsvd.exact.lane_block import for_sparse_products
from fxsvd.exact.logarithm import NOTHING
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import Wide

PartMaker = Callable[[range], Ints]
"""Gives a range of the entries of every vector in a block."""


class CompressedRows(NamedTuple):
    """Row i has the nonzero values[starts[i] : starts[i + 1]], in the matching `columns`."""

    starts: Ints
    columns: Ints
    values: Ints


class Entries(Protocol):
    """A matrix whose entries can be read, wherever they are kept. See `StoredMatrix`."""

    shape: tuple[int, int]
    exponent: int

    def occupancy(self) -> tuple[Ints, Ints]: ...

    def restricted(self, rows: Ints, columns: Ints) -> "Operator": ...

    def dense_rows(self, start: int, stop: int) -> Ints: ...

    def diagonal(self) -> Ints: ...

    def exact_gram(self) -> tuple[Wide, int]: ...

    def arrays(self, purpose: str) -> Ints | CompressedRows: ...


class Host(Protocol):
    """A matrix on a cluster, beside which other matrices and vectors can be put."""

    def hold(self, operator: "Operator") -> "Operator": ...

    def new_block(self, make: PartMaker, count: int, length: int, bits: int) -> Block: ...


class Algebra(Protocol):
    """What Python's operators mean on an `Operator`. See `operators/algebra.py`."""

    def matmul(self, left: "Operator", right: object) -> Any: ...

    def reversed_matmul(self, right: "Operator", left: object) -> Any: ...

    def add(self, left: object, right: object) -> "Operator": ...

    def multiply(self, operand: object, factor: Any) -> "Operator": ...

    def power(self, base: "Operator", exponent: object) -> "Operator": ...


class Operator(ABC):
    """A linear map that is applied to blocks and never needs to be formed.

    Operators combine lazily by `@`, `+`, `-`, scalar `*`, `**` and `.T`, and `@` applies one to an
    array. They are immutable. `operator`, `diagonal` and `sparse` make them.

    Examples
    --------
    >>> import fxsvd
    >>> A = fxsvd.operator([[0, 1], [1, 1]])
    >>> ((A + 0.5 * A**2) @ [2, 0]).to_float()
    array([1., 3.])
    """

    shape: tuple[int, int]

    # The algebra makes subclasses of this class, so the package supplies it once they exist.
    _algebra: ClassVar[Algebra]

    # numpy then leaves `array @ operator` and `scalar * operator` to the methods below.
    __array_ufunc__ = None

    # What the operator is. Results may depend on these.

    @property
    @abstractmethod
    def T(self) -> "Operator":
        """The transpose."""

    @abstractmethod
    def times(self, block: Block, bits: int) -> Block:
        """The operator applied to each vector, with every rounding at `bits`."""

    @abstractmethod
    def on_grid(self, x: Ints) -> Ints:
        """The operator times the columns of `x`, both in units."""

    @abstractmethod
    def digest(self) -> str:
        """SHA-256, in hex, of the operator's content (specs/operators.md)."""

    @property
    @abstractmethod
    def nonzeros(self) -> int:
        """The multiplications that one vector costs, whatever the storage."""

    @property
    def entries(self) -> Entries | None:
        """The entries of a stored matrix. A composed operator or a pair of callbacks has none."""
        return None

    @property
    def noise(self) -> int:
        """`lg` of the size that the roundings inside `times` are relative to, if there are any."""
        return NOTHING

    @property
    def reach(self) -> int:
        """`lg` of a matrix's longest row or column, or else of the operator's noise."""
        return self.noise

    def check_cancellation(self, norm: int) -> None:
        """Raise if the roundings between factors would swamp a norm with this `lg`."""
        return

    # Where the operator is kept. No result may depend on these.

    @property
    def all_sparse(self) -> bool:
        """Whether every matrix in it is stored sparse."""
        return False

    @property
    def host(self) -> Host | None:
        """One of its matrices that is on a cluster, if any is."""
        return None

    @property
    def on_cluster(self) -> bool:
        """Whether any of its matrices is on a cluster. Long vectors then stay there too."""
        return self.host is not None

    def colocated(self) -> "Operator":
        """The same operator, with all its matrices on the cluster if any is there."""
        return self if self.host is None else self.host.hold(self)

    def new_block(self, make: PartMaker, count: int, length: int, bits: int) -> Block:
        """`count` vectors with exponents of zero, made where this operator's products run."""
        if self.host is not None:
            return self.host.new_block(make, count, length, bits)
        return Block(make(range(length)), np.zeros(count, np.int64), bits)

    def check_block(self, vectors: int) -> None:
        """Raise if the operator has a memory budget, and this many vectors do not fit it."""
        return

    def groups(self, block: Block) -> Iterable[tuple[slice, Block]]:
        """The block in the pieces that are best taken through a run of products, one by one."""
        return for_sparse_products(block) if self.all_sparse else [(slice(0, len(block)), block)]

    def applied(self, block: Block, bits: int, then: "Operator | None" = None) -> Block:
        """`times` for a large block, a group at a time, and then another operator's."""
        images = (self.times(part, bits) for _, part in self.groups(block))
        return Block.gathered(
            images if then is None else (then.times(x, bits) for x in images), len(block)
        )

    def __matmul__(self, other: Any) -> Any:
        return self._algebra.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._algebra.reversed_matmul(self, other)

    def __add__(self, other: Any) -> "Operator":
        return self._algebra.add(self, other)

    def __radd__(self, other: Any) -> "Operator":
        return self._algebra.add(other, self)

    def __sub__(self, other: Any) -> "Operator":
        return self + self._algebra.multiply(other, -1)

    def __rsub__(self, other: Any) -> "Operator":
        return self._algebra.add(other, -self)

    def __mul__(self, factor: Any) -> "Operator":
        return self._algebra.multiply(self, factor)

    __rmul__ = __mul__

    def __neg__(self) -> "Operator":
        return self * -1

    def __pow__(self, exponent: int) -> "Operator":
        return self._algebra.power(self, exponent)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape[0]}×{self.shape[1]}>"


def unsupported(what: str) -> FxTypeError:
    """The error for work that needs its matrix in this process."""
    return FxTypeError(
        f"{what} does not run on a Dask cluster, which takes only the fx1 and fx2 SVDs; "
        "compute the dask array first, and pass the result"
    )


def tagged_digest(tag: str, *parts: bytes) -> str:
    """SHA-256, in hex, of the tag, a zero byte and the parts."""
    return hashlib.sha256(b"".join([tag.encode(), b"\0", *parts])).hexdigest()
