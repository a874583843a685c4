import copy
import hashlib
import operator
import pickle
import struct
from fractions import Fraction

import galois
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxOverflowError, FxTypeError, FxValueError
from fxsvd.exact.wide import Wide
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import LIMIT, ONE, P
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.matmul import round_words
from fxsvd.numbers.units import nearest

M = np.array([[1.5, -2, 0.25], [4, 0, -6]])
scaled_lists = st.lists(st.integers(-LIMIT, LIMIT) | st.sampled_from([LIMIT, -LIMIT]), min_size=1)


def random_array(shape, bits, seed=0):
    return FxArray.from_scaled(np.random.default_rng(seed).integers(-(2**bits), 2**bits, shape))


def same(found, expected):
    if isinstance(expected, list | tuple):
        return all(same(a, b) for a, b in zip(found, expected, strict=True))
    kind = FxArray if isinstance(expected, np.ndarray) else Fx
    return type(found) is kind and np.array_equal(found.to_float(), expected)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("rows", [2, 70])
def test_arithmetic_is_that_of_fx_with_broadcasting(backend, operation, rows):
    a, b = random_array((rows, 1), 44), random_array(9, 44, seed=1)
    assert operation(a, b).tolist() == [[operation(x[0], y) for y in b] for x in a]


@pytest.mark.parametrize("other", [2, 2.0, Fx(2), Fraction(2), np.float32(2), [2], np.array([2])])
def test_any_operand_on_either_side(other):
    a = asarray(M)
    assert same([a - other, other - a, other * a, a / other], [M - 2, 2 - M, 2 * M, M / 2])
    assert ((other > a) == (M < 2)).all() and ((a == other) == (M == 2)).all()


def test_a_number_times_a_numpy_array_is_on_the_grid():
    assert same([Fx(2) * M, M - Fx(2), np.maximum(asarray(M), Fx(0))], [2 * M, M - 2, M.clip(0)])


def test_comparison_with_a_number_outside_the_range():
    a = asarray(M)
    assert (a < 10**30).all() and (a > -np.inf).all() and not (a == np.nan).any()
    assert 4 in a and 5 not in a


def test_indexing_and_assignment_follow_numpy():
    a, m = asarray(M), M.copy()
    assert asarray(a) is a
    for x in (a, m):
        x[0, 1] = 7
        x.T[2] = [0.5, 1]
        x[x > 3] *= 2
        row = x[1]
        row += 1
        np.reshape(x, -1)[0] = 9
    assert same([a, a[1, 0], a[:, [2, 0]], list(a), -a], [m, m[1, 0], m[:, [2, 0]], list(m), -m])


def test_a_failed_update_changes_nothing():
    a = asarray([1, 2**30])
    with pytest.raises(FxOverflowError):
        a *= 4
    assert a.tolist() == [1, 2**30]


def test_copies_are_independent():
    source = np.array([1, 2])
    a = FxArray.from_scaled(source)
    for other in (FxArray(a), a.copy(), copy.copy(a), copy.deepcopy(a), +a):
        other[0] = 5
    a[1] = 0
    assert pickle.loads(pickle.dumps(a)).scaled.tolist() == [1, 0] and source.tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        a.scaled[0] = 0


@given(scaled_lists)
def test_residues_and_field_arrays_round_trip(scaled):
    a = FxArray.from_scaled(scaled)
    assert a.raw.dtype == np.uint64 and a.raw.tolist() == [x % P for x in scaled]
    assert (-a.to_field() == (-a).to_field()).all()
    assert FxArray.from_raw(a.raw).scaled.tolist() == scaled
    assert FxArray.from_field(a.to_field()).scaled.tolist() == scaled
    assert np.asarray(a).tolist() == [x / ONE for x in scaled]


