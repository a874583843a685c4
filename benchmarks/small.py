"""Time small jobs: one tiny matrix, a stack, a new process, and the first after installing."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from timing import best_peer_time, best_time

import fxsvd

TINY = "import fxsvd; fxsvd.dense_svd([[3, 2, 2], [2, 3, -2]], 2)"
HEAD = (
    "import fxsvd, numpy; fxsvd.dense_svd(numpy.random.default_rng(0).normal(size=(300, 300)), 23)"
)
COMMAND = "from fxsvd.cli import main; main(['svd', {!r}, '-k', '23'])"


def run(program: str, **settings: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", program]
    subprocess.run(command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    rng = np.random.default_rng(0)
    fxsvd.dense_svd(rng.normal(size=(50, 50)), 4)  # A process's first tiny jobs are interpreted.
    print("| job | fxsvd, ms | numpy, ms | speed |\n|---|---|---|---|")
    for name, shape, k in (
        ("one 8×8, k = 4", (8, 8), 4),
        ("1,000 of 64×64, k = 8", (1000, 64, 64), 8),
    ):
        a = rng.normal(size=shape)
        ours, theirs = (
            best_time(partial(fxsvd.dense_svd, a, k)),
            best_peer_time(partial(np.linalg.svd, a)),
        )
        print(f"| {name} | {1e3 * ours:.3g} | {1e3 * theirs:.3g} | {theirs / ours:.2f}× |")
    for name, program in (("one small SVD", TINY), ("one 300×300", HEAD)):
        print(f"| a new process and {name} | {1e3 * best_time(partial(run, program)):,.0f} | | |")
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/matrix.npy", rng.normal(size=(300, 300)))
        command = COMMAND.format(path)
        for name, program in (("the same", HEAD), ("`fxsvd svd -k 23` of it", command)):
            caches = (tempfile.mkdtemp(dir=folder) for _ in range(3))
            seconds = statistics.median(run(program, NUMBA_CACHE_DIR=cache) for cache in caches)
            print(f"| {name}, with nothing compiled; median of 3 | {1e3 * seconds:,.0f} | | |")


if __name__ == "__main__":
    main()
