import math
import re
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse

from fxsvd.errors import FxOverflowError, FxPrecisionError, FxTypeError, FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.convert import FEW_FLOATS, fitting_scale, scaled_from
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.fx import Fx

UNIT = 2.0**-32
TOP = LIMIT / ONE
SIZES = [100, FEW_FLOATS + 77]


def on_grid(x):
    value = Fraction(*x.as_integer_ratio())
    return math.floor(abs(value) * ONE + Fraction(1, 2)) * (-1 if value < 0 else 1)


def named_scale(caught):
    return int(re.search(r"by 2\*\*(-?\d+)", str(caught.value))[1])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble, ">f8"])
@pytest.mark.parametrize("size", SIZES)
def test_floats_round_exactly(backend, dtype, size):
    rng = np.random.default_rng(0)
    top = 15 if dtype is np.float16 else 30
    x = np.ldexp(rng.uniform(-1, 1, size), rng.integers(-45, top, size)).astype(dtype) / 3
    ties = (np.array([-8, -2, -1, 0, 1, 2, 2**20]) + 0.5).astype(
        dtype if top > 15 else float
    ) * UNIT
    hard = [ties, np.nextafter(ties, 0), np.nextafter(ties, 1), [0.0, -0.0, 3e-25, -7e-40, 5e-324]]
    x = np.concatenate([x, *hard]).astype(dtype)
    assert scaled_from(x).tolist() == [on_grid(entry) for entry in x]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])
def test_the_edge_of_the_range(backend, size, dtype):
    x = np.full(size, -TOP, dtype)
    assert (scaled_from(x) == -LIMIT).all()
    x[7] = np.nextafter(dtype(TOP), np.inf)
    if on_grid(x[7]) > LIMIT:
        with pytest.raises(FxOverflowError, match=r"index \[7\]"):
            scaled_from(x)


def test_threads_do_not_change_a_large_conversion(on_both):
    x = np.random.default_rng(1).normal(size=(900, 701))
    native, reference = on_both(lambda: scaled_from(x.T))
    assert (native == reference).all() and native.flags.c_contiguous


@pytest.mark.parametrize("order", [4, 100])
def test_types_and_layouts_give_the_same_bits(order):
    x = np.random.default_rng(2).normal(size=(order, order + 1)).astype(np.float32)
    before = x.copy()
    unaligned = np.frombuffer(b"\0" + x.astype(float).tobytes(), offset=1).reshape(x.shape)
    forms = [x.astype(float), x.tolist(), np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2]]
    forms += [list(x), x.astype(object), x.astype(">f4"), unaligned, x.view(np.matrix)]
    forms += [list(asarray(x)), asarray(x).tolist(), [x[0].tolist(), *asarray(x[1:])]]
    for form in forms:
        assert np.array_equal(scaled_from(form), scaled_from(x))
    assert (x == before).all() and x.flags.writeable


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u4", "i8", "u8"])
def test_whole_numbers_are_values(dtype):
    assert scaled_from(np.array([0, 1], dtype)).tolist() == [0, ONE]


