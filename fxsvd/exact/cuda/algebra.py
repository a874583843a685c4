"""Work among panels on a device. `PanelAlgebra` says what each method gives."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fxsvd.exact.cuda import kernels
from fxsvd.exact.cuda.kernels import TILE_ROWS, Walk
from fxsvd.exact.cuda.runtime import Runtime
from fxsvd.exact.cuda.sums import dense_sums, squares_of
from fxsvd.exact.panel_interface import (
    PANEL_BITS,
    PANEL_LANES,
    Floats,
    PanelAlgebra,
    Result,
    Scaling,
    Squares,
)
from fxsvd.exact.types import Ints


class CudaAlgebra:
    """`host` works on the small projected matrix, which stays on the processor."""

    def __init__(self, runtime: Runtime, host: PanelAlgebra) -> None:
        self._runtime, self._host = runtime, host

    def inner(self, basis: Floats, panels: Floats, places: Ints) -> Ints:
        runtime, (count, rows, _) = self._runtime, panels.shape
        if len(places):
            self._scale_lanes(runtime.managed(panels), places, panels)
        # A panel of the basis is a tile, whose rows are its lanes.
        walk = Walk(
            tiles=len(basis),
            tile_step=rows * PANEL_LANES,
            row_step=1,
            step=PANEL_LANES,
            panels=count,
            panel_step=rows * PANEL_LANES,
            x_step=PANEL_LANES,
            depth=rows,
        )
        factors = runtime.managed(basis), runtime.managed(panels)
        return dense_sums(runtime, walk, *factors, Scaling(PANEL_BITS, 0)).astype(np.int64)

    def combine(
        self, basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats
    ) -> Squares:
        runtime = self._runtime
        start = runtime.managed(onto) if len(onto) else runtime.zeros(*out.shape)
        # No thread may write to the basis while another has yet to read it.
        is_direct = runtime.holds(out) and not len(places) and not np.may_share_memory(out, basis)
        sums = out if is_direct else runtime.pool.empty(out.shape) if len(onto) else start
        # A coefficient is at most 2^PANEL_BITS in magnitude, so a float holds it.
        factors = runtime.managed(basis), runtime.managed(coefficients)
        runtime.launch(kernels.combine, out.size // TILE_ROWS, out.shape[1], *factors, start, sums)
        if not is_direct:
            self._scale_lanes(sums, places, out)
        return squares_of(runtime, runtime.managed(out))

    def weighted_sum(self, terms: Sequence[tuple[Floats, int, int]]) -> tuple[Floats, Squares]:
        runtime = self._runtime
        out = runtime.zeros(*terms[0][0].shape)
        for x, mantissa, exponent in terms:
            # A weight is exact unless it underflows, and then its terms are zero either way.
            weight = math.ldexp(mantissa, exponent)
            runtime.launch(kernels.add_weighted, out.size, runtime.managed(x), weight, out)
        return out, self.squares(out)

    def as_one_call(self, function: Callable[..., Result], cost: float) -> Callable[..., Result]:
        return function if cost else self._host.as_one_call(function, cost)

    def squares(self, x: Floats) -> Squares:
        found: Squares = squares_of(self._runtime, self._runtime.managed(x)[None])[0]
        return found

    def _scale_lanes(self, source: Floats, places: Ints, out: Floats) -> None:
        """Put managed panels in `out`, wherever that is, with each lane times its 2^place."""
        weights = tuple(math.ldexp(1, place) for place in places.tolist() or [0] * PANEL_LANES)
        target = out if self._runtime.holds(out) else source
        self._runtime.launch(kernels.scale_lanes, source.size, source, weights, target)
        if target is not out:
            out[...] = target