def test_residues_never_pass_through_floats():
    assert FxArray.from_raw([2**63 + 5, 1]).raw.tolist() == [2**63 + 5, 1]
    assert FxArray.from_raw(P - 1).item().scaled == -1 and asarray(-1).raw == P - ONE
    for bad in ([-1], [P], [2**63, -1], np.array([P], np.uint64), [2**64]):
        with pytest.raises(FxValueError, match="not a residue"):
            FxArray.from_raw(bad)
    with pytest.raises(FxTypeError, match="integers"):
        FxArray.from_raw(np.array([1.0]))
    with pytest.raises(FxOverflowError, match=r"index \[1\]"):
        FxArray.from_scaled(np.array([0, -(2**63)]))
    with pytest.raises(FxTypeError, match="from_field"):
        asarray(asarray([1]).to_field())
    with pytest.raises(FxTypeError, match=r"GF\(2\)"):
        FxArray.from_field(galois.GF2([1]))


@given(scaled_lists)
def test_a_sum_is_exact_or_refused(scaled):
    a = FxArray.from_scaled(scaled)
    assert np.concatenate([a, -a]).sum() == 0
    if abs(sum(scaled)) <= LIMIT:
        assert a.sum().scaled == sum(scaled)
    else:
        with pytest.raises(FxOverflowError, match="the sum"):
            a.sum()


def test_a_partial_sum_may_leave_the_range(backend):
    a = asarray([2**30, 2**30, -(2**30)])
    assert a @ [1, 1, 1] == a.sum() == 2**30
    assert (a @ np.ones((3, 500)) == 2**30).all()


@pytest.mark.parametrize(
    "shapes",
    [
        (3, 3),
        (3, (3, 2)),
        ((2, 3), 3),
        ((2, 0), (0, 3)),
        ((20, 30), (30, 7)),
        (2000, 2000),
        ((2, 5, 30), (30, 9)),
        (4, (2, 4, 3)),
        ((2, 1, 12, 11), (3, 11, 10)),
        ((0, 2, 2), 2),
    ],
)
@pytest.mark.parametrize("bits", [(20, 12), (62, 24), (41, 41)])
def test_a_product_is_rounded_once(backend, shapes, bits):
    a, b = (random_array(shape, width, width) for shape, width in zip(shapes, bits, strict=True))
    sums = np.asarray(a.scaled.astype(object) @ b.scaled.astype(object))
    product = asarray(a @ b)
    assert product.shape == sums.shape
    assert product.scaled.ravel().tolist() == [nearest(x, ONE) for x in sums.ravel().tolist()]


@pytest.mark.parametrize("shift", [32, 64, 96])
@given(st.integers(-3, 3) | st.sampled_from([LIMIT, -LIMIT, 2**64, -(2**63), 2**116, -(2**170)]))
def test_wide_rounding_at_ties_and_past_the_range(shift, whole):
    values = [
        (whole << shift) + sign * (2 ** (shift - 1) + d) for sign in (1, -1) for d in (-1, 0, 1)
    ]
    found = round_words(Wide.from_ints(np.array([values], object)).words, shift)[0].tolist()
    for result, value in zip(found, values, strict=True):
        expected = nearest(value, 2**shift)
        assert result == expected or min(abs(result), abs(expected)) > LIMIT


@pytest.mark.parametrize("order", [2, 40])
def test_product_errors(order):
    a = asarray(np.diag([1] + [2**20] * (order - 1)))
    with pytest.raises(FxOverflowError, match=r"index \[1, 1\]"):
        a @ a
    for other in (np.ones(order + 1), 2):
        with pytest.raises(FxValueError, match="matrix product"):
            a @ other


@pytest.mark.parametrize(
    "job",
    [
        lambda x: [np.stack([x, M], axis=1), np.concatenate((M, x), 1), np.vstack([x, [1, 2, 3]])],
        lambda x: [np.diag(x), np.diag(x[0], 1), np.triu(x), np.flip(x, 1), np.roll(x, 1)],
        lambda x: [np.split(x, 3, axis=1), np.sort(x), np.take(x, 4), np.tile(x, 2)],
        lambda x: [np.block([[x, M], [M, x]]), np.where(M > 0, x, 9), np.clip(x, -1, None)],
        lambda x: [np.append(x, 1), np.insert(x, 0, 5, 1), np.delete(x, 0, 0), np.atleast_3d(x)],
        lambda x: [np.zeros_like(x), np.ones_like(x), np.full_like(x, 2.5), np.diff(x, axis=0)],
        lambda x: [np.sum(x), np.sum(x, 0, keepdims=True), np.cumsum(x), np.trace(x), np.max(x)],
        lambda x: [np.dot(x, x.T), M.T @ x, np.outer(x, [1, 2]), x.min(axis=1), x.mT],
        lambda x: [np.sqrt(np.square(x)), np.abs(x), np.sign(x), np.minimum(x, 1), np.exp(0 * x)],
        lambda x: [x.reshape(3, 2), x.transpose(1, 0), x.flatten(), x[None].squeeze()],
    ],
)
def test_numpy_functions_stay_on_the_grid(job):
    assert same(job(asarray(M)), job(M))


