"""Hold the solvers to LAPACK, to `verify` and to the reference back end, on generated matrices.

    python scripts/stress.py --count 2000                     # that many seeds for every job
    python scripts/stress.py lobpcg --first 17 --count 1      # one fault again

It prints each fault and the counts, and exits 1 if there was a fault.
"""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import scipy.sparse as sp
from numpy.random import Generator

import fxsvd
from fxsvd.golden.contract import UNIT, eig_clauses, svd_clauses

# One seed in this many is drawn small, and so is also solved by the slow reference back end.
SMALL_EVERY = 4
EDGE = 30.9  # the largest norm, in bits


@dataclass
class Case:
    matrix: np.ndarray
    """In floats, for the oracle."""
    solve: Callable[[], Any]
    given: Any = None
    """What `verify` takes, if it is not `matrix`."""
    checks: tuple[str, ...] = ("oracle", "verify")
    which: str | None = None


def spectrum(rng: Generator, count: int) -> np.ndarray:
    """Values that are flat, decaying, graded, partly zero, or in clusters of any width."""
    some, steps = rng.integers(1, count + 1), np.arange(count)
    thin = 1 + 10 ** -rng.uniform(2, 17) * rng.random(count)
    options = [
        rng.random(count),
        (steps + 1.0) ** -rng.uniform(0.2, 4),
        2.0 ** (-steps * rng.uniform(0.1, 8)),
        2.0 ** -rng.uniform(0, rng.uniform(1, 60), count),
        rng.random(count) * (steps < some),
        np.where(steps < some, thin, rng.random(count)),
        np.where(steps < some, thin * 10 ** -rng.uniform(0, 12), 1 + rng.random(count)),
        rng.choice(10 ** -rng.uniform(0, 15, 4), count) * thin,
    ]
    return options[rng.integers(len(options))]


def frame(rng: Generator, rows: int, columns: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(rows, columns)))[0]


def scattered(rng: Generator, m: int, n: int) -> np.ndarray:
    values = rng.integers(-2, 3, (m, n)) if rng.random() < 0.5 else rng.normal(size=(m, n))
    return values * (rng.random((m, n)) < rng.uniform(0.5, 6) / max(m, n))


def general(rng: Generator, m: int, n: int) -> np.ndarray:
    short = min(m, n)
    match rng.integers(11):
        case 0:
            return scattered(rng, m, n)
        case 1:
            return np.eye(m, n) * rng.permutation(spectrum(rng, n))
        case 2:
            grades = rng.uniform(0, 30, n) + rng.uniform(0, 30, (m, 1))
            return rng.normal(size=(m, n)) * 2.0**-grades
        case 3:
            return 1 + rng.normal(size=(m, n)) * 10 ** -rng.uniform(0, 16)
        case 4:
            return np.kron(rng.integers(0, 2, (m, n)), np.ones((4, 4)))[:m, :n]
        case 5:
            return np.eye(m, n) * spectrum(rng, n) + np.eye(m, n, 1) * spectrum(rng, n)
    return frame(rng, m, short) * spectrum(rng, short) @ frame(rng, n, short).T


def semidefinite(rng: Generator, n: int) -> np.ndarray:
    match rng.integers(10):
        case 0:
            weights = abs(scattered(rng, n, n))
        case 1:
            weights = np.eye(n, k=1) * (rng.permutation(spectrum(rng, n)) ** rng.integers(2))
        case 2:
            return np.diag(rng.permutation(spectrum(rng, n)))
        case 3:
            factor = general(rng, n, n)
            return factor.T @ factor
        case _:
            vectors = frame(rng, n, n)
            return vectors * spectrum(rng, n) @ vectors.T
    return np.diag((weights + weights.T).sum(axis=0)) - weights - weights.T


def on_grid(rng: Generator, a: np.ndarray, most: float = EDGE) -> np.ndarray:
    """`a` at a norm from about one unit to 2^most."""
    bits = rng.uniform(-32, most) if rng.random() < 0.6 else rng.choice([0, most])
    return np.rint(a / (np.linalg.norm(a, 2) or 1) * 2**bits / UNIT) * UNIT


