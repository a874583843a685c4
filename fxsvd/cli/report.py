"""A result as a table for people, and as JSON for programs."""

import json
from decimal import Context, Decimal
from typing import Any

from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.files.kinds import origin_fields
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.fx import Fx
from fxsvd.operators.base import Operator
from fxsvd.operators.given import GivenMatrix
from fxsvd.operators.mapped import GivenMapped
from fxsvd.operators.streamed import StreamedMatrix


def spectrum(result: Svd | Eig) -> FxArray:
    return result.sigma if isinstance(result, Svd) else result.values


def as_table(matrix: Operator, result: Svd | Eig) -> str:
    origin, values = result.origin, spectrum(result)
    assert origin is not None
    # Ten places tell every two numbers on the grid apart.
    columns = {
        "i": [str(i + 1) for i in range(len(values))],
        "sigma" if isinstance(result, Svd) else "eigenvalue": [f"{x:.10f}" for x in _exact(values)],
    }
    if origin.scale:
        columns["unscaled"] = [f"{x:.12g}" for x in _exact(values, origin.scale)]
    if isinstance(result.residual, FxArray):
        columns["residual"] = [f"{x:.1e}" for x in result.residual.to_float()]
    facts = {
        "matrix": f"{matrix.shape[0]} x {matrix.shape[1]}, {_storage(matrix)}",
        "scale": f"2^{origin.scale}" if origin.scale else None,
        "solver": ", ".join(filter(None, [origin.solver, result.profile])),
        "iterations": result.iterations,
        "converged": "yes" if result.converged else "no",
        "residual": f"{float(result.residual):.1e}" if isinstance(result.residual, Fx) else None,
        "input": origin.input_digest,
        "digest": result.digest(),
    }
    lines = [f"{name:<11}{fact}" for name, fact in facts.items() if fact is not None]
    return "\n".join([*_aligned(columns), "", *lines])


def as_json(matrix: Operator, result: Svd | Eig, trace: list[Any] | None) -> str:
    assert result.origin is not None
    name, values = "sigma" if isinstance(result, Svd) else "values", spectrum(result)
    residual: Any = result.residual
    report = origin_fields(result.origin) | {
        "profile": result.profile,
        "shape": list(matrix.shape),
        "converged": result.converged,
        "iterations": result.iterations,
        name: values.to_float().tolist(),
        f"{name}_raw": [f"{residue:016x}" for residue in values.raw.tolist()],
        "residual": None if residual is None else asarray(residual).to_float().tolist(),
        "digest": result.digest(),
    }
    return json.dumps(report if trace is None else report | {"trace": trace}, indent=2)


def _storage(matrix: Operator) -> str:
    if isinstance(matrix, GivenMapped):
        sparse, streamed = matrix.source.sparse, True
    elif isinstance(matrix, StreamedMatrix):
        sparse, streamed = matrix.sparse, True
    else:
        sparse, streamed = matrix.all_sparse, False
    solved = matrix.kept if isinstance(matrix, GivenMatrix) else matrix
    storage = f"{solved.nonzeros} nonzeros" if sparse else "dense"
    return f"{storage}, streamed" if streamed else storage


def _exact(values: FxArray, scale: int = 0) -> list[Decimal]:
    """values / 2^scale, to more digits than the table shows."""
    context = Context(prec=60)
    unit = context.power(2, -FRACTION_BITS - scale)
    return [context.multiply(scaled, unit) for scaled in values.scaled.tolist()]


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    cells = [[title, *column] for title, column in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    return ["  ".join(map(str.rjust, row, widths)) for row in zip(*cells, strict=True)]
