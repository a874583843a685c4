"""The compiled kernels, held to the definitions on Python integers."""

import itertools
import math
import random

import numpy as np
import pytest

from fxsvd.errors import FxError
from fxsvd.exact.native import elementwise as kernels
from fxsvd.numbers import transcendental, units
from fxsvd.numbers.elementwise import FEW_ENTRIES, apply, run_kernel
from fxsvd.numbers.field import LIMIT, ONE

POWERS = [2**bits + step for bits in (1, 15, 16, 30, 31, 32, 33, 47, 53, 62) for step in (-1, 0, 1)]
EDGES = [sign * x for x in [0, 3 << 31, LIMIT - 1, LIMIT, *POWERS] for sign in (1, -1)]


def draw(rng):
    return min(rng.getrandbits(rng.randint(1, 63)), LIMIT) * rng.choice((1, -1))


def defined(operation, *operands):
    try:
        return operation(*operands)
    except FxError:
        return kernels.UNSETTLED


def compiled(operation, rows):
    columns = np.array(rows, np.int64).T
    result, flags = run_kernel(getattr(kernels, operation.__name__), 1, np.int64, *columns)
    assert any(flags) == (result == kernels.UNSETTLED).any()
    return result.tolist()


def test_the_kernels_share_the_fields_limit():
    assert kernels.LIMIT == LIMIT


@pytest.mark.parametrize("operation", [units.add, units.subtract, units.multiply, units.divide])
def test_binary_kernels(operation):
    rng = random.Random(0)
    rows = [*itertools.product(EDGES, EDGES), *((draw(rng), draw(rng)) for _ in range(20_000))]
    for _ in range(4000):  # results beside a whole number, a tie and the end of the range
        b = draw(rng) or 1
        half_units = rng.choice([draw(rng), draw(rng) * ONE, 2 * LIMIT + 1])
        near = [half_units * b // (2 * ONE), half_units * ONE // (2 * b), LIMIT - b]
        rows += [(a + step, b) for a in near for step in (0, 1) if abs(a + step) <= LIMIT]
    assert compiled(operation, rows) == [defined(operation, *row) for row in rows]


def test_the_root_kernel():
    rng = random.Random(1)
    squares = [rng.randrange(math.isqrt(LIMIT)) ** 2 for _ in range(3000)]
    values = EDGES + [draw(rng) for _ in range(10_000)]
    values += [square + step for square in squares for step in (-1, 0, 1)]
    assert compiled(units.sqrt, [(x,) for x in values]) == [defined(units.sqrt, x) for x in values]


@pytest.mark.parametrize("operation", [transcendental.exp, transcendental.ln])
def test_exp_and_ln_kernels_are_right_wherever_they_answer(operation):
    rng = random.Random(2)
    values = EDGES + [draw(rng) for _ in range(3000)]
    values += [rng.randrange(-24 * ONE, 22 * ONE) for _ in range(6000)]
    expected = [defined(operation, x) for x in values]
    answers = compiled(operation, [(x,) for x in values])
    missed = [x for x, a, b in zip(values, answers, expected, strict=True) if a != b]
    assert all(a in (b, kernels.UNSETTLED) for a, b in zip(answers, expected, strict=True))
    assert all(x > 10 * ONE for x in missed)
    valid = np.array(expected) != kernels.UNSETTLED
    assert (apply(operation, np.array(values)[valid]) == np.array(expected)[valid]).all()


@pytest.mark.parametrize("size", [1, FEW_ENTRIES + 1, 300_001])
def test_the_first_failure_is_reported_at_any_size(size):
    divisors = np.full((2, size), ONE)
    divisors[1, size // 2 :] = 0
    with pytest.raises(ZeroDivisionError, match=rf"at index \[1, {size // 2}\]: 3 / 0"):
        apply(units.divide, np.array(3 * ONE), divisors)


def test_pieces_join_across_threads_and_broadcasting():
    a, b = np.arange(701).reshape(-1, 1), np.arange(1999)[::-1]
    assert (apply(units.multiply, a << 32, b) == a * b).all()
