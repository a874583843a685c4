from types import SimpleNamespace

import numpy as np
import pytest

import fxsvd

ULP = 2.0**-32


def on_grid(a):
    return np.rint(np.asarray(a, float) / ULP) * ULP


def sc1(u):
    return np.sign(u[np.abs(u).argmax(axis=0), np.arange(u.shape[1])])


def svd_of(u, sigma, v):
    u, v = on_grid(u), on_grid(v)
    signs = sc1(u)
    return fxsvd.Svd(
        u=fxsvd.asarray(u * signs), sigma=fxsvd.asarray(sigma), v=fxsvd.asarray(v * signs)
    )


def triples(a, picks):
    """numpy's triples of `a` at the indices `picks` (or the first `picks`), rounded to the grid."""
    picks = list(range(picks)) if isinstance(picks, int) else picks
    u, sigma, vt = np.linalg.svd(a, full_matrices=False)
    return svd_of(u[:, picks], sigma[picks], vt[picks].T)


def pairs(a, picks):
    """numpy's eigenpairs, likewise."""
    picks = list(range(picks)) if isinstance(picks, int) else picks
    values, vectors = np.linalg.eigh(a)
    vectors = on_grid(vectors[:, picks])
    return fxsvd.Eig(
        values=fxsvd.asarray(values[picks]), vectors=fxsvd.asarray(vectors * sc1(vectors))
    )


def with_values(m, n, sigma, seed=0):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(size, len(sigma))))[0] for size in (m, n))
    return on_grid(left * sigma @ right.T)


def gaussian(m, n, seed=0):
    return on_grid(np.random.default_rng(seed).normal(size=(m, n)))


def laplacian(n):
    return 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)


@pytest.fixture(scope="session")
def make():
    """Matrices on the grid, and results for them that owe nothing to the package's solvers."""
    makers = (on_grid, svd_of, triples, pairs, with_values, gaussian, laplacian)
    return SimpleNamespace(**{maker.__name__: maker for maker in makers})


@pytest.fixture
def randomized(monkeypatch):
    """Put the Cholesky proof out of reach, as it is for a large operator."""
    monkeypatch.setattr("fxsvd.verification.cholesky.MAX_ORDER", 0)


@pytest.fixture(params=["cholesky", "krylov"])
def method(request):
    """Run the test with each way of deciding `leading` for a flat spectrum."""
    if request.param == "krylov":
        request.getfixturevalue("randomized")
    return request.param
