"""Which matrices count as symmetric, and which forms `eigh` takes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import fxsvd


class Tensor:
    """An array of another library, whose dtype is not numpy's."""

    dtype = "library.float32"

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def rounded_product(dtype, grading=1.0):
    """A symmetric product with its rounding errors, which differ between mirrored entries."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(12, 30)) * np.geomspace(grading, 1, 12)[:, None]).astype(dtype)
    a = (x * rng.uniform(1, 2, 30).astype(dtype)) @ x.T
    assert not np.array_equal(a, a.T)
    return a


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "a",
    [
        np.float32([[3e5, 0, 0], [0, 1, 1], [0, 0, 2]]),
        np.float32([[3e5, 1, 0], [0, 1, 0], [0, 0, 2]]),
        np.float64([[2e9, 0, 0], [0, 1, 1e-3], [0, 0, 2]]),
    ],
)
def test_a_large_entry_does_not_excuse_asymmetry(form, a):
    for solve in (fxsvd.eigh, lambda x: fxsvd.lobpcg(x, 1)):
        with pytest.raises(fxsvd.FxValueError, match="not symmetric"):
            solve(form(a))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_rounding_of_a_graded_product_is_allowed(dtype):
    a = rounded_product(dtype, grading=1e3)
    assert fxsvd.eigh(a) == fxsvd.eigh(a.T)


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        Tensor,
        list,
        sp.csr_array,
        lambda a: a.astype(">f4"),
        lambda a: [*map(list, a)],
    ],
)
def test_whatever_converts_to_float32_gets_its_allowance(form):
    a = rounded_product(np.float32)
    result = fxsvd.eigh(form(a))
    assert result == fxsvd.eigh(a) and fxsvd.verify(form(a), result).ok
    with pytest.raises(fxsvd.FxValueError, match="not symmetric"):
        fxsvd.eigh(a.astype(float))


def test_eigh_takes_sparse_matrices_and_operators():
    path = sp.diags_array([-1.0, 2.1, -1], offsets=[-1, 0, 1], shape=(9, 9))
    expected = fxsvd.eigh(path.toarray())
    for form in (path, sp.coo_matrix(path), fxsvd.operator(path), 1 * fxsvd.operator(path)):
        assert fxsvd.eigh(form) == expected
    with pytest.raises(fxsvd.FxValueError, match="limit of 4096"):
        fxsvd.eigh(sp.eye_array(10**5))


def test_a_callback_that_multiplies_by_scipy_is_told_of_operator():
    a = sp.csr_array([[0.1, 0.2]])
    with pytest.raises(fxsvd.FxTypeError, match=r"fxsvd\.operator"):
        fxsvd.top_svd(a.shape, lambda x: a @ x, lambda x: a.T @ x, 1)
