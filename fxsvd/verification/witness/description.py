"""A relation as lists, strings and integers, for a circuit's author (specs/witness.md, 7)."""

from typing import Any

from fxsvd.numbers.field import P
from fxsvd.verification.witness.limbs import BASE, ROUNDS, Public, Step, Value
from fxsvd.verification.witness.relation import Statement


def describe(statement: Statement) -> dict[str, Any]:
    """All that a checker needs besides the elements. It can be written as JSON."""
    relation, hidden, start = statement.relation, [], 0
    for value in relation.hidden:
        hidden.append(_hidden(value, start))
        start += value.size
    shapes = {
        value.name: value.shape
        for step in relation.steps
        for term in step.terms
        for value in (term.x, term.y)
    }
    return {
        "version": statement.version,
        "proof": statement.proof,
        "margin": None if statement.margin is None else str(statement.margin),
        "modulus": P,
        "base": BASE,
        "rounds": ROUNDS,
        "seed": statement.seed().hex(),
        "size": relation.size,
        "public": [_public(name, shapes[name], value) for name, value in relation.public.items()],
        "hidden": hidden,
        "steps": [_step(step) for step in relation.steps],
    }


def _public(name: str, shape: tuple[int, ...], value: Public) -> dict[str, Any]:
    pattern = value.pattern and [indices.tolist() for indices in value.pattern]
    return {"name": name, "shape": list(shape), "pattern": pattern, "limbs": value.digits.tolist()}


def _hidden(value: Value, start: int) -> dict[str, Any]:
    return {
        "name": value.name,
        "shape": list(value.shape),
        "form": value.form,
        "start": start,
        "size": value.size,
        "limbs": value.limbs,
        "top_bits": value.top_bits,
        "offset": value.offset,
    }


def _step(step: Step) -> dict[str, Any]:
    terms = [
        {"kind": t.kind, "sign": t.sign, "shift": t.shift, "x": _operand(t.x), "y": _operand(t.y)}
        for t in step.terms
    ]
    carries = step.carries and step.carries.name
    return {"result": step.result.name, "carries": carries, "terms": terms}


def _operand(value: Value) -> dict[str, Any]:
    return {"name": value.name, "transposed": value.transposed, "dropped": value.dropped}
