"""Filling in a witness: each step is one long addition (specs/witness.md, section 2)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.products import exact_product
from fxsvd.exact.types import Ints
from fxsvd.verification import cholesky
from fxsvd.verification.deflated import Deflated
from fxsvd.verification.dyadic import Dyadic
from fxsvd.verification.leading import remaining_mass
from fxsvd.verification.witness.limbs import (
    BASE,
    LIMB_BITS,
    OFFSET,
    Relation,
    Step,
    Term,
    Value,
    split,
)
from fxsvd.verification.witness.relation import FACTOR, Statement

Limbs = NDArray[np.uint16]
MAX_ELEMENTS = 1 << 30


class NoWitnessError(FxValueError):
    """The result is wrong, so nothing can prove it."""


def with_best_proof(statement: Statement) -> Statement:
    """`statement` with the smallest proof of `leading` that is within reach, if any is."""
    claim = statement.claim
    left_over = remaining_mass(claim)
    if left_over is not None and left_over <= statement.threshold**2:
        return replace(statement, proof="mass")
    return replace(statement, proof="cholesky" if cholesky.within_reach(claim.matrix) else "none")


def prove(statement: Statement) -> Limbs:
    """The elements of a witness for `statement`."""
    relation = statement.relation
    if relation.size > MAX_ELEMENTS:
        remedy = "leave out the proof of leading" if statement.proof == "cholesky" else "lower k"
        raise FxValueError(
            f"this witness would have {relation.size:,} elements, above the limit of "
            f"{MAX_ELEMENTS:,}; {remedy}"
        )
    elements = np.empty(relation.size, np.uint16)
    sections = relation.sections(elements)
    if statement.proof == "cholesky":
        factor = cholesky.factorize(Deflated.of(statement.claim), statement.level).factor
        if factor is None:
            raise NoWitnessError("the result has no witness: a value is missed")
        _store(sections[FACTOR], factor)
    for step in relation.steps:
        _add_up(step, relation, sections)
    return elements


def _store(section: Limbs, values: Ints) -> None:
    digits = split(values, len(section))
    digits[-1] += OFFSET
    section[...] = digits


def _add_up(step: Step, relation: Relation, sections: dict[str, Limbs]) -> None:
    result, carries = step.result, step.carries
    operands = [[_digits(v, relation, sections) for v in (t.x, t.y)] for t in step.terms]
    total = np.zeros(result.shape, np.int64)
    for column in range(carries.shape[0] + 1):
        for term, (xs, ys) in zip(step.terms, operands, strict=True):
            for place, x in enumerate(xs):
                if 0 <= (other := column - term.shift - place) < len(ys):
                    total += term.sign * _multiply(term, x, ys[other])
        if column < result.limbs:
            offset = OFFSET if result.signed and column == result.limbs - 1 else 0
            stored = (total + offset) % BASE
            sections[result.name][column] = stored
            total -= stored - offset
        is_last = column == carries.shape[0]
        if (total if is_last else total % BASE).any():
            raise NoWitnessError(f"the result has no witness: {result.name} is out of range")
        total >>= LIMB_BITS
        if not is_last:
            _store(sections[carries.name][:, column], total)


def _digits(value: Value, relation: Relation, sections: dict[str, Limbs]) -> list[Any]:
    """One matrix for each limb, in numpy's form or scipy's."""
    public = relation.public.get(value.name)
    if public is None:
        digits = list(sections[value.name][value.dropped :].astype(np.int64))
        digits[-1] -= OFFSET * value.signed
    elif public.pattern is None:
        digits = list(public.digits)
    else:
        from scipy.sparse import csr_array

        rows, columns = value.shape
        digits = [csr_array((limb, public.pattern), (rows, columns)) for limb in public.digits]
    return [limb.T for limb in digits] if value.transposed else digits


def _multiply(term: Term, x: Any, y: Any) -> Any:
    # `Relation.define` has bounded these sums by 2^62.
    if term.kind == "scale":
        return x[0, 0] * (y if isinstance(y, np.ndarray) else y.toarray())
    if term.kind == "dots":
        return (x * y).sum(axis=0, keepdims=True)
    return Dyadic(exact_product(x, y).words, 0).floor(0) if isinstance(x, np.ndarray) else x @ y
