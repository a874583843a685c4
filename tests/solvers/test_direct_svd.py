import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxOverflowError
from fxsvd.numbers.field import LIMIT
from fxsvd.solvers.direct.arithmetic import WORKING_ONE, inverse_root
from fxsvd.solvers.direct.cholesky import back_substitute, cholesky
from fxsvd.solvers.direct.svd import grid_svd, leading_triples

UNIT = 2.0**-32
KINDS = ["random", "low rank", "graded", "clusters", "small", "sparse", "chain", "constant"]


def awkward(kind, m, n, seed):
    rng = np.random.default_rng(seed)
    order = min(m, n)
    left, right = (np.linalg.qr(rng.normal(size=(side, order)))[0] for side in (m, n))
    sizes = rng.choice([0, 5, 40, 2**12, 2**30, 2**57, 2**57], (m, n))
    matrix = {
        "random": rng.integers(-LIMIT, LIMIT, (m, n)),
        "low rank": rng.integers(-99, 99, (m, 2)) @ rng.integers(-99, 99, (2, n)),
        "graded": (left * 2.0 ** rng.uniform(0, 62, order)) @ right.T,
        "clusters": (left * 2.0 ** rng.choice([20, 57, 58], order)) @ right.T,
        "small": rng.integers(-1, 2, (m, n)),
        "sparse": sizes * (rng.random((m, n)) < 0.2),
        "chain": np.triu(np.tril(sizes, 1)),
        "constant": np.full((m, n), rng.integers(0, 2) * rng.integers(LIMIT)),
    }[kind]
    return matrix.astype(np.int64)


def errors(a, u, sigma, v, shift):
    """The worst entries of the residuals over the norm, and of the loss of orthogonality."""
    a, u, sigma, v = (x.astype(object) for x in (a, u, sigma, v))
    a, sigma = a << max(-shift, 0), sigma << max(shift, 0)
    residual = max(abs(a @ v - u * sigma).max(), abs(a.T @ u - v * sigma).max())
    skew = max(abs(q.T @ q - np.diag([WORKING_ONE**2] * len(sigma))).max() for q in (u, v))
    return residual / WORKING_ONE / max(math.isqrt((a * a).sum()), 1), skew / WORKING_ONE**2


matrices = st.builds(
    awkward, st.sampled_from(KINDS), st.integers(1, 20), st.integers(1, 20), st.integers(0, 999)
)


