"""Time `fxsvd.eigh` beside `numpy.linalg.eigh`, from a float array in to the result out.

python benchmarks/eigh.py [METHOD ...]
"""

import sys
from functools import partial

import numpy as np
from timing import best_peer_time, best_time

import fxsvd

WORKLOADS = {
    "order 8": (8, 8),
    "order 64": (64, 64),
    "order 300": (300, 300),
    "10,000 of order 8": (10_000, 8, 8),
}


def main(methods: list[str]) -> None:
    rng = np.random.default_rng(0)
    print("| workload | method | fxsvd, ms | numpy, ms | speed | largest gap in values, units |")
    print("|---|---|---|---|---|---|")
    for name, shape in WORKLOADS.items():
        x = rng.normal(size=shape)
        a = fxsvd.asarray(x + x.mT).to_float()
        theirs, expected = best_peer_time(partial(np.linalg.eigh, a)), np.linalg.eigvalsh(a)
        for method in methods:
            job = partial(fxsvd.eigh, a, method=method)
            ours, gap = best_time(job), np.abs(job().values.to_float() - expected).max()
            print(
                f"| {name} | {method} | {1e3 * ours:.3g} | {1e3 * theirs:.3g} "
                f"| {theirs / ours:.2f}× | {gap * 2**32:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["qr"])
