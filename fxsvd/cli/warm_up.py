"""Compiling on a second core what Lanczos needs last, while the command compiles the rest.

numba compiles on one thread, so that takes another process. It only fills the cache, whose files
are checked: if it fails or is late, the command compiles the same kernels itself.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from fxsvd.exact.compiling import before_first_compile
from fxsvd.exact.settings import thread_count

_PROGRAM = """
import numpy
from fxsvd.profiles.fx2.leading import leading_eigenpairs

leading_eigenpairs(numpy.eye(8, dtype=numpy.int64), 8, 1, 1)
"""


@contextmanager
def warming_up() -> Iterator[None]:
    """Start that process if anything in this context has to be compiled, and end it afterwards."""
    with ExitStack() as stack:

        def start(kept: bool) -> None:
            if kept and thread_count() > 1:
                with suppress(OSError):
                    # -P keeps the working folder's files from standing in for modules.
                    command, nothing = [sys.executable, "-P", "-c", _PROGRAM], subprocess.DEVNULL
                    child = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)
                    stack.callback(child.wait)
                    stack.callback(child.kill)

        with before_first_compile(start):
            yield
