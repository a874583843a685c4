"""The settings that choose how work is done. None of them changes a result.

Each comes from the innermost `with settings(...)` that gives it, or else from the environment.
"""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from fxsvd.errors import FxValueError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

NATIVE, REFERENCE = BACKENDS = ("native", "reference")
# Nobody named a back end. The native one is used, but `interpret_if_sooner` may step in.
UNNAMED = ""
# A back end whose panels are on a device is named by its host's name, this, and the device's.
ON_DEVICE = " on "
CPU = "cpu"
MAX_THREADS = 256
# The reference back end does this many multiplications in less time than importing numba takes.
MOST_INTERPRETED_WORK = 10_000
# What any call costs the reference back end, counted in multiplications.
WORK_OF_A_CALL = 100


class Settings:
    """What holds inside one `with` block. A field that is None is read when it is first needed."""

    __slots__ = ("_token", "backend", "device", "threads")

    def __init__(self, backend: str, threads: int | None, device: str | None) -> None:
        self.backend, self.threads, self.device = backend, threads, device

    def __enter__(self) -> None:
        self._token = _innermost.set(self)

    def __exit__(self, *_: object) -> None:
        _innermost.reset(self._token)


_innermost: ContextVar[Settings | None] = ContextVar("fxsvd_settings", default=None)
_interpreted_work = 0


def settings(
    *, backend: str | None = None, threads: int | None = None, device: str | None = None
) -> Settings:
    """A context, to be entered once, in which these settings hold. Others are inherited.

    Inside it each environment variable is read at most once, however often it is asked for.
    """
    assert backend in (None, *BACKENDS) and (threads is None or 1 <= threads <= MAX_THREADS)
    if (outer := _innermost.get()) is None:
        return Settings(backend or _backend_from_environment(), threads, device)
    return Settings(backend or outer.backend, threads or outer.threads, device or outer.device)


def panels_on(device: str | None) -> Settings:
    """A context whose back end has its panels on this device, or with None on the processor."""
    inner = settings()
    host = inner.backend.partition(ON_DEVICE)[0]
    inner.backend = host if device is None else f"{host or NATIVE}{ON_DEVICE}{device}"
    return inner


def with_settings(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run each call in its own `settings()`, since a solve asks for them thousands of times."""

    @wraps(function)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with settings():
            return function(*arguments, **options)

    return run


def backend_name() -> str:
    """The back end that does the work: `FXSVD_BACKEND`, or the native one."""
    held = _innermost.get()
    return (_backend_from_environment() if held is None else held.backend) or NATIVE


def thread_count() -> int:
    """The threads that this caller may use: `FXSVD_THREADS`, or one for each core.

    The reference back end holds the interpreter lock, so it gets one.
    """
    held = _innermost.get() or settings()
    if held.backend == REFERENCE:
        return 1
    if held.threads is None:
        held.threads = _threads_from_environment()
    return held.threads


def device_name() -> str:
    """Where products run: `FXSVD_DEVICE`, or "cpu"."""
    held = _innermost.get() or settings()
    if held.device is None:
        held.device = os.environ.get("FXSVD_DEVICE") or CPU
    return held.device


def interpret_if_sooner(work: int) -> None:
    """Let the rest of the innermost context, of about `work` multiplications, skip the compiler.

    Loading it takes longer than the reference back end needs for a process's first small jobs.
    """
    global _interpreted_work
    if "numba" in sys.modules or (held := _innermost.get()) is None or held.backend != UNNAMED:
        return
    if (total := _interpreted_work + work + WORK_OF_A_CALL) <= MOST_INTERPRETED_WORK:
        _interpreted_work, held.backend = total, REFERENCE


def _backend_from_environment() -> str:
    name = os.environ.get("FXSVD_BACKEND", UNNAMED)
    if name != UNNAMED and name not in BACKENDS:
        raise FxValueError(f"FXSVD_BACKEND is {name!r}; set it to 'native' or 'reference'")
    return name


def _threads_from_environment() -> int:
    setting = os.environ.get("FXSVD_THREADS")
    if not setting:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_THREADS)
    if not setting.isdecimal() or not 1 <= int(setting) <= MAX_THREADS:
        raise FxValueError(f"FXSVD_THREADS is {setting!r}; set it from 1 to {MAX_THREADS}")
    return int(setting)
