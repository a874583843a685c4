"""Checking a result without recomputing it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fxsvd.api.eig_result import Eig
from fxsvd.api.eigh import eigh
from fxsvd.api.lobpcg import lobpcg
from fxsvd.api.svd import svd
from fxsvd.api.svd_result import Svd
from fxsvd.api.symmetry import slack_bits, symmetric_dense, symmetric_sparse, symmetric_streamed
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.numbers.array import asarray
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.reals import exact_ratio
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import require_exact
from fxsvd.verification.report import Report, find_order_fault, judge
from fxsvd.verification.witness.checker import accepts
from fxsvd.verification.witness.prover import NoWitnessError, prove, with_best_proof
from fxsvd.verification.witness.relation import Proof, Statement

Tol = float | Fraction | Decimal | Fx | str | None


@dataclass(frozen=True, eq=False)
class Witness:
    """Goldilocks elements that show a result to be right (specs/witness.md)."""

    proof: Proof
    """Its argument that no value is missed."""
    elements: NDArray[Any] = field(repr=False)
    """The limbs. Each is below 2^16, so they are held as uint16."""
    margin: Fraction | None = None
    """The margin that the proof gives. It is not stored, and the checker does not read it."""
    multiplications: int | None = None
    """The checker's count. It is not stored, and the checker does not read it."""

    @property
    def range_checks(self) -> int:
        return len(self.elements)

    def to_field(self) -> Any:
        """The elements as a galois array over GF(p)."""
        return galois_field()(self.elements.astype(object))

    def to_bytes(self) -> bytes:
        return _header(self.proof) + self.elements.astype("<u2", casting="safe").tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> "Witness":
        for proof in get_args(Proof):
            header = _header(proof)
            if data.startswith(header) and (len(data) - len(header)) % 2 == 0:
                return Witness(proof, np.frombuffer(data, "<u2", offset=len(header)))
        raise FxFormatError("this is not a whole fxsvd witness of version 1; export it again")


def verify(
    A: object,
    result: Svd | Eig,
    *,
    tol: Tol = None,
    leading: bool = True,
    signs: bool = True,
    recompute: bool = False,
) -> Report:
    """Check a claimed SVD, or claimed smallest eigenpairs, of `A` in exact integers.

    Very many results pass for one matrix, as the limits leave each vector's last bits free. Only
    `recompute` shows that a result is the one that its profile defines.

    Parameters
    ----------
    A : array, sparse matrix or operator
        The matrix, as it was given to the solver. An operator must be composed of matrices.
    result : Svd or Eig
        The claim, from any source. Without `recompute`, only its values and vectors are read.
    tol : number or decimal string, optional
        Replaces the accuracy contract: residuals may be one unit plus tol·‖A‖, values twice that,
        and dot products may be off by tol.
    leading : bool
        Whether to test that no value is missed, which is most of the cost.
    signs : bool
        Whether the vectors must obey the sign rule.
    recompute : bool
        Whether to solve again with the recorded profile and parameters, if all else holds, and
        require the same digest.

    Returns
    -------
    Report
        True if every check passed. It has the first that failed, and the bounds that were proved.

    Raises
    ------
    FxTypeError
        If `result` is of another type, or `A` has a callback in it.
    FxValueError
        If the shapes do not fit, `tol` is outside [0, 1), the matrix of an `Eig` is not symmetric,
        or `recompute` is asked for and the result does not record a call that can be repeated.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0], [0, 2], [0, 0]]
    >>> fxsvd.verify(A, fxsvd.svd(A, 1), recompute=True).leading
    'proved'
    """
    claim = _claim(A, result)
    solve_again = _recorded_call(result) if recompute else None
    report = judge(claim, _tolerance(tol), leading, signs)
    if solve_again is None or not report.ok:
        return report
    if (digest := solve_again(A).digest()) == result.digest():
        return replace(report, recomputed=True)
    reason = f"solving again gives the digest {digest}, and the result has {result.digest()}"
    return replace(report, recomputed=False, reason=reason)


def _recorded_call(result: Svd | Eig) -> Callable[[object], Svd | Eig]:
    """The call that `result` says made it, as a function of the matrix."""
    origin = result.origin
    given: dict[str, Any] = dict(origin.parameters) if origin else {}
    match origin and origin.solver, sorted(given):
        case "svd", ["iters", "k"] if result.profile:
            given["profile"] = result.profile
            return partial(svd, **given)
        case "eigh", ["method", "sign"]:
            return partial(eigh, **given)
        case "lobpcg", ["iters", "k", "precond", "tol"]:
            return partial(_lobpcg_again, given)
    raise FxValueError(
        "the result records no call of svd, eigh or lobpcg that can be repeated; "
        "leave out recompute"
    )


