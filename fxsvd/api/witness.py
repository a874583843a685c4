"""Exporting a result's checks as a witness for a proof system, and checking one."""

import json
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fxsvd.api.claims import Number, claim_of, exact_tolerance
from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.reals import exact_ratio
from fxsvd.operators.types import Which
from fxsvd.verification.report import find_order_fault, judge
from fxsvd.verification.witness.description import describe
from fxsvd.verification.witness.prover import NoWitnessError, candidates, prove_first
from fxsvd.verification.witness.relation import VERSIONS, Proof, Statement
from fxsvd.verification.witness.verdict import WitnessReport, judge_witness


@dataclass(frozen=True, eq=False)
class Witness:
    """Goldilocks elements that show a result to be right (specs/witness.md).

    Two are equal when they have the same version, proof and elements, which are all that is stored.
    """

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

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Witness):
            return NotImplemented
        alike = (self.version, self.proof) == (other.version, other.proof)
        return alike and np.array_equal(self.elements, other.elements)

    def __hash__(self) -> int:
        # The elements can fill gigabytes, so only their number is hashed.
        return hash((self.version, self.proof, self.range_checks))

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


def witness(
    A: object,
    result: Svd | Eig,
    *,
    which: Which | None = None,
    tol: Number = None,
    leading: bool = True,
) -> Witness:
    """The checks of `verify` as field elements, for a proof system.

    Parameters
    ----------
    A : array or sparse matrix
        The matrix. A composed operator has no witness.
    result : Svd or Eig
        The claim. Its signs are left for `check_witness` to read.
    which, tol : optional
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
    claim, exact_tol = claim_of(A, result, which, whole=True), exact_tolerance(tol)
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
    which: Which | None = None,
    tol: Number = None,
    leading: bool = True,
    signs: bool = True,
    max_margin: Number = None,
) -> WitnessReport:
    """Check that `witness` proves `result`, by field arithmetic and range checks.

    Parameters
    ----------
    A, result, which, tol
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
    claim = claim_of(A, result, which, whole=True, version=witness.version)
    exact_tol = exact_tolerance(tol)
    statement = Statement(claim, claim.tolerance(exact_tol), witness.proof, witness.version)
    return judge_witness(statement, elements, exact_tol, leading, signs, widest)


def witness_relation(
    A: object,
    result: Svd | Eig,
    proof: Proof,
    *,
    which: Which | None = None,
    tol: Number = None,
    version: int = VERSIONS[-1],
) -> dict[str, Any]:
    """The relation that a witness must satisfy, as plain data for a circuit's author.

    Parameters
    ----------
    A, result, which, tol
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
        of order. All that `check_witness` raises for the other arguments may be raised too.

    Examples
    --------
    >>> import fxsvd
    >>> A = [[3, 0], [0, 2]]
    >>> fxsvd.witness_relation(A, fxsvd.svd(A, 1), "gram")["steps"][-1]["result"]
    'E'
    """
    claim = claim_of(A, result, which, whole=True, version=version)
    statement = Statement(claim, claim.tolerance(exact_tolerance(tol)), proof, version)
    if not statement.is_coherent:
        raise FxValueError(f"version {version} has no proof {proof!r} that applies to this result")
    if fault := find_order_fault(claim):
        raise FxValueError(f"the result has no relation: {fault}")
    return describe(statement)


def _header(version: int, proof: Proof) -> bytes:
    fields = {"format": "fxsvd-witness", "version": version, "proof": proof}
    return json.dumps(fields).encode() + b"\n"
