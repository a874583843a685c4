import re

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.golden.contract import eig_clauses
from fxsvd.golden.oracle import floats

E = 2.0**-32


def symmetric_normal(n):
    x = np.random.default_rng(0).normal(size=(n, n))
    return x + x.T


def normalized_laplacian(components, size):
    """Random connected graphs side by side, so that zero is a value once for each."""
    rng, blocks = np.random.default_rng(0), []
    for _ in range(components):
        links = (rng.random((size, size)) < 2 / size) + np.eye(size, k=1)
        links = 1.0 * (links + links.T > 0)
        blocks.append(np.eye(size) - links / np.sqrt(np.outer(links.sum(0), links.sum(0))))
    return sp.csr_array(sp.block_diag(blocks))


def assert_contract(a, result):
    class Given:
        matrix = a.astype(float)

    class Found:
        values, vectors, converged = *map(floats, result), True

    assert result.converged
    assert [name for name, holds in eig_clauses(Given, Found).items() if not holds] == []


def distance(vectors, expected):
    found = vectors.to_float()
    return np.abs(found * np.sign((found * expected).sum(axis=0)) - expected).max()


@pytest.mark.parametrize("scale", [1e-8, 1, 1e7])
@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda a: 0.1 * fxsvd.operator(10 * a)])
def test_eigh_has_the_same_vectors_at_any_scale(scale, form):
    a = symmetric_normal(100)
    result = fxsvd.eigh(form(scale * a))
    assert result.profile == "fx2"
    assert_contract(scale * a, result)
    assert distance(result.vectors, np.linalg.eigh(a)[1]) <= E


@pytest.mark.parametrize("precond", [None, "jacobi"])
@pytest.mark.parametrize("scale", [1e-8, 1])
def test_lobpcg_has_close_vectors_at_any_scale(scale, precond):
    a = np.diag(np.arange(1.0, 101)) + 0.01 * symmetric_normal(100)
    result = fxsvd.lobpcg(scale * a, 3, precond=precond)
    assert_contract(scale * a, result)
    # The contract's residual, over a gap of about 1.
    assert distance(result.vectors, np.linalg.eigh(a)[1][:, :3]) <= 18 * E * 100


def test_each_matrix_of_a_stack_has_its_own_scale():
    stack = symmetric_normal(6) * np.array([1e-8, 0, 1, 1e8])[:, None, None]
    w, v = fxsvd.eigh(stack)
    assert [fxsvd.Eig(values=w[i], vectors=v[i]) for i in range(4)] == list(map(fxsvd.eigh, stack))


@pytest.mark.parametrize("solve", [fxsvd.eigh, lambda a: fxsvd.lobpcg(a, 2)])
@pytest.mark.parametrize("scale", [1e-12, 1e-200])
def test_a_matrix_that_the_grid_would_lose_is_refused_with_a_factor_that_saves_it(solve, scale):
    a = scale * normalized_laplacian(1, 30)
    with pytest.raises(fxsvd.FxPrecisionError, match="would lose") as refused:
        solve(a)
    a = a * 2.0 ** int(re.search(r"multiply the matrix by 2\*\*(\d+)", str(refused.value))[1])
    assert_contract(a, solve(a))


@pytest.mark.parametrize("k", [1, 4, 16])
def test_many_components_take_few_iterations(k):
    a = normalized_laplacian(40, 12)
    assert_contract(a, fxsvd.lobpcg(a, k, 30))


def test_a_small_norm_that_the_grid_holds_is_not_refused():
    a = np.diag(np.linspace(0, 4, 60)) * E
    assert_contract(a, fxsvd.lobpcg(a, 2))


def test_zeros_that_the_grid_has_parted_are_told_apart():
    a = normalized_laplacian(40, 12)
    a.data = np.round(a.data / E) * E
    assert_contract(a, fxsvd.lobpcg(a, 1))


def test_a_block_grows_to_hold_a_cluster():
    a, steps = normalized_laplacian(20, 40).astype(np.float32), []
    assert_contract(a, fxsvd.lobpcg(a, 2, 200, progress=steps.append))
    assert steps[0].columns == 4 and 4 < steps[-1].columns <= 64


def test_jacobi_takes_what_rounding_left_of_a_zero_as_zero():
    a = np.diag([-2e-15, 2e-15, *range(1, 29)])
    assert_contract(a, fxsvd.lobpcg(a, 3, 50, precond="jacobi"))


@pytest.mark.parametrize("solve", [fxsvd.eigh, lambda a, **options: fxsvd.lobpcg(a, 2, **options)])
def test_fx1_solves_the_matrix_on_the_grid(solve):
    a = 1e-6 * normalized_laplacian(1, 30).toarray()
    result = solve(a, profile="fx1")
    assert result.profile == "fx1"
    assert result == solve(fxsvd.asarray(a), profile="fx1") != solve(a)
    with pytest.raises(fxsvd.FxValueError, match="choose from 'fx2', 'fx1'"):
        solve(a, profile="tru-0.1")
