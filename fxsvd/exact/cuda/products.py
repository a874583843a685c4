"""Matrices times panels on a device. `PanelProducts` says what each method gives."""

import math
from collections.abc import Callable

import numpy as np

from fxsvd.exact.cuda import kernels
from fxsvd.exact.cuda.kernels import RUN_ENTRIES, TILE_ROWS, Walk
from fxsvd.exact.cuda.runtime import Runtime
from fxsvd.exact.cuda.sums import dense_sums, factors_of, shared_out, squares_of
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, Scaling, SparseEntries, Squares
from fxsvd.exact.types import Ints


class CudaProducts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def dense(self, entries: Floats, transposed: bool, x: Floats, scaling: Scaling) -> Floats:
        runtime, walk = self._runtime, _walk(entries, transposed)
        image: Floats = dense_sums(
            runtime, walk, runtime.sent(entries), runtime.managed(x), scaling
        )[0]
        return image

    def dense_fine(self, entries: Floats, transposed: bool, x: Floats, shift: int) -> Ints:
        runtime, words = self._runtime, self._zero_words(entries.shape[transposed])
        if entries.size:
            tasks, walk = shared_out(runtime, _walk(entries, transposed))
            factors = runtime.sent(entries), runtime.managed(x), math.ldexp(1, -shift)
            runtime.launch(kernels.dense_fine, tasks, walk, *factors, *words)
        return words

    def dense_gram(self, entries: Floats, x: Floats, first: Scaling, second: Scaling) -> Floats:
        return self.dense(entries, True, self.dense(entries, False, x, first), second)

    def lower_gram(self, entries: Floats, shift: int) -> Floats:
        order, sent = entries.shape[1], self._runtime.sent(entries)
        # Each eight columns of the matrix are a panel, whose rows are as far apart as the matrix's.
        walk = _walk(entries, transposed=True)._replace(
            panels=order // PANEL_LANES, panel_step=PANEL_LANES, x_step=order, lower=1
        )
        panels = dense_sums(self._runtime, walk, sent, sent, Scaling(shift, 0))
        return np.tril(panels.transpose(1, 0, 2).reshape(order, order))

    def sparse(self, matrix: SparseEntries, x: Floats, scaling: Scaling) -> tuple[Floats, Squares]:
        out = self._runtime.zeros(len(matrix.starts) - 1, PANEL_LANES)
        self._by_runs(kernels.sparse, matrix, x, *factors_of(scaling), out)
        return out, squares_of(self._runtime, out[None])[0]

    def sparse_fine(self, matrix: SparseEntries, x: Floats, shift: int) -> Ints:
        words = self._zero_words(len(matrix.starts) - 1)
        self._by_runs(kernels.sparse_fine, matrix, x, math.ldexp(1, -shift), *words)
        return words

    def _zero_words(self, rows: int) -> Ints:
        return self._runtime.zeros(2, rows, PANEL_LANES).view(np.int64)

    def _by_runs(
        self, kernel: Callable[..., None], matrix: SparseEntries, x: Floats, *rest: object
    ) -> None:
        runtime = self._runtime
        if runs := -(-len(matrix.values) // RUN_ENTRIES):
            arrays = [runtime.sent(array) for array in matrix]
            runtime.launch(kernel, runs * PANEL_LANES, *arrays, runtime.managed(x), *rest)


def _walk(entries: Floats, transposed: bool) -> Walk:
    """Over a matrix or its transpose, and one panel."""
    height, width = entries.shape
    rows, depth = (width, height) if transposed else (height, width)
    row_step, step = (1, width) if transposed else (width, 1)
    return Walk(
        tiles=rows // TILE_ROWS,
        tile_step=TILE_ROWS * row_step,
        row_step=row_step,
        step=step,
        panels=1,
        panel_step=0,
        x_step=PANEL_LANES,
        depth=depth,
    )
