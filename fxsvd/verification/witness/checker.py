"""The model for a circuit: range checks, one hash and field arithmetic (specs/witness.md, 4)."""

import hashlib
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.numbers.export import galois_field
from fxsvd.numbers.field import P
from fxsvd.verification.witness.limbs import BASE, ROUNDS, Relation, Value

# A galois array.
Elements = Any


def accepts(relation: Relation, seed: bytes, elements: NDArray[Any]) -> bool:
    """Whether `elements` satisfy `relation`, for the statement that `seed` stands for."""
    if elements.shape != (relation.size,) or not ((elements >= 0) & (elements < BASE)).all():
        return False
    sections = relation.sections(elements)
    if any(
        int(sections[value.name][-1].max()) >> value.top_bits
        for value in relation.hidden
        if value.size
    ):
        return False
    longest = max((step.result.shape[1] for step in relation.steps), default=0)
    rounds = draw_challenges(seed, elements, 1 + longest)
    return all(steps_hold(relation, elements, drawn[0], drawn[1:]) for drawn in rounds)


def draw_challenges(seed: bytes, elements: NDArray[Any], count: int) -> Elements:
    """`count` elements for each round, fixed by the statement and the whole witness."""
    stream = hashlib.shake_256(seed)
    stream.update(np.ascontiguousarray(elements, "<u2").data)
    data = stream.digest(32 * ROUNDS * count)
    drawn = [int.from_bytes(data[i : i + 32], "little") % P for i in range(0, len(data), 32)]
    return galois_field()(drawn).reshape(ROUNDS, count)


def steps_hold(relation: Relation, elements: NDArray[Any], z: Elements, r: Elements) -> bool:
    """Whether (Σ terms(z) − result(z) − (2^16 − z)·carries(z))·r = 0 at every step."""
    field, sections = galois_field(), relation.sections(elements)

    def digits(value: Value) -> Elements:
        public = relation.public.get(value.name)
        limbs = public.digits if public else value.digits(sections[value.name])
        return field(limbs.astype(object) % P)

    @cache
    def at(value: Value, narrow: bool) -> Elements:
        """The value's polynomial at z, or in a narrow step at 2^16, where it is the value."""
        if value.transposed:
            return at(replace(value, transposed=False), narrow).T
        return _horner(digits(value), field(BASE) if narrow else z)

    def times(value: Value, narrow: bool, vector: Elements) -> Elements:
        public = relation.public.get(value.name)
        if public is None or public.pattern is None:
            return (at(value, narrow) * vector).sum(axis=1)
        rows, columns = public.pattern[::-1] if value.transposed else public.pattern
        product = field.Zeros(value.seen_shape[0])
        np.add.at(product, rows, at(value, narrow) * vector[columns])
        return product

    for step in relation.steps:
        (rows, columns), narrow = step.result.shape, step.carries is None
        vector, total = r[:columns], field.Zeros(rows)
        for term in step.terms:
            if term.kind == "product":
                part = times(term.x, narrow, times(term.y, narrow, vector))
            elif term.kind == "scale":
                part = at(term.x, narrow)[0, 0] * times(term.y, narrow, vector)
            else:
                part = (at(term.x, narrow) * at(term.y, narrow) * vector).sum(axis=1)
                part = part.sum(initial=0) if term.kind == "dots" else part
            total += field(term.sign % P) * (field(BASE) if narrow else z) ** term.shift * part
        shown = at(step.result, narrow)
        if step.carries is not None:
            shown = shown + (field(BASE) - z) * _horner(
                _horner(digits(step.carries), field(BASE)), z
            )
        if (total != (shown * vector).sum(axis=1)).any():
            return False
    return True


def _horner(coefficients: Elements, point: Elements) -> Elements:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * point + coefficient
    return total
