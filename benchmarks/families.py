"""Check and time `fxsvd.svd` on generated families, beside SciPy's `svds` and LAPACK.

    python benchmarks/families.py --count 50000
    python benchmarks/families.py --first 17 --count 1     # one case again

Each process has one thread and each solve is timed once. A time of `svds` counts only if its values
are right. It prints each fault, then a table, and exits 1 if there was a fault.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import cases
import click
import numpy as np
import scipy.sparse as sp
from numpy.random import Generator
from scipy.linalg import toeplitz
from scipy.sparse.linalg import ArpackError, aslinearoperator, svds
from threadpoolctl import threadpool_limits

import fxsvd

# Most orders are just past the direct solver's, so that many fit an hour. A few are far larger.
ORDERS, LARGE_ORDERS, LARGE_SHARE = (140, 260), (300, 900), 0.01
# ARPACK gives up after this many restarts, where its default of ten for each row can take minutes.
MOST_RESTARTS = 300
UNIT = 2.0**-32


def sides_of(rng: Generator, n: int) -> tuple[int, int]:
    """Two numbers whose product is about n."""
    p = int(rng.integers(2, int(n**0.5) + 1))
    return p, n // p


def path(n: int, closed: bool = False) -> Any:
    offsets = [-1, 1, 1 - n, n - 1] if closed and n > 2 else [-1, 1]
    return sp.diags_array([1.0] * len(offsets), offsets=offsets, shape=(n, n))


def grid(rng: Generator, n: int) -> Any:
    a = sp.kronsum(*(path(side, rng.random() < 0.3) for side in sides_of(rng, n)))
    return a - rng.choice([0, 4]) * sp.eye_array(a.shape[0])


def ring(rng: Generator, n: int) -> Any:
    steps = [sp.eye_array(n, k=j) + sp.eye_array(n, k=j - n) for j in range(1, rng.integers(2, 6))]
    one_way = sum(steps[1:], steps[0])
    return one_way + rng.choice([0, 1, 1]) * one_way.T


def kronecker(rng: Generator, n: int) -> Any:
    p, q = rng.permutation(sides_of(rng, n))
    factors = np.eye(q), np.eye(q) + 1, rng.normal(size=(q, q)), path(q).toarray()
    return np.kron(rng.normal(size=(p + rng.integers(2), p)), factors[rng.integers(len(factors))])


def components(rng: Generator, n: int) -> Any:
    links = sp.random_array((n, n), density=rng.uniform(0.3, 1.5) / n, rng=rng) + sp.eye_array(n)
    return cases.normalized(links) if rng.random() < 0.7 else ((links + links.T) > 0) * 1.0


def kernel(rng: Generator, n: int) -> Any:
    return cases.gaussian_kernel(rng.normal(size=(n, rng.integers(1, 5))), 10 ** rng.uniform(-2, 2))


def toeplitz_matrix(rng: Generator, n: int) -> Any:
    lags = np.arange(n)
    columns = (
        rng.normal(size=n),
        rng.uniform(0.3, 0.99) ** lags,
        np.sinc(rng.uniform(0.02, 0.9) * lags),
        rng.normal(size=n) * (lags < 4),
    )
    column = columns[rng.integers(len(columns))]
    return toeplitz(column, column * rng.choice([1, 1, -1, 0]))


def low_rank(rng: Generator, n: int) -> Any:
    m, rank = int(n * rng.uniform(1, 3)), rng.integers(1, 30)
    noise = 10 ** rng.uniform(-14, 0) * rng.normal(size=(m, n))
    return rng.normal(size=(m, rank)) @ rng.normal(size=(rank, n)) + noise


def power_law(rng: Generator, n: int) -> Any:
    return cases.power_law_graph(rng, n, int(rng.integers(2, 9)))


def decaying(rng: Generator, n: int) -> Any:
    return rng.normal(size=(int(n * rng.uniform(1, 2)), n)) / np.arange(1, n + 1) ** (
        4 * rng.random()
    )


def clustered(rng: Generator, n: int) -> Any:
    """Some values agree to between 3 and 15 digits, and k may fall among them."""
    values, close = rng.random(n), rng.integers(2, n // 2)
    values[:close] = rng.uniform(0.9, 1.5) * (1 + 10 ** -rng.uniform(3, 15) * rng.random(close))
    return cases.with_spectrum(rng, n, n, values)


FAMILIES: dict[str, Callable[[Generator, int], Any]] = {
    "grids": grid,
    "rings": ring,
    "Kronecker products": kronecker,
    "many components": components,
    "kernels": kernel,
    "Toeplitz": toeplitz_matrix,
    "low rank with noise": low_rank,
    "power-law graphs": power_law,
    "decaying": decaying,
    "thin clusters": clustered,
}
FORMS = "as it is", "as it is", "float32 copy", "scaled operator"


class Case(NamedTuple):
    family: str
    form: str
    matrix: Any
    factor: float
    k: int


class Outcome(NamedTuple):
    seed: int
    groups: tuple[str, str]
    faults: list[str]
    iterated: bool
    seconds: float
    peer_seconds: float | None


def make(seed: int) -> Case:
    rng, family = np.random.default_rng(seed), list(FAMILIES)[seed % len(FAMILIES)]
    n = int(rng.integers(*(LARGE_ORDERS if rng.random() < LARGE_SHARE else ORDERS)))
    a, form = FAMILIES[family](rng, n), FORMS[rng.integers(len(FORMS))]
    a = a.T if rng.random() < 0.3 else a
    a = sp.csr_array(a) if sp.issparse(a) else a
    a = a.astype(np.float32) if form == "float32 copy" else a
    factor = 10 ** rng.uniform(-6, 5) if form == "scaled operator" else 1.0
    return Case(family, form, a, factor, int((min(a.shape) + 1) ** rng.random() ** 1.3))


def ours(case: Case) -> fxsvd.Svd:
    is_scaled = case.form == "scaled operator"
    return fxsvd.svd(
        case.factor * fxsvd.operator(case.matrix) if is_scaled else case.matrix, case.k
    )


def theirs(case: Case, dense: np.ndarray) -> np.ndarray | None:
    """`svds` cannot find every value, so there LAPACK stands in."""
    if case.k == min(dense.shape):
        return np.linalg.svd(dense, full_matrices=False).S
    a = case.matrix.astype(float)
    a = case.factor * aslinearoperator(a) if case.form == "scaled operator" else a
    try:
        return np.sort(svds(a, case.k, maxiter=MOST_RESTARTS, rng=0)[1])[::-1]
    except ArpackError:
        return None


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def outcome(seed: int) -> Outcome:
    case = make(seed)
    dense = case.matrix.toarray() if sp.issparse(case.matrix) else case.matrix
    dense, groups = case.factor * dense.astype(float), (case.family, case.form)
    try:
        result, seconds = timed(ours, case)
    except fxsvd.FxError as error:
        return Outcome(seed, groups, [repr(error)], True, np.nan, None)
    found = result.u.to_float(), result.sigma.to_float(), result.v.to_float()
    faults = cases.shortfalls(dense, case.k, found, as_given=True)
    values, peer_seconds = timed(theirs, case, dense)
    is_right = values is not None and abs(values - found[1]).max() <= 1e-9 * found[1][0] + 2 * UNIT
    peer = peer_seconds if is_right else None
    return Outcome(seed, groups, faults, result.iterations > 0, seconds, peer)


def prepare() -> None:
    """Take one thread, and load the kernels before anything is timed."""
    os.environ["FXSVD_THREADS"] = "1"
    threadpool_limits(1)
    for seed in range(6 * len(FAMILIES)):
        ours(make(seed))


def row(name: str, outcomes: list[Outcome]) -> str:
    speeds = {o.seed: o.peer_seconds / o.seconds for o in outcomes if o.peer_seconds} or {0: np.nan}
    ranked, slowest = sorted(speeds.values()), max(outcomes, key=lambda o: o.seconds)
    counts = (
        len(outcomes),
        sum(o.iterated for o in outcomes),
        sum(bool(o.faults) for o in outcomes),
        sum(not o.peer_seconds for o in outcomes),
    )
    return (
        f"| {name} | {' | '.join(f'{count:,}' for count in counts)} "
        f"| {statistics.geometric_mean(ranked):.2f}× | {ranked[len(ranked) // 100]:.2f}× "
        f"| {1e3 * slowest.seconds:,.0f} ms, seed {slowest.seed} |"
    )


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=2000, help="How many matrices.")
def main(first: int, count: int) -> None:
    outcomes = []
    with ProcessPoolExecutor(initializer=prepare) as pool:
        for found in pool.map(outcome, range(first, first + count), chunksize=20):
            outcomes.append(found)
            if found.faults:
                click.echo(f"seed {found.seed}, {', '.join(found.groups)}: {found.faults}")
    click.echo(
        "| family | matrices | iterated | faults | `svds` wrong or stuck | speed, geometric mean "
        "| first percentile | slowest |\n" + "|---" * 8 + "|"
    )
    for name in [*FAMILIES, *FORMS[2:]]:
        if own := [found for found in outcomes if name in found.groups]:
            click.echo(row(name, own))
    click.echo(row("**all**", outcomes))
    sys.exit(any(found.faults for found in outcomes))


if __name__ == "__main__":
    main()
