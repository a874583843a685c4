"""The command line says that it is compiling: once, on a terminal, and only when it is."""

import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest

pty = pytest.importorskip("pty")

# Two quick kernels stand for a solve's twenty, in a command that `main` runs like any other.
PROGRAM = """
import numpy as np
from fxsvd.cli.group import commands, main
from fxsvd.profiles.fx2.orthonormal import largest_magnitude
from fxsvd.solvers.direct.svd import _fits_range

@commands.command()
def work():
    print(largest_magnitude(np.array([3, -7])), _fits_range(1, 0))
"""
COMMAND, LIBRARY = PROGRAM + "main(['work'])", PROGRAM + "work.callback()"
NO_FOLDER = """
from numba.core.caching import CacheImpl
CacheImpl._locator_classes = []
"""
NOTICE = "note: compiling for this machine; this happens once for each kind of job"


@pytest.fixture
def run(tmp_path):
    """Runs Python with a cache that starts empty, and gives what it printed on either stream."""
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "FXSVD_BACKEND": "native"}

    def run(*arguments, terminal=True):
        ours, theirs = pty.openpty() if terminal else os.pipe()
        command, said = [sys.executable, *arguments], b""
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | settings, text=True
        ) as process:
            os.close(theirs)
            # Linux ends a terminal's output with an error.
            with os.fdopen(ours, "rb", buffering=0) as stream, contextlib.suppress(OSError):
                while chunk := stream.read(4096):
                    said += chunk
            printed = process.stdout.read()
        assert process.returncode == 0, said
        return printed, said.decode().replace("\r\x1b[K", "").splitlines()

    return run


def test_the_first_svd_says_so_and_the_second_does_not(run, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(60, 60)))
    first, second = (run("-m", "fxsvd", "svd", tmp_path / "a.npy") for _ in range(2))
    assert "digest" in first[0]
    assert (first, second) == ((first[0], [NOTICE]), (first[0], []))


def test_a_pipe_is_told_nothing(run):
    assert run("-c", COMMAND, terminal=False) == ("7 True\n", [])


def test_the_library_says_nothing(run):
    assert run("-c", LIBRARY) == ("7 True\n", [])


def test_with_nowhere_to_keep_the_code_it_gives_the_remedy(run):
    printed, (notice,) = run("-c", NO_FOLDER + COMMAND)
    assert printed == "7 True\n"
    assert "set NUMBA_CACHE_DIR" in notice and "once" not in notice
