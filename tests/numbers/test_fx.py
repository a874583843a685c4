import copy
import json
import math
import operator
import pickle
from decimal import ROUND_UP, Decimal, localcontext
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxError, FxOverflowError, FxTypeError, FxValueError
from fxsvd.numbers.export import galois_field
from fxsvd.numbers.field import LIMIT, ONE, P
from fxsvd.numbers.fx import Fx

UNIT = Fx.from_scaled(1)
CRATE = Path(__file__).parents[2] / "vectors" / "tru-0.1" / "crate.json"
OPERATIONS = [operator.add, operator.sub, operator.mul, operator.truediv]
widths = st.integers(0, 63).flatmap(lambda bits: st.integers(-(2**bits), 2**bits))
numbers = widths.map(lambda x: Fx.from_scaled(max(-LIMIT, min(x, LIMIT))))


def exact(x):
    return Fraction(x.scaled, ONE)


def on_grid(value):
    return math.floor(abs(value) * ONE + Fraction(1, 2)) * (-1 if value < 0 else 1)


@pytest.mark.parametrize("operation", OPERATIONS)
@given(a=numbers, b=numbers.filter(bool))
def test_arithmetic_rounds_the_exact_result(operation, a, b):
    expected = on_grid(operation(exact(a), exact(b)))
    if abs(expected) <= LIMIT:
        assert operation(a, b).scaled == expected
    else:
        with pytest.raises(FxOverflowError):
            operation(a, b)


@given(numbers, numbers)
def test_residues_follow_the_field(a, b):
    field = galois_field()
    assert (-a).raw == int(-field(a.raw))
    if abs(a.scaled + b.scaled) <= LIMIT:
        assert (a + b).raw == int(field(a.raw) + field(b.raw))
    # A product, before its rounding shift, is the field's product.
    if abs(a.scaled * b.scaled) < LIMIT * ONE:
        rest = a.scaled * b.scaled - (a * b).scaled * ONE
        assert abs(rest) <= ONE // 2
        assert field(a.raw) * field(b.raw) == field((a * b).raw) * field(ONE) + field(rest % P)


@given(numbers)
def test_root_rounds_down(a):
    root = abs(a).sqrt().scaled
    assert root**2 <= abs(a.scaled) * ONE < (root + 1) ** 2


@given(numbers, numbers)
def test_order_hash_text_and_copies_are_exact(a, b):
    for holds in (operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge):
        assert holds(a, b) == holds(exact(a), exact(b)) == holds(a, exact(b))
    assert hash(a) == hash(exact(a))
    assert Fraction(str(a)) == exact(a) == Fraction(*a.as_integer_ratio())
    assert eval(repr(a)) == pickle.loads(pickle.dumps(a)) == copy.deepcopy(a) == a
    assert Fx.from_raw(a.raw) == a
    for convert in (int, float, bool, math.floor, math.ceil):
        assert convert(a) == convert(exact(a))


@given(st.floats(-2e9, 2e9) | st.floats(-1e-8, 1e-8))
def test_every_form_of_a_value_gives_the_same_number(x):
    forms = [x, np.float64(x), np.longdouble(x), Fraction(x), Decimal(x), str(Decimal(x))]
    assert {Fx(form).scaled for form in forms} == {on_grid(Fraction(x))}


def test_ties_go_away_from_zero():
    assert [Fx(n * 2.0**-33).scaled for n in (-3, -1, 1, 3, 5)] == [-2, -1, 1, 2, 3]
    assert [(n * UNIT / -2).scaled for n in (-3, -1, 1, 3)] == [2, 1, -1, -2]
    below_tie = "0.000000000116415321826934814453124" + "9" * 50_000
    assert (Fx(below_tie).scaled, Fx("-0.000000000116415321826934814453125").scaled) == (0, -1)


def test_the_callers_decimal_context_changes_nothing():
    expected = Fx("1234.56789"), Fx(3).exp(), Fx(3).ln()
    with localcontext(prec=2, rounding=ROUND_UP, traps=[]):
        assert (Fx("1234.56789"), Fx(3).exp(), Fx(3).ln()) == expected
        with pytest.raises(FxValueError, match="not a decimal number"):
            Fx("one")


def test_negative_operands():
    assert (Fx(-3) / 4, Fx(-1.5) * 2.5, 1 / Fx(-1)) == (-0.75, -3.75, -1)


@pytest.mark.parametrize("tiny", [3e-25, -7e-40, 5e-324, "1e-999999999", "0e999999999"])
def test_values_far_below_the_grid_are_zero(tiny):
    assert Fx(tiny).scaled == 0


