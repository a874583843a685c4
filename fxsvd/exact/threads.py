"""One thread pool for serial kernels that release the interpreter lock.

numba's own parallel loops abort under concurrent callers or after a fork. This pool does neither.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from queue import SimpleQueue
from typing import TypeVar

from fxsvd.exact.settings import Settings, settings, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

# The least work, in nanoseconds, that repays waking a thread.
WORTH_A_THREAD = 55_000
# About how long a thread takes to wake.
WAKING = 25_000
# Pieces of about this much work even out the threads, and cost little to hand round.
PIECE = 1_000_000


class _Pool:
    """Threads that take jobs from one queue. An executor's futures would cost a short kernel as
    much again, and every caller waits for its own jobs, so the threads need not be joined at
    exit."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0

    def grown_to(self, size: int) -> int:
        """Start threads until there are `size`. Returns how many of those there are."""
        # No thread starts once the interpreter is shutting down, or if the system has none left.
        with suppress(RuntimeError):
            while self._size < size:
                threading.Thread(target=self._serve, name="fxsvd", daemon=True).start()
                self._size += 1
        return min(self._size, size)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = cache(_Pool)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_threads(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`task` of each item, in order, with the items shared among the threads.

    The caller works too, so Ctrl-C reaches it, and no item is begun after an error. The error
    raised is that of the earliest item that failed, whatever the number of threads. Each task
    has the caller's settings, but only one thread.
    """
    helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if helpers == 0:
        return [task(item) for item in items]
    waiting = list(reversed(range(len(items))))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    # Each thread holds its lock while it works. One that starts too late finds nothing waiting.
    working = [threading.Lock() for _ in range(helpers + 1)]

    def work(lock: threading.Lock, own: Settings, caught: type[BaseException]) -> None:
        with lock, own:
            try:
                while (index := _take(waiting)) is not None:
                    try:
                        results[index] = task(items[index])
                    except caught as error:
                        errors[index] = error
                        return
            finally:
                waiting.clear()

    pool = _pool()
    try:
        for lock in working[1 : 1 + pool.grown_to(helpers)]:
            pool.jobs.put(partial(work, lock, settings(threads=1), BaseException))
        work(working[0], settings(threads=1), Exception)
    finally:
        for lock in working:
            with lock:
                pass
    if errors:
        try:
            raise errors[min(errors)]
        finally:
            # An error refers to this frame, so the tasks' arrays would last until a collection.
            errors.clear()
    return [results[index] for index in range(len(items))]


def _take(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


def is_worth_sharing(cost: float) -> bool:
    """Whether a job of about this many nanoseconds has enough for two threads."""
    return cost >= 2 * WORTH_A_THREAD


def map_ranges(
    task: Callable[[int, int], Result], count: int, cost: float, step: int = 1
) -> list[Result]:
    """`task(start, stop)` over pieces of `range(count)` that begin at multiples of `step`.

    `cost` is a rough guess at the whole job's nanoseconds. It sets the number of pieces, which
    must never change a result.
    """
    if not is_worth_sharing(cost):
        return [task(0, count)]
    threads = thread_count()
    # Several pieces a thread even out their speeds; pieces of 50 ms keep Ctrl-C prompt.
    shares = min(threads, int(cost / WORTH_A_THREAD))
    balanced = shares * (1 if threads == 1 else min(1 + int(cost / threads / PIECE), 4))
    pieces = max(balanced, int(cost / 5e7))
    size = max(1, -(-count // (pieces * step))) * step
    # The caller begins before the others have woken. With one piece each, it takes that much more.
    lead = int(count * WAKING / cost / pieces) // step * step if 1 < pieces <= threads else 0
    ends = [0, *range(size + lead, count, size), count]
    return map_threads(lambda piece: task(*piece), list(pairwise(ends)))
