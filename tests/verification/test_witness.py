import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.api.claims import claim_of
from fxsvd.errors import FxFormatError, FxTypeError, FxValueError
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.field import P
from fxsvd.verification.witness import checker, prover
from fxsvd.verification.witness.limbs import BASE, Relation, Term
from fxsvd.verification.witness.relation import Statement


def statement_of(a, result, proof):
    claim = claim_of(a, result)
    return Statement(claim, claim.tolerance(None), proof)


@pytest.fixture(scope="module")
def examples(make):
    flat, steep = make.gaussian(7, 9), make.with_values(8, 6, [2e9, 3e5, 1e-3])
    path, spike = make.laplacian(9), flat + 2**20
    return {
        "wide": (flat, make.triples(flat, 2), "gram"),
        "tall": (flat.T, make.triples(flat.T, 2), "gram"),
        "tiny": (
            make.on_grid(flat / 2**24),
            make.triples(make.on_grid(flat / 2**24), 1),
            "gram",
        ),
        "large": (flat * 2**27, make.triples(flat * 2**27, 1), "gram"),
        "steep": (steep, make.triples(steep, 2), "mass"),
        "spike": (spike, make.triples(spike, 2), "cholesky"),
        "ties": (np.eye(5), make.triples(np.eye(5), 2), "gram"),
        "sparse": (sp.csr_array(path[:7]), make.triples(path[:7], 2), "gram"),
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
    for proof in ("complete", "mass", "gram", "cholesky", "other"):
        assert not fxsvd.check_witness(a, result, replace(bare, proof=proof), leading=False)


@pytest.mark.parametrize("proof", ["mass", "gram", "cholesky"])
def test_a_change_to_any_element_is_rejected(make, proof):
    a = [[3, 1], [0.5, -1]]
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
    claim = claim_of(*examples["steep"][:2])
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
            stored = (carry + BASE**2 // 2) % P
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
    statement = statement_of(a, replace(make.triples(a, 2), profile="fx1"), "mass")
    limbs = statement.relation.sections(prover.prove(statement))["room of the mass"].ravel()
    room = sum(int(limb) << 16 * place for place, limb in enumerate(limbs))
    claim = statement.claim
    u, sigma, v = (x.astype(object) for x in (claim.u, claim.values, claim.v))
    deflated = (claim.matrix.scaled.astype(object) << 64) - (u * sigma) @ v.T
    assert room == statement.threshold**2 * 2**192 // 1 - (deflated**2).sum()


def test_no_sum_can_wrap(examples):
    for a, result, proof in examples.values():
        for step in statement_of(a, result, proof).relation.steps:
            if step.carries is None:
                continue
            column = (
                sum(t.inner * min(t.x.seen_limbs, t.y.seen_limbs) for t in step.terms) * BASE**2
            )
            assert column + BASE + (BASE + 1) * BASE**step.carries.limbs // 2 < P
            assert step.carries.shape[0] + 2 < 64
    relation = Relation()
    long = relation.advice("x", (2**30 + 1, 1), 1)
    with pytest.raises(FxValueError, match="too long"):
        relation.define("y", [Term("dots", long, long)], 4)


def forged(a, result, proof, version):
    """What a prover that skips `verify` can offer, if the relation lets it."""
    try:
        elements = prover.prove(replace(statement_of(a, result, proof), version=version))
    except prover.NoWitnessError:
        return None
    return fxsvd.Witness(proof, elements, version=version)


def test_no_proof_of_any_version_passes_a_result_that_verify_rejects(make):
    eye, mean = np.eye(3), make.on_grid(1e6 + make.gaussian(12, 12))
    mixed = np.array([[1, 0], [0, 0.5**0.5], [0, 0.5**0.5]])
    right = make.triples(flat := make.gaussian(5, 4), 2)
    flips = np.array([1, -1])
    offered = []
    for a, result, values_are_right in [
        (np.diag([1e9, 2, 1]), make.svd_of(eye, [1e9, 0, 0], eye), False),
        (np.diag([1e9, 15, 1]), make.svd_of(eye[:, ::2], [1e9 + 2.2, 1], eye[:, ::2]), False),
        (np.diag([1e9, 2, 1]), make.svd_of(mixed, [1e9, 1.5], mixed), False),
        (np.diag([1e9, 30, 1]), make.svd_of(eye[:, ::2], [1e9, 1], eye[:, ::2]), True),
        (mean, make.triples(mean, [0, 1, 2, 3, 5]), True),
        (flat, make.triples(flat, [1, 2]), True),
        (flat, replace(right, u=right.u * flips, v=right.v * flips), True),
    ]:
        assert not fxsvd.verify(a, result)
        proofs = ["complete"] if len(result.sigma) == len(a) else ["mass", "gram", "cholesky"]
        for proof, version in [(p, v) for p in proofs for v in (1, 2) if (p, v) != ("gram", 1)]:
            if (witness := forged(a, result, proof, version)) is not None:
                assert values_are_right or version == 1
                assert not fxsvd.check_witness(a, result, witness)
                offered.append(version)
    assert offered.count(1) > offered.count(2) > 0


def test_the_report_has_the_checkers_own_bounds(examples):
    a, result, _ = examples["wide"]
    witness = fxsvd.witness(a, result)
    report = fxsvd.check_witness(a, result, replace(witness, margin=Fraction(0)))
    assert report.alone and report.proof == "gram" and report.margin == witness.margin > 0
    assert fxsvd.verify(a, result).sigma_error < report.sigma_error < 1e-7
    assert fxsvd.check_witness(a, result, witness, max_margin=witness.margin)
    refused = fxsvd.check_witness(a, result, witness, max_margin=witness.margin / 2)
    assert not refused and "margin" in refused.reason and refused.margin is None
    flipped = replace(result, u=-result.u, v=-result.v)
    assert fxsvd.check_witness(a, flipped, fxsvd.witness(a, flipped), signs=False)

    a, result, _ = examples["spike"]
    witness = fxsvd.witness(a, result)
    assert not fxsvd.check_witness(a, result, witness).alone
    assert fxsvd.check_witness(a, result, witness, max_margin=1).alone


@pytest.mark.parametrize("sigma", [1 / np.arange(1, 301), np.linspace(34, 0, 300)])
def test_the_size_at_order_300(make, sigma):
    a = make.with_values(300, 300, sigma)
    result = make.triples(a, 23)
    witness = fxsvd.witness(a, result)
    assert witness.proof == "gram" and witness.range_checks < 450_000
    assert witness.margin < 1e-4 * sigma[22]


def test_a_checker_that_knows_only_the_relation_agrees(examples):
    path = Path(fxsvd.__file__).parents[1] / "examples" / "check_witness.py"
    text, accepts = path.read_text("utf-8"), run_path(str(path))["accepts"]
    assert len(text.splitlines()) < 60 and "import fxsvd" not in text and "from fxsvd" not in text
    for name, (a, result, proof) in examples.items():
        relation = json.loads(json.dumps(fxsvd.witness_relation(a, result, proof)))
        elements = fxsvd.witness(a, result).elements.tolist()
        assert accepts(relation, elements), name
        for value in relation["hidden"][-3:]:
            changed = elements.copy()
            changed[value["start"]] ^= 1
            assert not accepts(relation, changed), (name, value["name"])
    with pytest.raises(FxValueError, match="no proof 'gram'"):
        fxsvd.witness_relation(*examples["smallest pairs"][:2], "gram")


def test_a_narrow_step_cannot_wrap_and_its_top_limbs_are_checked(examples):
    for a, result, proof in examples.values():
        if proof == "gram":
            statement = statement_of(a, result, proof)
            factor, remainder = statement.relation.hidden[-2:]
            rows = statement.gram.rounded_columns(), statement.gram.claimed
            public = sum((x.astype(object) ** 2).sum(axis=1).max() for x in rows)
            largest = factor.offset * BASE ** (factor.limbs - 1)
            assert public + factor.shape[0] * largest**2 + largest**2 + 2 * largest < P
    # With a smaller L, E takes up the difference: the equation holds, but E is not small.
    statement = statement_of(
        np.diag([3, 1]), fxsvd.Svd(u=[[1], [0]], sigma=[3], v=[[1], [0]]), "gram"
    )
    relation, elements = statement.relation, prover.prove(statement)
    factor, remainder = relation.hidden[-2:]
    sections = relation.sections(elements)
    lowered = factor.digits(sections["L"]).astype(object)
    last = lowered[0, 1, 1] + BASE * lowered[1, 1, 1]
    sections["L"][0, 2] -= 3
    grown = int(sections["E"][0, 2]) + BASE * int(sections["E"][1, 2]) + last**2 - (last - 3) ** 2
    sections["E"][:, 2] = grown % BASE, grown // BASE
    assert grown // BASE >> remainder.top_bits and algebra_holds(relation, elements)
    assert not checker.accepts(relation, statement.seed(), elements)


def test_bad_arguments(examples, monkeypatch):
    a, result, _ = examples["wide"]
    witness = fxsvd.witness(a, result)
    with pytest.raises(FxTypeError, match="dense or sparse"):
        fxsvd.witness(1 * fxsvd.operator(a), result)
    with pytest.raises(FxValueError, match="too loose"):
        fxsvd.witness(a, result, tol=0.2)
    with pytest.raises(FxTypeError, match="integer type"):
        fxsvd.check_witness(a, result, replace(witness, elements=witness.elements / 1))
    for data in (b"", witness.to_bytes()[:-1], witness.to_bytes().replace(b"2", b"3", 1)):
        with pytest.raises(FxFormatError):
            fxsvd.Witness.from_bytes(data)
    monkeypatch.setattr(prover, "MAX_ELEMENTS", 100)
    with pytest.raises(FxValueError, match="above the limit"):
        fxsvd.witness(a, result)


def test_witnesses_compare_by_what_is_stored(make):
    a = make.gaussian(6, 5)
    made = fxsvd.witness(a, make.triples(a, 2))
    stored = fxsvd.Witness.from_bytes(made.to_bytes())
    assert stored == made and len({stored, made}) == 1 and made != made.to_bytes()
    changes = {"elements": made.elements ^ 1, "proof": "none", "version": 1}
    assert all(replace(made, **{name: value}) != made for name, value in changes.items())
