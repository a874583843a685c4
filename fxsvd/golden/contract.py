"""The solvers' accuracy contract, judged in floating point against LAPACK."""

from collections import defaultdict
from typing import Any

import numpy as np

UNIT = 2.0**-32
_NOISE = 2.0**-46  # of the norm: the working precision, the oracle's included

# The wanted eigenvalues are those that come first in these orders.
_RANKS: dict[str, Any] = {"SA": np.positive, "LA": np.negative, "LM": lambda w: -abs(w)}

Clauses = dict[str, Any]


def svd_clauses(given: Any, found: Any, callbacks: bool) -> Clauses:
    """Whether each clause holds, for a matrix or for all of a stack."""
    parts = found.u, found.sigma, found.v, found.residual
    each = []
    for index in np.ndindex(given.matrix.shape[:-2]):
        a, (u, sigma, v, claimed) = given.matrix[index or np.s_[:, :]], (x[index] for x in parts)
        top = sigma.max(initial=0)
        # Callbacks round to the grid (docs/operators.md).
        through_grid = np.sqrt(max(a.shape)) * min(top, 2.0**26) * 2.0**-55 if callbacks else 0
        each.append(_svd(a, (u, sigma, v), claimed, found.converged, (_NOISE + through_grid) * top))
    return _all(each)


def eig_clauses(given: Any, found: Any) -> Clauses:
    matrix = _dense(given.matrix)
    to_contract = found.converged and not hasattr(given, "tol")
    indices = np.ndindex(matrix.shape[:-2])
    which = getattr(given, "which", None)
    return _all(
        [_eig(matrix[i], found.values[i], found.vectors[i], to_contract, which) for i in indices]
    )


def _svd(a: Any, triples: Any, claimed: Any, converged: bool, noise: float) -> Clauses:
    u, sigma, v = triples
    if (k := len(sigma)) == 0:
        return {}
    rounding = np.sqrt(max(a.shape)) * UNIT  # what rounding a unit vector to the grid can cost
    residuals = np.maximum(_lengths(a @ v - u * sigma), _lengths(a.T @ u - v * sigma))
    clauses = {
        "orthonormal": max(_skew(u), _skew(v)) <= 4 * UNIT + rounding,
        "descending": np.all(np.diff(sigma) <= 0),
        "signs": np.all(u[abs(u).argmax(axis=0), np.arange(k)] > 0),
        "reported residual": np.all(residuals <= claimed + UNIT + noise),
    }
    if not converged:
        return clauses
    left, spectrum, right = np.linalg.svd(_dense(a), full_matrices=False)
    spectrum = np.append(spectrum, 0.0)
    wanted = spectrum[:k]
    # A value all but tied with the first one left out is only as exact as its residual.
    tie = np.where(wanted - spectrum[k] <= 2.0**-24 * wanted, 4 * rounding * wanted, 0)
    gaps = np.sort(abs(wanted[:, None] - spectrum), axis=1)[:, 1]
    drift = np.maximum(_distances(u, left[:, :k]), _distances(v, right[:k].T))
    slack = 8 * UNIT + rounding
    return clauses | {
        "values": np.all(abs(sigma - wanted) <= UNIT + noise + tie),
        "vectors": np.all((drift - rounding) * gaps <= slack * wanted + noise + UNIT / 16),
        "residual": residuals.max() <= UNIT + slack * spectrum[0],
    }


def _eig(a: Any, values: Any, vectors: Any, to_contract: bool, which: str | None) -> Clauses:
    """`which` is that of `eigsh`. The others give the smallest, and have no excuse for ties."""
    if len(values) == 0:
        return {}
    spectrum, rounding = np.linalg.eigvalsh(a), np.sqrt(len(a)) * UNIT
    k, norm, rank = len(values), abs(spectrum).max(), _RANKS[which or "SA"]
    ranked = np.append(np.sort(rank(spectrum)), np.inf)
    wanted = ranked[:k]
    errors, leads = np.sort(rank(values)) - wanted, ranked[k] - wanted
    tie = 4 * rounding * abs(wanted) * (leads <= 2.0**-24 * abs(wanted))
    tie = (tie + np.sqrt(len(a)) * _NOISE * norm * (leads <= 2.0**-36 * norm)) * bool(which)
    clauses = {
        "orthonormal": _skew(vectors) <= 4 * UNIT + rounding,
        "ascending": np.all(np.diff(values) >= 0),
        "no value too far out": errors.min() >= -UNIT - rounding * norm,
    }
    if not to_contract:
        return clauses
    residual = _lengths(a @ vectors - vectors * values).max()
    return clauses | {
        "values": np.all(abs(errors) <= UNIT + _NOISE * norm + tie),
        "residual": residual <= UNIT + (8 * UNIT + rounding) * norm,
    }


def _all(each: list[Clauses]) -> Clauses:
    merged: Clauses = defaultdict(lambda: True)
    for clauses in each:
        for name, holds in clauses.items():
            merged[name] &= holds
    return merged


def _dense(matrix: Any) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _lengths(columns: Any) -> Any:
    return np.linalg.norm(columns, axis=0)


def _skew(columns: Any) -> Any:
    return abs(columns.T @ columns - np.eye(columns.shape[1])).max()


def _distances(x: Any, y: Any) -> Any:
    """Between matching columns, up to sign."""
    return np.minimum(_lengths(x - y), _lengths(x + y))
