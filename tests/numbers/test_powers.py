"""Whole powers of long arrays, which come from estimates, against exact fractions."""

import random
from fractions import Fraction

import numpy as np
import pytest

from fxsvd import FxArray, FxOverflowError
from fxsvd.numbers.elementwise import FEW_ENTRIES
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.power_estimates import UNSETTLED, estimated_powers
from fxsvd.numbers.units import nearest


def exact_power(scaled, count):
    return nearest(*(Fraction(scaled, ONE) ** count * ONE).as_integer_ratio())


@pytest.mark.parametrize("count", [1, 3, 4, 7, 11, 33, 1024, -2, -3, -11, -33, -1023])
def test_estimates_settle_what_is_in_range_and_nothing_else(count, backend):
    rng = random.Random(count)
    # Results of every size, then ties and their neighbours, and the ends of the range.
    values = [round(2 ** (32 + rng.uniform(-32, 31) / count)) for _ in range(100)]
    values += [(odd << up) + step for odd in (1, 3) for up in range(1, 61) for step in (-1, 0, 1)]
    values += [round(2 ** (32 + 31 / count)) + step for step in (-1, 0, 1)]
    values = [min(x, LIMIT) * rng.choice((1, -1)) for x in values if x]
    powers = (exact_power(x, count) for x in values)
    expected = [power if abs(power) <= LIMIT else UNSETTLED for power in powers]
    assert estimated_powers(np.array(values), count).tolist() == expected


@pytest.mark.parametrize("count", [0, 3, 6])
def test_a_long_array_of_any_layout(count):
    a = FxArray(np.arange(-FEW_ENTRIES, FEW_ENTRIES).reshape(2, -1).T / 7.5)
    assert (a**count).scaled.tolist() == [
        [exact_power(x, count) for x in row] for row in a.scaled.tolist()
    ]


def test_the_first_power_out_of_range_is_reported():
    values = np.ones((3, FEW_ENTRIES))
    values[1, 7:] = -1300
    with pytest.raises(FxOverflowError, match=r"at index \[1, 7\]: the value to the power 3"):
        FxArray(values) ** 3
