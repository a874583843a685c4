from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd

RNG = np.random.default_rng(0)
A, B = RNG.integers(-9, 10, (2, 7, 7)) / 8
X = RNG.integers(-99, 100, (7, 3)) / 16
D = np.arange(1, 8) / 4


@pytest.mark.parametrize(
    "expression",
    [
        lambda a, b, d: a @ b,
        lambda a, b, d: (a - 3 * b).T @ d,
        lambda a, b, d: -(a + b * 0.25) @ a.T,
        lambda a, b, d: d @ (a + 0.5 * a @ a) @ d,
    ],
)
def test_an_expression_is_the_exact_one(backend, expression):
    lazy = expression(fxsvd.operator(A), fxsvd.operator(sp.csr_array(B)), fxsvd.diagonal(D))
    plain, x = expression(A, B, np.diag(D)), fxsvd.asarray(X)
    assert np.array_equal((lazy @ x).to_float(), plain @ X)
    assert np.array_equal((x[:, 0] @ lazy).to_float(), X[:, 0] @ plain)


@pytest.mark.parametrize("power", [0, 1, 5])
def test_powers(power):
    image = fxsvd.operator(A) ** power @ fxsvd.asarray(X)
    assert np.array_equal(image.to_float(), np.linalg.matrix_power(A, power) @ X)


def test_a_product_keeps_precision_below_the_grid():
    small, large = fxsvd.diagonal([2.0**-30] * 7), fxsvd.diagonal([2.0**30] * 7)
    lazy = large @ large @ fxsvd.operator(A) @ small @ small
    assert np.array_equal(fxsvd.svd(lazy, 3).sigma.scaled, fxsvd.svd(A, 3).sigma.scaled)
    tiny = fxsvd.svd(small @ fxsvd.operator(A) @ small, 3, profile="fx1")
    assert not tiny.sigma.scaled.any()
    assert np.abs((tiny.u - fxsvd.svd(A, 3).u).scaled).max() <= 4


def test_cancellation_is_an_error():
    large = fxsvd.operator(A * 2**28)
    spoiled = (large @ large + fxsvd.operator(B)) - large @ large
    for job in (lambda: fxsvd.svd(spoiled, 2), lambda: spoiled @ fxsvd.asarray(X)):
        with pytest.raises(fxsvd.FxPrecisionError, match="cancellation"):
            job()


@given(st.permutations([2.0**30, -(2.0**30), 2.0**-34, 2.0**-34, 2.0**-34, 1.0]))
def test_duplicates_are_summed_exactly_in_any_order(values):
    matrix = sp.coo_array((values, ([0] * 6, [1] * 6)), shape=(1, 2))
    assert fxsvd.svd(matrix, 1).sigma.scaled.tolist() == [2**32 + 1]


def test_exact_values_do_not_pass_through_floats():
    matrix = fxsvd.sparse([2**30, Fraction(1, 3)], [0, 0], [1, 1], (2, 2))
    assert (matrix @ fxsvd.asarray([0, 1]))[0] == fxsvd.Fx(2**30 + Fraction(1, 3))


@pytest.mark.parametrize("density", [0, 0.05, 0.24, 0.26, 1])
def test_the_digest_follows_content_and_not_storage(density):
    a = sp.random_array((150, 40), density=density, rng=RNG).toarray()
    digest = fxsvd.operator(a).digest()
    assert digest == fxsvd.operator(sp.csc_array(a)).digest() == fxsvd.operator(a.T).T.digest()
    a[149, 39] += 2.0**-31
    assert digest != fxsvd.operator(a).digest()


def test_an_operator_does_not_follow_later_changes():
    exact = fxsvd.asarray(A)
    lazy = fxsvd.operator(exact)
    exact[0, 0] = 99
    assert lazy.digest() == fxsvd.operator(fxsvd.asarray(A)).digest()


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda a: a @ fxsvd.operator(X.T), "do not fit"),
        (lambda a: a + fxsvd.operator(X), "differ"),
        (lambda a: a * a, "use @"),
        (lambda a: a**-1, "power"),
        (lambda a: (a**10_000) ** 2, "limit"),
        (lambda a: fxsvd.svd(a @ a, 1, 5, profile="tru-0.1"), "composed"),
        (lambda a: fxsvd.sparse([1], [2], [0], (2, 2)), r"rows\[0\] is 2"),
        (lambda a: fxsvd.svd(sp.linalg.aslinearoperator(A), 1), "top_svd"),
    ],
)
def test_misuse_is_named(job, message):
    with pytest.raises(fxsvd.FxError, match=message):
        job(fxsvd.operator(A))
