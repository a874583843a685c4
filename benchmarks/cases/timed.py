"""The timed workloads. Each is a name and a function that builds its matrix and k.

The workloads of a group draw on one generator, so a matrix depends on which were built before it.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .data import MissingDataError, read_graph
from .generators import (
    gaussian_kernel,
    normalized,
    pagerank,
    power_law_graph,
    term_weights,
    with_spectrum,
)

Workloads = dict[str, Callable[[], tuple[Any, int]]]


class Weighted(NamedTuple):
    """Stands for D·(A + ½A²)·D with D = diag(d), which no solver should form."""

    a: sp.csr_array
    d: np.ndarray

    def composed(self, as_operator: Callable[[sp.csr_array], Any]) -> Any:
        """The product, from one library's lazy operators."""
        a, d = as_operator(self.a), as_operator(sp.diags_array(self.d).tocsr())
        return d @ (a + 0.5 * (a @ a)) @ d


def built(group: Workloads, names: Collection[str] = ()) -> Iterator[tuple[str, Any, int]]:
    """The name, matrix and k of each named workload, or of all, less any whose data is absent."""
    for name, build in group.items():
        if name in names or not names:
            try:
                yield name, *build()
            except MissingDataError as error:
                print(f"skipped {name}: {error}", file=sys.stderr)


def workloads(seed: int) -> Workloads:
    """The standard seven: small and large, dense and sparse, with flat and decaying spectra."""
    rng = np.random.default_rng(seed)

    def decaying(m: int, n: int, power: float) -> np.ndarray:
        return with_spectrum(rng, m, n, np.arange(1.0, n + 1) ** -power)

    return {
        "head, decaying": lambda: (decaying(300, 300, 1), 23),
        "head, flat": lambda: (rng.normal(size=(300, 300)), 23),
        "dense, decaying": lambda: (decaying(2000, 2000, 1), 50),
        "dense, flat": lambda: (rng.normal(size=(2000, 2000)), 50),
        "tall": lambda: (decaying(30_000, 384, 0.5), 32),
        "power-law graph": lambda: (power_law_graph(rng, 65_000, 10), 64),
        "Gnutella graph": lambda: (read_graph("p2p-Gnutella31.txt"), 64),
    }


def applied_workloads(seed: int) -> Workloads:
    """The spectra that users bring: steep, repeated and very flat."""
    rng = np.random.default_rng(seed)

    def staked_graph() -> Weighted:
        graph = power_law_graph(rng, 65_000, 3)
        stakes = 1 + rng.pareto(1.2, graph.nnz)
        graph.data = stakes / stakes.max()
        return Weighted(graph, np.sqrt(pagerank(graph)))

    def grid(side: int) -> sp.csr_array:
        path = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
        return sp.csr_array(sp.kronsum(path, path))

    def layer(m: int, n: int) -> np.ndarray:
        """Heavy-tailed weights, with a gain for each column, as in a trained network."""
        return (0.02 * rng.standard_t(5, (m, n)) * rng.lognormal(0, 0.4, n)).astype(np.float32)

    return {
        "staked graph operator": lambda: (staked_graph(), 64),
        "term weights": lambda: (term_weights(rng, 20_000, 10_000), 100),
        "kernel, steep": lambda: (gaussian_kernel(rng.normal(size=(2000, 2)), 4), 60),
        "grid, fourfold values": lambda: (grid(100), 16),
        "many components": lambda: (normalized(read_graph("cora.cites")), 160),
        "layer weights": lambda: (layer(768, 3072), 16),
        "one value": lambda: (rng.random((1500, 1000)), 1),
    }


def other_workloads(seed: int) -> Workloads:
    """Shapes, spectra and values of k that no constant was chosen on."""
    rng = np.random.default_rng(99 + seed)
    lags = np.abs(np.arange(1200) - np.arange(1200)[:, None])
    return {
        "150×120, k = 6": lambda: (rng.random((150, 120)), 6),
        "Toeplitz 1200×1200, k = 40": lambda: (rng.uniform(0.9, 0.99) ** lags, 40),
        "500×9000 counts, k = 60": lambda: (rng.poisson(0.3, (500, 9000)).astype(float), 60),
        "rank 12 with noise 4000×2500, k = 20": lambda: (
            rng.normal(size=(4000, 12)) @ rng.normal(size=(12, 2500))
            + rng.normal(size=(4000, 2500)),
            20,
        ),
        "float32 60000×96, k = 24": lambda: (rng.standard_normal((60_000, 96), np.float32), 24),
        "sparse 25000×15000, k = 12": lambda: (
            sp.random_array((25_000, 15_000), density=2e-3, rng=rng).tocsr(),
            12,
        ),
    }