def test_numpy_functions_that_describe_an_array():
    for function in (np.argmax, np.argsort, np.shape, np.count_nonzero, np.nonzero, np.any):
        assert np.array_equal(function(asarray(M)), function(M))
    assert not np.array_equal(FxArray.from_scaled([LIMIT]), FxArray.from_scaled([LIMIT - 1]))


@pytest.mark.parametrize(
    "job",
    [
        np.sin,
        np.linalg.svd,
        np.median,
        lambda x: np.linalg.norm(x, 2),
        np.add.reduce,
        lambda x: np.add(x, x, out=M.copy()),
        lambda x: np.sum(x, dtype=float),
        lambda x: np.zeros_like(x, float),
        lambda x: np.max(x, initial=1),
        lambda x: np.stack([x, x], dtype=float),
        lambda x: np.take(M, [0], out=x[0, :1]),
        lambda x: np.asarray(x, int),
        lambda x: np.ma.array(M) + x,
    ],
)
def test_nothing_else_runs_in_floats(job):
    with pytest.raises(FxTypeError):
        job(asarray(M))


def test_text_is_short_and_identifies_each_entry():
    assert repr(asarray([[0.1, -2], [2.0**-32, 3]])) == (
        "FxArray([[         0.1,           -2],\n         [0.0000000002,            3]])"
    )
    assert repr(asarray(np.zeros((0, 2)))) == "FxArray([], shape=(0, 2))"
    assert repr(asarray(np.ones(10**5))) == "FxArray([1, 1, 1, ..., 1, 1, 1], shape=(100000,))"
    a = random_array(50, 62)
    assert (asarray(str(a).strip("[]").split()) == a).all()


@given(scaled_lists, st.integers(0, 32))
def test_export_rounds_to_nearest(scaled, bits):
    fixed = FxArray.from_scaled(scaled).to_fixed(np.int64, bits)
    assert fixed.tolist() == [nearest(x << bits, ONE) for x in scaled]


def test_export_refuses_what_does_not_fit():
    fixed = asarray([-128, 127.996, 2**-9, -(2**-9)]).to_fixed(np.int16, 8)
    assert fixed.dtype == np.int16 and fixed.tolist() == [-32768, 32767, 1, -1]
    with pytest.raises(FxOverflowError, match=r"\[1\]: 127.999.* int16"):
        asarray([0, 127.9995]).to_fixed(np.int16, 8)
    with pytest.raises(FxOverflowError, match="a signed type"):
        asarray([-1]).to_fixed(np.uint64, 0)
    for dtype, bits, error in [
        ("f4", 8, FxTypeError),
        ("i2", 1.5, FxTypeError),
        ("i2", 33, FxValueError),
    ]:
        with pytest.raises(error):
            asarray([0]).to_fixed(dtype, bits)


def test_the_digest_is_of_the_specified_bytes():
    a = FxArray.from_scaled([[1, -1], [2, 3]]).T
    words = struct.pack("<10Q", 2, 2, 2, 2, 1, 2, P - 1, 3, 1, 0)
    expected = hashlib.sha256(struct.pack("<Q", 3) + b"tag" + words).hexdigest()
    assert digest_arrays("tag", a, asarray([])) == expected
    long = random_array(40_000, 62)
    message = struct.pack("<4Q", 0, 1, 1, 40_000) + long.raw.astype("<u8").tobytes()
    assert digest_arrays("", long) == hashlib.sha256(message).hexdigest()
