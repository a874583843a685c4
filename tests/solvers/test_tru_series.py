"""`tru.exp` and `tru.ln`, against the series as the spec words them."""

import random

import pytest

from fxsvd import FxArray, tru
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.profiles.tru.series import LN_2, LOG2_E
from fxsvd.profiles.tru.wrapping import quotient, rounded_product, wrap


def times(a, b):
    return wrap(rounded_product(a, b))


def exp(x):
    whole, fraction = divmod(times(x, LOG2_E), ONE)
    if not -32 < whole < 30:
        return wrap(2**125 - 1) if whole > 0 else 0
    u, term, total = times(fraction, LN_2), ONE, ONE
    for n in range(1, 13):
        term = times(term, quotient(u, n * ONE))
        total += term
    return (times if whole >= 0 else quotient)(total, wrap(ONE << abs(whole)))


def ln(x):
    if x <= 0:
        return 0
    exponent = x.bit_length() - 33
    m = (quotient if exponent >= 0 else times)(x, ONE << min(abs(exponent), 30))
    term = total = quotient(m - ONE, m + ONE)
    square = times(term, term)
    for n in range(3, 30, 2):
        term = times(term, square)
        total += quotient(term, n * ONE)
    return exponent * LN_2 + 2 * total


@pytest.mark.parametrize("definition", [exp, ln])
def test_the_series_in_machine_words_give_the_same_bits(definition, backend):
    rng = random.Random(0)
    values = [min(2**bits + step, LIMIT) for bits in range(64) for step in (-1, 0, 1)]
    values += [n * LN_2 + step for n in range(34) for step in (-20, -1, 0, 1, 20)]
    values += [rng.getrandbits(rng.randint(1, 62)) for _ in range(500)]
    values += [rng.randrange(23 * ONE) for _ in range(500)]
    values += [-x for x in values]
    found = getattr(tru, definition.__name__)(FxArray.from_scaled(values))
    assert found.scaled.tolist() == list(map(definition, values))
