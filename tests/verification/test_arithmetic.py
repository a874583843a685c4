"""The exact building blocks, held to Python's integers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import LIMIT
from fxsvd.operators.build import as_operator
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.dense import DenseMatrix
from fxsvd.verification.dyadic import SATURATED, Dyadic, combine, times
from fxsvd.verification.norms import norm_bound
from fxsvd.verification.rational import UNIT, floor_log2, root_above
from fxsvd.verification.residuals import svd_residuals, symmetric_residuals
from fxsvd.verification.sums import squares_and_dots

edges = st.builds(
    lambda e, d, s: s * (2**e + d),
    st.integers(0, 200),
    st.integers(-1, 1),
    st.sampled_from([1, -1]),
)
big = st.one_of(edges, st.integers(-(2**200), 2**200))
matrices = st.lists(big, min_size=4, max_size=4).map(lambda x: np.array(x, object).reshape(2, 2))


def dyadic(values, bits):
    return Dyadic(Wide.from_ints(values).words, bits)


def exact(matrix):
    return matrix.numerators() * Fraction(2) ** -matrix.bits


def extremes(rng, shape):
    return rng.choice([LIMIT, -LIMIT, LIMIT // 3, -1, 0], shape)


@given(matrices, matrices, big, big, st.integers(-60, 120), st.integers(-60, 120))
def test_combine_is_exact(backend, x, y, a, b, x_bits, y_bits):
    x, y = dyadic(x, x_bits), dyadic(y, y_bits)
    assert (exact(combine([(a, x), (b, y)])) == a * exact(x) + b * exact(y)).all()


@given(matrices, st.integers(0, 100), st.integers(-150, 300))
def test_floor_rounds_down_and_saturates(backend, values, bits, exponent):
    x = dyadic(values, bits)
    expected = np.clip(exact(x) // Fraction(2) ** exponent, -SATURATED, SATURATED)
    assert x.floor(exponent).tolist() == expected.tolist()


@given(matrices, st.integers(-60, 120))
def test_peak_is_exact(values, bits):
    assert dyadic(values, bits).peak() == np.abs(exact(dyadic(values, bits))).max()


@pytest.mark.parametrize("rows", [1, 200, 1024, 1025])
def test_column_sums_are_exact_at_the_ends_of_the_range(backend, rows):
    rng = np.random.default_rng(rows)
    values = extremes(rng, (rows, 3)).astype(object) * extremes(rng, (rows, 3)).astype(object)
    other = extremes(rng, (rows, 3))
    block = dyadic(values, 7)
    squares, dots = squares_and_dots(block, other)
    assert squares == list((exact(block) ** 2).sum(axis=0))
    assert dots == list((exact(block) * other.astype(object)).sum(axis=0))


def test_column_sums_agree_across_threads(monkeypatch):
    block = np.random.default_rng(0).integers(-LIMIT, LIMIT, (100_000, 4))
    monkeypatch.setenv("FXSVD_THREADS", "3")
    expected = list((block.astype(object) ** 2).sum(axis=0))
    assert squares_and_dots(Dyadic.of(block), block) == (expected, expected)


@given(st.fractions(min_value=Fraction(1, 2**90), max_value=2**90))
def test_scalar_bounds(value):
    root = root_above(value)
    assert (root - UNIT**2) ** 2 < value <= root**2
    assert 1 <= value / Fraction(2) ** floor_log2(value) < 2


def test_a_composed_operator_is_applied_exactly(backend):
    rng = np.random.default_rng(1)
    a, b, x = extremes(rng, (4, 3)), extremes(rng, (4, 4)), extremes(rng, (3, 2))
    first, second = DenseMatrix(a), DenseMatrix(b)
    expression = second.T @ (second @ first) - 0.75 * first
    a, b = a.astype(object) * UNIT, b.astype(object) * UNIT
    expected = (b.T @ b @ a - Fraction(3, 4) * a) @ x.astype(object)
    assert (exact(times(expression, Dyadic.of(x))) == expected).all()


@pytest.mark.parametrize("factor", [(-(3**70), -300), (5, 90)])
def test_a_multiple_may_be_any_dyadic_rational(monkeypatch, factor):
    for module in ("dyadic", "norms"):
        monkeypatch.setattr(f"fxsvd.verification.{module}.factor_of", lambda _: factor)
    multiple, size = 3 * DenseMatrix(np.array([[7]]), 0), factor[0] * Fraction(2) ** factor[1]
    assert exact(times(multiple, Dyadic.of(np.array([[2]])))) == 14 * size
    assert norm_bound(multiple) == root_above(49 * size**2)


def test_residuals_of_garbage_are_exact(backend):
    rng = np.random.default_rng(2)
    a, u, sigma, v = (extremes(rng, shape) for shape in [(70, 5), (70, 3), 3, (5, 3)])
    found = svd_residuals(DenseMatrix(a), u, sigma, v)
    a, u, sigma, v = (x.astype(object) * UNIT for x in (a, u, sigma, v))
    assert found.left.squares == list(((a @ v - u * sigma) ** 2).sum(axis=0))
    assert found.right.squares == list(((a.T @ u - v * sigma) ** 2).sum(axis=0))
    assert found.skew == max(np.abs(q.T @ q - np.eye(3, dtype=int)).max() for q in (u, v))


def test_one_side_serves_a_symmetric_matrix(make):
    a = as_operator(make.laplacian(9))
    values, vectors = (x.scaled for x in make.pairs(make.laplacian(9), 3))
    one, both = symmetric_residuals(a, values, vectors), svd_residuals(a, vectors, values, vectors)
    assert (one.norms, one.total, one.defect) == (both.norms, both.total, both.defect)


def test_callbacks_get_no_verdict(make):
    a = fxsvd.asarray(make.gaussian(9, 6))
    callbacks = Callbacks(a.shape, {"m": lambda x: a @ x, "mt": lambda y: a.T @ y}, True, 0)
    with pytest.raises(fxsvd.FxTypeError, match="no exact product"):
        fxsvd.verify(callbacks, fxsvd.svd(a, 2))
