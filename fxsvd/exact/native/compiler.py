"""Compiling a function with numba, with a disk cache that is safe to rely on."""

import contextlib
import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from fxsvd.exact.native import lines, scalar

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels check their own divisors, and numba's check would keep loops from being vectorized.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Any] = {*scalar.COMPILED_FORMS, *lines.INSTRUCTIONS}
_registering = threading.Lock()


def compile_kernel(function: Function) -> Function:
    """`function` compiled on its first call, with the plain functions above it that it names."""
    sources = {inspect.getfile(scalar), __file__}
    with _registering:
        _register_helpers(function, sources, set())
    # numba's cache notices edits to the kernel's own file alone. It files code under the
    # function's name, so a name that carries a hash of every source notices them all.
    stamp = hashlib.sha256(b"".join(map(_source, sorted(sources)))).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{stamp}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def _register_helpers(function: Any, sources: set[str], seen: set[Any]) -> None:
    sources.add(inspect.getfile(function))
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        definition = inspect.unwrap(value) if callable(value) else None
        if not isinstance(definition, FunctionType) or value in seen:
            continue
        if definition.__module__.startswith("fxsvd."):
            seen.add(value)
            _register_helpers(definition, sources, seen)
            if value is definition and value not in _registered:
                _registered.add(definition)
                register_jitable(**_OPTIONS)(definition)


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()