def test_a_mixed_list_never_passes_through_floats_or_text():
    wide = Fx.from_scaled(LIMIT - 1)
    mixed = [wide, 2.0**-33, "0.25", Fraction(1, 4), Decimal(2), np.float32(1), True]
    assert scaled_from(mixed).tolist() == [LIMIT - 1, 1, ONE // 4, ONE // 4, 2 * ONE, ONE, ONE]
    assert scaled_from([asarray([wide]), [0.5]]).tolist() == [[LIMIT - 1], [ONE // 2]]


@pytest.mark.parametrize(
    "x", [[], [[], []], np.zeros((0, 3)), 1.5, np.float32(2), np.array(3), "1"]
)
def test_shapes_with_no_entries_or_no_axes(x):
    assert scaled_from(x, refuse_loss=True).shape == np.shape(x)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("bad", "error"),
    [(math.nan, FxValueError), (-math.inf, FxValueError), (2.0**31, FxOverflowError)],
)
def test_a_bad_float_is_named_with_its_position(backend, size, bad, error):
    x = np.ones((2, size))
    x[1, 5] = bad
    with pytest.raises(error, match=rf"at index \[1, 5\]: {bad}"):
        scaled_from(x)


@pytest.mark.parametrize(
    ("x", "error", "words"),
    [
        (np.array([1, 2**31]), FxOverflowError, r"\[1\]: 2147483648"),
        (np.array([-(2**63)]), FxOverflowError, "-9223372036854775808"),
        (np.array([2**64 - 1], np.uint64), FxOverflowError, "18446744073709551615"),
        ([0.5, 10**400], FxOverflowError, r"\[1\]: about 2"),
        (["1", "1e999999999"], FxOverflowError, r"\[1\]: '1e999999999'"),
        ([[1, 2], [3, 4j]], FxTypeError, r"\[1, 1\]: 4j is complex"),
        (np.array([1, 2j]), FxTypeError, r"\[1\]: 2j is complex"),
        (np.ma.array([1, 2], mask=[0, 1]), FxTypeError, r"\[1\]: masked"),
        ([np.ma.array([1, 2], mask=[0, 1])], FxTypeError, "masked"),
        ([1, np.ma.masked], FxTypeError, "masked"),
        ([1, None], FxTypeError, r"\[1\]: .* NoneType"),
        (np.array(["2020"], "M8[Y]"), FxTypeError, "not real"),
        (scipy.sparse.eye_array(2), FxTypeError, "dia_array"),
        ([[1, 2], [3]], FxValueError, r"\[1\]: the input is ragged"),
        ([[1, 2], 3], FxValueError, "ragged"),
        ([1, [2, 3]], FxValueError, "ragged"),
        ([np.ones(2), np.ones(3)], FxValueError, "ragged"),
    ],
)
def test_refusals(x, error, words):
    with pytest.raises(error, match=words):
        scaled_from(x)


def test_endless_lists_are_refused_before_any_work():
    deep, doubling, looped = [1], [1], []
    looped.append(looped)
    for _ in range(100_000):
        deep = [deep]
    for _ in range(30):
        doubling = [doubling, doubling]
    for x, words in [
        (deep, "deep"),
        (looped, "deep"),
        (doubling, "entries"),
        ([1, deep], "ragged"),
    ]:
        with pytest.raises(FxValueError, match=words):
            scaled_from(x)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("form", [np.array, lambda x: [Fraction(entry) for entry in x]])
def test_the_loss_rule_is_sharp(backend, size, form):
    assert scaled_from(form([49.505 * UNIT] * size), refuse_loss=True)[0] == 50
    with pytest.raises(FxPrecisionError, match="1% of"):
        scaled_from(form([49.504 * UNIT] * size), refuse_loss=True)


def test_small_input_that_loses_nothing_is_accepted():
    assert scaled_from([[0.0, UNIT]], refuse_loss=True).tolist() == [[0, 1]]
    assert not scaled_from(np.zeros((3, 3)), refuse_loss=True).any()
    assert not scaled_from(asarray([1e-20]), refuse_loss=True).any()


@pytest.mark.parametrize("size", [1e-9, 1e-200, 5e-324, 3e9, 1e300])
def test_the_named_scale_saves_the_input(size):
    x = np.full((5, 7), size)
    with pytest.raises((FxPrecisionError, FxOverflowError)) as caught:
        scaled_from(x, refuse_loss=True)
    scale = named_scale(caught)
    assert scale == fitting_scale(x) == fitting_scale([Fraction(size)] * 35)
    saved = FxArray.adopt(scaled_from(np.ldexp(x, scale), refuse_loss=True))
    assert 2**28 <= np.linalg.norm(saved.to_float()) < 2**30


def test_each_matrix_of_a_stack_keeps_the_loss_rule():
    stack = np.ones((2, 3, 4, 4))
    stack[0, 0] = 0
    assert scaled_from(stack, refuse_loss=True).shape == stack.shape
    stack[1, 2] = 1e-12
    with pytest.raises(FxPrecisionError, match=r"index \[1, 2\].*100%"):
        scaled_from(stack, refuse_loss=True)


def test_small_arrays_load_no_heavy_library():
    script = (
        "import sys; from fxsvd.numbers.array import asarray;"
        "a = asarray([[1.5] * 8] * 8); repr((a @ a * a / a + a).sqrt().ln().sum(0));"
        "sys.exit(bool({'numba', 'galois', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
