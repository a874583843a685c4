"""Errors that residuals of the first order hide, and the bounds that show the last place."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.verification import second_order
from fxsvd.verification.rational import UNIT

HALF = 0.5**0.5


def exact_values(a, symmetric=False):
    with mpmath.workprec(200):
        matrix = mpmath.matrix(a.tolist())
        found = mpmath.eigsy(matrix)[0] if symmetric else mpmath.svd_r(matrix, compute_uv=False)
        values = [Fraction(int(x * 2**100), 2**100) for x in found]
    return sorted(values, reverse=not symmetric)


@pytest.mark.parametrize(
    ("entries", "sigma", "vectors", "words"),
    [
        ([1e9, 2, 1], [1e9, 0, 0], np.eye(3), "value 1 is not"),
        ([1e9, 15, 1], [1e9 + 2.2, 1], np.eye(3)[:, [0, 2]], "value 0 is not"),
        ([1e9, 1.001, 1], [1e9, 1], np.eye(3)[:, [0, 2]], "missed"),
        ([1e9, 2, 0], [1e9, 1, 1], [[1, 0, 0], [0, HALF, HALF], [0, HALF, -HALF]], "1 and 2"),
        ([1e9 + 1, 1e9 - 1], [1e9, 1e9], [[HALF, HALF], [HALF, -HALF]], "0 and 1"),
        ([1e9, 2, 1], [1e9, 1.5], [[1, 0], [0, HALF], [0, HALF]], "left out"),
        # The tilt gives a residual of 2, within the limit, and must not widen the margin.
        ([1e9, 1.001, 1], [1e9, 1], [[1, 0], [2e-9, 0], [0, 1]], "missed"),
    ],
)
def test_wrong_values_beside_a_large_one_are_rejected(make, method, entries, sigma, vectors, words):
    report = fxsvd.verify(np.diag(entries), make.svd_of(vectors, sigma, vectors))
    assert not report.ok and words in report.reason


def test_the_next_triple_beside_a_large_mean_is_refuted(make, method):
    a = make.on_grid(1e4 + np.random.default_rng(0).normal(size=(300, 300)))
    assert fxsvd.verify(a, make.triples(a, [*range(22), 23])).leading == "refuted"
    right = fxsvd.verify(a, make.triples(a, 23))
    assert right.ok and right.margin == 0 and right.sigma_error < 1e-6


@pytest.mark.parametrize("top", [1, 2**13 - 1])
@pytest.mark.parametrize("sigma", [1 / np.arange(1, 81), np.linspace(1, 0.5, 80)])
def test_a_gap_proves_the_last_place(make, method, top, sigma):
    a = make.with_values(100, 80, top * sigma)
    for k in (23, 80):
        report = fxsvd.verify(a, fxsvd.svd(a, k))
        assert report.ok and report.margin == 0 and report.sigma_error <= 4 * UNIT


def test_a_gap_proves_the_last_place_of_eigenvalues(make, method):
    a = 1000 * make.laplacian(40)
    report = fxsvd.verify(sp.csr_array(a), fxsvd.lobpcg(a, 4))
    assert report.ok and report.margin == 0 and report.sigma_error <= 4 * UNIT


@given(
    st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 6), st.integers(2, 9), st.booleans()
)
def test_the_bounds_hold_for_tilted_vectors_with_their_own_values(make, seed, m, n, digits, eigen):
    """Rayleigh quotients leave only the second-order terms to cover the error."""
    rng = np.random.default_rng(seed)
    a = make.with_values(m, n, rng.choice([0, 1, 1.0001, 1.2, 30, 5000], min(m, n)), seed)
    k = int(rng.integers(1, min(m, n) + 1))

    def tilted(x):
        x = x.to_float() + 10.0**-digits * rng.normal(size=x.shape)
        return make.on_grid(x / np.linalg.norm(x, axis=0))

    if eigen:
        a = make.on_grid(a.T @ a / 5000 - np.eye(n))
        a = np.tril(a) + np.tril(a, -1).T
        v = tilted(make.pairs(a, k).vectors)
        order = np.argsort(values := make.on_grid((v * (a @ v)).sum(axis=0)))
        result = fxsvd.Eig(values=fxsvd.asarray(values[order]), vectors=fxsvd.asarray(v[:, order]))
    else:
        right = make.triples(a, k)
        u, v = tilted(right.u), tilted(right.v)
        order = np.argsort(-(values := make.on_grid(np.abs((u * (a @ v)).sum(axis=0)))))
        result = make.svd_of(u[:, order], values[order], v[:, order])
    report = fxsvd.verify(a, result, tol=0.5, signs=False)
    truth, claimed = exact_values(a, eigen), [Fraction(x) for x in values[order]]
    assert report.ok, report
    pairs = zip(truth, claimed, strict=False)
    slack = Fraction(1, 2**90) + (2 * report.margin if report.margin else 0)
    assert max(abs(true - value) for true, value in pairs) <= report.sigma_error + slack
    for true in truth[k:]:
        assert (claimed[-1] - true if eigen else true - claimed[-1]) <= report.margin + slack / 2


def test_strips_change_nothing(make, monkeypatch):
    a = make.gaussian(12, 9)
    right = make.triples(a, 5)
    results = right, replace(right, sigma=right.sigma + np.array([0, 0, 0, 1e-9, 0]))
    whole = [fxsvd.verify(a, result) for result in results]
    monkeypatch.setattr(second_order, "STRIP_ENTRIES", 10)
    assert whole == [fxsvd.verify(a, result) for result in results]
    assert "value 3 is not" in whole[1].reason


def test_recompute_admits_one_result_only(make):
    a = make.gaussian(9, 7)
    result = fxsvd.svd(a, 3, profile="fx1")
    nudged = replace(result, v=result.v + 2.0**-32 * np.eye(7, 3, -6))
    assert fxsvd.verify(a, result, recompute=True).recomputed
    assert fxsvd.verify(a, nudged).ok and fxsvd.verify(a, nudged).recomputed is None
    report = fxsvd.verify(a, nudged, recompute=True)
    assert not report and report.recomputed is False and result.digest() in report.reason
    with pytest.raises(fxsvd.FxValueError, match="records no call"):
        fxsvd.verify(a, make.triples(a, 3), recompute=True)


def test_recompute_repeats_the_eigensolvers(make):
    a = make.laplacian(30) + np.diag(np.arange(30))
    for result in (
        fxsvd.eigh(a, method="jacobi", sign="first"),
        fxsvd.lobpcg(a, 2),
        fxsvd.lobpcg(a, 2, precond="jacobi"),
    ):
        assert fxsvd.verify(a, result, recompute=True).recomputed
    with pytest.raises(fxsvd.FxValueError, match="preconditioner"):
        fxsvd.verify(a, fxsvd.lobpcg(a, 2, precond=np.ones(30)), recompute=True)
