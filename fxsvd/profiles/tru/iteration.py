"""The `tru-0.1` profile: the Rust crate's subspace iteration, as `specs/tru-0.1.md` defines it."""

from collections.abc import Callable

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import ONE
from fxsvd.operators.base import CompressedRows, Operator
from fxsvd.profiles.tru.products import (
    DenseRows,
    SparseRows,
    column_dots,
    combine,
    sweep_columns,
)
from fxsvd.profiles.tru.wrapping import DIVIDE, MULTIPLY, ROOT

BlockProduct = Callable[[Ints], Ints]


def tru_svd(
    n: int,
    times: BlockProduct,
    transposed_times: BlockProduct,
    k: int,
    iters: int,
    after_iteration: Callable[[int, Ints], None] | None = None,
) -> tuple[Ints, Ints, Ints]:
    """(u, sigma, v) of a square matrix of order n, given by its products with n×k blocks.

    `after_iteration` is given each iteration's number, from 1, and its swept block.
    """
    k = min(k, n)
    if k == 0:
        return np.zeros((n, 0), np.int64), np.zeros(0, np.int64), np.zeros((n, 0), np.int64)
    block = sweep_columns(_start_block(n, k), scale_first=True)
    for iteration in range(1, iters + 1):
        block = sweep_columns(transposed_times(times(block)))
        if after_iteration is not None:
            after_iteration(iteration, block)
    v = _unit_scaled(block)
    image = times(v)
    sigma = _roots(column_dots(v, transposed_times(image)))
    u = _unit_scaled(image)
    signs = np.where(u[np.abs(u).argmax(axis=0), np.arange(k)] < 0, -1, 1)
    order = np.argsort(-sigma, kind="stable")
    return (u * signs).take(order, axis=1), sigma[order], (v * signs).take(order, axis=1)


def tru_products(matrix: Operator) -> tuple[BlockProduct, BlockProduct]:
    """The crate's products of a matrix, and of its transpose, with a block."""
    return tru_product(matrix), tru_product(matrix.T)


def tru_product(matrix: Operator) -> BlockProduct:
    """The crate's product of a stored matrix with a block. A sparse matrix stays sparse."""
    assert matrix.entries is not None
    arrays = matrix.entries.arrays('the profile "tru-0.1"')
    return (SparseRows(*arrays) if isinstance(arrays, CompressedRows) else dense_rows(arrays)).times


def dense_rows(matrix: Ints) -> DenseRows:
    """A dense matrix, prepared for the current back end's products."""
    return current_backend().choose(DenseRows, _load_tiled_rows)(matrix)


def _load_tiled_rows() -> type[DenseRows]:
    from fxsvd.profiles.tru.tiles import TiledRows

    return TiledRows


def _start_block(n: int, k: int) -> Ints:
    row, column = np.arange(n, dtype=np.int64)[:, None], np.arange(k, dtype=np.int64)
    block: Ints = ((row * (2 * column + 3) + column) % 13 + 1) * ONE
    return block


def _roots(values: Ints) -> Ints:
    return combine(ROOT, values, values)


def _unit_scaled(block: Ints) -> Ints:
    squares = column_dots(block, block)
    inverses = combine(DIVIDE, np.full_like(squares, ONE), _roots(squares))
    return combine(MULTIPLY, block, np.where(squares > 0, inverses, ONE))
