from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd

UNIT = 2.0**-32


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_large_entries_lose_nothing():
    A = gaussian(2000, 5) * 1e7
    x = fxsvd.lstsq(A, A @ np.arange(1, 6)).x
    assert (x == [1, 2, 3, 4, 5]).all()
    with pytest.raises(fxsvd.FxPrecisionError, match=r"fxsvd\.lstsq"):
        fxsvd.pinv(A)


@pytest.mark.parametrize(
    "A",
    [
        gaussian(40, 7),
        gaussian(7, 40),
        gaussian(9, 9),
        gaussian(30, 3) @ gaussian(3, 8),
        gaussian(50, 4) * [1e4, 1, 1e-2, 1e-4],
        np.zeros((4, 2)),
        gaussian(2**17 + 1, 2),
    ],
    ids=lambda A: "x".join(map(str, A.shape)),
)
def test_it_gives_numpys_four_values(A):
    b = gaussian(len(A), 3, seed=1) * [1, 1e4, 0]
    x, residuals, rank, s = fxsvd.lstsq(A, b)
    expected = np.linalg.lstsq(A, b)
    assert rank == expected[2] and residuals.shape == expected[1].shape
    # Both solvers move A by a few parts in 2^51, which the condition number multiplies.
    moved = 2.0**-47 * expected[3][0] / expected[3][rank - 1] if rank else 0
    assert (np.abs(x.to_float() - expected[0]) <= UNIT + moved * abs(expected[0]).max(0)).all()
    summed = len(A) * 2.0**-53  # numpy adds its squares up in floats.
    np.testing.assert_allclose(residuals.astype(float), expected[1], moved + summed)
    np.testing.assert_allclose(s.to_float(), expected[3], 1e-14, UNIT)
    alone = fxsvd.lstsq(A, b[:, 1])
    assert (alone.x == x[:, 1]).all() and list(alone.residuals) == list(residuals[1:2])


def test_storage_and_a_common_scale_change_no_bit():
    A, b = gaussian(20, 4), gaussian(20)
    x = fxsvd.lstsq(A, b).x
    assert (fxsvd.lstsq(sp.csr_array(A), b).x == x).all()
    assert (fxsvd.lstsq(A * 2.0**-60, b * 2.0**-60).x == x).all()


def test_rcond_cuts_and_residuals_pass_the_range():
    assert fxsvd.lstsq([[1, 0], [0, 1e-3]], [1, 1], 0.01).x.tolist() == [1, 0]
    x, (residual,), _, _ = fxsvd.lstsq([[1], [1]], [2**40, -(2**40)])
    assert abs(x[0]) < 2**-15 and residual == Fraction(2**81)


def test_a_side_that_cannot_be_fitted_gives_zero():
    assert fxsvd.lstsq([[1, 2], [1, 2], [1, 5]], [1, -1, 0]).x.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("A", "b", "error", "words"),
    [
        ([[1e6]], [1e-6], fxsvd.FxPrecisionError, "multiply b by 2"),
        ([[1e-6]], [1e6], fxsvd.FxOverflowError, "the solution"),
        ([[1e12]], [1e12], fxsvd.FxOverflowError, "multiply A and b"),
        ([[1], [2]], [1], fxsvd.FxValueError, "2 rows"),
        ([[1], [2]], [1, np.nan], fxsvd.FxValueError, r"b: at index \[1\]"),
        (np.ones((2, 2, 2)), [1, 1], fxsvd.FxValueError, "one matrix"),
        (2 * fxsvd.operator([[1]]), [1], fxsvd.FxTypeError, "composed"),
    ],
)
def test_refusals_name_the_cause(A, b, error, words):
    with pytest.raises(error, match=words):
        fxsvd.lstsq(A, b)
