"""Telling whoever asks that a kernel is about to be compiled, without importing the compiler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Watcher = Callable[[bool], None]
"""It is given whether the compiled code has a folder to be kept in, on the thread that compiles."""

_watchers: list[Watcher] = []


@contextmanager
def before_first_compile(watcher: Watcher) -> Iterator[None]:
    """Call `watcher` once, if anything in this context needs a kernel that the cache lacks."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        if watcher in _watchers:
            _watchers.remove(watcher)


def announce_compile(kept: bool) -> None:
    """numba compiles on one thread at a time, and the caller holds its lock."""
    while _watchers:
        _watchers.pop()(kept)
