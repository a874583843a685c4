"""The short cuts in compiling leave a kernel's meaning as it is in Python."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import event

from fxsvd.exact.native.compiler import compile_kernel


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def scaled(x, factor=3):
    return x * factor


def twice_scaled(x):
    return scaled(scaled(x, 2))


def refuse_negative(x):
    if x < 0:
        raise ValueError("negative")
    return x


def test_a_callee_is_compiled_once_for_all_its_callers():
    @compile_kernel
    def first(x):
        return scaled(x, 5) + scaled(x, factor=7) + twice_scaled(x)

    @compile_kernel
    def second(x):
        return twice_scaled(x) + scaled(4, x)

    with event.install_recorder("numba:run_pass") as passes:
        assert (first(1), second(2)) == (18, 20)
    translated = [
        step.data["qualname"]
        for _, step in passes.buffer
        if step.is_start and step.data["name"].startswith("translate_bytecode")
    ]
    # `scaled` has one form with its factor given, and one without.
    assert (translated.count("scaled"), translated.count("twice_scaled")) == (2, 1)
    assert gc.isenabled()


def test_a_callee_raises_through_its_kernel():
    kernel = compile_kernel(lambda x: refuse_negative(x) + 1)
    assert kernel(1) == 2
    with pytest.raises(ValueError, match="negative"):
        kernel(-1)


def test_entries_are_reached_in_every_layout():
    def move(array, i, j):
        array[j, i] = array[i, j] + array[-1, 0] + int(2.5)

    kernel = compile_kernel(move)
    for lay_out in (np.array, np.asfortranarray, lambda a: np.array(a, np.int32)[::2, ::-1]):
        ours, theirs = (lay_out(np.arange(48).reshape(8, 6) - 20) for _ in range(2))
        for i, j in ((1, 2), (-1, -3), (3, 0)):
            kernel(ours, i, j)
            move(theirs, i, j)
        assert ours.tolist() == theirs.tolist()


def test_new_arrays_are_as_numpy_makes_them():
    def make(m, n):
        return np.zeros(m), np.zeros((m, 2, n), np.int32), np.empty((n, m), dtype=np.int64)

    kernel = compile_kernel(make)
    made = kernel(3, 5)
    for ours, theirs in zip(made, make(3, 5), strict=True):
        assert (ours.shape, ours.strides, ours.dtype) == (
            theirs.shape,
            theirs.strides,
            theirs.dtype,
        )
    assert not made[0].any() and not made[1].any()
    assert kernel(0, 5)[1].shape == (0, 2, 5)
    for shape in ((-1, 1), (1, -1), (4, 2**60)):
        with pytest.raises(ValueError, match="shape"):
            kernel(*shape)


def test_an_argument_can_be_returned_or_replaced():
    def choose(x, y, swap):
        if swap:
            x = y[1:]
        return x, y

    kernel, x, y = compile_kernel(choose), np.arange(2), np.arange(3)
    before = sys.getrefcount(x), sys.getrefcount(y)
    assert [part.tolist() for part in kernel(x, y, False)] == [[0, 1], [0, 1, 2]]
    assert [part.tolist() for part in kernel(x, y, True)] == [[1, 2], [0, 1, 2]]
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


def test_a_solve_frees_every_array_that_its_kernels_make():
    program = """
import numpy, fxsvd
from numba.core.runtime import rtsys
for k in (3, 200):
    fxsvd.svd(numpy.random.default_rng(0).normal(size=(200, 200)), k)
counts = rtsys.get_allocation_stats()
assert counts.alloc == counts.free > 100, counts
"""
    settings = {"NUMBA_NRT_STATS": "1", "FXSVD_BACKEND": "native"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
