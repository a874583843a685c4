"""Holding results to floating point, so that a wrong value cannot be recorded as expected.

Floats only ever refuse here. None reaches a file.
"""

from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import BIT
from fxsvd.golden.contract import UNIT, eig_clauses, svd_clauses
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.reals import exact_ratio
from fxsvd.operators.composed import Product, Scaled, Sum
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenSparse, Transposed
from fxsvd.operators.sparse import SparseMatrix

NOISE = 2.0**-44
_LONG_SUM_NOISE = 2.0**-40  # the oracle's own, over 2^13 terms of one sign


def shortfalls(operation: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> list[str]:
    """What floating point finds wrong with a result. Hashes have no meaning in it, and pass."""
    given, found = (SimpleNamespace(**floats(values)) for values in (inputs, outputs))
    if isinstance(matrix := inputs.get("matrix"), list | np.ndarray):
        given.matrix = np.array(floats(matrix), float)
    if operation in ("svd", "top_svd"):
        clauses = svd_clauses(given, found, callbacks=operation == "top_svd")
    elif operation in ("eigh", "eigsh", "lobpcg"):
        clauses = eig_clauses(given, found)
    elif operation in _ERRORS:
        clauses = {"value": np.all(np.abs(_ERRORS[operation](given, found)) <= 1)}
    elif operation in _BLOCKS:
        exact = _BLOCKS[operation](given)
        blocks = *inputs.values(), *inputs.get("blocks", ()), outputs["result"]
        bits = min(each.bits for each in blocks if isinstance(each, Block))
        allowed = 2.0 ** (6 - bits) + _LONG_SUM_NOISE
        clauses = {"value": np.all(abs(found.result - exact) <= allowed * abs(exact).max())}
    else:
        clauses = {}
    return [clause for clause, holds in clauses.items() if not holds]


def floats(value: Any) -> Any:
    match value:
        case dict():
            return {name: floats(item) for name, item in value.items()}
        case list():
            return [floats(item) for item in value]
        case Fx() | FxArray():
            return value.to_float()
        case Block():
            return np.ldexp(value.ints, value.exponents[:, None].astype(np.int32))
        case DenseMatrix():
            return value.scaled * UNIT
        case SparseMatrix():
            entries = value.scaled * UNIT, value.indices, value.indptr
            return scipy.sparse.csr_array(entries, value.shape)
        case GivenDense():
            return value.values.astype(float)
        case GivenSparse(pattern=pattern):
            # Values that share a place may cancel, so they are added exactly.
            exact = np.array([Fraction(*exact_ratio(x)) for x in value.values.tolist()], object)
            sums = exact if pattern.groups is None else np.add.reduceat(exact, pattern.groups)
            rows = sums.astype(float), pattern.columns, pattern.starts
            return scipy.sparse.csr_array(rows, value.shape)
        case Transposed():
            return floats(value.original).T
        case Sum():
            return floats(value.left) + floats(value.right)
        case Product():
            return floats(value.left) @ floats(value.right)
        case Scaled():
            return float(value.factor) * floats(value.operand)
    return value


def _near(found: Any, exact: Any, size: Any = None) -> Any:
    """The error, over one unit plus the oracle's own error on terms of this size."""
    return (found - exact) / (UNIT + NOISE * np.abs(exact if size is None else size))


def _product(found: Any, a: Any, b: Any) -> Any:
    return _near(found, a @ b, abs(a) @ abs(b))


def _exact_product(g: Any, f: Any) -> Any:
    total = (f.low + f.middle * 2.0**52 + f.high * 2.0**104) * UNIT
    return _near(total, g.a @ g.b, abs(g.a) @ abs(g.b) + 2.0**40 * (f.high < 0))


def _embedding(g: Any, f: Any) -> Any:
    rows = getattr(g, getattr(g, "side", "u")) * np.sqrt(g.sigma)[..., None, :]
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    if getattr(g, "unit_rows", False):
        rows = rows / np.where(lengths, lengths, 1)
    return _near(f.result, rows)


def _effective_rank(g: Any, f: Any) -> Any:
    shares = g.sigma[g.sigma > 0] / (g.sigma.sum() or 1)
    return _near(f.result, np.exp(-shares @ np.log(shares)) if len(shares) else 0)


def _orthonormal(g: Any, f: Any) -> Any:
    skew = f.result @ f.result.T - np.eye(len(f.result))
    outside = g.block - g.block @ f.result.T @ f.result
    return np.append(skew, outside / abs(g.block).max()) * 2.0**16


def _export(g: Any, f: Any) -> Any:
    exact, limits = g.a * 2.0**g.fraction_bits, np.iinfo(g.type)
    if getattr(g, "saturate", False):
        exact = np.clip(exact, limits.min, limits.max)
    return 2 * (f.result.astype(float) - exact)


def _keep(g: Any, f: Any) -> Any:
    # Keeping moves an entry by half a step, and a float may hold it a quarter of a step off.
    matrix = g.matrix if isinstance(g.matrix, np.ndarray) else g.matrix.toarray()
    return (np.ldexp(matrix, -f.exponent) - f.ints / UNIT) / 0.75


def _pinv(g: Any, f: Any) -> Any:
    # The values that it inverts are on the grid, so its error grows with the square of its norm.
    exact = np.linalg.pinv(g.matrix, rtol=2.0**-24)
    return (f.result - exact) / (16 * UNIT * (1 + abs(exact).max()) ** 2)


# Each gives the errors over what is allowed, from what was given and what was found.
_ERRORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda g, f: _near(f.result, g.a + g.b, abs(g.a) + abs(g.b)),
    "subtract": lambda g, f: _near(f.result, g.a - g.b, abs(g.a) + abs(g.b)),
    "multiply": lambda g, f: _near(f.result, g.a * g.b),
    "divide": lambda g, f: _near(f.result, g.a / g.b),
    "sqrt": lambda g, f: _near(f.result, np.sqrt(g.a)),
    "exp": lambda g, f: _near(f.result, np.exp(g.a)),
    "ln": lambda g, f: _near(f.result, np.log(g.a)),
    "sum": lambda g, f: _near(f.result, np.sum(g.a, getattr(g, "axis", None)), abs(g.a).sum()),
    "matmul": lambda g, f: _product(f.result, g.a, g.b),
    "convert": lambda g, f: _near(f.result, np.array(g.values, float)),
    "convert_matrix": lambda g, f: _near(f.result, np.array(g.values, float)),
    "export": _export,
    "exact_product": _exact_product,
    "lg": lambda g, f: 100 * (np.divide(f.result, BIT) - np.log2(g.a / UNIT) - g.exponent),
    "block.log_norms": lambda g, f: (
        100 * (np.divide(f.result, BIT) - np.log2(np.linalg.norm(g.block, axis=1)))
    ),
    "block.on_grid": lambda g, f: _near(f.result, g.block.T),
    "block.orthonormalized": _orthonormal,
    "keep": _keep,
    "power": lambda g, f: _near(f.result, g.a**g.exponent),
    "ldexp": lambda g, f: _near(f.result, np.ldexp(g.a, g.exponents)),
    "operator.apply": lambda g, f: _product(f.result, g.matrix, g.x),
    "reconstruct": lambda g, f: _product(f.result, g.u * g.sigma[..., None, :], g.v.mT),
    "embedding": _embedding,
    "effective_rank": _effective_rank,
    "pinv": _pinv,
}


def _projected_out(g: Any) -> Any:
    parts = g.block @ g.basis.T
    return g.block - (np.tril(parts, -1) if g.earlier else parts) @ g.basis


# Each gives the block that the result must match to about its width.
_BLOCKS: dict[str, Callable[[Any], Any]] = {
    "block.rounded": lambda g: g.block,
    "block.weighted": lambda g: g.block * np.exp2(g.places),
    "block.mixed": lambda g: g.coefficients @ g.block,
    "block.inner": lambda g: np.tril(g.block @ g.other.T, 0 if g.lower else len(g.other)),
    "block.combined": lambda g: sum(map(np.multiply, g.blocks, g.weights)),
    "block.normalized": lambda g: g.block / np.linalg.norm(g.block, axis=1, keepdims=True),
    "block.projected_out": _projected_out,
    "operator.times": lambda g: (g.matrix @ g.block.T).T,
}
