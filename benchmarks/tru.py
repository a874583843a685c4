"""Time the `tru-0.1` profile beside an estimate of the Rust crate's time on this machine.

The crate does (2·iters + 3)·k·n² multiply-adds, and spends on each about 15 times what numpy's
int64 `@` does at 300×300. The crate itself is not run.
"""

import warnings
from functools import partial

import numpy as np
from timing import best_time

import fxsvd

ORDERS, K, ITERS = (300, 1000), 23, 60
CRATE_OVER_NUMPY = 15


def main() -> None:
    warnings.simplefilter("ignore", fxsvd.ConvergenceWarning)
    rng = np.random.default_rng(0)
    whole = rng.integers(-1000, 1000, (300, 300))
    multiply_add = CRATE_OVER_NUMPY * best_time(lambda: whole @ whole) / 300**3
    print("| n | k | iters | tru-0.1, ms | the crate, estimated, ms | speed-up |")
    print("|---|---|---|---|---|---|")
    for n in ORDERS:
        solve = partial(fxsvd.dense_svd, rng.normal(size=(n, n)), K, ITERS, profile="tru-0.1")
        time, crate = best_time(solve), multiply_add * (2 * ITERS + 3) * K * n**2
        print(
            f"| {n} | {K} | {ITERS} | {1e3 * time:.1f} | {1e3 * crate:.0f} | {crate / time:.0f}× |"
        )


if __name__ == "__main__":
    main()
