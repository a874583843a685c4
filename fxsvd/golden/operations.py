"""What each operation of the vectors does: named inputs to named outputs."""

import hashlib
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from fxsvd import tru
from fxsvd.api.checks import profile_named
from fxsvd.api.eig_result import Eig
from fxsvd.api.eigh import eigh
from fxsvd.api.eigsh import eigsh
from fxsvd.api.lobpcg import lobpcg
from fxsvd.api.svd import pinv, svd
from fxsvd.api.svd_result import Svd
from fxsvd.api.top_svd import top_svd
from fxsvd.api.verify import verify
from fxsvd.api.witness import Witness, check_witness, witness
from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import lg
from fxsvd.exact.products import exact_product
from fxsvd.exact.wide import WORD_BITS, WORD_MASK
from fxsvd.golden.around import AROUND
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import ONE
from fxsvd.operators.build import as_kept
from fxsvd.operators.grid import log_norms, on_grid
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.profiles.fx1.orthonormal import Triangle, normalized, orthonormalized, projected_out
from fxsvd.solvers.signs import SIGN_RULES, column_signs
from fxsvd.solvers.start import StartVectors

Outputs = dict[str, Any]
Operation = Callable[..., Outputs]


def _one(function: Callable[..., Any]) -> Operation:
    return lambda **inputs: {"result": function(**inputs)}


def _binary(function: Callable[[Any, Any], Any]) -> Operation:
    return _one(lambda a, b: function(a, b))


def _exact_product(a: FxArray, b: FxArray) -> Outputs:
    exact = exact_product(a.scaled, b.scaled).to_ints()
    words = exact & WORD_MASK, exact >> WORD_BITS & WORD_MASK, exact >> 2 * WORD_BITS
    return dict(zip(("low", "middle", "high"), map(FxArray.from_scaled, words), strict=True))


def _combined(blocks: list[Block], weights: list[Block | int], bits: int) -> Block:
    return blocks[0].combined(weights[0], *zip(blocks[1:], weights[1:], strict=True), bits=bits)


def _triangle(gram: Block, floor_bits: int) -> Outputs:
    factor = Triangle.of(gram, floor_bits)
    return {"kept": factor.kept, "columns": factor.columns(), "inverse": factor.inverse()}


def _with_lengths(found: tuple[Block, Block]) -> Outputs:
    return {"result": found[0], "lengths": found[1]}


def _start_vectors(key: str, skip: int, count: int, length: int) -> Block:
    start = StartVectors(key)
    start.take(skip, 1)
    return start.take(count, length)


def _keep(matrix: Any) -> Outputs:
    kept = as_kept(matrix)
    assert isinstance(kept, KeptMatrix)
    ints = FxArray.adopt(kept.dense_rows(0, kept.shape[0]))
    return {"exponent": kept.exponent, "ints": ints, "digest": kept.digest()}


def _traced(solver: Callable[..., Svd | Eig]) -> Operation:
    """A solver's outputs in the order that it makes them, so the first to differ is the cause."""

    def run(matrix: Any, trace: bool = False, **options: Any) -> Outputs:
        digests: list[str] = []
        if trace:
            options["progress"] = lambda progress: digests.append(progress.digest())
        found = solver(matrix, **options)
        arrays = ("sigma", "u", "v") if isinstance(found, Svd) else ("values", "vectors")
        names = ("iterations", "converged", *arrays, "residual")
        outputs = {
            "input_digest": found.origin and found.origin.input_digest,
            "trace": digests if trace else None,
            **{name: getattr(found, name) for name in names},
            "digest": found.digest(),
        }
        return {name: value for name, value in outputs.items() if value is not None}

    return run


def _top_svd(matrix: FxArray, transpose: FxArray | None = None, **options: Any) -> Svd:
    forward, backward = matrix, matrix.T if transpose is None else transpose
    times = profile_named(options["profile"]).rules.matvec
    shape = matrix.shape[0], matrix.shape[1]
    return top_svd(shape, lambda x: times(forward, x), lambda y: times(backward, y), **options)


def _derived(name: str) -> Operation:
    def run(u: FxArray, sigma: FxArray, v: FxArray, profile: str, **options: Any) -> Any:
        return getattr(Svd(u=u, sigma=sigma, v=v, profile=profile), name)(**options)

    return _one(run)


def _claimed(profile: str, values: FxArray, u: FxArray, v: FxArray | None) -> Svd | Eig:
    if v is None:
        return Eig(values=values, vectors=u, profile=profile)
    return Svd(u=u, sigma=values, v=v, profile=profile)


def _checking(check: Callable[..., Outputs]) -> Operation:
    """An operation on a matrix and a claim about it. Outputs that are None are left out."""

    def run(
        matrix: Any,
        profile: str,
        values: FxArray,
        u: FxArray,
        v: FxArray | None = None,
        **options: Any,
    ) -> Outputs:
        outputs = check(matrix, _claimed(profile, values, u, v), **options)
        return {name: value for name, value in outputs.items() if value is not None}

    return run


