"""The model for a circuit: range checks, one hash and field arithmetic (specs/witness.md, 4)."""

import hashlib
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.numbers.export import galois_field
from fxsvd.numbers.field import P
from fxsvd.verification.witness.limbs import BASE, OFFSET, ROUNDS, Relation, Value

# A galois array.
Elements = Any


def accepts(relation: Relation, seed: bytes, elements: NDArray[Any]) -> bool:
    """Whether `elements` satisfy `relation`, for the statement that `seed` stands for."""
    if elements.shape != (relation.size,) or not ((elements >= 0) & (elements < BASE)).all():
        return False
    longest = max((step.result.shape[1] for step in relation.steps), default=0)
    rounds = draw_challenges(seed, elements, 1 + longest)
    return all(steps_hold(relation, elements, drawn[0], drawn[1:]) for drawn in rounds)


def draw_challenges(seed: bytes, elements: NDArray[Any], count: int) -> Elements:
    """`count` elements for each round, fixed by the statement and the whole witness."""
    stream = hashlib.shake_256(b"fxsvd witness 1\0" + seed)
    stream.update(np.ascontiguousarray(elements, "<u2").data)
    data = stream.digest(32 * ROUNDS * count)
    drawn = [int.from_bytes(data[i : i + 32], "little") % P for i in range(0, len(data), 32)]
    return galois_field()(drawn).reshape(ROUNDS, count)


def steps_hold(relation: Relation, elements: NDArray[Any], z: Elements, r: Elements) -> bool:
    """Whether (Σ terms(z) − result(z) − (2^16 − z)·carries(z))·r = 0 at every step."""
    field, sections = galois_field(), relation.sections(elements)

    @cache
    def at_z(value: Value) -> Elements:
        if value.transposed:
            return at_z(replace(value, transposed=False)).T
        if value.name in relation.public:
            return _horner(field(relation.public[value.name].digits.astype(object) % P), z)
        return _horner(_digits(value, sections[value.name][value.dropped :]), z)

    def times(value: Value, vector: Elements) -> Elements:
        public = relation.public.get(value.name)
        if public is None or public.pattern is None:
            return (at_z(value) * vector).sum(axis=1)
        rows, columns = public.pattern[::-1] if value.transposed else public.pattern
        product = field.Zeros(value.seen_shape[0])
        np.add.at(product, rows, at_z(value) * vector[columns])
        return product

    for step in relation.steps:
        rows, columns = step.result.shape
        vector, total = r[:columns], field.Zeros(rows)
        for term in step.terms:
            if term.kind == "product":
                part = times(term.x, times(term.y, vector))
            elif term.kind == "scale":
                part = at_z(term.x)[0, 0] * times(term.y, vector)
            else:
                part = ((at_z(term.x) * at_z(term.y)).sum(axis=0, initial=0) * vector).sum()
            total += field(term.sign % P) * z**term.shift * part
        carries = _horner(_digits(step.carries, sections[step.carries.name]), field(BASE))
        shown = at_z(step.result) + (field(BASE) - z) * _horner(carries, z)
        if (total != (shown * vector).sum(axis=1)).any():
            return False
    return True


def _digits(value: Value, section: NDArray[Any]) -> Elements:
    digits = galois_field()(section.astype(object))
    digits[-1] -= galois_field()(OFFSET * value.signed)
    return digits


def _horner(coefficients: Elements, point: Elements) -> Elements:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * point + coefficient
    return total
