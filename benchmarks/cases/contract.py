"""The accuracy contract of docs/accuracy.md, for triples in floats."""

from types import SimpleNamespace

import numpy as np

from fxsvd.golden.contract import svd_clauses

Triples = tuple[np.ndarray, np.ndarray, np.ndarray]


def shortfalls(a: np.ndarray, k: int, found: Triples, *, as_given: bool = False) -> list[str]:
    """The clauses that the k triples (u, sigma, v) break, with LAPACK as the oracle.

    `a` is the input after rounding to the grid. With `as_given` it is the input itself, whose
    vectors must then be as good at a small scale as at a norm of 1.
    """
    u, sigma, v = found
    if (u.shape, sigma.shape, v.shape) != ((a.shape[0], k), (k,), (a.shape[1], k)):
        return ["shapes"]
    holds = _clauses(a, u, sigma, v)
    if as_given and k and 0 < (norm := np.linalg.norm(a, 2)) < 1:
        holds["vectors"] = _clauses(a / norm, u, sigma / norm, v)["vectors"]
    return [name for name, held in holds.items() if not held]


def _clauses(a: np.ndarray, u: np.ndarray, sigma: np.ndarray, v: np.ndarray) -> dict[str, bool]:
    unreported = np.full(sigma.shape, np.inf)
    found = SimpleNamespace(u=u, sigma=sigma, v=v, residual=unreported, converged=True)
    return svd_clauses(SimpleNamespace(matrix=a), found, False)
