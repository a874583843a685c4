import re

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.api.symmetry import symmetric_as_given
from fxsvd.errors import FxValueError

ORDER = 130


def symmetric_normal(order=ORDER):
    x = np.random.default_rng(0).normal(size=(order, order))
    return x + x.T


@pytest.fixture(params=["dense", "columns", "sparse", "operator", "streamed"])
def stored(request, tmp_path):
    def streamed(a):
        np.save(tmp_path / "a.npy", a)
        return fxsvd.operator(np.load(tmp_path / "a.npy", mmap_mode="r"), memory="2MB")

    return {
        "dense": np.array,
        "columns": np.asfortranarray,
        "sparse": sp.csr_array,
        "operator": fxsvd.operator,
        "streamed": streamed,
    }[request.param]


@pytest.mark.parametrize("order", [5, ORDER])
def test_an_exactly_symmetric_matrix_is_its_own_form(stored, order):
    given, form = symmetric_as_given(stored(1e-20 * symmetric_normal(order)))
    assert form is given


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_close_pairs_become_their_mean_at_any_scale(stored, scale):
    a = scale * symmetric_normal()
    a[3, 7] *= 1 + 1e-13
    given, form = symmetric_as_given(stored(a))
    before, after = (matrix.entries.dense_rows(0, ORDER) for matrix in (given, form))
    assert form.entries.exponent == given.entries.exponent
    assert before[3, 7] != before[7, 3] and np.array_equal(after, after.T)
    assert np.abs(2 * after - before - before.T).max() <= 1


@pytest.mark.parametrize(("scale", "shown"), [(1e-20, "2e-20"), (10, "20"), (1e20, "2e+20")])
def test_a_wide_pair_is_refused_at_any_scale(stored, scale, shown):
    with pytest.raises(FxValueError, match=re.escape(f"A[0, 1] is {shown} but A[1, 0] is 0;")):
        symmetric_as_given(stored(scale * np.array([[1, 2], [0, 1]])))


def test_a_matrix_on_the_grid_may_differ_by_a_unit():
    one = 1 << 32
    _, form = symmetric_as_given(fxsvd.FxArray.from_scaled([[one, 5], [6, one]]))
    assert form.entries.dense_rows(0, 2)[0, 1] * 2.0 ** (form.entries.exponent + 32) == 5.5
    with pytest.raises(FxValueError, match="not symmetric"):
        symmetric_as_given(fxsvd.FxArray.from_scaled([[one, 5], [7, one]]))


def test_a_composed_operator_is_probed():
    x = fxsvd.operator(1e-9 * np.random.default_rng(0).normal(size=(20, 20)))
    given, form = symmetric_as_given(x.T @ x)
    assert form is given
    with pytest.raises(FxValueError, match=r"not symmetric: A\[\d+, \d+\] is -?\d\.\d+e-1\d but"):
        symmetric_as_given(x @ x)


@pytest.mark.parametrize("shape", [(2, 3), (0, 0), (2, 2, 2), (3,)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(FxValueError, match="shape"):
        symmetric_as_given(np.ones(shape))
