"""A Dask cluster on this machine against the run in memory.

python benchmarks/cluster.py [--side N] [--nodes N]    times, beside svd_compressed
python benchmarks/cluster.py --sizing [--nodes N]      rounds, traffic and memory; Linux only

Each runs both profiles. With --quick the problems are small, and svd_compressed is left out.
"""

import argparse
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import dask
import dask.array as da
import numpy as np
import psutil
import scipy.sparse
from distributed import Client, LocalCluster, wait

import fxsvd
from fxsvd.operators.cluster.workers import Cluster

PROFILES = "fx1", "fx2"
QUICK_SIDE, QUICK_NODES, QUICK_K = 1_500, 10_000, 8
DENSE_K, GRAPH_K, CHUNKS = 100, 32, 8


@contextmanager
def cluster(workers: int) -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    threads = max((os.cpu_count() or 1) // workers, 1)
    with (
        LocalCluster(n_workers=workers, threads_per_worker=threads, **options) as local,
        Client(local) as client,
    ):
        yield client


def dense(side: int) -> da.Array:
    """Singular values that fall like j^-1/4."""
    normal = da.random.default_rng(0).normal(size=(side, side), chunks=(-(-side // CHUNKS), -1))
    return normal * np.arange(1, side + 1) ** -0.25


def graph_rows(first: int, height: int, nodes: int) -> Any:
    """Ten links from each node, to nodes whose popularity follows a power law."""
    rng = np.random.default_rng(first)
    targets = (nodes * rng.random(10 * height) ** 3).astype(np.int64) * 7919 % nodes
    links = np.full(10 * height, 0.1), (np.arange(height).repeat(10), targets)
    return scipy.sparse.csr_array(links, (height, nodes))


def graph(nodes: int) -> da.Array:
    step, meta = -(-nodes // CHUNKS), scipy.sparse.csr_array((0, 0))
    spans = [(first, min(step, nodes - first)) for first in range(0, nodes, step)]
    rows = [(dask.delayed(graph_rows)(*span, nodes), (span[1], nodes)) for span in spans]
    return da.concatenate([da.from_delayed(*row, meta=meta) for row in rows])


def walk(links: Any) -> Any:
    a, d = fxsvd.operator(links), fxsvd.diagonal(np.linspace(0.5, 1, links.shape[0]))
    return d @ (a + 0.5 * a**2) @ d


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """One run, since each is long."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def warm_up(matrix: Any, k: int, iters: int | None = None) -> None:
    """Loads the compiled kernels."""
    with warnings.catch_warnings(action="ignore", category=fxsvd.ConvergenceWarning):
        for profile in PROFILES:
            fxsvd.svd(matrix, k, iters, profile=profile)


def compare(name: str, make: Callable[[int], da.Array], size: int, form: Any, k: int) -> None:
    def row(run: str, seconds: float, remark: str) -> None:
        print(f"| {name}, k = {k} | {run} | {seconds:.1f} | {remark} |", flush=True)

    def solved(matrix: Any, profile: str) -> tuple[Any, float]:
        return timed(lambda: fxsvd.svd(form(matrix), k, profile=profile))

    warm_up(form(make(1000).compute()), k)
    local, digests = make(size).compute(), {}
    for profile in PROFILES:
        expected, seconds = solved(local, profile)
        digests[profile] = expected.digest()
        row(f"`{profile}`, in memory", seconds, "")
    del local
    with cluster(2):
        warm_up(form(make(1000)), 8, iters=1)
        wait(array := make(size).persist())
        for profile in PROFILES:
            found, seconds = solved(array, profile)
            assert found.digest() == digests[profile]
            row(f"`{profile}`, 2 workers", seconds, "same digest")
        sigma = np.asarray(expected.sigma, float)
        for passes in (0, 4, 16) if make is dense and k > QUICK_K else ():
            peer = da.linalg.svd_compressed(array, k, n_power_iter=passes, iterator="QR", seed=0)
            (_, values, _), seconds = timed(lambda peer=peer: dask.compute(*peer))
            error = np.abs(values / sigma - 1).max()
            row(f"`svd_compressed`, {passes} power steps", seconds, f"σ off by {error:.1e}")


@contextmanager
def peak_growth(pids: list[int]) -> Iterator[list[int]]:
    """The most that each process's resident bytes rise, sampled every 10 ms."""
    processes, done = list(map(psutil.Process, pids)), threading.Event()
    before, peaks = [p.memory_info().rss for p in processes], [0] * len(pids)

    def watch() -> None:
        while not done.wait(0.01):
            for i, process in enumerate(processes):
                peaks[i] = max(peaks[i], process.memory_info().rss - before[i])

    threading.Thread(target=watch, daemon=True).start()
    yield peaks
    done.set()


def sizing(name: str, make: Any, size: int, form: Any, k: int, workers: int, profile: str) -> None:
    """A round ends when the client fetches. The traffic is all that crosses the loopback."""

    def bytes_sent() -> int:
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    def counted(self: Cluster, handles: Any) -> Any:
        rounds.append(len(handles))
        return fetch(self, handles)

    with cluster(workers) as client:
        fxsvd.svd(form(make(1000)), 8, profile=profile)
        fetch, rounds, before = Cluster.fetch, [], bytes_sent()
        with (
            mock.patch.object(Cluster, "fetch", counted),
            peak_growth([os.getpid(), *client.run(os.getpid).values()]) as peaks,
        ):
            fxsvd.svd(form(make(size)), k, profile=profile)
        sent = bytes_sent() - before
    print(
        f"| {name}, k = {k} | {workers} | `{profile}` | {len(rounds)} | {sent / 1e6:,.0f} "
        f"| {max(peaks[1:]) / 1e6:,.0f} | {peaks[0] / 1e6:,.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizing", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--side", type=int)
    parser.add_argument("--nodes", type=int)
    given = parser.parse_args()
    side = given.side or (QUICK_SIDE if given.quick else 3_000 if given.sizing else 8_000)
    nodes = given.nodes or (QUICK_NODES if given.quick else 100_000)
    square = f"dense {side:,}²", dense, side, lambda a: a, QUICK_K if given.quick else DENSE_K
    composed = (
        f"D·(A + ½A²)·D, {nodes:,} nodes",
        graph,
        nodes,
        walk,
        QUICK_K if given.quick else GRAPH_K,
    )
    if given.sizing:
        print(
            "| Problem | Workers | Profile | Rounds | MB sent | Peak MB a worker "
            "| Peak MB, client |\n" + "|---" * 7 + "|"
        )
        for problem, workers in ((composed, 2), (composed, 3), (square, 2)):
            for profile in PROFILES:
                sizing(*problem, workers, profile)
    else:
        print("| Problem | Run | Seconds | |\n|---|---|---|---|")
        compare(*square)
        compare(*composed)


if __name__ == "__main__":
    main()
