"""The panel primitives give the reference's bits, in any rounding mode and at the range's edge."""

import ctypes
import platform
import struct
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.exact import threads
from fxsvd.exact.backend import current_backend
from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.native import rounding_mode
from fxsvd.exact.panel import Panel, exact_squares, weighted_sum
from fxsvd.exact.panel_interface import PANEL_BITS, PANEL_LANES, Scaling, padded
from fxsvd.exact.reference_panels import rounded_terms
from fxsvd.exact.settings import settings
from fxsvd.operators.build import kept_as_given
from fxsvd.profiles.fx2.gram import OnePass
from fxsvd.profiles.fx2.products import on_panels

SEEDS, SIDES = st.integers(0, 2**32), st.integers(1, 40)
# Equal signs make sums as large as their bound allows, and powers of two make products tie.
KINDS = st.sampled_from(["random", "extreme", "powers"])


def integers(rng, kind, shape, bits):
    if kind == "extreme":
        return np.full(shape, 1 << bits) - rng.integers(0, 2, shape)
    if kind == "powers":
        return rng.integers(-1, 2, shape) << rng.integers(0, bits + 1, shape)
    return rng.integers(-(1 << bits), 1 << bits, shape)


def panel(ints):
    floats = aligned_empty(padded(len(ints)), PANEL_LANES)
    floats[: len(ints)], floats[len(ints) :] = ints, 0
    return Panel(floats, 0)


def contents(image):
    return image.ints.tolist(), image.exponent, exact_squares(image.squares), image.noise


@given(SEEDS, SIDES, SIDES, KINDS, st.integers(1, 48), st.booleans())
def test_products_agree_and_are_near_the_exact_ones(on_both, seed, m, n, kind, bits, sparse):
    rng = np.random.default_rng(seed)
    a, x = integers(rng, kind, (m, n), PANEL_BITS), integers(rng, kind, (n, PANEL_LANES), bits)
    stored = sp.csr_array(a := a * (rng.random((m, n)) < 0.2)) if sparse else a

    def products():
        matrix = kept_as_given(stored)
        images = [on_panels(matrix).times(panel(x), fine) for fine in (False, True)]
        images += [on_panels(matrix.T).times(images[0], fine) for fine in (False, True)]
        return [contents(image) for image in (*images, OnePass(matrix).times(panel(x)))]

    native, reference = on_both(products)
    assert native == reference
    ints, exponent, *_ = native[0]
    error = np.array(ints)[:m] - (a.astype(object) @ x.astype(object)) / 2.0**exponent
    assert np.abs(error).max() <= n + 1


@given(SEEDS, SIDES, KINDS, st.integers(1, 3))
def test_weighted_sums_agree(on_both, seed, n, kind, count):
    rng = np.random.default_rng(seed)
    parts = integers(rng, kind, (count, n, PANEL_LANES), PANEL_BITS)
    weights = integers(rng, kind, count, PANEL_BITS).tolist(), rng.integers(-3, 3, count).tolist()
    native, reference = on_both(
        lambda: contents(weighted_sum(list(zip(map(panel, parts), *weights, strict=True))))
    )
    assert native == reference


@given(SEEDS, SIDES, KINDS)
def test_squares_are_exact(backend, seed, n, kind):
    x = integers(np.random.default_rng(seed), kind, (20 * n, PANEL_LANES), PANEL_BITS)
    squares = current_backend().panel_algebra.squares(panel(x).ints)
    assert exact_squares(squares) == (x.astype(object) ** 2).sum(axis=0).tolist()


@given(st.integers(-(2**51) + 1, 2**51 - 1), st.integers(-(2**51), 2**51 - 1))
def test_no_term_is_a_tie_so_its_sign_is_symmetric(a, x):
    scaling = Scaling(PANEL_BITS, 0)
    assert rounded_terms(-a, x, scaling) == -rounded_terms(a, x, scaling)


@contextmanager
def rounding(mode):
    rounding_mode.set_rounding_mode(mode)
    try:
        assert rounding_mode.rounding_mode() == mode
        yield
        assert rounding_mode.rounding_mode() == mode
    finally:
        rounding_mode.set_rounding_mode(rounding_mode.NEAREST)


@contextmanager
def flushing_to_zero():
    """Set both of x86's flags, in the last word of glibc's floating-point environment."""
    if (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"):
        pytest.skip("the flags are set only for x86-64 with glibc")
    libm, saved, least = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(32), 5e-324
    libm.fegetenv(saved)
    (flags,) = struct.unpack("<I", saved.raw[28:])
    libm.fesetenv(saved.raw[:28] + struct.pack("<I", flags | 0x8040))
    try:
        assert struct.pack("d", least * 2) == bytes(8)
        yield
    finally:
        libm.fesetenv(saved)


@pytest.fixture(scope="module")
def solves():
    """Dense, formed, filtered, deflated and composed solves, and one with subnormal entries.

    Then a narrow run, and each end of a symmetric spectrum.
    """
    rng = np.random.default_rng(0)
    dense, path = rng.normal(size=(150, 120)), sp.eye_array(400, k=1) + sp.eye_array(400, k=-1)
    operator = fxsvd.operator(dense * 2.0**-1050) * 2**1050
    steep = dense * 0.001 ** np.minimum(np.arange(120), 3)
    matrices = dense, rng.normal(size=(3000, 40)), path, steep, dense.astype(np.float32), operator
    return [
        *(partial(fxsvd.svd, a, 4) for a in matrices),
        partial(fxsvd.svd, rng.random((520, 520)), 1),
        *(partial(fxsvd.eigsh, path, 4, which) for which in ("LM", "LA", "SA")),
    ]


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize(
    "changed",
    [
        lambda: rounding(rounding_mode.UPWARD),
        lambda: rounding(rounding_mode.DOWNWARD),
        lambda: rounding(rounding_mode.TOWARD_ZERO),
        flushing_to_zero,
    ],
    ids=["upward", "downward", "toward-zero", "flush-to-zero"],
)
def test_the_callers_float_modes_change_no_bit(monkeypatch, solves, changed, thread_count):
    expected = [solve() for solve in solves]
    assert all(result.iterations for result in expected)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1000)
    with changed(), settings(threads=thread_count):
        found = [solve() for solve in solves]
    assert found == expected


@pytest.mark.parametrize("lanes", [0, 1, 4, 5])
@pytest.mark.parametrize("kind", ["random", "extreme", "powers"])
@pytest.mark.parametrize("n", [16, 21, 29, 40])
def test_products_of_few_lanes_agree(on_both, monkeypatch, lanes, kind, n):
    monkeypatch.setattr("fxsvd.exact.native.narrow.LEAST_ENTRIES", 0)
    rng = np.random.default_rng(lanes)
    a, x = integers(rng, kind, (21, n), PANEL_BITS), integers(rng, kind, (n, PANEL_LANES), 45)
    x[:, lanes:] = 0

    def products():
        matrix = kept_as_given(a)
        images = on_panels(matrix).times(panel(x), True), OnePass(matrix).times(panel(x))
        return list(map(contents, images))

    native, reference = on_both(products)
    assert native == reference
