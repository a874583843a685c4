import ast
import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.errors import FxTypeError, FxValueError

ULP = 2.0**-32


def floats(result):
    return result.u.to_float(), result.sigma.to_float(), result.v.to_float()


def true_values(a):
    """The singular values to 200 bits."""
    with mpmath.workprec(200):
        values = mpmath.svd_r(mpmath.matrix(a.tolist()), compute_uv=False)
        return sorted((Fraction(int(x * 2**100), 2**100) for x in values), reverse=True)


def assert_bounds_hold(report, sigma, truth):
    """Theorems 1 and 2, and the size of `sigma_error`."""
    claimed = [Fraction(x) for x in sigma]
    error = report.sigma_error
    assert error <= Fraction(1.5 * math.sqrt(len(claimed))) * report.residual + Fraction(1, 2**63)
    for value, true in zip(claimed, truth, strict=False):
        assert abs(true - value) <= error + Fraction(1, 2**90)
    assert all(
        true <= claimed[-1] + report.margin + Fraction(1, 2**90) for true in truth[len(claimed) :]
    )


def test_the_solver_verifies_on_every_case(cases):
    for name, (matrix, k) in (cases.hard_cases(0) | cases.real_cases()).items():
        a = np.rint(matrix / ULP) * ULP
        result = fxsvd.dense_svd(a, k, profile="fx1")
        report = fxsvd.verify(a, result)
        assert report.ok and report.leading == "proved", (name, report)
        sigma = result.sigma.to_float()
        if max(a.shape) <= 48:
            assert_bounds_hold(
                report, result.sigma.scaled.astype(object) * Fraction(ULP), true_values(a)
            )
        else:
            truth = np.linalg.svd(a, compute_uv=False)[:k]
            assert np.abs(truth - sigma).max() <= report.sigma_error + 2.0**-46 * truth[0], name


@pytest.mark.parametrize(
    "sigma",
    [
        [1e9, 3, 1, 0.5, 1e-3],
        [2e9, *(2e-4 * np.linspace(1, 0.9, 11))],
        [1e4, *np.linspace(1, 0.9, 11)],
        [1.0] * 12,
        1e-6 * np.linspace(1, 0.5, 12),
        [0.0],
    ],
)
def test_right_results_verify_at_any_scale(make, method, sigma):
    a = make.with_values(14, 12, sigma)
    result = make.triples(a, 4)
    report = fxsvd.verify(a, result)
    assert report.ok and report.reason is None and report.ordered and report.signs
    assert_bounds_hold(report, result.sigma.to_float(), true_values(a))


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 9), st.integers(3, 9))
def test_sigma_error_holds_for_rough_claims(make, seed, m, n, digits):
    rng = np.random.default_rng(seed)
    a = make.with_values(m, n, rng.choice([0, 1, 1.0001, 30], min(m, n)), seed)
    k = int(rng.integers(1, min(m, n) + 1))
    u, sigma, v = (x + 10.0**-digits * rng.normal(size=x.shape) for x in floats(make.triples(a, k)))
    result = make.svd_of(u, np.sort(np.abs(sigma))[::-1], v)
    report = fxsvd.verify(a, result, leading=False)
    truth = np.linalg.svd(a, compute_uv=False)[:k]
    assert np.abs(truth - result.sigma.to_float()).max() <= report.sigma_error + 1e-13


def test_each_method_and_its_margin(make, request):
    decaying, flat = make.with_values(30, 20, 3.0 ** -np.arange(20)), make.gaussian(150, 140)
    assert fxsvd.verify(flat, make.triples(flat, 0)).method == "complete"
    assert fxsvd.verify(decaying, make.triples(decaying, 20)).method == "complete"
    report = fxsvd.verify(decaying, make.triples(decaying, 3))
    assert (report.leading, report.method, report.margin) == ("proved", "mass", 0)
    result = make.triples(flat, 5)
    last = result.sigma.to_float()[-1]
    report = fxsvd.verify(flat, result)
    assert (report.leading, report.method) == ("proved", "cholesky") and report.margin < 1e-6 * last
    request.getfixturevalue("randomized")
    report = fxsvd.verify(flat, result)
    assert (report.leading, report.method) == ("probable", "krylov")
    assert report.ok and report.margin < 1e-3 * last


