"""The settings that choose how work is done. None of them changes a result."""

import importlib
import os
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from fxsvd.errors import FxValueError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

BACKENDS = ("native", "reference")
MAX_THREADS = 256
MOST_INTERPRETED_WORK = 10_000


class _Settings(threading.local):
    """What this thread has already read, while it is inside a `with_settings` function."""

    native: bool | None = None
    threads: int | None = None


held = _Settings()
_interpreted_work = 0


def is_native() -> bool:
    """Whether compiled kernels do the work, as `FXSVD_BACKEND` says."""
    if (native := held.native) is not None:
        return native
    name = os.environ.get("FXSVD_BACKEND") or "native"
    if name not in BACKENDS:
        raise FxValueError(f"FXSVD_BACKEND is {name!r}; set it to 'native' or 'reference'")
    return name == "native"


def thread_count() -> int:
    """The threads this caller may use: `FXSVD_THREADS`, or every core.

    A task that is already being shared gets one, and so does the reference back end.
    """
    if (threads := held.threads) is not None:
        return threads
    if not is_native():
        return 1
    threads = _thread_setting()
    if held.native is not None:
        held.threads = threads
    return threads


def _thread_setting() -> int:
    setting = os.environ.get("FXSVD_THREADS")
    if not setting:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_THREADS)
    if not setting.isdecimal() or not 1 <= int(setting) <= MAX_THREADS:
        raise FxValueError(f"FXSVD_THREADS is {setting!r}; set it from 1 to {MAX_THREADS}")
    return int(setting)


def with_settings(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Read the settings once for a whole call, which would otherwise ask thousands of times."""

    @wraps(function)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        before = held.native, held.threads
        try:
            held.native = is_native()
            return function(*arguments, **options)
        finally:
            held.native, held.threads = before

    return run


def interpret_if_sooner(work: int) -> None:
    """Let the rest of a `with_settings` call, of about `work` multiplications, skip the compiler.

    Loading it takes longer than the reference back end needs for the first few small jobs.
    """
    global _interpreted_work
    if "numba" in sys.modules or os.environ.get("FXSVD_BACKEND") or held.native is None:
        return
    if (total := _interpreted_work + work + 100) <= MOST_INTERPRETED_WORK:
        _interpreted_work, held.native = total, False


@cache
def native(module: str) -> Any:
    """A module of compiled kernels. Importing numba takes time, so it waits until one is needed."""
    return importlib.import_module(f"fxsvd.exact.native.{module}")
