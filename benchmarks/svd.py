"""Time `fxsvd.svd` beside the floating-point solvers, from a float array in to the result out.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/svd.py [WORKLOAD ...]

Each peer gets its better thread count. It counts only if its values are within 1e-9·σ₁ of fxsvd's,
plus two units, so one that drops copies of a repeated value does not. Times are in milliseconds,
each with that distance over σ₁.
"""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import cases
import click
import numpy as np
from scipy.sparse.linalg import ArpackError, aslinearoperator, svds
from sklearn.utils.extmath import randomized_svd
from timing import best_peer_time, best_time

import fxsvd

ACCURATE, UNIT = 1e-9, 2.0**-32
# Past this shorter side, a full decomposition is far slower than the other peers.
LAPACK_SIDE = 1000
PEERS: dict[str, Callable[[Any, int], Any]] = {
    "PROPACK": lambda a, k: svds(a, k, solver="propack", rng=0)[1],
    "ARPACK": lambda a, k: svds(a, k, rng=0)[1],
    "LAPACK": lambda a, k: np.linalg.svd(a, full_matrices=False)[1][:k],
    "randomized": lambda a, k: randomized_svd(a, k, random_state=0)[1],
}


def ours(a: Any, k: int) -> fxsvd.Svd:
    return fxsvd.svd(a.composed(fxsvd.operator) if isinstance(a, cases.Weighted) else a, k)


def peers_for(a: Any, k: int) -> dict[str, Callable[[], Any]]:
    """A call, in float64, for each peer that takes this kind of matrix."""
    if isinstance(a, cases.Weighted):
        given, names = a.composed(aslinearoperator), ["PROPACK", "ARPACK"]
    else:
        given = a.astype(float)
        is_small = isinstance(a, np.ndarray) and min(a.shape) <= LAPACK_SIDE
        names = [name for name in PEERS if name != "LAPACK" or is_small]
    return {name: partial(PEERS[name], given, k) for name in names}


def measure(name: str, a: Any, k: int) -> float | None:
    """Print a row of the table, and return fxsvd's speed over the fastest accurate peer's."""
    sigma, own_seconds = ours(a, k).sigma.to_float(), best_time(partial(ours, a, k))
    cells, accurate = dict.fromkeys(PEERS, ""), []
    for peer, solve in peers_for(a, k).items():
        try:
            gap = np.abs(np.sort(solve())[::-1] - sigma).max()
        except (np.linalg.LinAlgError, ArpackError):
            cells[peer] = "fails"
            continue
        seconds = best_peer_time(solve, 0.5)
        cells[peer] = f"{1e3 * seconds:,.1f} ({gap / sigma[0]:.0e})"
        if gap <= ACCURATE * sigma[0] + 2 * UNIT:
            accurate.append(seconds)
    speed = min(accurate) / own_seconds if accurate else None
    verdict = f"{speed:.2f}×" if speed else "no accurate peer"
    row = name, f"{1e3 * own_seconds:,.1f}", *cells.values(), verdict
    print(f"| {' | '.join(row)} |", flush=True)
    return speed


def draw(speeds: dict[str, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1 + len(speeds) / 4), layout="constrained")
    axes, ratios = figure.subplots(), np.array(list(speeds.values()))
    colours = np.where(ratios >= 1, "tab:blue", "tab:orange")
    bars = axes.barh(list(speeds), ratios - 1, left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlim=(0.2, 14), xlabel="speed over the fastest accurate peer")
    axes.set_xticks([0.3, 1, 3, 10], ["0.3×", "1×", "3×", "10×"])
    axes.invert_yaxis()
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, metavar="[WORKLOAD]...")
@click.option("--seed", default=0, help="The seed of the generated matrices.")
@click.option("--chart", type=click.Path(), help="Also draw the speeds, in this image file.")
def main(names: tuple[str, ...], seed: int, chart: str | None) -> None:
    speeds: dict[str, float] = {}
    print(f"| workload | fxsvd | {' | '.join(PEERS)} | speed |\n{'|---' * (len(PEERS) + 3)}|")
    for workloads in (cases.workloads, cases.applied_workloads, cases.other_workloads):
        chosen = cases.built(workloads(seed), names)
        if group := {name: speed for name, a, k in chosen if (speed := measure(name, a, k))}:
            mean = statistics.geometric_mean(group.values())
            print(f"| **geometric mean** {'| ' * (len(PEERS) + 1)}| **{mean:.2f}×** |")
            speeds |= group
    if chart:
        draw(speeds, chart)


if __name__ == "__main__":
    main()
