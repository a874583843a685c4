"""Time `fxsvd.eigh` beside `numpy.linalg.eigh`, from a float array in to the result out.

python benchmarks/eigh.py [METHOD ...]
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import fxsvd

WORKLOADS = {
    "order 8": (8, 8),
    "order 64": (64, 64),
    "order 300": (300, 300),
    "10,000 of order 8": (10_000, 8, 8),
}


def best_seconds(job: Callable[[], object]) -> float:
    job()  # compile, and fill the caches
    timer = timeit.Timer(job)
    calls, _ = timer.autorange()
    return min(timer.repeat(5, calls)) / calls


def numpy_seconds(a: np.ndarray) -> float:
    """numpy's time with one thread or with all, whichever is better."""
    with threadpool_limits(1):
        alone = best_seconds(partial(np.linalg.eigh, a))
    return min(alone, best_seconds(partial(np.linalg.eigh, a)))


def main(methods: list[str]) -> None:
    rng = np.random.default_rng(0)
    print("| workload | method | fxsvd, ms | numpy, ms | speed | largest gap in values, units |")
    print("|---|---|---|---|---|---|")
    for name, shape in WORKLOADS.items():
        x = rng.normal(size=shape)
        a = fxsvd.asarray(x + x.mT).to_float()
        theirs, expected = numpy_seconds(a), np.linalg.eigvalsh(a)
        for method in methods:
            job = partial(fxsvd.eigh, a, method=method)
            ours, gap = best_seconds(job), np.abs(job().values.to_float() - expected).max()
            print(
                f"| {name} | {method} | {1e3 * ours:.3g} | {1e3 * theirs:.3g} "
                f"| {theirs / ours:.2f}× | {gap * 2**32:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["qr"])
