"""Time `fxsvd.svd` on a GPU beside CuPy's `svds`, and beside fxsvd on the processor.

    python benchmarks/gpu.py [--device cuda:N] [WORKLOAD ...]

Each time runs from a float matrix in the processor's memory to a result there, so it includes the
transfers. Times are in milliseconds. CuPy's comes with its values' distance from fxsvd's, over σ₁.
The run stops if the device changes a bit of the result.
"""

from functools import partial
from typing import Any

import cases
import click
import numpy as np
import scipy.sparse as sp
from timing import best_time

import fxsvd
from fxsvd.exact.device import cuda_number
from fxsvd.exact.settings import CPU, settings


def ours(a: Any, k: int, device: str) -> fxsvd.Svd:
    with settings(device=device):
        return fxsvd.svd(a, k)


def cupy_values(a: Any, k: int, number: int) -> np.ndarray:
    """Descending. Fetching the vectors too waits for the device, as fxsvd's result does."""
    import cupy
    from cupyx.scipy.sparse import csr_matrix
    from cupyx.scipy.sparse.linalg import svds

    with cupy.cuda.Device(number):
        sent = csr_matrix(a) if sp.issparse(a) else cupy.asarray(a)
        _, values, _ = (cupy.asnumpy(part) for part in svds(sent, k))
    return np.sort(values)[::-1]


def measure(name: str, a: Any, k: int, device: str, number: int) -> None:
    """Print a row of the table. The first call of each solver compiles, and is not timed."""
    result = ours(a, k, device)
    if result.digest() != ours(a, k, CPU).digest():
        raise click.ClickException(f"{device} and the processor differ on {name!r}")
    floats = sp.csr_matrix(a, dtype=float) if sp.issparse(a) else a.astype(float)
    peer, sigma = partial(cupy_values, floats, k, number), result.sigma.to_float()
    gap = np.abs(peer() - sigma).max() / sigma[0]
    host, own, other = map(best_time, (partial(ours, a, k, CPU), partial(ours, a, k, device), peer))
    times = f"{1e3 * host:,.1f} | {1e3 * own:,.1f} | {1e3 * other:,.1f} ({gap:.0e})"
    print(f"| {name} | {times} | {other / own:.2f}× |", flush=True)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, metavar="[WORKLOAD]...")
@click.option("--device", default="cuda", help="The GPU, as cuda or cuda:N.")
@click.option("--seed", default=0, help="The seed of the generated matrices.")
def main(names: tuple[str, ...], device: str, seed: int) -> None:
    if (number := cuda_number(device)) is None:
        raise click.BadParameter("give cuda or cuda:N", param_hint="--device")
    print(f"| workload | fxsvd, cpu | fxsvd, {device} | CuPy | speed over CuPy |\n{'|---' * 5}|")
    for name, a, k in cases.built(cases.workloads(seed), names):
        try:
            measure(name, a, k, device, number)
        except fxsvd.FxError as error:
            raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
