"""How every benchmark takes a time."""

import time
from collections.abc import Callable

from threadpoolctl import threadpool_limits

# OpenBLAS's threads spin for a while after a call, and would slow whatever is timed next.
SETTLE_SECONDS = 0.2


def best_time(
    function: Callable[[], object], seconds: float = 1.0, settle: float = SETTLE_SECONDS
) -> float:
    """The least time of the calls that fit in `seconds`, and of at least three."""
    time.sleep(settle)
    times: list[float] = []
    spent = 0.0
    while len(times) < 3 or spent - times[0] < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return min(times)


def best_peer_time(
    function: Callable[[], object], seconds: float = 1.0, settle: float = SETTLE_SECONDS
) -> float:
    """`best_time` with one BLAS thread or with all, whichever is better."""
    with threadpool_limits(1):
        alone = best_time(function, seconds, settle)
    return min(alone, best_time(function, seconds, settle))
