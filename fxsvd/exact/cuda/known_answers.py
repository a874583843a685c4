"""The test that a device must pass before its first use: each kernel against Python's integers."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fxsvd.errors import FxDeviceError
from fxsvd.exact import reference_panels
from fxsvd.exact.cuda.algebra import CudaAlgebra
from fxsvd.exact.cuda.products import CudaProducts
from fxsvd.exact.cuda.runtime import LEAST_SLICE_TERMS, Runtime
from fxsvd.exact.panel_interface import (
    FINE_BITS,
    FLOAT_BYTES,
    PANEL_BITS,
    PANEL_LANES,
    Floats,
    PanelAlgebra,
    PanelProducts,
    Scaling,
    SparseEntries,
)
from fxsvd.exact.types import Ints

# Long sums are cut into slices, which meet in atomic additions.
SHORT, LONG = 2 * PANEL_LANES, 2 * LEAST_SLICE_TERMS + PANEL_LANES
# Integers of this width make vectors that are shorter than 2^PANEL_BITS. Their terms are so large
# that a multiplication and an addition, rounded one after the other, get many of them wrong.
WIDTH = PANEL_BITS - 4
SCALING = Scaling(PANEL_BITS - 3, 1)
# The sparse rows are empty, short, or longer than a task's run.
ROW_LENGTHS = (0, 0, 1, 3, LONG, 0, 2, 0)


def check_kernels(runtime: Runtime) -> None:
    """Refuse a device on which any primitive differs from the reference one."""
    found = _answers(CudaProducts(runtime), CudaAlgebra(runtime, reference_panels), runtime.managed)
    for name, known in _answers(reference_panels, reference_panels, np.copy).items():
        if not np.array_equal(found[name], known):
            raise FxDeviceError(
                f"the device {runtime.name} failed its known-answer test: its {name} is wrong; "
                "set FXSVD_DEVICE to cpu"
            )


def _answers(
    products: PanelProducts, algebra: PanelAlgebra, placed: Callable[[Floats], Floats]
) -> dict[str, Any]:
    """What each primitive gives. `placed` copies an array to where the primitives work."""
    wide, tall = _noise("wide", SHORT, LONG), _noise("tall", LONG, SHORT)
    basis = placed(_noise("basis", 2, LONG, PANEL_LANES))
    x, y = basis
    starts = np.cumsum([0, *ROW_LENGTHS])
    columns = np.concatenate([np.arange(length, dtype=np.uint32) for length in ROW_LENGTHS])
    sparse = SparseEntries(starts, columns, _noise("sparse", len(columns)))
    coefficients = _noise("coefficients", 1, SHORT, PANEL_LANES).astype(np.int64)
    places, last = np.arange(PANEL_LANES) % 3 - 2, basis[1:]
    return {
        "dense product": products.dense(wide, False, x, SCALING),
        "transposed product": products.dense(tall, True, x, SCALING),
        "fine product": _joined(products.dense_fine(wide, False, x, SCALING.shift)),
        "Gram matrix": products.lower_gram(tall, PANEL_BITS),
        "sparse product": products.sparse(sparse, x, SCALING)[0],
        "fine sparse product": _joined(products.sparse_fine(sparse, x, SCALING.shift)),
        "weighted sum": algebra.weighted_sum([(x, 3, -1), (y, 1 - (1 << 53), -51)])[0],
        "sum of squares": algebra.squares(x),
        # These two change the last panel, so they come last.
        "inner product": algebra.inner(basis, last, places),
        "combination's square": algebra.combine(basis, coefficients, places[:0], last, last),
        "combination": last,
    }


def _noise(seed: str, *shape: int) -> Floats:
    bits = hashlib.shake_256(seed.encode()).digest(FLOAT_BYTES * math.prod(shape))
    ints: Ints = np.frombuffer(bits, "<i8") >> 63 - WIDTH
    return ints.astype(np.float64).reshape(shape)


def _joined(words: Ints) -> Any:
    return (words[0].astype(object) << FINE_BITS) + words[1]
