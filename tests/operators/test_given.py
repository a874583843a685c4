"""Operators hold their values as given, and round only their products to the grid."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.exact.wide import Wide
from fxsvd.numbers.field import LIMIT
from fxsvd.numbers.matmul import words_on_grid
from fxsvd.numbers.units import nearest
from fxsvd.operators.build import kept_as_given
from fxsvd.operators.given import keep_dense

RNG = np.random.default_rng(0)
A = RNG.normal(size=(7, 5))


def exact_product(a, x):
    """In units, rounded once."""
    fractions = np.vectorize(Fraction, otypes=[object])(a)
    return [nearest(*total.as_integer_ratio()) for total in fractions @ x.scaled.astype(object)]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("entries", "vector"), [(0, 20), (-40, 28), (-900, 0), (45, -25)])
def test_a_product_is_exact_and_rounded_once(backend, form, entries, vector):
    # No float32 here is so far below the largest that keeping would round it.
    a = np.ldexp(A.astype(np.float32).astype(float), entries)
    x = fxsvd.asarray(np.ldexp(A[0], vector))
    assert (fxsvd.operator(form(a)) @ x).scaled.tolist() == exact_product(a, x)
    assert (x @ fxsvd.operator(form(a.T))).scaled.tolist() == exact_product(a, x)


@pytest.mark.parametrize("size", [1e-6, 1, 1e8])
def test_a_matrix_on_the_grid_loses_nothing(size):
    a, x = fxsvd.asarray(A * size), fxsvd.asarray(A[0])
    assert (fxsvd.operator(a) @ x).scaled.tolist() == (a @ x).scaled.tolist()
    floats = a.to_float()
    assert (fxsvd.operator(floats) @ x).scaled.tolist() == exact_product(floats, x)


def test_a_product_out_of_range_is_refused():
    with pytest.raises(fxsvd.FxOverflowError, match="the product"):
        fxsvd.operator(A * 1e200) @ np.ones(5)


@pytest.mark.parametrize("bits", [3, 62, 104, 170])
def test_wide_sums_reach_the_grid_by_every_shift(bits):
    powers = [0, 1, 3, 1 << bits - 1, (1 << bits) - 1, (1 << bits - 1) + 1, 3 << bits - 2]
    sizes = powers + [int.from_bytes(RNG.bytes(22)) >> 176 - bits for _ in range(5)]
    values = sizes + [-size for size in sizes]
    wide = Wide.from_ints(np.array([values], object))
    for shift in [-5000, *range(-70, 280), 5000]:
        found = words_on_grid(wide, shift)[0].tolist()
        for value, scaled in zip(values, found, strict=True):
            exact = nearest(value << max(-shift, 0), 1 << max(shift, 0))
            assert scaled == exact if abs(exact) <= LIMIT else abs(scaled) > LIMIT, (value, shift)


def test_an_operator_is_a_snapshot():
    dense, rows, entries, d = A.copy(), sp.csr_array(A), sp.coo_array(A), A[0].copy()

    def operators():
        made = [fxsvd.operator(each) for each in (dense, dense.T, rows, entries)]
        return [*made, fxsvd.diagonal(d), fxsvd.sparse(entries.data, *entries.coords, A.shape)]

    expected, later = [each.digest() for each in operators()], operators()
    for array in (dense, rows.data, rows.indices, rows.indptr, entries.data, *entries.coords, d):
        array[:] = 1
    assert [each.digest() for each in later] == expected


def test_an_empty_operator_has_an_empty_or_a_zero_product():
    assert (fxsvd.operator(np.zeros((0, 3))) @ [1, 2, 3]).shape == (0,)
    assert (fxsvd.operator(np.zeros((2, 0))) @ np.zeros(0)).tolist() == [0, 0]
    assert (fxsvd.sparse([], [], [], (2, 2)) @ [1, 2]).tolist() == [0, 0]
    assert (0 * fxsvd.operator(A) @ np.ones(5)).tolist() == [0] * 7


def test_a_peak_just_above_a_power_of_two_is_kept_alike_in_any_type():
    peak = 2.0**50 + 0.25
    floats, fractions = [[peak, 1.5]], [[Fraction(peak), Fraction(3, 2)]]
    summed = sp.coo_array(([peak - 1, 1, 1.5], ([0, 0, 0], [0, 0, 1])))
    assert len({fxsvd.operator(a).digest() for a in (floats, fractions, summed)}) == 1
    stacks = [kept_as_given(np.array([a, a])) for a in (floats, fractions)]
    assert stacks[0].digest() == stacks[1].digest()


@pytest.mark.parametrize("late", [0.5, 1.0, 1 + 2.0**-50, 1e9, np.inf, np.nan])
@pytest.mark.parametrize("early", [0.0, 0.75])
def test_the_last_row_can_set_the_exponent(backend, monkeypatch, early, late):
    monkeypatch.setattr("fxsvd.operators.kept.dense.CACHED_ENTRIES", 1)
    a = np.array([[early, early / 3], [0.1, 0], [0.3, -late]])
    if np.isfinite(late):
        assert fxsvd.operator(a).digest() == fxsvd.operator(sp.csr_array(a)).digest()
    else:
        with pytest.raises(fxsvd.FxValueError, match=r"\[2, 1\]"):
            keep_dense(a, 0)
