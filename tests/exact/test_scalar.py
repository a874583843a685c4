import math

from hypothesis import example, given, settings
from hypothesis import strategies as st

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import (
    bit_length,
    round_shift,
    wide,
    wide_product,
    wide_quotient,
    wide_root,
)

TOP = 2**63 - 1
sizes = st.integers(0, 63).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1))


@kernel
def quotient(a, b, c):
    return wide_quotient(wide_product(a, b) + wide(c), b)


@kernel
def root(a, b, c):
    return wide_root(wide_product(a, b) + wide(c))


@kernel
def rounded(a, b, shift):
    return round_shift(-wide_product(a, b), shift), bit_length(wide_product(a, b)), bit_length(a)


@settings(max_examples=300)
@given(sizes, sizes.filter(bool), sizes)
@example(TOP, TOP, TOP - 1)
@example(TOP, 1, 0)
def test_quotient(backend, a, b, c):
    assert quotient(a, b, c % b) == a


@settings(max_examples=300)
@given(sizes, sizes, sizes)
@example(TOP, TOP, TOP)
def test_root(backend, a, b, c):
    assert root(a, b, c) == math.isqrt(a * b + c)
    assert root(a, a, 0) == a
    assert a == 0 or root(a, a, -1) == a - 1


@given(sizes, sizes, st.integers(63, 126))
def test_rounding_and_lengths(backend, a, b, shift):
    expected = (2 ** (shift - 1) - a * b) >> shift, (a * b).bit_length(), a.bit_length()
    assert rounded(a, b, shift) == expected
