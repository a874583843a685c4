"""Time `fxsvd.eigsh` beside SciPy's, without shift-invert: python benchmarks/eigsh.py [SEED]

Both have their default tolerance, and SciPy is timed again at one like fxsvd's. Its time is
starred, and left out of the means, where it misses copies of a repeated value.
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import cases
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits
from timing import best_peer_time, best_time

import fxsvd

UNIT = 2.0**-32
# A peer that takes longer is timed once, on one thread.
ONCE_SECONDS = 1.5


def undirected(graph: Any) -> Any:
    """The largest component of the graph, with its edges both ways."""
    links = sp.csr_array(graph + graph.T)
    _, labels = connected_components(links)
    kept = labels == np.bincount(labels).argmax()
    return sp.csr_array(links[kept][:, kept]).sorted_indices()


def graphs(seed: int) -> Iterator[tuple[str, Any, int]]:
    rng = np.random.default_rng(seed)
    yield "power-law, 30,000 nodes", undirected(cases.power_law_graph(rng, 30_000, 8)), 32
    yield (
        "uniform, 10,000 nodes",
        undirected(sp.random_array((10_000,) * 2, density=5e-4, rng=rng)),
        8,
    )
    for name, k in (("p2p-Gnutella31.txt", 32), ("ca-GrQc.txt", 16), ("cora.cites", 16)):
        with contextlib.suppress(cases.MissingDataError):
            yield name.split(".")[0], undirected(cases.read_graph(name)), k


def peer_time(a: Any, k: int, which: Any, tol: float, values: np.ndarray) -> tuple[float, bool]:
    """SciPy's seconds, and whether it finds these values."""
    solve, start = partial(eigsh, a, k, which=which, tol=tol, rng=0), time.perf_counter()
    with threadpool_limits(1):
        found = solve()[0]
    seconds = time.perf_counter() - start
    is_right = np.allclose(np.sort(np.abs(found)), np.sort(np.abs(values)), 1e-9, 2 * UNIT)
    return seconds if seconds > ONCE_SECONDS else best_peer_time(solve, 0.1, 0.05), is_right


def race(a: Any, k: int, which: Any) -> tuple[str, list[float | None]]:
    """A cell of the table, and the speed over SciPy's at each tolerance where that is right."""
    values = fxsvd.eigsh(a, k, which).values.to_float()
    own = best_time(lambda: fxsvd.eigsh(a, k, which), 0.3)
    peers = [peer_time(a, k, which, tol, values) for tol in (0, (8 + len(a.indptr) ** 0.5) * UNIT)]
    (peer, is_right), _ = peers
    cell = f"{1e3 * own:,.0f} / {1e3 * peer:,.0f}{'' if is_right else '*'}"
    return cell, [seconds / own if is_right else None for seconds, is_right in peers]


if __name__ == "__main__":
    print("| graph | k | LM, adjacency | LA, adjacency | LA, normalized | SA, Laplacian |")
    print("|---|---|---|---|---|---|")
    speeds = []
    for name, a, k in graphs(int(sys.argv[1]) if len(sys.argv) > 1 else 0):
        jobs = (a, "LM"), (a, "LA"), (cases.normalized(a), "LA"), (laplacian(a).tocsr(), "SA")
        cells, ratios = zip(*(race(matrix, k, which) for matrix, which in jobs), strict=True)
        speeds.append(ratios)
        print(f"| {name} | {k} | {' | '.join(cells)} |", flush=True)
    for index, name in enumerate(("**speed**, geometric mean", "the same, at fxsvd's tolerance")):
        columns = (
            [pair[index] for pair in own if pair[index]] for own in zip(*speeds, strict=True)
        )
        means = (f"{statistics.geometric_mean(column):.1f}×" for column in columns)
        print(f"| {name} | | {' | '.join(means)} |")