def test_mixing_converts_the_other_number_first():
    assert (Fx(1000) * 0.1).scaled == 1000 * Fx(0.1).scaled
    assert Fx(0.1) == 0.1
    for two in (2, 2.0, np.int8(2), np.float32(2), np.float64(2), Fraction(2), Decimal(2)):
        results = [two - Fx(3), Fx(3) - two, two / Fx(4), two * Fx(4)]
        assert [repr(x) for x in results] == ["Fx('-1')", "Fx('1')", "Fx('0.5')", "Fx('8')"]
    assert -math.inf < Fx(1) < 10**400 and np.float64(1e300) > Fx(1)
    assert Fx(1) != math.nan and Fx(1) != "1"
    assert f"{Fx('2.71828'):.2f}" == "2.72"


def test_ratios_take_integers_of_any_size():
    assert Fx.from_ratio(10**5000, -4 * 10**5000) == -0.25


@pytest.mark.parametrize(
    ("job", "error", "words"),
    [
        (lambda: Fx(2**31), OverflowError, r"2147483648 is outside .* by 2\*\*-2$"),
        (lambda: Fx(10**5000), OverflowError, r"about 2\*\*16609"),
        (lambda: Fx("1e999999999"), OverflowError, r"by 2\*\*-33219280"),
        (lambda: Fx.from_scaled(LIMIT) + UNIT, OverflowError, r"2147483647.5 \+"),
        (lambda: Fx.from_scaled(-LIMIT - 1), OverflowError, "outside"),
        (lambda: Fx.from_ratio(2**40, 3), OverflowError, "outside"),
        (lambda: 3 / (-6 * UNIT), OverflowError, "3 / -0.0000000013"),
        (lambda: Fx(22).exp(), OverflowError, r"exp\(22\)"),
        (lambda: Fx(1) / 0, ZeroDivisionError, "1 / 0"),
        (lambda: Fx.from_ratio(1, 0), ZeroDivisionError, "1 / 0"),
        (lambda: Fx(-2).sqrt(), ValueError, "-2 is negative"),
        (lambda: Fx(0).ln(), ValueError, "no logarithm"),
        (lambda: Fx(math.nan), ValueError, "nan is not finite"),
        (lambda: Fx("-inf"), ValueError, "not finite"),
        (lambda: Fx.from_raw(P), ValueError, "not a residue"),
        (lambda: Fx.from_raw(-1), ValueError, "not a residue"),
        (lambda: Fx.from_raw(1.0), TypeError, "pass an integer"),
        (lambda: Fx(1j), TypeError, "complex"),
        (lambda: Fx(np.ma.masked), TypeError, "not a real number"),
        (lambda: Fx(np.timedelta64(1)), FxTypeError, "not a real number"),
    ],
)
def test_errors(job, error, words):
    with pytest.raises(error, match=words) as caught:
        job()
    assert isinstance(caught.value, FxError)


@given(st.integers(-25 * ONE, int(21.4875 * ONE)), numbers.filter(bool))
def test_exp_and_ln_are_correctly_rounded(power, x):
    with mpmath.workprec(300):
        assert Fx.from_scaled(power).exp().scaled == mpmath.nint(mpmath.exp(power / ONE) * ONE)
        logarithm = mpmath.log(mpmath.mpf(abs(x.scaled)) / ONE)
        assert abs(x).ln().scaled == mpmath.nint(logarithm * ONE)


def test_exp_and_ln_at_the_ends():
    assert (Fx(0).exp(), Fx(1).ln(), Fx.from_scaled(-LIMIT).exp()) == (1, 0, 0)


def test_the_crates_arithmetic_in_range():
    recorded = json.loads(CRATE.read_text())["cases"]
    cases = {case["id"]: case["input"] | case["expected"] for case in recorded}

    def numbers(name, *parts):
        words = (" ".join(cases[name][part]["residues"]).split() for part in parts)
        return [[Fx.from_raw(int(word, 16)) for word in row] for row in zip(*words, strict=True)]

    assert all(max(a, Fx(0)).sqrt() == root for a, root in numbers("sqrt", "a", "result"))
    matched = 0
    for name, operation in zip(("add", "sub", "mul", "div"), OPERATIONS, strict=True):
        for a, b, result in numbers(name, "a", "b", "result"):
            defined = b or operation is not operator.truediv
            if defined and abs(on_grid(operation(exact(a), exact(b)))) <= LIMIT:
                assert operation(a, b) == result
                matched += 1
    assert matched > 300
