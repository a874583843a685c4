"""Whole-number stakes, and sparse matrices that give their data back."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.operators import forms

ROWS, COLUMNS, SHAPE = [2, 0, 2, 1, 1], [0, 1, 0, 2, 2], (3, 4)


@pytest.mark.parametrize(
    ("stakes", "divisor"),
    [
        ([10**40, 7, 3**80, -(10**90), 10**90], 7**46),
        ([2**63, 2**63, 2**63, 1, 2], 3 * 2**40),
        ([1, 2, 3, 4, 5], 2**31),
        ([0] * 5, 3),
    ],
)
def test_stakes_have_the_bits_of_their_fractions(stakes, divisor):
    stakes = np.array(stakes, np.uint64 if max(stakes) == 2**63 else None)
    ours = fxsvd.sparse(stakes, ROWS, COLUMNS, SHAPE, divisor=divisor)
    exact = fxsvd.sparse([Fraction(int(x), divisor) for x in stakes], ROWS, COLUMNS, SHAPE)
    for form in (forms.kept, forms.rounded):
        assert form(ours).digest() == form(exact).digest()


@pytest.mark.parametrize(
    ("stakes", "divisor", "words"),
    [
        ([1.5], 2, "integer"),
        ([1], 0, "1 or more"),
        ([1], 2.0, "whole"),
        ([1], 2**40, "lose 100%"),
        ([2**80], 1, "range"),
    ],
)
def test_refusals_name_the_cause(stakes, divisor, words):
    with pytest.raises(fxsvd.FxError, match=words):
        fxsvd.sparse(stakes, [0], [0], (1, 1), divisor=divisor).toarray()


def test_floats_come_back_as_they_were_given():
    given = sp.csr_array([[0.1, 0, 1e-30], [0, 7, 0]])
    A = fxsvd.operator(given)
    A.to_scipy().data[:] = 0
    assert A.nnz == 3 and (A.to_scipy() != given).nnz == 0 and (A.T.to_scipy() != given.T).nnz == 0
    assert (A.toarray() == given.toarray()).all()


@pytest.mark.parametrize("convert", [list, fxsvd.asarray])
def test_duplicates_come_back_summed(convert):
    A = fxsvd.sparse(convert([1, 0.5, 2, 4, -4]), ROWS, COLUMNS, SHAPE)
    expected = [[0, 0.5, 0, 0], [0] * 4, [3, 0, 0, 0]]
    assert A.nnz == 2 and A.toarray().tolist() == A.to_scipy().toarray().tolist() == expected
