"""Arithmetic that mixes the grid with pandas and SciPy."""

import operator

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

from fxsvd import Fx, FxArray, FxOverflowError, FxTypeError, FxValueError, asarray

FLOATS = np.array([[0.1, 0.2], [0.7, 0.3]])
# Floats would round this entry, and would not round the other operand to the grid.
X = FxArray.from_scaled([[2**58 + 1, 3], [-5, 2**33 + 7]])
ARITHMETIC = [operator.add, operator.sub, operator.mul]
FORMATS = [
    sp.csr_array,
    sp.csc_matrix,
    sp.coo_array,
    sp.dia_array,
    sp.bsr_array,
    sp.lil_array,
    sp.dok_array,
]


def same(found, expected):
    return type(found) is type(expected) and np.array_equal(found, expected)


@pytest.mark.parametrize("operation", [*ARITHMETIC, operator.truediv, operator.lt, operator.eq])
@pytest.mark.parametrize("x", [X, X[0, 0]], ids=["array", "number"])
def test_pandas_hands_over_on_either_side(operation, x):
    for labelled in (pd.DataFrame(FLOATS), pd.Series(FLOATS[0]), pd.Index(FLOATS[0])):
        assert same(operation(x, labelled), operation(x, labelled.to_numpy()))
        assert same(operation(labelled, x), operation(labelled.to_numpy(), x))


def test_a_product_with_pandas_on_the_right_is_exact():
    assert same(X @ pd.DataFrame(FLOATS), X @ FLOATS)
    assert same(X @ pd.Series(FLOATS[0]), X @ FLOATS[0])


@pytest.mark.parametrize("form", FORMATS)
def test_sparse_operands_are_exact_wherever_scipy_hands_over(backend, form):
    sparse = form(FLOATS)
    for x in (X, X[0], X[:0], np.stack([X, -X])):
        assert same(x @ sparse, x @ FLOATS)
    for x in (X, X[0], X[:, :1], np.stack([X, -X])):
        assert same(np.matmul(sparse, x), FLOATS @ x)
    for operation in ARITHMETIC:
        assert same(operation(X, sp.coo_array(sparse)), operation(X, FLOATS))
    assert same(sparse + X, FLOATS + X) and same(sparse - X, FLOATS - X)


@pytest.mark.parametrize("form", FORMATS)
def test_scipy_treats_a_vector_as_it_does_a_matrix(form):
    for x in (X, X[0], X[:, :1]):
        found, expected = form(FLOATS) @ x, FLOATS @ x.to_float()
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert np.allclose(found, expected, rtol=1e-8, atol=0)


def test_a_sparse_operand_is_never_laid_out_in_full():
    order = 200_000
    x = asarray(np.arange(order))
    assert same(x @ sp.eye_array(order, k=1, format="csr"), asarray([0, *range(order - 1)]))
    assert not np.any(x @ sp.csr_array((order, order)))


def test_duplicates_mean_what_they_do_to_the_solvers():
    places = ([0, 0, 0], [1, 1, 1])
    assert (asarray([1]) @ sp.coo_array(([1e20, 0.1, -1e20], places))).tolist() == [0, Fx(0.1)]
    assert (asarray([1]) @ sp.coo_array(([True] * 3, places))).tolist() == [0, 1]


def test_what_would_be_ambiguous_or_in_floats_is_refused():
    with pytest.raises(FxTypeError, match="write @"):
        X * sp.csr_matrix(FLOATS)
    with pytest.raises(FxTypeError, match="LinearOperator"):
        X @ aslinearoperator(FLOATS)


def test_errors_with_a_sparse_operand_name_the_cause():
    with pytest.raises(FxValueError, match=r"\(2, 2\) and \(3, 3\)"):
        X @ sp.eye_array(3)
    with pytest.raises(FxValueError, match=r"\(3, 3\) and \(2, 2\)"):
        np.matmul(sp.eye_array(3), X)
    with pytest.raises(FxValueError, match=r"\[0, 1\].*not finite"):
        X @ sp.csr_array([[0, np.nan], [1, 0]])
    with pytest.raises(FxOverflowError, match="the product"):
        X @ (1e3 * sp.eye_array(2))
