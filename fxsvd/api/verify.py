"""Checking a result, directly or through a witness."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fxsvd.api.eig_result import Eig
from fxsvd.api.eigh import eigh
from fxsvd.api.lobpcg import lobpcg
from fxsvd.api.svd import svd
from fxsvd.api.svd_result import Svd
from fxsvd.api.symmetry import slack_bits, symmetric_dense, symmetric_sparse, symmetric_streamed
from fxsvd.api.verify_stack import judge_each, stack_shape
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.numbers.array import asarray
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.reals import exact_ratio
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_kept, as_operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.stored import StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.profiles.registry import PROFILES
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import require_exact
from fxsvd.verification.report import Report, find_order_fault, judge
from fxsvd.verification.witness.description import describe
from fxsvd.verification.witness.prover import NoWitnessError, candidates, prove_first
from fxsvd.verification.witness.relation import VERSIONS, Proof, Statement
from fxsvd.verification.witness.verdict import WitnessReport, judge_witness

Number = float | Fraction | Decimal | Fx | str | None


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
    version: int = VERSIONS[-1]
    """That of the relation. Witnesses of every version load and check."""

    @property
    def range_checks(self) -> int:
        """One for each element."""
        return len(self.elements)

    def to_field(self) -> Any:
        """The elements as a galois array over GF(p)."""
        return galois_field()(self.elements.astype(object))

    def to_bytes(self) -> bytes:
        """A line of JSON, and then each element as two little-endian bytes."""
        return (
            _header(self.version, self.proof)
            + self.elements.astype("<u2", casting="safe").tobytes()
        )

    @staticmethod
    def from_bytes(data: bytes) -> "Witness":
        """Read what `to_bytes` wrote, or raise `FxFormatError`."""
        for version, proof in product(VERSIONS, get_args(Proof)):
            header = _header(version, proof)
            if data.startswith(header) and (len(data) - len(header)) % 2 == 0:
                return Witness(
                    proof, np.frombuffer(data, "<u2", offset=len(header)), version=version
                )
        raise FxFormatError("this is not a whole fxsvd witness of version 1 or 2; export it again")


def verify(
    A: object,
    result: Svd | Eig,
    *,
    tol: Number = None,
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
        The matrix or stack, as the solver was given it. An operator must be composed of matrices.
    result : Svd or Eig
        The claim, from any source. Its profile says which form of `A` it is about: "fx1",
        "tru-0.1" and any `Eig` are checked against `A` rounded to the grid, and "fx2" or an `Svd`
        with no profile against `A` as given. Beyond that only its values and vectors are read.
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
        For a stack it has the worst of each, and its `members` are each matrix's own report.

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
    exact_tol = _tolerance(tol)

    def judge_one(matrix: object, claimed: Svd | Eig) -> Report:
        return judge(_claim(matrix, claimed), exact_tol, leading, signs)

    _check_type(result)
    solve_again = _recorded_call(result) if recompute else None
    report = judge_each(A, result, judge_one) if stack_shape(result) else judge_one(A, result)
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


def witness(A: object, result: Svd | Eig, *, tol: Number = None, leading: bool = True) -> Witness:
    """The checks of `verify` as field elements, for a proof system.

    Parameters
    ----------
    A : array or sparse matrix
        The matrix. A composed operator has no witness.
    result : Svd or Eig
        The claim. Its signs are left for `check_witness` to read.
    tol : number or decimal string, optional
        As for `verify`. The checker must be given the same.
    leading : bool
        Whether to include a proof that no value is missed, if one is within reach.

    Returns
    -------
    Witness
        Its `proof` names that proof, or is "none".

    Raises
    ------
    FxValueError
        If the result is wrong, k·tol is above 1/4, or the witness would have over 2^30 elements.
    FxTypeError
        If `A` is a composed operator. All that `verify` raises may be raised too.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0, 0], [0, 2, 0], [0, 0, 2]]
    >>> fxsvd.witness(A, fxsvd.svd(A, 2)).proof
    'mass'
    """
    claim, exact_tol = _claim(A, result, whole=True), _tolerance(tol)
    bare = Statement(claim, claim.tolerance(exact_tol), "complete" if claim.complete else "none")
    statements = candidates(bare) if leading and not claim.complete else [bare]
    report = judge(claim, exact_tol, leading=statements[0].proof != "none", signs=False)
    if not report.ok:
        raise NoWitnessError(f"the result has no witness: {report.reason}")
    statement, elements = prove_first(statements)
    return Witness(statement.proof, elements, statement.margin, statement.relation.multiplications)


def check_witness(
    A: object,
    result: Svd | Eig,
    witness: Witness,
    *,
    tol: Number = None,
    leading: bool = True,
    signs: bool = True,
    max_margin: Number = None,
) -> WitnessReport:
    """Check that `witness` proves `result`, by field arithmetic and range checks.

    Parameters
    ----------
    A, result, tol
        As they were given to `fxsvd.witness`.
    witness : Witness
        Of any version. Version 1 does not test the values to second order, so `verify` does.
    leading : bool
        Whether to require a proof that no value is missed.
    signs : bool
        Whether the vectors must obey the sign rule.
    max_margin : number or decimal string, optional
        The largest margin to accept, in the matrix's own units. Without it, a margin of up to 0.1%
        of the last value is accepted, and a wider one only if `verify` finds nothing missed.

    Returns
    -------
    WitnessReport
        True if the witness is accepted. It has the bounds that follow, or the reason for refusing.

    Raises
    ------
    FxTypeError
        If `witness` is not a `Witness` of integers, or `A` is a composed operator.
    FxValueError
        If `max_margin` is negative or k·tol is above 1/4, and as `verify` does.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0], [0, 2]]
    >>> result = fxsvd.svd(A, 1)
    >>> fxsvd.check_witness(A, result, fxsvd.witness(A, result), max_margin=1e-6).ok
    True
    """
    if not isinstance(witness, Witness):
        raise FxTypeError(f"witness is a {type(witness).__name__}; pass what fxsvd.witness returns")
    elements = np.asarray(witness.elements)
    if elements.dtype.kind not in "iu":
        raise FxTypeError(f"the witness's elements are {elements.dtype}; give them an integer type")
    widest = None if max_margin is None else Fraction(*exact_ratio(max_margin))
    if widest is not None and widest < 0:
        raise FxValueError(f"max_margin is {max_margin}; give a number that is at least 0")
    claim, exact_tol = _claim(A, result, whole=True, version=witness.version), _tolerance(tol)
    statement = Statement(claim, claim.tolerance(exact_tol), witness.proof, witness.version)
    return judge_witness(statement, elements, exact_tol, leading, signs, widest)


def witness_relation(
    A: object, result: Svd | Eig, proof: Proof, *, tol: Number = None, version: int = VERSIONS[-1]
) -> dict[str, Any]:
    """The relation that a witness must satisfy, as plain data for a circuit's author.

    Parameters
    ----------
    A, result, tol
        As for `fxsvd.witness`.
    proof, version
        Those of the witness. Nothing else of a witness affects the relation.

    Returns
    -------
    dict
        The public values, the layout of the hidden ones, and each step, in lists, strings and
        integers that `json.dump` takes. specs/witness.md describes every field.

    Raises
    ------
    FxValueError
        If there is no such version, the proof does not apply to this result, or its values are out
        of order. All that `check_witness` raises for `A`, `result` and `tol` may be raised too.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0], [0, 2]]
    >>> fxsvd.witness_relation(A, fxsvd.svd(A, 1), "gram")["steps"][-1]["result"]
    'E'
    """
    claim = _claim(A, result, whole=True, version=version)
    statement = Statement(claim, claim.tolerance(_tolerance(tol)), proof, version)
    if not statement.is_coherent:
        raise FxValueError(f"version {version} has no proof {proof!r} that applies to this result")
    if fault := find_order_fault(claim):
        raise FxValueError(f"the result has no relation: {fault}")
    return describe(statement)


def _header(version: int, proof: Proof) -> bytes:
    fields = {"format": "fxsvd-witness", "version": version, "proof": proof}
    return json.dumps(fields).encode() + b"\n"


def _tolerance(tol: Number) -> Fraction | None:
    if tol is None:
        return None
    exact = Fraction(*exact_ratio(tol))
    if not 0 <= exact < 1:
        raise FxValueError(f"tol is {tol}; give a number that is at least 0 and below 1")
    return exact


def is_about_given(result: Svd | Eig, version: int = VERSIONS[-1]) -> bool:
    """Whether `result` is about its matrix as given, or else about that matrix on the grid.

    `version` is that of its witness. The first was only ever made for a matrix on the grid.
    """
    if isinstance(result, Eig):
        return False
    if result.profile in PROFILES:
        return PROFILES[result.profile].as_given
    return version != VERSIONS[0]


def _matrix(A: object, as_given: bool, whole: bool) -> Operator:
    """The matrix that a result is about. Every check takes the caller's `A` through here.

    With `whole`, a streamed matrix must be loaded. Otherwise it is if its budget allows.
    """
    matrix = forms.with_exact_products(as_kept(A)) if as_given else as_operator(A)
    require_exact(matrix)
    if isinstance(matrix, StreamedMatrix) and (whole or matrix.fits):
        return matrix.loaded("a witness")
    return matrix


def _check_type(result: object) -> None:
    if not isinstance(result, Svd | Eig):
        raise FxTypeError(
            f"result is a {type(result).__name__}; pass an Svd or an Eig, such as "
            "fxsvd.Svd(u=u, sigma=s, v=vt.T)"
        )


def _claim(A: object, result: Svd | Eig, whole: bool = False, version: int = VERSIONS[-1]) -> Claim:
    _check_type(result)
    if len(values_shape := (result.sigma if isinstance(result, Svd) else result.values).shape) != 1:
        raise FxValueError(
            f"the result's values have shape {values_shape}; a witness is of one matrix, so take "
            "a stack one at a time"
        )
    matrix, eigen = _matrix(A, is_about_given(result, version), whole), isinstance(result, Eig)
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
