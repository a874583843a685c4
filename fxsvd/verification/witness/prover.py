"""Filling in a witness: each step is one long addition (specs/witness.md, section 2)."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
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
    Relation,
    Step,
    Term,
    Value,
    split,
)
from fxsvd.verification.witness.relation import FACTOR, Statement

Limbs = NDArray[np.uint16]
MAX_ELEMENTS = 1 << 30
# As a share of σₖ. A steep spectrum widens it, and past this the larger proof is the better one.
WIDEST_GRAM_MARGIN = Fraction(1, 2**8)


class NoWitnessError(FxValueError):
    """The result is wrong, so nothing can prove it."""


def candidates(statement: Statement) -> list[Statement]:
    """`statement` with each proof of `leading` that is worth trying, the smallest first."""
    claim = statement.claim
    left_over = remaining_mass(claim)
    if left_over is not None and left_over <= statement.threshold**2:
        return [replace(statement, proof="mass")]
    if not cholesky.within_reach(claim.matrix):
        return [replace(statement, proof="none")]
    small, large = replace(statement, proof="gram"), replace(statement, proof="cholesky")
    widest = max(large.bound, claim.radius * (1 + WIDEST_GRAM_MARGIN))
    if not claim.by_size or small.bound > widest:
        return [large]
    return [small, large]


def prove_first(statements: list[Statement]) -> tuple[Statement, Limbs]:
    """The first statement that has a witness, and its elements."""
    for statement in statements[:-1]:
        with suppress(NoWitnessError):
            return statement, prove(statement)
    return statements[-1], prove(statements[-1])


def prove(statement: Statement) -> Limbs:
    """The elements of a witness for `statement`."""
    relation, has_factor = statement.relation, statement.proof in ("gram", "cholesky")
    if relation.size > MAX_ELEMENTS:
        remedy = "leave out the proof of leading" if has_factor else "lower k"
        raise FxValueError(
            f"this witness would have {relation.size:,} elements, above the limit of "
            f"{MAX_ELEMENTS:,}; {remedy}"
        )
    elements = np.empty(relation.size, np.uint16)
    sections = relation.sections(elements)
    if has_factor:
        (value,) = (value for value in relation.hidden if value.name == FACTOR)
        _store(value, sections[FACTOR], _factor(statement))
    for step in relation.steps:
        if step.carries is None:
            _add_up_whole(step, relation, sections)
        else:
            _add_up(step, step.carries, relation, sections)
    return elements


def _factor(statement: Statement) -> Ints:
    if statement.proof == "gram":
        gram = statement.gram
        factor = cholesky.factorize_with(gram.rounded_columns(), gram.claimed, gram.level)
    else:
        factor = cholesky.factorize(Deflated.of(statement.claim), statement.level).factor
    if factor is None:
        raise NoWitnessError("the result has no witness: a value is missed")
    return factor


def _store(value: Value, section: Limbs, entries: Ints) -> None:
    stored = entries if value.form == "full" else entries[np.tril_indices(len(entries))]
    digits = split(stored, value.limbs)
    digits[-1] += value.offset
    if (digits[-1] >> value.top_bits).any():
        raise NoWitnessError(f"the result has no witness: {value.name} is out of range")
    section[...] = digits


def _add_up_whole(step: Step, relation: Relation, sections: dict[str, Limbs]) -> None:
    # Each term is at most 2^62 in size, and no more than two of that size have one sign.
    def whole(value: Value) -> Any:
        limbs = _digits(value, relation, sections)
        return sum((limb * BASE**place for place, limb in enumerate(limbs[1:], 1)), limbs[0])

    total = np.zeros(step.result.shape, np.int64)
    for term in step.terms:
        total += term.sign * _multiply(term, whole(term.x), whole(term.y))
    _store(step.result, sections[step.result.name], total)


def _add_up(step: Step, carries: Value, relation: Relation, sections: dict[str, Limbs]) -> None:
    result = step.result
    operands = [[_digits(v, relation, sections) for v in (t.x, t.y)] for t in step.terms]
    total = np.zeros(result.shape, np.int64)
    for column in range(carries.shape[0] + 1):
        for term, (xs, ys) in zip(step.terms, operands, strict=True):
            for place, x in enumerate(xs):
                if 0 <= (other := column - term.shift - place) < len(ys):
                    total += term.sign * _multiply(term, x, ys[other])
        if column < result.limbs:
            offset = result.offset if column == result.limbs - 1 else 0
            stored = (total + offset) % BASE
            sections[result.name][column] = stored
            total -= stored - offset
        is_last = column == carries.shape[0]
        if (total if is_last else total % BASE).any():
            raise NoWitnessError(f"the result has no witness: {result.name} is out of range")
        total >>= LIMB_BITS
        if not is_last:
            _store(carries, sections[carries.name][:, column], total)


def _digits(value: Value, relation: Relation, sections: dict[str, Limbs]) -> list[Any]:
    """One matrix for each limb, in numpy's form or scipy's."""
    public = relation.public.get(value.name)
    if public is None:
        digits = list(value.digits(sections[value.name]))
    elif public.pattern is None:
        digits = list(public.digits)
    else:
        from scipy.sparse import csr_array

        rows, columns = value.shape
        digits = [csr_array((limb, public.pattern), (rows, columns)) for limb in public.digits]
    return [limb.T for limb in digits] if value.transposed else digits


def _multiply(term: Term, x: Any, y: Any) -> Any:
    # The relation has bounded these sums by 2^62.
    if term.kind == "scale":
        return x[0, 0] * _dense(y)
    if term.kind == "entrywise":
        return x * y
    if term.kind == "dots":
        return (x * y).sum(axis=0, keepdims=True)
    if isinstance(x, np.ndarray):
        return Dyadic(exact_product(x, y).words, 0).floor(0)
    return _dense(x @ y)


def _dense(matrix: Any) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
