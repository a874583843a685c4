"""The time and peak memory of large power-law graphs at k = 64, each in a process of its own."""

import resource
import subprocess
import sys
import time

import cases
import numpy as np

import fxsvd

K, EDGES_PER_NODE = 64, 5


def measure(nodes: int, form: str) -> None:
    rng = np.random.default_rng(0)
    fxsvd.svd(cases.power_law_graph(rng, 2000, EDGES_PER_NODE), K)  # load the kernels
    a = cases.power_law_graph(rng, nodes, EDGES_PER_NODE)
    start = time.perf_counter()
    if form != "A":
        link, weight = (
            fxsvd.operator(a),
            fxsvd.diagonal((1 + a.sum(axis=0) + a.sum(axis=1)) ** -0.5),
        )
        a = weight @ (link + 0.5 * link**2) @ weight
    result = fxsvd.svd(a, K)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # from Linux's KiB
    print(f"| {nodes:,} | {form} | {result.iterations} | {seconds:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(int(sys.argv[1]), sys.argv[2])
    else:
        print(
            "| nodes | operator | iterations | seconds | peak GiB |\n|---|---|---|---|---|",
            flush=True,
        )
        for size in ("100000", "1000000"):
            for operator in ("A", "D·(A + ½A²)·D"):
                subprocess.run([sys.executable, __file__, size, operator], check=True)
