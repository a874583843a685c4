"""Time `fxsvd.svd` beside the floating-point solvers, from a float array in to the result out.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/svd.py [CHART.png]

Each peer gets its better thread count, and counts only if its σ is within 1e-9·σ₁.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from inputs import shared_cases
from scipy.sparse.linalg import svds
from sklearn.utils.extmath import randomized_svd
from timing import best_peer_time, best_time

import fxsvd

ACCURATE = 1e-9
PEERS: dict[str, Callable[[Any, int], Any]] = {
    "PROPACK": lambda a, k: svds(a, k, solver="propack", rng=0)[1],
    "ARPACK": lambda a, k: svds(a, k, rng=0)[1],
    "LAPACK": lambda a, k: np.linalg.svd(a, full_matrices=False)[1][:k],
    "randomized": lambda a, k: randomized_svd(a, k, random_state=0)[1],
}


def other_workloads(cases: Any) -> dict[str, Callable[[], tuple[Any, int]]]:
    """Shapes, spectra and values of k that no constant was chosen on."""
    rng = np.random.default_rng(99)
    clusters = np.repeat(0.8 ** np.arange(100), 8)
    return {
        "100×100, k = 10": lambda: (rng.random((100, 100)), 10),
        "700×6000 counts, k = 100": lambda: (rng.poisson(0.5, (700, 6000)).astype(float), 100),
        "800×800 eightfold values, k = 20": lambda: (
            cases.with_spectrum(rng, 800, 800, clusters),
            20,
        ),
        "3000×3000 signs, k = 5": lambda: (rng.choice([-1.0, 1.0], (3000, 3000)), 5),
        "100000×60, k = 20": lambda: (rng.normal(size=(100_000, 60)), 20),
        "40000×10000 sparse, k = 30": lambda: (
            sp.random_array((40_000, 10_000), density=1e-3, rng=rng).tocsr(),
            30,
        ),
    }


def measure(name: str, a: Any, k: int) -> float:
    """Print a row of the table, and return fxsvd's speed over the fastest accurate peer's."""
    true = np.sort(PEERS["ARPACK" if sp.issparse(a) else "LAPACK"](a, k))

    def error(sigma: Any) -> float:
        return float(np.abs(np.sort(sigma) - true).max() / true[-1])

    ours = best_time(partial(fxsvd.svd, a, k))
    cells, accurate = [f"{1e3 * ours:,.1f} ({error(fxsvd.svd(a, k).sigma.to_float()):.0e})"], []
    for peer, solve in PEERS.items():
        if peer == "LAPACK" and sp.issparse(a):
            cells.append("")
            continue
        try:
            gap = error(solve(a, k))
        except np.linalg.LinAlgError:
            cells.append("fails")
            continue
        seconds = best_peer_time(partial(solve, a, k), 0.5)
        cells.append(f"{1e3 * seconds:,.1f} ({gap:.0e})")
        accurate += [seconds] * (gap <= ACCURATE)
    print(f"| {name} | {' | '.join(cells)} | {min(accurate) / ours:.2f}× |", flush=True)
    return min(accurate) / ours


def draw(speeds: dict[str, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, ratios = figure.subplots(), np.array(list(speeds.values()))
    colours = np.where(ratios >= 1, "tab:blue", "tab:orange")
    bars = axes.barh(list(speeds), ratios - 1, left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlim=(0.06, 12), xlabel="speed over the fastest accurate peer")
    axes.set_xticks([0.1, 0.3, 1, 3, 10], ["0.1×", "0.3×", "1×", "3×", "10×"])
    axes.invert_yaxis()
    figure.savefig(path, dpi=100)


def main(chart: str | None = None) -> None:
    if (cases := shared_cases()) is None:
        sys.exit("the shared folder of workloads is absent")
    speeds: dict[str, float] = {}
    print(f"| workload | fxsvd | {' | '.join(PEERS)} | speed |\n{'|---' * (len(PEERS) + 3)}|")
    for workloads in (cases.workloads(0), other_workloads(cases)):
        group = {name: measure(name, *build()) for name, build in workloads.items()}
        mean = statistics.geometric_mean(group.values())
        print(f"| **geometric mean** {'| ' * (len(PEERS) + 1)}| **{mean:.2f}×** |")
        speeds |= group
    if chart:
        draw(speeds, chart)


if __name__ == "__main__":
    main(*sys.argv[1:])
