"""Eigenpairs from either end of a spectrum, or from both, of matrices that are not definite."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.api.claims import claim_of
from fxsvd.api.origin import Origin
from fxsvd.verification.witness.prover import NoWitnessError, prove
from fxsvd.verification.witness.relation import Statement

SPECTRUM = np.array([-9, -7, -4.5, -4, -3.5, -3, -1, 0, 1, 2, 2.5, 3, 3.5, 5, 6, 8])
# For each choice, the places in SPECTRUM of the first four values and then of the next one out.
RANKED = {"LM": [0, 15, 1, 14, 13], "LA": [15, 14, 13, 12, 11], "SA": [0, 1, 2, 3, 4]}
each_choice = pytest.mark.parametrize("which", list(RANKED))


def with_spectrum(values, seed=0):
    basis = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values),) * 2))[0]
    a = basis * values @ basis.T
    return (a + a.T) / 2


@pytest.fixture
def a(make):
    return make.on_grid(with_spectrum(SPECTRUM))


def path(order):
    """A bipartite graph, whose eigenvalues come in pairs of opposite sign."""
    return np.eye(order, k=1) + np.eye(order, k=-1)


@each_choice
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda a: 2 * fxsvd.operator(a / 2)])
def test_the_right_pairs_pass_with_a_gap(make, method, a, which, form):
    report = fxsvd.verify(form(a), make.pairs(a, sorted(RANKED[which][:4])), which=which)
    assert (report.ok, report.method, report.which, report.margin) == (True, method, which, 0)
    assert report.sigma_error <= 4 * 2.0**-32


@each_choice
@pytest.mark.parametrize("dropped", range(4))
def test_a_pair_swapped_for_the_next_one_out_is_refuted(make, method, a, which, dropped):
    picks = sorted(np.delete(RANKED[which], dropped))
    assert fxsvd.verify(a, make.pairs(a, picks), which=which, leading=False)
    report = fxsvd.verify(a, make.pairs(a, picks), which=which)
    assert (report.ok, report.leading, report.method) == (False, "refuted", method)


@each_choice
def test_a_result_passes_for_its_own_choice_alone(make, method, a, which):
    result = make.pairs(a, sorted(RANKED[which][:4]))
    assert [each for each in RANKED if fxsvd.verify(a, result, which=each)] == [which]
    assert fxsvd.verify(a, result).ok == (which == "SA")


@pytest.mark.parametrize(
    ("which", "sign", "picks"), [("LA", -1, [9, 10, 11]), ("SA", 1, [0, 1, 2]), ("LM", -1, [0, 1])]
)
def test_an_end_may_be_the_one_nearer_to_zero(make, method, which, sign, picks):
    a = sign * make.laplacian(12)
    assert fxsvd.verify(a, make.pairs(a, picks), which=which)
    assert not fxsvd.verify(a, make.pairs(a, picks[::2] if sign > 0 else [1, 9]), which=which)


def test_the_origin_names_the_choice_unless_the_caller_does(make, a):
    origin = Origin("eigsh", {"k": 4, "which": "LA", "iters": None})
    result = replace(make.pairs(a, sorted(RANKED["LA"][:4])), origin=origin)
    report = fxsvd.verify(a, result)
    assert report.ok and "which           LA" in repr(report)
    assert "another of larger magnitude than" in fxsvd.verify(a, result, which="LM").reason


@pytest.mark.parametrize("picks", [[0, 1, 19], [0, 18, 19], [0], [19]])
def test_either_of_an_opposite_pair_may_stand_at_the_cut(make, method, picks):
    a = path(20)
    result = make.pairs(a, picks)
    report = fxsvd.verify(a, result, which="LM")
    assert report.ok and report.margin < (1e-7 if method == "cholesky" else 2e-3)
    if method == "cholesky":
        made = fxsvd.witness(a, result, which="LM")
        assert fxsvd.check_witness(a, result, made, which="LM", max_margin=1e-4)


@pytest.mark.parametrize("picks", [[0, 1], [18, 19], [0, 2, 19], [0, 1, 18]])
def test_both_of_an_opposite_pair_are_needed_before_the_cut(make, method, picks):
    assert fxsvd.verify(path(20), make.pairs(path(20), picks), which="LM").leading == "refuted"


def test_a_singular_vector_that_is_no_eigenvector_fails(make):
    pair = make.pairs(path(20), [0, 19])
    mixed = pair.vectors.to_float().sum(axis=1, keepdims=True) / 2**0.5
    result = fxsvd.Eig(values=pair.values[1:], vectors=mixed)
    assert "residual" in fxsvd.verify(path(20), result, which="LM", signs=False).reason


def test_a_mixture_hidden_by_a_large_value_fails():
    a = np.diag([-(2.0**30), 1, -1, 0])
    vectors = np.array([[1, 0, 0, 0], [0, 1, 1, 0]]).T / [1, 2**0.5]
    result = fxsvd.Eig(values=[-(2**30), 0], vectors=vectors)
    assert "mixed with some that are left out" in fxsvd.verify(a, result, which="LM").reason
    claim = claim_of(a, result, "LM")
    with pytest.raises(NoWitnessError, match="room outside"):
        prove(Statement(claim, claim.tolerance(None), "none"))


@each_choice
@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_hold_for_rough_pairs(make, which, seed):
    rng = np.random.default_rng(seed)
    a = make.on_grid(with_spectrum(SPECTRUM, seed))
    true, vectors = np.linalg.eigh(a)
    picks = sorted(RANKED[which][:4])
    basis = np.linalg.qr(vectors[:, picks] + 1e-4 * rng.normal(size=(16, 4)))[0]
    values, turn = np.linalg.eigh(basis.T @ a @ basis)
    result = fxsvd.Eig(values=values, vectors=basis @ turn)
    report = fxsvd.verify(a, result, which=which, tol=1e-3, signs=False)
    error = np.abs(result.values.to_float() - true[picks]).max()
    assert report.ok and 1e-8 < error <= report.sigma_error


@pytest.mark.parametrize(
    ("which", "values", "proof"),
    [
        ("LM", [-9, -7, 0.5, 1, 1, 1, 6, 8], "mass"),
        ("LM", SPECTRUM, "gram"),
        ("LM", [-1e6, *SPECTRUM[1:]], "cholesky"),
        ("LA", SPECTRUM, "cholesky"),
        ("SA", SPECTRUM, "cholesky"),
    ],
)
def test_a_witness_proves_its_own_choice_alone(make, which, values, proof):
    a = make.on_grid(with_spectrum(values))
    picks = {"LM": [0, 1, -2, -1], "LA": [-4, -3, -2, -1], "SA": [0, 1, 2, 3]}[which]
    result = make.pairs(a, picks)
    made = fxsvd.witness(a, result, which=which)
    assert made.proof == proof
    assert [each for each in RANKED if fxsvd.check_witness(a, result, made, which=each)] == [which]
    relation = fxsvd.witness_relation(a, result, proof, which=which)
    assert (relation["size"], Fraction(relation["margin"])) == (made.range_checks, made.margin)


@pytest.mark.parametrize(
    ("which", "proof"), [("LM", "mass"), ("LM", "gram"), *((each, "cholesky") for each in RANKED)]
)
def test_no_relation_can_be_met_for_a_swapped_pair(make, a, which, proof):
    result = make.pairs(a, sorted(np.delete(RANKED[which], 3)))
    with pytest.raises(NoWitnessError, match="a value is missed"):
        fxsvd.witness(a, result, which=which)
    # The prover's own check comes first, so this goes past it to the relation.
    claim = claim_of(a, result, which)
    with pytest.raises(NoWitnessError):
        prove(Statement(claim, claim.tolerance(None), proof))


def test_version_1_has_no_proof_for_another_choice(make, a):
    with pytest.raises(fxsvd.FxValueError, match="version 1 has no proof"):
        fxsvd.witness_relation(a, make.pairs(a, [15]), "cholesky", which="LA", version=1)


def test_a_stack_is_held_to_the_choice(make, a):
    tops = [make.pairs(each, [15]) for each in (a, -a)]
    values, vectors = (np.stack([top[part].to_float() for top in tops]) for part in (0, 1))
    result, stack = fxsvd.Eig(values=values, vectors=vectors), np.stack([a, -a])
    assert fxsvd.verify(stack, result, which="LA").ok
    assert fxsvd.verify(stack, result, which="LM").reason.startswith("matrix [0]: a value is")


def test_a_choice_that_does_not_apply_is_refused(make, a):
    with pytest.raises(fxsvd.FxValueError, match="choose from 'LM', 'LA', 'SA'"):
        fxsvd.verify(a, make.pairs(a, 1), which="SM")
    with pytest.raises(fxsvd.FxValueError, match="an Svd has no choice"):
        fxsvd.verify(a, make.triples(a, 1), which="LM")


@each_choice
@pytest.mark.parametrize("scale", [1, 1e-7])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_stored_result_of_eigsh_passes_every_check(tmp_path, which, scale, form):
    a = form(scale * with_spectrum(SPECTRUM))
    fxsvd.save(tmp_path / "result", fxsvd.eigsh(a, 4, which))
    result = fxsvd.load(tmp_path / "result")
    report = fxsvd.verify(a, result, recompute=True)
    assert report.ok and report.recomputed and report.which == which
    assert fxsvd.check_witness(a, result, fxsvd.witness(a, result))


@each_choice
def test_eigsh_on_a_bipartite_graph(method, which):
    a = sp.csr_array(path(150))
    found = fxsvd.eigsh(a, 5, which)
    assert fxsvd.verify(a, found).ok
    # Under "LM" the pair left out is one of the outermost two, and otherwise the middle one.
    picks = [1, 2, 3, 4] if which == "LM" else [0, 1, 3, 4]
    fewer = replace(found, values=found.values[picks], vectors=found.vectors[:, picks])
    assert fxsvd.verify(a, fewer).leading == "refuted"