@pytest.mark.parametrize("shape", [(40, 30), (30, 40), (150, 140)])
@pytest.mark.parametrize("picks", [[1, 2, 3, 4], [0, 1, 2, 4], [0, 2, 3, 4], [20]])
def test_a_missed_value_is_refuted(make, method, shape, picks):
    a = make.gaussian(*shape)
    report = fxsvd.verify(a, make.triples(a, picks))
    assert (report.ok, report.leading, report.method) == (False, "refuted", method)
    assert "missed" in report.reason and report.margin is None
    assert fxsvd.verify(a, make.triples(a, picks), leading=False).leading == "skipped"


def test_a_huge_missed_value_is_refuted(make, method):
    a = np.diag([2e9, 1e-8, 1e-8, 1e-8, 1e-8])
    assert fxsvd.verify(a, replace(make.triples(a, [1]), profile="fx1")).leading == "refuted"


@pytest.mark.parametrize("gap", 10.0 ** -np.arange(2, 12))
def test_near_ties_pass_only_within_the_margin(make, method, gap):
    a = make.with_values(20, 20, [2, 1 + gap, 1, *np.linspace(0.99, 0.5, 17)])
    report = fxsvd.verify(a, make.triples(a, [0, 2]))
    assert report.leading != "undecided"
    assert report.ok if gap < 1e-9 else not report.ok or gap <= report.margin


def test_damaged_results_are_rejected(make):
    a = make.gaussian(20, 15)
    u, sigma, v = floats(make.triples(a, 4))
    nudge = np.zeros_like(v)
    nudge[3, 2] = 1e-7
    swap, twice = [1, 0, 2, 3], [0, 1, 1, 2]
    damaged = [
        ("residual of column 2", u, sigma + np.array([0, 0, 1e-7, 0]), v),
        ("residual|orthonormal", u, sigma, v + nudge),
        ("residual", u[:, swap], sigma, v[:, swap]),
        ("residual", u, sigma, v[:, swap]),
        ("out of descending order", u[:, swap], sigma[swap], v[:, swap]),
        ("orthonormal", u[:, twice], sigma[twice], v[:, twice]),
        ("orthonormal", 0 * u, 0 * sigma, 0 * v),
        ("negative", u, sigma * [1, 1, 1, -1], v * [1, 1, 1, -1]),
        ("SC-1", -u, sigma, -v),
    ]
    for words, *arrays in damaged:
        claimed = dict(zip(("u", "sigma", "v"), map(fxsvd.asarray, arrays), strict=True))
        report = fxsvd.verify(a, fxsvd.Svd(**claimed, converged=True))
        assert not report and any(word in report.reason for word in words.split("|"))
    assert fxsvd.verify(a, fxsvd.Svd(**claimed), signs=False).ok
    assert not fxsvd.verify(make.gaussian(20, 15, seed=1), make.triples(a, 4)).ok


def test_a_null_vector_of_the_longer_side_proves_nothing(make):
    report = fxsvd.verify([[5], [0]], make.svd_of([[0], [1]], [0], [[1]]))
    assert not report.ok and report.sigma_error >= 5


def test_tied_peaks_follow_sc1(make):
    half = [[0.5], [-0.5], [0.5], [-0.5]]
    a = np.outer(half, half)
    assert fxsvd.verify(a, make.svd_of(half, [1], half)).signs
    flipped = -fxsvd.asarray(half)
    assert not fxsvd.verify(a, fxsvd.Svd(u=flipped, sigma=fxsvd.asarray([1]), v=flipped)).signs


def test_the_crates_wrong_answers_are_rejected(make):
    inputs = [
        (np.eye(32), 20),
        (np.diag([100000, 3, 1]), 3),
        (make.on_grid(1e-6 * make.gaussian(40, 40)), 4),
        (make.with_values(32, 32, [3, 2, 1]), 8),
    ]
    for a, k in inputs:
        with pytest.warns(fxsvd.errors.ConvergenceWarning):
            result = fxsvd.dense_svd(a, k, 60, profile="tru-0.1")
        assert not fxsvd.verify(a, result).ok


def test_tol_admits_a_rougher_result(make):
    a = make.gaussian(20, 15)
    result = make.triples(a.astype(np.float32), 4)
    assert not fxsvd.verify(a, result).ok
    assert fxsvd.verify(a, result, tol=1e-6).ok
    assert "too far" in fxsvd.verify(a, replace(result, u=result.u * 1.2), tol=0.9).reason


