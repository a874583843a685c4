"""Each result is checked against the form of the matrix that its profile solved."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd

# The grid moves these entries by about 0.1% of their size, so the two forms differ plainly.
A = 1e-7 * np.random.default_rng(0).normal(size=(60, 40))
# The same at a size where the vectors alone would not tell the forms apart, but the values do.
BIASED = np.full((60, 40), 1 + 0.49 * 2.0**-32) + np.eye(60, 40)


@pytest.mark.parametrize("profile", ["fx2", "fx1"])
@pytest.mark.parametrize("a", [A, BIASED, sp.csr_array(BIASED), BIASED * 1e7], ids=range(4))
def test_a_stored_result_passes_every_check(tmp_path, profile, a):
    fxsvd.save(tmp_path / "result", fxsvd.svd(a, 2, profile=profile))
    result = fxsvd.load(tmp_path / "result")
    assert result.profile == profile and fxsvd.verify(a, result, recompute=True).recomputed
    assert fxsvd.check_witness(a, result, fxsvd.witness(a, result))


def test_the_profile_chooses_the_matrix():
    given, rounded = (fxsvd.svd(BIASED, 1, profile=name) for name in ("fx2", "fx1"))
    assert not fxsvd.verify(BIASED, replace(given, profile="fx1"))
    assert not fxsvd.verify(BIASED, replace(rounded, profile="fx2"))


@pytest.mark.parametrize("profile", [None, "another library"])
def test_a_result_from_elsewhere_is_about_the_matrix_as_given(profile):
    given, rounded = (fxsvd.svd(BIASED, 1, profile=name) for name in ("fx2", "fx1"))
    assert fxsvd.verify(BIASED, replace(given, profile=profile))
    assert not fxsvd.verify(BIASED, replace(rounded, profile=profile))
    assert fxsvd.verify(fxsvd.asarray(BIASED), replace(rounded, profile=profile))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_profile_chooses_the_matrix_of_eigenpairs(make, form):
    a = BIASED[:40]
    given, rounded = make.pairs(a, [39]), make.pairs(make.on_grid(a), [39])
    for profile in (None, "fx2", "fx1"):
        right, wrong = (rounded, given) if profile == "fx1" else (given, rounded)
        assert fxsvd.verify(form(a), replace(right, profile=profile), which="LA")
        assert not fxsvd.verify(form(a), replace(wrong, profile=profile), which="LA")


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("which", "right", "wrong"),
    [("SA", [0, 1], [0, 2]), ("LA", [38, 39], [37, 39]), ("LM", [0, 39], [1, 39])],
)
def test_eigenpairs_of_a_tiny_matrix_that_is_nearly_symmetric(make, form, which, right, wrong):
    basis = np.linalg.qr(A[:40])[0]
    a = basis * np.linspace(-1e-7, 1.01e-7, 40) @ basis.T
    assert (a != a.T).any()
    result = make.pairs(a, right)
    assert fxsvd.verify(form(a), result, which=which).leading == "proved"
    assert fxsvd.verify(form(a), make.pairs(a, wrong), which=which).leading == "refuted"
    made = fxsvd.witness(form(a), result, which=which)
    assert fxsvd.check_witness(form(a), result, made, which=which)


def test_a_composed_operator_is_checked_with_its_factors_as_given():
    composed = 1e-20 * fxsvd.operator(A * 1e27) @ fxsvd.diagonal(np.linspace(0.1, 1, 40))
    result = fxsvd.svd(composed, 3)
    assert fxsvd.verify(composed, result, recompute=True)
    assert not fxsvd.verify(1.000001 * composed, result)


@pytest.mark.parametrize(("profile", "other"), [("fx2", "fx1"), ("fx1", "fx2")])
def test_a_stack_is_checked_by_its_profile(profile, other):
    stack = np.stack([BIASED, A])
    result = fxsvd.svd(stack, 1, profile=profile)
    assert fxsvd.verify(stack, result) and not fxsvd.verify(stack, replace(result, profile=other))


@pytest.mark.parametrize("profile", ["fx2", "fx1"])
@pytest.mark.parametrize("a", [1e7 * A.T @ A, BIASED[:40], sp.csr_array(BIASED[:40])], ids=range(3))
@pytest.mark.parametrize(
    "solve",
    [fxsvd.eigh, partial(fxsvd.lobpcg, k=2), partial(fxsvd.lobpcg, k=2, precond="jacobi")],
    ids=["eigh", "lobpcg", "jacobi"],
)
def test_stored_eigenpairs_pass_every_check(tmp_path, profile, a, solve):
    fxsvd.save(tmp_path / "result", solve(a, profile=profile))
    result = fxsvd.load(tmp_path / "result")
    assert result.profile == profile and fxsvd.verify(a, result, recompute=True).recomputed
    assert fxsvd.check_witness(a, result, fxsvd.witness(a, result))