@given(st.integers(1, 2**126 - 1), st.integers(0, 125))
def test_inverse_root_has_61_bits(square, drop):
    square = max(square >> drop, 1)
    inverse, bits, root = inverse_root(square)
    assert bits == math.isqrt(square).bit_length()
    assert abs(inverse - math.isqrt(4 ** (61 + bits) // square)) <= 3
    assert abs(root - math.isqrt(square)) <= 1 + (root >> 60)


@given(matrices)
def test_triples_are_accurate_and_the_same_on_both_back_ends(on_both, a):
    native, reference = on_both(lambda: leading_triples(a, min(a.shape)))
    assert all(np.array_equal(x, y) for x, y in zip(native, reference, strict=True))
    residual, skew = errors(a, *native)
    assert residual < 2**-54 and skew < 2**-54
    assert (np.diff(native[1]) <= 0).all() and native[1][-1] >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_larger_matrices_cross_tiles(kind):
    a = awkward(kind, 90, 70, 1)
    residual, skew = errors(a, *leading_triples(a, 70))
    assert residual < 2**-52 and skew < 2**-52


@given(matrices)
def test_fewer_vectors_are_the_same_vectors(a):
    _, sigma, v, shift = leading_triples(a, min(a.shape))
    k = (min(a.shape) + 1) // 2
    fewer = leading_triples(a, k, want_left=False)
    assert np.array_equal(fewer[1], sigma[:k]) and np.array_equal(fewer[2], v[:, :k])
    assert fewer[3] == shift and not fewer[0].any()


def test_grid_results_meet_the_contract(cases):
    for name, (matrix, k) in (cases.hard_cases(0) | cases.real_cases()).items():
        scaled = np.rint(matrix / UNIT).astype(np.int64)
        a = scaled * UNIT
        found = tuple(x[0] * UNIT for x in grid_svd(scaled[None], k)[:3])
        assert cases.shortfalls(a, k, found) == [], name


@pytest.mark.parametrize("shape", [(5, 7), (7, 5), (1, 1)])
def test_grid_residuals_are_those_of_the_rounded_results(backend, shape):
    stack = np.random.default_rng(0).integers(-(2**50), 2**50, (3, *shape))
    results = (x.astype(object) for x in (stack, *grid_svd(stack, min(shape))))
    for a, u, sigma, v, residuals in zip(*results, strict=True):
        squares = [(r * r).sum(axis=0) for r in (a @ v - u * sigma, a.T @ u - v * sigma)]
        excess = residuals - np.sqrt(np.maximum(*squares).astype(float)) * UNIT
        assert (excess > -0.02).all() and (excess < 1.02).all()


def test_a_stack_gives_each_matrix_its_own_bits():
    stack = np.array([awkward(KINDS[i % 8], 12, 9, i) >> 6 for i in range(200)])
    together = grid_svd(stack, 4)
    for i, a in enumerate(stack):
        for whole, alone in zip(together, grid_svd(a[None], 4), strict=True):
            assert np.array_equal(whole[i], alone[0])


def test_overflow_names_the_matrix(backend):
    with pytest.raises(FxOverflowError, match="matrix 1"):
        grid_svd(np.array([[[1, 1]], [[3 << 61, 3 << 61]]]), 1)


def scaled_gram(columns):
    gram = columns.astype(object).T @ columns.astype(object)
    ups = np.array([2 ** (200 - (x.bit_length() + 1) // 2) for x in gram.diagonal()], object)
    return ((gram * ups * ups[:, None]) >> 340).astype(np.int64)


@given(matrices, st.sampled_from([0, 2**20]))
def test_cholesky_and_solve_agree_on_both_back_ends(on_both, a, floor):
    def job():
        r, kept = cholesky(scaled_gram(a), floor)
        return r, kept, *back_substitute(r, a.T)

    native, reference = on_both(job)
    assert all(np.array_equal(x, y) for x, y in zip(native, reference, strict=True))
    r, kept, x, exponents = native
    assert not r[~kept].any() and not x[~kept].any() and not np.tril(r, -1).any()
    r = r[kept][:, kept].astype(object)
    gram = scaled_gram(a)[kept][:, kept].astype(object)
    assert abs(r.T @ r - gram * WORKING_ONE).max(initial=0) <= 4 * WORKING_ONE
    for column, exponent, w in zip(x[kept].T, exponents.tolist(), a[:, kept], strict=True):
        error = (r @ column.astype(object) << exponent + 60) - (w.astype(object) << 120)
        assert abs(error).max(initial=0) <= 20 << exponent + 120
        assert 2**48 <= abs(column).max(initial=0) <= 2**55 + 1 or not w.any()


def test_cholesky_drops_dependent_and_zero_columns(backend):
    columns = np.array([[1, 0, 2, 1], [2, 0, 4, 0], [3, 0, 6, 5]])
    assert cholesky(scaled_gram(columns), 2**10)[1].tolist() == [True, False, False, True]


@pytest.mark.parametrize("shape", [(2, 9, 14), (1, 14, 9)])
def test_short_calls_give_the_same_bits(shape, backend, monkeypatch):
    stack = np.random.default_rng(0).integers(-(2**40), 2**40, shape)
    whole = grid_svd(stack, 7)
    monkeypatch.setattr("fxsvd.solvers.direct.svd._TOO_LONG", 2000)
    assert all(map(np.array_equal, grid_svd(stack, 7), whole))
    with pytest.raises(FxOverflowError):
        grid_svd(stack << 22, 7)
