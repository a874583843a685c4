"""Stacks of small products, against Python's integers."""

import numpy as np
import pytest

from fxsvd import FxArray, FxOverflowError
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.small_products import small_products
from fxsvd.numbers.units import nearest


def exact(a, b):
    return np.frompyfunc(nearest, 2, 1)(a.astype(object) @ b.astype(object), ONE)


@pytest.mark.parametrize(("a_bits", "b_bits"), [(1, 1), (20, 40), (46, 46)])
def test_stacks_broadcast_and_ties_go_away_from_zero(a_bits, b_bits, backend):
    rng = np.random.default_rng(0)
    a = rng.integers(-(2**a_bits), 2**a_bits, (7, 1, 3, 4)) << (31 if a_bits == 1 else 0)
    b = rng.integers(-(2**b_bits), 2**b_bits, (9, 4, 2))
    expected = exact(a, b)
    assert (small_products(a, b, (7, 9)).reshape(expected.shape) == expected).all()
    assert ((FxArray.from_scaled(a) @ FxArray.from_scaled(b)).scaled == expected).all()


@pytest.mark.parametrize("entry", [2**50, LIMIT])
def test_a_sum_out_of_range_is_refused_even_if_it_passes_128_bits(entry):
    a = np.zeros((100, 2, 16), np.int64)
    a[60:, 1] = entry
    with pytest.raises(FxOverflowError, match=r"at index \[60, 1, 1\]"):
        FxArray.from_scaled(a) @ FxArray.from_scaled(a).mT
