"""Time `fxsvd.eigsh` beside SciPy's, without shift-invert: python benchmarks/eigsh.py [SEED]

SciPy is given fxsvd's tolerance. Its time is starred, and left out of the mean, where it misses
copies of a repeated value.
"""

import contextlib
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import cases
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh
from timing import best_peer_time, best_time

import fxsvd

UNIT = 2.0**-32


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


def race(a: Any, k: int, which: Any) -> tuple[str, float | None]:
    """A cell of the table, and the speed over SciPy's if that is right."""

    def theirs() -> Any:
        return eigsh(a, k, which=which, tol=(8 + a.shape[0] ** 0.5) * UNIT / 4, rng=0)[0]

    values = fxsvd.eigsh(a, k, which).values.to_float()
    is_right = np.allclose(np.sort(np.abs(theirs())), np.sort(np.abs(values)), 1e-9, 2 * UNIT)
    own, peer = best_time(lambda: fxsvd.eigsh(a, k, which), 0.3), best_peer_time(theirs, 0.3)
    cell = f"{1e3 * own:,.0f} / {1e3 * peer:,.0f}{'' if is_right else '*'} ms, {peer / own:.1f}×"
    return cell, peer / own if is_right else None


if __name__ == "__main__":
    print("| graph | k | LM, adjacency | LA, adjacency | LA, normalized | SA, Laplacian |")
    print("|---|---|---|---|---|---|")
    speeds = []
    for name, a, k in graphs(int(sys.argv[1]) if len(sys.argv) > 1 else 0):
        jobs = (a, "LM"), (a, "LA"), (cases.normalized(a), "LA"), (laplacian(a).tocsr(), "SA")
        cells, ratios = zip(*(race(matrix, k, which) for matrix, which in jobs), strict=True)
        speeds.append(ratios)
        print(f"| {name} | {k} | {' | '.join(cells)} |", flush=True)
    means = (statistics.geometric_mean(filter(None, own)) for own in zip(*speeds, strict=True))
    print(f"| geometric mean | | {' | '.join(f'{mean:.1f}×' for mean in means)} |")