def at_any_scale(rng: Generator, a: np.ndarray) -> np.ndarray:
    return a * (2 ** rng.choice([0, EDGE, rng.uniform(-24, EDGE)]) / (np.linalg.norm(a, 2) or 1))


def mirrored(a: np.ndarray) -> np.ndarray:
    return np.tril(a) + np.tril(a, -1).T


def sides(rng: Generator, most: int) -> list[int]:
    if rng.random() < 0.2:
        return [int(most ** rng.random()) for _ in "mn"]
    return rng.integers(most // 6 + 1, most + 1, 2).tolist()


def some_k(rng: Generator, most: int) -> int:
    return int(rng.integers(1, (most if rng.random() < 0.3 else min(most, 6)) + 1))


def direct(rng: Generator, small: bool) -> Case:
    a = on_grid(rng, general(rng, *sides(rng, 14 if small else 70)))
    return Case(a, partial(fxsvd.svd, a, some_k(rng, min(a.shape))))


def stack(rng: Generator, small: bool) -> Case:
    shape = sides(rng, 8 if small else 24)
    a = np.stack([on_grid(rng, general(rng, *shape)) for _ in range(rng.integers(1, 10))])
    return Case(a, partial(fxsvd.svd, a, some_k(rng, min(shape))))


def sparse(rng: Generator, small: bool) -> Case:
    """Through the iteration, which a stored matrix of this size would not otherwise reach."""
    m, n = sides(rng, 20 if small else 150)
    a = on_grid(rng, scattered(rng, m, n) * rng.permutation(spectrum(rng, n)) ** rng.integers(2))
    given, k = sp.coo_array(a), some_k(rng, min(m, n))
    profile = "fx2" if rng.integers(2) else "fx1"
    iterating = patch(f"fxsvd.profiles.{profile}.rules.DIRECT_WORK", 0)
    return Case(a, iterating(lambda: fxsvd.svd(given, k, profile=profile)), given)


def lanczos(rng: Generator, small: bool) -> Case:
    """As given, and large enough to restart, to filter and to hunt for copies."""
    m, n = sides(rng, 20 if small else 300)
    p, q = sides(rng, 4 if small else 20)
    path, lags = np.eye(p, k=1) + np.eye(p, k=-1), np.arange(n) - np.arange(n)[:, None]
    match rng.integers(8):
        case 0:
            a = np.kron(path, np.eye(q)) + np.kron(np.eye(p), np.roll(np.eye(q), 1, 0))
        case 1:
            links = np.eye(n) + (scattered(rng, n, n) * (rng.random((n, n)) < 0.2) != 0)
            weights = (links + links.T).sum(axis=0) ** -0.5
            a = weights[:, None] * (links + links.T) * weights
        case 2:
            a = np.sinc(rng.random() * lags)
        case _:
            a = general(rng, m, n)
    a = a.astype(rng.choice([np.float32, np.float64, np.float64])).astype(float)
    a = at_any_scale(rng, a)
    k, iterating = some_k(rng, min(a.shape)), patch("fxsvd.profiles.fx2.rules.DIRECT_WORK", 0)
    return Case(a, iterating(lambda: fxsvd.svd(a, k, profile="fx2")))


def composed(rng: Generator, small: bool) -> Case:
    """Expressions that cancel little, so that the plain contract holds."""
    m, n = sides(rng, 18 if small else 70)
    form = rng.integers(4)
    a = on_grid(rng, general(rng, m, n), EDGE / 2 if form == 0 else EDGE)
    given = fxsvd.operator(a)
    if form == 0:
        a, given = a.T @ a, given.T @ given
    elif form == 1:
        part = np.tril(a)
        given = fxsvd.operator(sp.csr_array(part)) - fxsvd.operator(part - a)
    elif form == 2:
        turn = np.rint(frame(rng, m, m) / UNIT) * UNIT
        a, given = turn @ a, fxsvd.operator(turn) @ given
    else:
        factor, signs = 2.0 ** -rng.integers(30), rng.choice([-1.0, 1.0], n)
        a, given = factor * a * signs, factor * given @ fxsvd.diagonal(signs)
    return Case(a, partial(fxsvd.svd, given, some_k(rng, min(a.shape))), given)


def callbacks(rng: Generator, small: bool) -> Case:
    a = on_grid(rng, general(rng, *sides(rng, 18 if small else 70)))
    b, k = fxsvd.asarray(a), some_k(rng, min(a.shape))
    solve = partial(fxsvd.top_svd, a.shape, b.__matmul__, b.T.__matmul__, k, block=True)
    # `verify` holds the stored matrix to the plain contract, which callbacks meet at this norm.
    return Case(a, solve, checks=("oracle", "verify")[: 1 + (np.linalg.norm(a, 2) < 2**9)])


def tru(rng: Generator, small: bool) -> Case:
    """The profile promises its bits and no accuracy."""
    n = sides(rng, 12)[0]
    a = on_grid(rng, general(rng, n, n))
    given = sp.csr_array(a) if rng.random() < 0.3 else a
    solve = partial(fxsvd.svd, given, some_k(rng, n), int(rng.integers(6)), profile="tru-0.1")
    return Case(a, solve, checks=("reference",))


def eigh(method: str, rng: Generator, small: bool) -> Case:
    n = sides(rng, 10 if small else 40)[0]
    a = semidefinite(rng, n) if rng.random() < 0.5 else mirrored(general(rng, n, n))
    a = mirrored(on_grid(rng, a))
    return Case(a, partial(fxsvd.eigh, a, method=method))


def eigsh(rng: Generator, small: bool) -> Case:
    n, which = sides(rng, 20 if small else 300)[0], str(rng.choice(["LM", "LA", "SA"]))
    a = semidefinite(rng, n) if rng.random() < 0.5 else general(rng, n, n)
    a = mirrored(a) * rng.choice([-1, 1]) + rng.choice([0, 0, rng.normal()]) * np.eye(n)
    a = at_any_scale(rng, a)
    given = 1 * fxsvd.operator(a) if rng.random() < 0.2 else a
    return Case(a, partial(fxsvd.eigsh, given, some_k(rng, n), which), given, which=which)


def narrow(rng: Generator, small: bool) -> Case:
    """One value of a dense matrix, in half a panel whatever its size."""
    a = general(rng, *(sides(rng, 20) if small else rng.integers(100, 300, 2)))
    a = at_any_scale(rng, a)
    narrowing = patch("fxsvd.profiles.fx2.triples.LEAST_NARROW_ENTRIES", 0)
    return Case(a, narrowing(lambda: fxsvd.svd(a, 1)))


def lobpcg(precond: str | None, rng: Generator, small: bool) -> Case:
    n = int(rng.integers(10, 15) if small else rng.integers(10, 80))
    a = mirrored(on_grid(rng, semidefinite(rng, n)))
    k = some_k(rng, max(n // 4 - 2, 1))
    given: Any = sp.csr_array(a) if rng.random() < 0.3 else a
    if precond is None and rng.random() < 0.2:
        given = 1 * fxsvd.operator(given)
    chosen: Any = precond
    if precond == "inverse":
        shift = max(np.linalg.norm(a, 2) * 10 ** -rng.uniform(0, 8), n * UNIT)
        chosen = mirrored(on_grid_inverse(a + shift * np.eye(n)))
    elif precond == "diagonal":
        chosen = rng.uniform(1, 2, n)
    return Case(a, partial(fxsvd.lobpcg, given, k, precond=chosen), given)


def on_grid_inverse(a: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(a)
    return inverse / np.linalg.norm(inverse, 2) * 2**20


JOBS: dict[str, Callable[[Generator, bool], Case]] = {
    **{job.__name__: job for job in (direct, stack, sparse, lanczos, composed, callbacks, tru)},
    **{f"eigh-{name}": partial(eigh, name) for name in ("qr", "jacobi", "jacobi-pivot")},
    **{job.__name__: job for job in (narrow, eigsh)},
    "lobpcg": partial(lobpcg, None),
    **{f"lobpcg-{name}": partial(lobpcg, name) for name in ("jacobi", "diagonal", "inverse")},
}


def make(job: str, seed: int) -> Case:
    return JOBS[job](np.random.default_rng([seed, *job.encode()]), seed % SMALL_EVERY == 0)


def solved(case: Case, backend: str) -> Any:
    with patch.dict(os.environ, FXSVD_BACKEND=backend), warnings.catch_warnings():
        warnings.simplefilter("ignore", fxsvd.ConvergenceWarning)  # only tru-0.1 is given iters
        return case.solve()


def each_matrix(case: Case, result: Any) -> Iterator[tuple[Any, Any]]:
    if case.matrix.ndim == 2:
        yield case.matrix if case.given is None else case.given, result
    else:
        for a, u, sigma, v in zip(case.matrix, result.u, result.sigma, result.v, strict=True):
            yield a, fxsvd.Svd(u=u, sigma=sigma, v=v)


def clauses(case: Case, result: Any, through_grid: bool) -> dict[str, Any]:
    found = SimpleNamespace(**{name: floats(value) for name, value in vars(result).items()})
    if isinstance(result, fxsvd.Eig):
        return eig_clauses(case, found)
    holds = svd_clauses(case, found, through_grid)
    if through_grid:  # docs/operators.md widens the bound on residuals too
        a, u, sigma, v = case.matrix, found.u, found.sigma, found.v
        worst = (
            np.linalg.norm(a @ v - u * sigma, axis=0),
            np.linalg.norm(a.T @ u - v * sigma, axis=0),
        )
        share = 8 * UNIT + np.sqrt(max(a.shape)) * (UNIT + min(sigma[0], 2**26) * 2**-55)
        holds["residual"] = np.max(worst) <= UNIT + share * sigma[0]
    return holds


def vanishes(matrix: np.ndarray) -> bool:
    """Whether the grid would lose over 1% of some σ₁, which "fx2" must refuse."""
    units = np.linalg.svd(matrix, compute_uv=False)[..., 0] / UNIT
    return bool(np.any(100 * abs(np.rint(units) - units) > units))


def faults(job: str, seed: int, counts: Counter[str]) -> list[str]:
    """What is wrong with one case. `counts` gains the matrices that each check saw."""
    case, found = make(job, seed), []
    checks = {*case.checks, *(["reference"] if seed % SMALL_EVERY == 0 else [])}
    size = len(case.matrix) if case.matrix.ndim == 3 else 1
    counts["matrices"] += size
    try:
        result = solved(case, "native")
    except fxsvd.FxError as error:
        is_right = isinstance(error, fxsvd.FxPrecisionError) and vanishes(case.matrix)
        return [] if is_right else [repr(error)]
    counts.update(dict.fromkeys(checks, size))
    if "oracle" in checks:
        found += [name for name, ok in clauses(case, result, job == "callbacks").items() if not ok]
    if "verify" in checks:
        reports = (fxsvd.verify(*claim) for claim in each_matrix(case, result))
        found += [f"verify: {report.reason}" for report in reports if not report.ok]
    if "reference" in checks and solved(case, "reference").digest() != result.digest():
        found.append("the back ends differ")
    return found


def floats(value: Any) -> Any:
    return value.to_float() if isinstance(value, fxsvd.FxArray) else value


@click.command(help=__doc__)
@click.argument("jobs", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=100, help="The seeds for each job.")
def main(jobs: tuple[str, ...], first: int, count: int) -> None:
    failed = False
    for job in jobs or JOBS:
        counts: Counter[str] = Counter()
        for seed in range(first, first + count):
            if found := faults(job, seed, counts):
                counts["FAULTS"], failed = counts["FAULTS"] + 1, True
                click.echo(f"{job} {seed}: {'; '.join(found)}")
        click.echo(f"{job:18} " + ", ".join(f"{counts[name]} {name}" for name in sorted(counts)))
    sys.exit(failed)


if __name__ == "__main__":
    main()
