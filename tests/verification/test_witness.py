from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.api.verify import _claim
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.field import P
from fxsvd.verification.witness import checker, prover
from fxsvd.verification.witness.limbs import BASE, OFFSET, Relation, Term
from fxsvd.verification.witness.relation import Statement


def statement_of(a, result, proof):
    claim = _claim(a, result)
    return Statement(claim, claim.tolerance(None), proof)


@pytest.fixture(scope="module")
def examples(make):
    flat, steep = make.gaussian(7, 9), make.with_values(8, 6, [2e9, 3e5, 1e-3])
    path = make.laplacian(9)
    return {
        "wide": (flat, make.triples(flat, 2), "cholesky"),
        "tall": (flat.T, make.triples(flat.T, 2), "cholesky"),
        "tiny": (
            make.on_grid(flat / 2**24),
            make.triples(make.on_grid(flat / 2**24), 1),
            "cholesky",
        ),
        "large": (flat * 2**27, make.triples(flat * 2**27, 1), "cholesky"),
        "steep": (steep, make.triples(steep, 2), "mass"),
        "sparse": (sp.csr_array(path[:7]), make.triples(path[:7], 2), "cholesky"),
        "sparse and steep": (sp.csr_array(path), make.triples(path, 8), "mass"),
        "zero": (sp.csr_array((3, 4)), make.triples(np.zeros((3, 4)), 2), "mass"),
        "whole": (flat, make.triples(flat, 7), "complete"),
        "empty": (flat, make.triples(flat, 0), "complete"),
        "every pair": (path - np.eye(9), make.pairs(path - np.eye(9), 9), "complete"),
        "smallest pairs": (sp.csr_array(path), make.pairs(path, 3), "cholesky"),
    }


def test_the_checker_accepts_every_kind(examples):
    for name, (a, result, proof) in examples.items():
        witness = fxsvd.witness(a, result)
        assert witness.proof == proof, name
        assert fxsvd.check_witness(a, result, fxsvd.Witness.from_bytes(witness.to_bytes())), name


def test_back_ends_agree(examples, on_both):
    for name in ("wide", "steep", "smallest pairs"):
        native, reference = on_both(lambda n=name: fxsvd.witness(*examples[n][:2]).to_bytes())
        assert native == reference


def test_leading_can_be_left_out(examples):
    a, result, _ = examples["wide"]
    full, bare = fxsvd.witness(a, result), fxsvd.witness(a, result, leading=False)
    assert (bare.proof, bare.margin) == ("none", None) and 0 < full.margin < 1e-5
    assert bare.range_checks < full.range_checks and bare.multiplications < full.multiplications
    assert not fxsvd.check_witness(a, result, bare)
    assert all(fxsvd.check_witness(a, result, w, leading=False) for w in (bare, full))
    assert bare.to_field().tolist() == bare.elements.tolist()
    for proof in ("complete", "mass", "cholesky", "other"):
        assert not fxsvd.check_witness(a, result, replace(bare, proof=proof), leading=False)


@pytest.mark.parametrize(
    ("a", "proof"), [([[3, 1], [0.5, -1]], "mass"), ([[3, 1], [0.5, -1]], "cholesky")]
)
def test_a_change_to_any_element_is_rejected(make, a, proof):
    statement = statement_of(a, make.triples(np.array(a), 1), proof)
    relation, elements = statement.relation, prover.prove(statement)
    assert checker.accepts(relation, statement.seed(), elements)
    offsets = np.cumsum([0] + [value.size for value in relation.hidden])
    for value, start in zip(relation.hidden, offsets, strict=False):
        # Checking only the step that defines the value keeps this quick, and is no easier.
        name = "E" if value.name == "L" else value.name.removesuffix(" carries")
        part = replace(relation, steps=[s for s in relation.steps if s.result.name == name])
        assert checker.accepts(part, statement.seed(), elements)
        for index in range(start, start + value.size):
            changed = elements.copy()
            changed[index] ^= 1 << index % 16
            assert not checker.accepts(part, statement.seed(), changed), (value.name, index)


def test_a_witness_serves_one_statement(make, examples):
    a, result, _ = examples["wide"]
    witness = fxsvd.witness(a, result)
    other = a.copy()
    other[2, 3] += 2.0**-32
    assert not fxsvd.check_witness(other, result, witness)
    assert not fxsvd.check_witness(a, replace(result, sigma=result.sigma + 2.0**-32), witness)
    assert not fxsvd.check_witness(a, result, witness, tol=1e-9)
    assert not fxsvd.check_witness(a, result, replace(witness, elements=witness.elements[:-1]))


def test_the_seed_binds_every_constant_of_the_relation(examples):
    """A tolerance that could be tuned after the challenges were drawn would let a forger aim."""
    claim = _claim(*examples["steep"][:2])
    tols = Fraction(1, 2**20), Fraction(1, 2**20) + Fraction(1, 2**110)
    first, second = (Statement(claim, claim.tolerance(tol), "mass") for tol in tols)
    assert first.seed() == second.seed() and first.limits != second.limits
    for name, public in first.relation.public.items():
        assert np.array_equal(public.digits, second.relation.public[name].digits), name


