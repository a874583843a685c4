"""What each job needs of memory, so that one that could never be held is refused before it starts.

A need is counted in *cells* of eight bytes. Each count is the least that the job can take, since a
job that might fit must not be refused. Streamed matrices also have a budget (operators/budget.py).
"""

from typing import NamedTuple

from fxsvd.errors import FxMemoryError, FxValueError
from fxsvd.operators.base import Operator
from fxsvd.operators.budget import most_bytes
from fxsvd.solvers.direct.cholesky import MAX_ORDER

CELL_BYTES = 8
# Jobs below this many bytes are not worth asking the system about.
SMALL_JOB_BYTES = 1 << 28

# A direct SVD holds the entries, their copy, the working matrix, the vectors of both sides and a
# log of rotations. The pseudoinverse is a direct SVD with every triple.
DIRECT_COPIES = 6
# Subspace iteration holds its block, the block's images and residuals, and two terms of a filter.
SUBSPACE_COPIES = 5
# LOBPCG's basis is three blocks, and it holds the old and the new basis, each with its images.
LOBPCG_COPIES = 12
# A stack's results are found one by one, and then joined.
STACK_COPIES = 2


class BlockNeed(NamedTuple):
    """What an iterative method needs before it can start."""

    vectors: int
    """The most that it applies the operator to at once."""
    cells: int
    """All its long vectors and their temporaries."""
    order: int
    """The order of its projected problem."""


def subspace_need(length: int, vectors: int) -> BlockNeed:
    return BlockNeed(vectors, SUBSPACE_COPIES * length * vectors, vectors)


def lobpcg_need(length: int, vectors: int) -> BlockNeed:
    return BlockNeed(vectors, LOBPCG_COPIES * length * vectors, min(3 * vectors, length))


def check_need(matrix: Operator, need: BlockNeed, k: int) -> None:
    """Raise unless the block fits where the matrix is, and its projected problem can be solved."""
    matrix.check_block(need.vectors)
    if not matrix.on_cluster:
        check_cells(need.cells, f"the block for k = {k}")
    if need.order > MAX_ORDER:
        raise FxValueError(
            f"k = {k} needs a block of {need.order:,} vectors, past the limit of {MAX_ORDER:,}; "
            "lower k"
        )


def check_result(m: int, n: int, k: int) -> None:
    """k vectors on each side."""
    check_cells(k * (m + n), f"the result for k = {k}")


def check_stack_result(count: int, m: int, n: int, k: int) -> None:
    check_cells(STACK_COPIES * count * k * (m + n), f"the result for k = {k}")


def check_direct(m: int, n: int, k: int) -> None:
    check_cells(DIRECT_COPIES * m * n, f"the direct solver for k = {k}")


def check_pseudoinverse(entries: int) -> None:
    check_cells(DIRECT_COPIES * entries, "the pseudoinverse of A", "use svd for a few triples")


def check_whole_space(n: int, k: int) -> None:
    """LOBPCG with a block that spans everything."""
    check_cells(lobpcg_need(n, n).cells, f"the whole space, which k = {k} takes,")


def check_cells(cells: int, what: str, remedy: str = "lower k") -> None:
    """Raise if this process could never hold `cells`."""
    if (
        (needed := CELL_BYTES * cells) > SMALL_JOB_BYTES
        and (most := most_bytes())
        and needed > most
    ):
        raise FxMemoryError(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and this process can have "
            f"{most / 2**30:,.1f} GiB; {remedy}"
        )
