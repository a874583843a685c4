"""Compiling a function with numba, with a disk cache that is safe to rely on.

The cache only ever saves time. A file that is missing, damaged or out of date is passed over, and
a folder that cannot be written is done without; either way the kernel is compiled again.
"""

import contextlib
import hashlib
import inspect
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from fxsvd.exact.compiling import announce_compile
from fxsvd.exact.native import callees, lines, lowering, pipeline, scalar, stand_ins

Function = TypeVar("Function", bound=Callable[..., Any])

_BEHIND_EVERY_KERNEL = (callees, lines, lowering, pipeline, scalar, stand_ins)
_CONSTANT_TYPES = (int, float, str, bytes, type, Enum, np.generic, np.dtype)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# So many hex digits of a hash go into a file's name, which Windows needs to be short.
_NAME_DIGITS = 12

_registered: set[Any] = {*scalar.COMPILED_FORMS, *lines.INSTRUCTIONS}
_forms: dict[str, Callable[..., Any]] = {}
_registering = threading.Lock()


def compile_kernel(function: Function) -> Function:
    """`function` compiled on its first call, with the plain functions above it that it names."""
    modules = {__name__, *(module.__name__ for module in _BEHIND_EVERY_KERNEL)}
    with _registering:
        _register_helpers(function, modules, set())
    # numba files code under the function's name, and notices edits to the kernel's own file alone.
    # A name that carries a hash of all that the kernel is made from notices every change.
    function.__qualname__ = f"{function.__name__}_{_stamp(modules)}"
    dispatcher = numba.njit(nogil=True, pipeline_class=pipeline.Pipeline, **pipeline.OPTIONS)(
        function
    )
    try:
        dispatcher._cache = _KernelCache(function)  # In place of `enable_caching`.
    except RuntimeError:  # No folder is writable.
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


def compiled_form(name: str) -> Callable[[Function], Function]:
    """Make the decorated function what compiled code runs where it calls the one of this
    full name. That one may lead to the back ends, so importing it here would make a circle."""

    def register(form: Function) -> Function:
        _forms[name] = form
        return form

    return register


def _register_helpers(function: Any, modules: set[str], seen: set[Any]) -> None:
    """Let numba call the plain functions that `function` names, and note their modules."""
    modules.add(function.__module__)
    ours = ("fxsvd.", function.__module__)
    for name in _global_names(function.__code__):
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and value.__name__.startswith(ours):
            modules.add(value.__name__)
        definition = inspect.unwrap(value) if callable(value) else None
        if not isinstance(definition, FunctionType | type) or value in seen:
            continue
        if not definition.__module__.startswith(ours):
            continue
        seen.add(value)
        if isinstance(definition, type):
            modules.add(definition.__module__)
            continue
        # A kernel stands for its definition. An intrinsic has one too, which only types it.
        form = _forms.get(f"{definition.__module__}.{definition.__name__}", definition)
        _register_helpers(form, modules, seen)
        if isinstance(value, FunctionType) and value not in _registered:
            _registered.add(value)
            callees.define_callee(value, form)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)


def _stamp(modules: set[str]) -> str:
    """A hash of the compiler's version, and of each module's source and constants.

    numba writes a constant's value into the machine code. The source alone would miss one that
    the module imports from elsewhere.
    """
    stamp = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode())
    for module in (sys.modules[name] for name in sorted(modules)):
        stamp.update(_source(inspect.getfile(module)))
        for name, value in sorted(vars(module).items()):
            if not name.startswith("__"):
                stamp.update(_constant_text(value).encode())
    return stamp.hexdigest()[:_NAME_DIGITS]


def _constant_text(value: object) -> str:
    """Text that identifies a value that numba can freeze into code, and none for other values."""
    if isinstance(value, tuple):
        return f"({''.join(map(_constant_text, value))})"
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()},"
    return f"{value!r}," if isinstance(value, _CONSTANT_TYPES) else ""


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()


class _CheckedFiles:
    """One file for each compiled form of a kernel, which begins with a checksum of the rest.

    numba's own files have no checksum, and share an index that it writes before the code. A failed
    write, or two processes at once, can leave that index pointing at the wrong code.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = Path(folder), stem

    def load(self, key: object) -> Any:
        """What was saved under `key`, or None if that is not there whole."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        saved_key, code = pickle.loads(payload)
        return code if saved_key == key else None

    def save(self, key: object, code: object) -> None:
        payload = dumps((key, code))
        self._path(key).write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, key: object) -> Path:
        form = hashlib.sha256(repr(key).encode()).hexdigest()[:_NAME_DIGITS]
        return self._folder / f"{self._stem}.{form}.nbc"


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, in the folder that numba chooses, on files that are checked."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base)

    def load_overload(self, signature: object, target: object) -> Any:
        compiled = super().load_overload(signature, target)
        if compiled is None:
            announce_compile(kept=True)
        return compiled

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # The disk is full, or the folder has gone.
            super().save_overload(signature, compiled)


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: object, target: object) -> None:
        announce_compile(kept=False)
