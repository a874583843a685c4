"""The operations of the vectors for the results around the SVD: statistics, fits and stakes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fxsvd.api.lstsq import lstsq
from fxsvd.api.samples import Samples
from fxsvd.api.statistics import mean, norm, var
from fxsvd.numbers.array import FxArray
from fxsvd.operators.build import as_kept
from fxsvd.operators.constructors import sparse

Outputs = dict[str, Any]


def _lstsq(matrix: Any, b: Any, rcond: Any = None) -> Outputs:
    x, residuals, rank, s = lstsq(matrix, b, rcond)
    return {"s": s, "rank": rank, "x": x, "residuals": [str(square) for square in residuals]}


def _stakes(
    values: list[str], rows: list[int], columns: list[int], shape: tuple[int, int], divisor: str
) -> Outputs:
    matrix = sparse([*map(int, values)], rows, columns, shape, divisor=int(divisor))
    return {"digest": as_kept(matrix).digest(), "rounded": matrix.toarray()}


def _axes(table: Any, k: int, centred: bool) -> Outputs:
    """What the estimators are made of. It needs no scikit-learn."""
    samples = Samples(table if isinstance(table, np.ndarray) else table.to_scipy())
    means = samples.moments.means()
    centre = means if centred else None
    components, values = samples.axes(k, centre)
    return {
        "means": _bits(means),
        "spread": str(samples.moments.total_spread()),
        "values": [str(value) for value in values],
        "components": FxArray(components),
        "scores": _bits(samples.times(components, centre)),
    }


def _bits(floats: Any) -> list[str]:
    rows = np.atleast_2d(floats).view(np.uint64).tolist()
    return [" ".join(f"{word:016x}" for word in row) for row in rows]


AROUND: dict[str, Callable[..., Outputs]] = {
    "power": lambda a, exponent: {"result": a**exponent},
    "ldexp": lambda a, exponents: {"result": np.ldexp(a, exponents)},
    "isclose": lambda a, b, rtol, atol: {"result": np.isclose(a, b, rtol, atol)},
    "norm": lambda values, **options: {"result": norm(values, **options)},
    "mean": lambda values, **options: {"result": mean(values, **options)},
    "var": lambda values, **options: {"result": var(values, **options)},
    "array.digest": lambda a: {"result": a.digest()},
    "lstsq": _lstsq,
    "stakes": _stakes,
    "axes": _axes,
}