def _units_above(bound: Fraction | None) -> str | None:
    return None if bound is None else str(math.ceil(bound * ONE))


def _verify(matrix: Any, result: Svd | Eig, **options: Any) -> Outputs:
    report = verify(matrix, result, **options)
    return {
        "limits": [str(limit) for limit in vars(report.tolerance).values()],
        "orthonormality": str(report.orthonormality),
        "residuals": [str(residual) for residual in report.residuals],
        **{name: getattr(report, name) for name in ("ordered", "signs", "leading", "method")},
        "sigma_error": _units_above(report.sigma_error),
        "margin": _units_above(report.margin),
        "ok": report.ok,
    }


def _witness(matrix: Any, result: Svd | Eig, **options: Any) -> Outputs:
    made = witness(matrix, result, **options)
    return {
        "proof": made.proof,
        "margin": None if made.margin is None else str(made.margin),
        "size": made.range_checks,
        "digest": hashlib.sha256(made.to_bytes()).hexdigest(),
    }


def _check_witness(matrix: Any, result: Svd | Eig, data: list[str], **options: Any) -> Outputs:
    given = Witness.from_bytes(bytes.fromhex("".join(data)))
    report = check_witness(matrix, result, given, **options)
    return {"ok": report.ok, "alone": report.alone, "margin": _units_above(report.margin)}


_DERIVED = ("reconstruct", "embedding", "rank", "effective_rank")
_EIGENSOLVERS = ("eigh", "eigsh", "lobpcg")
_CHECKS = ("verify", "witness", "check_witness")
# The operations that take a profile. It is their folder's, unless the case names one.
WITH_PROFILE = {"operator.digest", "svd", "top_svd", *_EIGENSOLVERS, "pinv", *_CHECKS, *_DERIVED}

OPERATIONS: dict[str, Operation] = {
    "add": _binary(operator.add),
    "subtract": _binary(operator.sub),
    "multiply": _binary(operator.mul),
    "divide": _binary(operator.truediv),
    "matmul": _binary(operator.matmul),
    "sqrt": _one(lambda a: a.sqrt()),
    "exp": _one(lambda a: a.exp()),
    "ln": _one(lambda a: a.ln()),
    "sum": _one(lambda a, axis=None: a.sum(axis)),
    "convert": _one(lambda values: asarray(values)),
    "convert_matrix": _one(lambda values: FxArray.adopt(scaled_from(values, refuse_loss=True))),
    "export": _one(lambda a, type, **options: a.to_fixed(type, **options).astype(str)),
    "digest": _one(lambda tag, arrays: digest_arrays(tag, *arrays)),
    "exact_product": _exact_product,
    "lg": _one(lambda a, exponent: [lg(value, exponent) for value in a.scaled.tolist()]),
    "block.rounded": _one(lambda block, bits: block.rounded(bits)),
    "block.weighted": _one(lambda block, places, bits: block.weighted(np.array(places), bits)),
    "block.mixed": _one(lambda block, coefficients, bits: block.mixed(coefficients, bits)),
    "block.inner": _one(lambda block, other, lower: block.inner(other, lower)),
    "block.combined": _one(_combined),
    "block.log_norms": _one(lambda block: log_norms(block)),
    "block.on_grid": _one(lambda block: FxArray.adopt(on_grid(block)[0])),
    "block.digest": _one(lambda block: block.digest()),
    "block.projected_out": _one(projected_out),
    "block.normalized": lambda block: _with_lengths(normalized(block)),
    "block.orthonormalized": lambda block, key: _with_lengths(
        orthonormalized(block, StartVectors(key))
    ),
    "block.triangle": _triangle,
    "start_vectors": _one(_start_vectors),
    "keep": _keep,
    "operator.digest": _one(
        lambda matrix, profile: profile_named(profile).rules.matrix_from(matrix).digest()
    ),
    "operator.times": _one(lambda matrix, block, bits: matrix.applied(block, bits)),
    "operator.apply": _one(lambda matrix, x: matrix @ x),
    "signs": _one(lambda a, rule: column_signs(a.scaled, SIGN_RULES[rule])),
    "svd": _traced(svd),
    "top_svd": _traced(_top_svd),
    "eigh": _traced(eigh),
    "eigsh": _traced(eigsh),
    "lobpcg": _traced(lobpcg),
    "verify": _checking(_verify),
    "witness": _checking(_witness),
    "check_witness": _checking(_check_witness),
    "pinv": _one(lambda matrix, profile, tol=None: pinv(matrix, tol, profile=profile)),
    **{name: _derived(name) for name in _DERIVED},
    **AROUND,
    **{f"tru.{name}": _one(getattr(tru, name)) for name in tru.__all__},
}
