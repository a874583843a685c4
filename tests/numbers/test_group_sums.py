from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.group_sums import scaled_sums

HALF = 2.0**-33
awkward = st.sampled_from([HALF, -HALF, 3 * HALF, 1e-300, -1e-300, 2.0**-64, -(2.0**-65), -1.0])
terms = awkward | st.floats(-1e8, 1e8) | st.floats(-1e-9, 1e-9)


def sums(groups, dtype=None, **options):
    starts = np.cumsum([0, *map(len, groups)])[:-1]
    values = [value for group in groups for value in group]
    return scaled_sums(np.array(values, dtype) if dtype else values, starts, **options).tolist()


def exactly(groups):
    return [Fx(sum(Fraction(*x.as_integer_ratio()) for x in group)).scaled for group in groups]


@given(
    st.lists(st.lists(terms, min_size=1, max_size=6) | st.lists(awkward, min_size=1, max_size=4))
)
def test_float_sums_are_exact_in_any_order(groups):
    reverse = [group[::-1] for group in groups]
    assert sums(groups) == sums(reverse, np.longdouble) == sums(groups, object) == exactly(groups)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_many_groups(backend, dtype):
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 2, 3, 1000], 9000, p=[0.9, 0.05, 0.049, 0.001])
    groups = [(rng.normal(size=n) * 10.0 ** rng.integers(-12, 3)).astype(dtype) for n in sizes]
    assert sums(groups, dtype) == exactly(groups)


def test_a_term_far_below_the_grid_breaks_a_tie():
    groups = [[HALF, 0.0], [HALF, -1e-300], [-HALF, 0.0], [-HALF, 1e-300], [HALF / 2, HALF / 2]]
    assert sums(groups) == [1, 0, -1, 0, 1]


def test_only_the_sum_must_fit():
    assert sums([[1e300, 1.0, -1e300], [LIMIT / ONE]]) == [ONE, LIMIT]
    assert sums([[2**62 + 1, -(2**62)], [2**30, 2**30, -(2**30)]], np.int64) == [ONE, 2**62]
    assert sums([[200, 200]], np.uint8) == [400 * ONE] and sums([[1, 1]], bool) == [2 * ONE]
    on_grid = FxArray.from_scaled([LIMIT, LIMIT, 1 - LIMIT, -1, 7])
    assert scaled_sums(on_grid, np.array([0, 4])).tolist() == [LIMIT, 7]
    with pytest.raises(FxOverflowError, match=r"index \[0\]"):
        scaled_sums(on_grid, np.array([0, 2]))


def test_exact_values_are_rounded_once():
    groups = [[Fraction(1, 3)] * 3, [Decimal("0.1"), "0.9"], [Fx(0.5), 0.25, Fraction(1, 4)]]
    assert sums(groups) == [ONE] * 3


@pytest.mark.parametrize(
    ("group", "error"),
    [
        ([2.0**30, 2.0**30], FxOverflowError),
        ([3e9], FxOverflowError),
        ([np.nan], FxValueError),
        ([np.inf, -np.inf], FxValueError),
        (["1e-999999999", "1"], FxValueError),
    ],
)
def test_errors_place_the_group(group, error):
    with pytest.raises(error, match=r"at index \[2, 7\]"):
        sums([[1.0, 2.0], [3.0], group], index_of=lambda number: (number, 7))


def test_the_loss_rule_applies_to_the_sums():
    assert sums([[HALF, HALF], [0.0]], refuse_loss=True) == [1, 0]
    for groups in ([[1e-12]], [[1.0, 1e-12, -1.0], [0.0]], [[Fraction(1, 10**12)]]):
        with pytest.raises(FxPrecisionError, match="100%"):
            sums(groups, refuse_loss=True)
