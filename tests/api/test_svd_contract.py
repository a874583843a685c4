"""The accuracy contract, on hard inputs and against two oracles."""

from functools import partial

import mpmath
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd

E = 2.0**-32
H = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
X = np.array([1, -2, 4, 2, 0, -5])
PAIR = [[3, 2], [2, 3]]
CYCLE = 2 * np.eye(12) - np.roll(np.eye(12), 1, 0) - np.roll(np.eye(12), -1, 0)


@pytest.fixture(params=["stored", "composed"])
def solve(request, profile):
    """A small stored matrix is solved directly, and a composed operator by iterating."""
    if request.param == "stored":
        return partial(fxsvd.dense_svd, profile=profile)
    return lambda a, k: fxsvd.svd(1 * fxsvd.operator(a), k, profile=profile)


@pytest.mark.parametrize(
    ("a", "values"),
    [
        (np.zeros((6, 4)), [0, 0]),
        ([[2, 4, 0], [1, 2, 0], [0, 0, 3]], [5, 3, 0]),
        (H @ np.diag([6, 6, 2, 1]) @ H, [6, 6, 2]),
        (CYCLE, [4, 2 + 3**0.5, 2 + 3**0.5, 3, 3]),
        (np.outer(X, X), [50, 0]),
        (np.diag([0, 0, 0, 5, 8]), [8, 5]),
        (sp.block_diag([PAIR, PAIR, [[2]]]).toarray(), [5]),
        ([[-9, -12], [-12, -16]], [25]),
        ([[5, -3], [-3, 5]], [8, 2]),
        ([[2, -1, 2, 0], [-2, 1, -2, 0]], [18**0.5, 0]),
    ],
)
def test_small_matrices_with_known_values(solve, on_both, a, values):
    native, reference = on_both(lambda: solve(a, len(values)))
    assert native.digest() == reference.digest()
    assert np.abs(native.sigma.to_float() - values).max() <= E / 2
    assert fxsvd.verify(a, native).ok


def test_null_vectors(solve):
    u, _, vt = map(np.asarray, solve([[2, 4, 0], [1, 2, 0], [0, 0, 3]], 3))
    assert np.abs(u[:, 2] - np.array([-1, 2, 0]) / 5**0.5).max() <= E
    assert np.abs(np.abs(vt[2]) - np.array([2, 1, 0]) / 5**0.5).max() <= E


def test_the_left_vector_takes_the_sign(solve):
    u, _, vt = solve([[-9, -12], [-12, -16]], 1)
    assert u[:, 0].tolist() == [fxsvd.Fx("0.6"), fxsvd.Fx("0.8")] == (-vt[0]).tolist()
    assert solve([[5, -3], [-3, 5]], 2).u[0, 0] > 0


def test_a_value_beyond_the_range_is_an_error(solve):
    with pytest.raises(fxsvd.FxOverflowError, match="singular value"):
        solve([[1.5 * 2**30, 1.5 * 2**30]], 1)


# The direct route of "fx1" meets these cases in tests/solvers/test_direct_svd.py.
@pytest.mark.parametrize(
    ("profile", "route"), [("fx2", "default"), ("fx2", "iterating"), ("fx1", "iterating")]
)
def test_the_hard_and_real_cases(request, cases, shortfalls, on_grid, profile, route):
    if route == "iterating":
        request.getfixturevalue(route)
    for name, (matrix, k) in (cases.hard_cases(1) | cases.real_cases()).items():
        as_given = profile == "fx2"
        a = np.asarray(matrix, float) if as_given else on_grid(matrix)
        assert shortfalls(a, fxsvd.dense_svd(a, k, profile=profile), as_given) == [], name


@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 60), st.integers(-20, 30))
def test_any_shape_spectrum_and_scale(
    iterating, cases, shortfalls, on_grid, profile, seed, m, n, scale
):
    rng, short = np.random.default_rng(seed), min(m, n)
    levels = rng.choice(10 ** -rng.uniform(0, 12, 4), short)
    sigma = levels * (1 + rng.random(short) * 10 ** -rng.uniform(0, 12))
    a = on_grid(cases.with_spectrum(rng, m, n, sigma / sigma.max() * 2.0**scale))
    result = fxsvd.dense_svd(fxsvd.asarray(a), int(rng.integers(1, short + 1)), profile=profile)
    assert shortfalls(a, result) == []


def test_small_values_beside_large_against_high_precision(solve):
    rng = np.random.default_rng(3)
    left, right = (np.linalg.qr(rng.normal(size=(side, 14)))[0] for side in (20, 14))
    a = fxsvd.asarray((left * np.geomspace(2**13, 2**-20, 14)) @ right.T)
    with mpmath.workprec(200):
        true = mpmath.svd_r(mpmath.matrix(a.scaled.tolist()), compute_uv=False)
        found = solve(a, 5).sigma.scaled.tolist()
        assert max(abs(true[j] - value) for j, value in enumerate(found)) <= 1


def test_a_matrix_built_against_another_start_block_does_not_hide_its_top(
    shortfalls, on_grid, profile
):
    from fxsvd.solvers.start import StartVectors

    rng = np.random.default_rng(0)
    plain = on_grid(rng.normal(size=(200, 200)))
    start = (
        StartVectors(fxsvd.svd(plain, 0, profile=profile).origin.input_digest).take(12, 200).ints.T
    )
    hidden = np.linalg.qr(np.c_[start, rng.normal(size=200)])[0][:, -1]
    away = np.eye(200) - np.outer(hidden, hidden)
    a = on_grid(away @ plain @ away + 30 * np.outer(hidden, hidden))
    assert shortfalls(a, fxsvd.svd(a, 4, profile=profile)) == []


def weighted(a):
    """D·(A + ½A²)·D as an operator, and in floats."""
    a = sp.csr_array(a).astype(float)
    a.data = fxsvd.asarray(a.data).to_float()
    d = fxsvd.asarray((1 + abs(a).sum(axis=0) + abs(a).sum(axis=1)) ** -0.5)
    link, weight, plain = fxsvd.operator(a), fxsvd.diagonal(d), sp.diags_array(d.to_float())
    return weight @ (link + 0.5 * link**2) @ weight, plain @ (a + 0.5 * a @ a) @ plain


@pytest.mark.parametrize("name", ["west0067", "plskz362", "Ragusa16", "494_bus"])
def test_public_matrices_in_weighted_form(shared, shortfalls, profile, name):
    operator, floats = weighted(scipy.io.mmread(shared / "data" / f"{name}.mtx"))
    assert shortfalls(floats, fxsvd.svd(operator, 64, profile=profile)) == []


def test_a_value_that_repeats_does_not_grow_the_block():
    rng = np.random.default_rng(0)
    sizes = rng.integers(3, 6, 1000)
    parts = [rng.integers(1, 4, (size, size)) for size in sizes]
    a = sp.block_diag([part + part.T for part in parts], format="csr")
    d, columns = fxsvd.diagonal(a.sum(axis=0).A1 ** -0.5), []
    result = fxsvd.svd(
        d @ a @ d, 8, profile="fx1", progress=lambda step: columns.append(step.columns)
    )
    assert np.abs(result.sigma.to_float() - 1).max() < 16 * E
    assert max(columns) == 16