def _lobpcg_again(parameters: dict[str, Any], A: Any) -> Eig:
    """A preconditioner is recorded by its digest, so only "jacobi" can be built again."""
    recorded = parameters["precond"]
    options: dict[str, Any] = parameters | {"precond": recorded and "jacobi"}
    if recorded:
        stored = isinstance(as_operator(A), StoredMatrix)
        origin = lobpcg(A, 0, precond="jacobi").origin if stored else None
        if origin is None or origin.parameters["precond"] != recorded:
            raise FxValueError(
                "the result records only the digest of its preconditioner; call lobpcg with it "
                "and compare the digests"
            )
    return lobpcg(A, **options)


def witness(A: object, result: Svd | Eig, *, tol: Tol = None, leading: bool = True) -> Witness:
    """The checks of `verify` as field elements, for a dense or sparse `A`.

    It includes a proof that no value is missed, if one is within reach and `leading` is true.
    """
    claim, exact_tol = _claim(A, result, whole=True), _tolerance(tol)
    proof: Proof = "complete" if claim.complete else "none"
    statement = Statement(claim, claim.tolerance(exact_tol), proof)
    report = judge(claim, exact_tol, leading=False, signs=False)
    if not report.ok:
        raise NoWitnessError(f"the result has no witness: {report.reason}")
    if leading and not claim.complete:
        statement = with_best_proof(statement)
    elements = prove(statement)
    return Witness(statement.proof, elements, statement.margin, statement.relation.multiplications)


def check_witness(
    A: object, result: Svd | Eig, witness: Witness, *, tol: Tol = None, leading: bool = True
) -> bool:
    """Whether `witness` proves `result`, by field arithmetic and range checks.

    A witness whose `proof` is "none" leaves open whether a value is missed, so it passes only with
    `leading=False`.
    """
    if not isinstance(witness, Witness):
        raise FxTypeError(f"witness is a {type(witness).__name__}; pass what fxsvd.witness returns")
    elements = np.asarray(witness.elements)
    if elements.dtype.kind not in "iu":
        raise FxTypeError(f"the witness's elements are {elements.dtype}; give them an integer type")
    claim = _claim(A, result, whole=True)
    statement = Statement(claim, claim.tolerance(_tolerance(tol)), witness.proof)
    if leading and witness.proof == "none":
        return False
    if not statement.is_coherent or find_order_fault(claim):
        return False
    return accepts(statement.relation, statement.seed(), elements)


def _header(proof: Proof) -> bytes:
    return json.dumps({"format": "fxsvd-witness", "version": 1, "proof": proof}).encode() + b"\n"


def _tolerance(tol: Tol) -> Fraction | None:
    if tol is None:
        return None
    exact = Fraction(*exact_ratio(tol))
    if not 0 <= exact < 1:
        raise FxValueError(f"tol is {tol}; give a number that is at least 0 and below 1")
    return exact


def _matrix(A: object, result: Svd | Eig, whole: bool) -> Operator:
    """The matrix that `result` is about. Every check takes the caller's `A` through here.

    With `whole`, a streamed matrix must be loaded. Otherwise it is if its budget allows.
    """
    matrix = as_operator(A)
    require_exact(matrix)
    if isinstance(matrix, StreamedMatrix) and (whole or matrix.fits):
        return matrix.loaded("a witness")
    return matrix


def _claim(A: object, result: Svd | Eig, whole: bool = False) -> Claim:
    if not isinstance(result, Svd | Eig):
        raise FxTypeError(
            f"result is a {type(result).__name__}; pass an Svd or an Eig, such as "
            "fxsvd.Svd(u=u, sigma=s, v=vt.T)"
        )
    matrix, eigen = _matrix(A, result, whole), isinstance(result, Eig)
    if isinstance(result, Eig):
        values, u = asarray(result.values).scaled, asarray(result.vectors).scaled
        v = u
    else:
        values, u, v = result.sigma.scaled, result.u.scaled, result.v.scaled
    _check_shapes(matrix.shape, u.shape, values.shape, v.shape)
    return Claim(_symmetric(matrix, slack_bits(A)) if eigen else matrix, u, values, v, eigen)


def _check_shapes(
    shape: tuple[int, int], u: tuple[int, ...], values: tuple[int, ...], v: tuple[int, ...]
) -> None:
    if len(values) != 1:
        raise FxValueError(f"the result's values have shape {values}; verify a stack one at a time")
    if (u, v) != ((shape[0], *values), (shape[1], *values)) or values[0] > min(shape):
        raise FxValueError(
            f"a result with {values[0]} values and vectors of shapes {u} and {v} cannot belong to "
            f"a {shape[0]}×{shape[1]} matrix; pass the matrix that it was computed from"
        )


def _symmetric(matrix: Operator, bits: int) -> Operator:
    """The matrix as the eigensolvers take it."""
    if isinstance(matrix, StreamedMatrix):
        return symmetric_streamed(matrix, bits)
    if isinstance(matrix, DenseMatrix):
        return DenseMatrix(symmetric_dense(matrix.scaled, bits), matrix.exponent)
    if isinstance(matrix, SparseMatrix):
        mended = symmetric_sparse(matrix, bits)
        mended.exponent = matrix.exponent
        return mended
    return matrix