def algebra_holds(relation, elements):
    """The checker without its range checks."""
    drawn = galois_field().Random(100, seed=0)
    return checker.steps_hold(relation, elements, drawn[0], drawn[1:])


def test_a_limb_out_of_range_is_rejected(examples):
    a, result, proof = examples["steep"]
    witness, relation = fxsvd.witness(a, result), statement_of(a, result, proof).relation
    elements = witness.elements.astype(np.uint64)
    # The same carry, written with 2^16 moved down from its second limb.
    carry = relation.sections(elements)["R_U carries"][:, 0, 0, 0]
    carry[:2] = int(carry[0]) + BASE, int(carry[1]) - 1
    assert algebra_holds(relation, elements)
    assert not fxsvd.check_witness(a, result, replace(witness, elements=elements))


def test_a_forgery_that_holds_only_modulo_p_is_rejected():
    x, y = 2**40 + 12345, 2**38 + 999
    relation = Relation()
    product = Term("product", relation.given("x", x), relation.given("y", y))
    relation.define("xy", [product], limbs=6, signed=False)
    columns = [*np.convolve(*(relation.public[n].digits.ravel() for n in "xy")).tolist(), 0]

    def elements_for(claimed):
        """Limbs of `claimed`, with carries that solve each column's equation in the field."""
        elements = np.zeros(relation.size, np.uint64)
        sections, carry = relation.sections(elements), 0
        limbs = [claimed >> 16 * d & 0xFFFF for d in range(6)]
        sections["xy"][:, 0, 0] = limbs
        for d in range(5):
            carry = (columns[d] + carry - limbs[d]) * pow(BASE, -1, P) % P
            stored = (carry + OFFSET * BASE) % P
            sections["xy carries"][:, d, 0, 0] = stored % BASE, stored // BASE
        return elements

    assert checker.accepts(relation, b"", elements_for(x * y))
    for false_product in (x * y % P, x * y + P):
        forged = elements_for(false_product)
        assert algebra_holds(relation, forged)
        assert not checker.accepts(relation, b"", forged)
        assert not checker.accepts(relation, b"", forged % BASE)


def test_a_wrong_result_has_no_witness(make):
    a = make.gaussian(7, 9)
    right = make.triples(a, 2)
    rough, missed = replace(right, sigma=right.sigma + 1e-7), make.triples(a, [0, 2])
    with pytest.raises(FxValueError, match="residual of column"):
        fxsvd.witness(a, rough)
    with pytest.raises(FxValueError, match="missed"):
        fxsvd.witness(a, missed)
    # Nor does the relation itself admit one.
    for result, proof in [
        (rough, "none"),
        (replace(right, v=right.v * (1 + 5e-9)), "none"),
        (missed, "mass"),
    ]:
        with pytest.raises(FxValueError, match="out of range"):
            prover.prove(statement_of(a, result, proof))
    assert fxsvd.check_witness(a, rough, fxsvd.witness(a, rough, tol=1e-6), tol=1e-6)


def test_the_mass_is_exact(make):
    a = make.with_values(6, 5, [3, 2, 0.5, 0.25])
    statement = statement_of(a, make.triples(a, 2), "mass")
    limbs = statement.relation.sections(prover.prove(statement))["room of the mass"].ravel()
    room = sum(int(limb) << 16 * place for place, limb in enumerate(limbs))
    claim = statement.claim
    u, sigma, v = (x.astype(object) for x in (claim.u, claim.values, claim.v))
    deflated = (claim.matrix.scaled.astype(object) << 64) - (u * sigma) @ v.T
    assert room == statement.threshold**2 * 2**192 // 1 - (deflated**2).sum()


def test_no_sum_can_wrap(examples):
    for a, result, proof in examples.values():
        for step in statement_of(a, result, proof).relation.steps:
            column = (
                sum(t.inner * min(t.x.seen_limbs, t.y.seen_limbs) for t in step.terms) * BASE**2
            )
            assert column + BASE + (BASE + 1) * BASE**step.carries.limbs // 2 < P
            assert step.carries.shape[0] + 2 < 64
    relation = Relation()
    long = relation.advice("x", (2**30 + 1, 1), 1)
    with pytest.raises(FxValueError, match="too long"):
        relation.define("y", [Term("dots", long, long)], 4)


def test_bad_arguments(examples, monkeypatch):
    a, result, _ = examples["wide"]
    witness = fxsvd.witness(a, result)
    with pytest.raises(FxTypeError, match="dense or sparse"):
        fxsvd.witness(1 * fxsvd.operator(a), result)
    with pytest.raises(FxValueError, match="too loose"):
        fxsvd.witness(a, result, tol=0.2)
    with pytest.raises(FxTypeError, match="integer type"):
        fxsvd.check_witness(a, result, replace(witness, elements=witness.elements / 1))
    for data in (b"", witness.to_bytes()[:-1], witness.to_bytes().replace(b"1", b"2", 1)):
        with pytest.raises(FxFormatError):
            fxsvd.Witness.from_bytes(data)
    monkeypatch.setattr(prover, "MAX_ELEMENTS", 100)
    with pytest.raises(FxValueError, match="above the limit"):
        fxsvd.witness(a, result)
