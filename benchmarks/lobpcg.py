"""Time `fxsvd.lobpcg` beside SciPy's, which is given the residual that fxsvd reached."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import cases
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lobpcg
from timing import best_peer_time, best_time

import fxsvd


def path(n: int) -> Any:
    return sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n)).tocsr()


def workloads() -> Iterator[tuple[str, Any, int, bool]]:
    """A name, a matrix, k, and whether both solvers get the Jacobi preconditioner."""
    yield "path of 50", path(50), 4, False
    yield "grid of 100×100", sp.kronsum(path(100), path(100), "csr"), 6, False
    yield "grid of 30×30×30", sp.kronsum(sp.kronsum(path(30), path(30)), path(30), "csr"), 10, False
    x = np.random.default_rng(0).normal(size=(1500, 1000))
    yield "dense covariance, order 1000", x.T @ x / 1500, 8, False
    yield (
        "graded, order 5000, Jacobi",
        (sp.diags_array(np.arange(1.0, 5001)) + path(5000)).tocsr(),
        6,
        True,
    )
    with contextlib.suppress(cases.MissingDataError):
        links = cases.normalized(cases.read_graph("ca-GrQc.txt"))
        yield "ca-GrQc Laplacian", (sp.eye_array(links.shape[0]) - links).tocsr(), 4, False


def row(name: str, a: Any, k: int, jacobi: bool) -> str:
    def ours() -> fxsvd.Eig:
        return fxsvd.lobpcg(a, k, precond="jacobi" if jacobi else None)

    result = ours()
    start, tol = np.random.default_rng(0).normal(size=(a.shape[0], k)), float(result.residual)
    inverse = sp.diags_array(1 / a.diagonal()) if jacobi else None

    def theirs() -> Any:
        return lobpcg(a, start.copy(), M=inverse, tol=tol, maxiter=10_000, largest=False)

    w, v = theirs()
    reached = np.linalg.norm(a @ v - v * w, axis=0).max()
    own, peer = best_time(ours), best_peer_time(theirs)
    return (
        f"| {name} | {k} | {1e3 * own:,.1f} | {1e3 * peer:,.1f} | {peer / own:.2f}× "
        f"| {tol:.0e} | {reached:.0e} |"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # SciPy's residual is in the table
    print("| workload | k | fxsvd, ms | SciPy, ms | speed | residual | SciPy's residual |")
    print("|---|---|---|---|---|---|---|")
    for workload in workloads():
        print(row(*workload), flush=True)
