"""The cache of compiled kernels never stops a solve, and never serves stale code."""

import errno
import importlib
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

SOURCE = """
import cached_constants
from cached_constants import STEP, TABLE
from fxsvd.exact.native.compiler import compile_kernel

def helper(x):
    return x + STEP

@compile_kernel
def kernel(x):
    return helper(x) + TABLE[1] + cached_constants.OFFSET
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Imports a kernel as a new process would, with the constants given."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    # The constants' module is named as a part of the kernel's, as one of the package's would be.
    (tmp_path / "cached.py").write_text(SOURCE)

    def forget():
        for name in ("cached", "cached_constants"):
            sys.modules.pop(name, None)

    def load(step=1, entry=10, offset=100):
        (tmp_path / "cached_constants.py").write_text(
            f"import numpy\nSTEP, TABLE, OFFSET = {step}, numpy.array([0, {entry}]), {offset}\n"
        )
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("cached").kernel

    yield load
    forget()


def came_from_cache(kernel):
    return bool(kernel.stats.cache_hits)


def test_each_signature_is_compiled_once(fresh_kernel):
    for cached in (False, True):
        kernel = fresh_kernel()
        assert (kernel(0), kernel(np.arange(2)).tolist()) == (111, [111, 112])
        assert len(kernel.stats.cache_hits) == 2 * cached


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"ELF", b"ORC")[:-1] + b"?",
    ],
    ids=["empty", "cut short", "altered"],
)
def test_a_damaged_file_is_replaced(fresh_kernel, tmp_path, damage):
    fresh_kernel()(0)
    (path,) = (tmp_path / "cache").rglob("*.nb?")
    path.write_bytes(damage(path.read_bytes()))
    for cached in (False, True):
        kernel = fresh_kernel()
        assert (kernel(0), came_from_cache(kernel)) == (111, cached)


def test_a_full_disk_is_done_without(fresh_kernel, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    for _ in range(2):
        kernel = fresh_kernel()
        assert (kernel(0), came_from_cache(kernel)) == (111, False)


def test_a_changed_constant_is_noticed(fresh_kernel):
    assert fresh_kernel()(0) == 111
    assert fresh_kernel(step=2)(0) == 112
    assert fresh_kernel(entry=20)(0) == 121
    assert fresh_kernel(offset=200)(0) == 211
