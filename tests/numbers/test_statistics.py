"""Statistics, powers, closeness, saturation and digests, against exact fractions."""

import hashlib
import json
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fxsvd
from fxsvd import Fx, FxArray, tru
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.units import nearest

quick = settings(derandomize=True, deadline=None, max_examples=60)
units = st.integers(-LIMIT, LIMIT) | st.integers(-(2**36), 2**36) | st.integers(-3, 3)


def assert_rounds(compute, exact):
    """`compute` gives the unit nearest `exact`, or refuses if that is out of range."""
    expected = nearest(*(exact * ONE).as_integer_ratio())
    if abs(expected) > LIMIT:
        with pytest.raises(fxsvd.FxOverflowError):
            compute()
    else:
        assert compute().scaled == expected


@quick
@given(st.lists(units, min_size=2, max_size=6))
def test_statistics_are_rounded_once(scaled):
    a, values = FxArray.from_scaled(scaled), [Fraction(x, ONE) for x in scaled]
    mean = sum(values) / len(values)
    assert_rounds(lambda: np.mean(a), mean)
    spread = sum((x - mean) ** 2 for x in values)
    assert_rounds(lambda: np.var(a, ddof=1), spread / (len(values) - 1))
    if (square := sum(x * x for x in scaled)) <= LIMIT**2:
        length = np.linalg.norm(a).scaled
        assert max(2 * length - 1, 0) ** 2 <= 4 * square < (2 * length + 1) ** 2


def test_nothing_overflows_or_vanishes_on_the_way():
    assert fxsvd.norm([3e7, 4e7]) == 5e7
    assert fxsvd.norm([[1e-11] * 10_000, [1e7] * 10_000], axis=1).tolist() == [Fx(1e-9), Fx(1e9)]
    assert fxsvd.var([2e9, 2e9 + 1]) == 0.25 and fxsvd.mean([2e9] * 3) == 2e9


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes_are_numpys(axis, keepdims):
    x = np.random.default_rng(0).normal(size=(3, 4, 5))
    options = {"axis": axis, "keepdims": keepdims}
    lengths = np.sqrt((x * x).sum(**options))
    for ours, theirs in (
        (fxsvd.mean, x.mean(**options)),
        (fxsvd.var, x.var(**options)),
        (fxsvd.norm, lengths),
    ):
        found = fxsvd.asarray(ours(x, **options))
        assert found.shape == theirs.shape and np.allclose(found, theirs, 0, 2**-32)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fxsvd.mean([]), "no entries"),
        (lambda: fxsvd.var([1], ddof=1), "ddof=1"),
        (lambda: fxsvd.norm([1.0], axis=1), "axis 1"),
        (lambda: fxsvd.norm([[1, np.inf]], axis=0), r"\[0, 1\].*not finite"),
        (lambda: fxsvd.norm([2e9, 2e9]), "the norm is outside"),
        (lambda: Fx(2) ** 0.5, "one integer"),
        (lambda: Fx(1) ** 2000, "limit"),
        (lambda: Fx(0) ** -3, "/ 0"),
        (lambda: np.ldexp(Fx(1), 0.5), "pass integers"),
    ],
)
def test_refusals_name_the_cause(call, words):
    with pytest.raises(fxsvd.FxError, match=words):
        call()


@quick
@given(units.filter(bool), st.integers(-5, 5), st.integers(-70, 70))
def test_powers_are_rounded_once(scaled, power, places):
    a, exact = FxArray.from_scaled([scaled]), Fraction(scaled, ONE)
    assert_rounds(lambda: (a**power)[0], exact**power)
    assert_rounds(lambda: a[0] ** power, exact**power)
    assert_rounds(lambda: np.ldexp(a, places)[0], exact * Fraction(2) ** places)


@quick
@given(units, units, st.sampled_from([0, 1e-5, 0.5, 2]), st.sampled_from([0, 2**-32, 1e-8, 1e10]))
def test_closeness_is_exact(a, b, rtol, atol):
    expected = abs(a - b) <= Fraction(atol) * ONE + Fraction(rtol) * abs(b)
    assert np.allclose(FxArray.from_scaled([a]), FxArray.from_scaled(b), rtol, atol) is expected


def test_saturation_clamps():
    a = FxArray([-200, -0.5, 127.999, 200])
    assert a.to_fixed("int16", 8, saturate=True).tolist() == [-32768, -128, 32767, 32767]
    assert a.to_fixed("uint64", 0, saturate=True).tolist() == [0, 0, 128, 200]


def test_a_digest_is_of_shape_and_values():
    a = FxArray([[1, 2], [3, 4]])
    words = struct.pack("<8Q", 1, 2, 2, 2, ONE, 3 * ONE, 2 * ONE, 4 * ONE)
    assert a.T.digest() == hashlib.sha256(struct.pack("<Q", 5) + b"array" + words).hexdigest()


def test_exp_and_ln_give_the_crates_bits(shared):
    lines = json.loads((shared / "tru-0.1.json").read_text())["exp_ln"]
    x, exp, ln = np.array([[int(word, 16) for word in line.split()] for line in lines], object).T
    assert tru.exp(FxArray.from_raw(x)).raw.tolist() == exp.tolist()
    assert tru.ln(FxArray.from_raw(x)).raw.tolist() == ln.tolist()


@pytest.mark.parametrize("rtol", [2**-20, 1e-5, 0.3, 1, 1.5])
@pytest.mark.parametrize("atol", [0, 1e-8, 0.75 / ONE])
def test_closeness_is_exact_at_its_edge(rtol, atol):
    b = np.arange(-500, 500) ** 5
    allowed = [int(Fraction(atol) * ONE + Fraction(rtol) * abs(x)) for x in b.tolist()]
    for beyond in (0, 1):
        a = FxArray.from_scaled(b + allowed + beyond)
        assert (np.isclose(a, FxArray.from_scaled(b), rtol, atol) == (not beyond)).all()