def test_sparse_and_composed_operators(make, method):
    rng = np.random.default_rng(0)
    links = sp.csr_array(make.on_grid(rng.random((40, 40)) * (rng.random((40, 40)) < 0.2)))
    weights = make.on_grid(rng.uniform(0.5, 1, 40))
    a, d = fxsvd.operator(links), fxsvd.diagonal(weights)
    dense = links.toarray()
    weighted = weights[:, None] * (dense + dense @ dense / 2) * weights
    for matrix, entries in [(links, dense), (d @ (a + 0.5 * a @ a) @ d, weighted)]:
        report = fxsvd.verify(matrix, make.triples(entries, 4))
        assert report.ok and report.method == method
        assert fxsvd.verify(matrix, make.triples(entries, [0, 1, 2, 4])).leading == "refuted"
    assert fxsvd.verify(links, make.triples(dense, 4)) == fxsvd.verify(
        dense, make.triples(dense, 4)
    )


def test_all_eigenpairs_of_an_indefinite_matrix(make):
    a = make.gaussian(12, 12)
    a = a + a.T
    for sign in ("sc1", "first"):
        result = fxsvd.eigh(a, sign=sign)
        report = fxsvd.verify(a, result)
        assert (report.ok, report.leading) == (True, "proved")
        assert np.abs(result.values.to_float() - np.linalg.eigvalsh(a)).max() <= report.sigma_error
    assert "ascending" in fxsvd.verify(a, make.pairs(a, [1, 0, *range(2, 12)])).reason
    assert not fxsvd.verify(a, replace(result, values=result.values + 1e-6)).ok


@pytest.mark.parametrize("shift", [0, -1])
def test_the_smallest_eigenpairs(make, method, shift):
    a = make.laplacian(16) + shift * np.eye(16)
    result = make.pairs(a, 4)
    report = fxsvd.verify(sp.csr_array(a), result)
    assert report.ok and report.method == method
    assert report.margin <= 1e-3 * abs(result.values.to_float()[-1])
    for picks in ([1, 2, 3, 4], [0, 1, 2, 4], [12, 13, 14, 15]):
        assert fxsvd.verify(a, make.pairs(a, picks)).leading == "refuted"


def test_eigenpairs_of_a_composed_operator(make):
    b = make.gaussian(12, 8)
    gram = fxsvd.operator(b).T @ fxsvd.operator(b)
    assert fxsvd.verify(gram, make.pairs(b.T @ b, 3)).leading == "proved"
    assert fxsvd.verify(gram, make.pairs(b.T @ b, [0, 1, 3])).leading == "refuted"
    lopsided = 1 * fxsvd.operator(np.array([[1.0, 1], [0, 2]]))
    assert "residual" in fxsvd.verify(lopsided, make.pairs(np.diag([1.0, 2]), 1)).reason


def test_lobpcg_verifies(make):
    a = sp.csr_array(make.laplacian(50))
    report = fxsvd.verify(a, fxsvd.lobpcg(a, 4))
    assert (report.ok, report.leading) == (True, "proved")


def test_back_ends_agree(make, method, on_both):
    a = make.with_values(7, 6, [6, 5, 4, 4, 4, 4])
    for picks in ([0, 1], [0, 2]):
        result = make.triples(a, picks)
        native, reference = on_both(lambda result=result: fxsvd.verify(a, result))
        assert native == reference and native.method == method


def test_the_report_reads_well(make):
    text = repr(fxsvd.verify(np.diag([3, 1]), make.triples(np.diag([3, 1]), [1])))
    assert "no: a value is missed" in text and "refuted (cholesky)" in text


def test_bad_arguments(make):
    a = make.gaussian(4, 4)
    result = make.triples(a, 2)
    with pytest.raises(FxValueError, match="3×4 matrix"):
        fxsvd.verify(a[:3], result)
    with pytest.raises(FxTypeError, match="tuple"):
        fxsvd.verify(a, np.linalg.svd(a)[:])
    with pytest.raises(FxValueError, match="tol is -1"):
        fxsvd.verify(a, result, tol=-1)
    with pytest.raises(FxValueError, match="not symmetric"):
        fxsvd.verify(a, make.pairs(a + a.T, 2))
    with pytest.raises(FxValueError, match="pass the stack"):
        fxsvd.verify(a + a.T, fxsvd.eigh(np.stack([a + a.T] * 2)))
    with pytest.raises(FxTypeError):
        fxsvd.verify(lambda x: x, result)


def test_verification_imports_no_solver():
    paths = [*(Path(fxsvd.__file__).parent / "verification").rglob("*.py")]
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in paths]
    modules = {n.module for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    assert modules and not any(name.startswith(("fxsvd.solvers", "fxsvd.api")) for name in modules)
