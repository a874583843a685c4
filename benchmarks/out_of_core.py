"""Peak memory of `fxsvd svd --memory` on matrices that are four times the budget.

    python -m benchmarks.out_of_core [--gigabytes 4] [--folder /tmp] [CASE ...]

Each file is written, solved in a fresh process and deleted. Linux only.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

K, RANK = 5, 12


def write_dense(path, m, n):
    """A float64 matrix whose singular values halve, down to a floor of noise."""
    rng = np.random.default_rng(0)
    right = rng.standard_normal((RANK, n)) * 0.5 ** np.arange(RANK)[:, None]
    with path.open("wb") as stream:
        npy.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (m, n)}
        )
        for start in range(0, m, step := max((1 << 22) // n, 1)):
            count = min(step, m - start)
            rows = rng.standard_normal((count, RANK)) @ right
            stream.write((rows + 1e-3 * (rng.random((count, n)) - 0.5)).data)


def write_sparse(path, order, per_row):
    """A stored sparse matrix with a few heavy entries. Making it takes several times its size."""
    import fxsvd
    from fxsvd.operators.sparse import SparseMatrix

    rng, gap = np.random.default_rng(0), order // per_row
    columns = rng.integers(0, gap, (order, per_row))
    columns += gap * np.arange(per_row)
    scaled = rng.integers(1, 1 << 24, (order, per_row))
    scaled[range(RANK), range(RANK)] = 1 << 48 - np.arange(RANK)
    indptr = np.arange(order + 1) * per_row
    fxsvd.save(path, SparseMatrix((order, order), indptr, columns.ravel(), scaled.ravel()))


def cases(size):
    """How to write each matrix of about `size` bytes."""
    side, long = int((size / 8) ** 0.5), int(size / 8 / 1250)
    return {
        "square": (write_dense, side, side),
        "tall": (write_dense, long, 1250),
        "wide": (write_dense, 1250, long),
        "sparse": (write_sparse, int(size / 16 / 1000), 1000),
    }


def measured(path, budget):
    """The command's report, and its peak resident memory in bytes."""
    command = [sys.executable, "-m", "fxsvd", "svd", path, f"-k{K}", f"--memory={budget}", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the solve failed with status {os.waitstatus_to_exitcode(status)}")
    return json.loads(report), 1024 * usage.ru_maxrss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", default=list(cases(0)))
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--folder")
    options = parser.parse_args()
    size = options.gigabytes * 1e9
    print("| matrix | file | budget | peak resident | iterations | digest |\n" + "|---" * 6 + "|")
    for name in options.names:
        write, *sizes = cases(size)[name]
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            # A child inherits its parent's peak, so the writing is kept out of this process.
            writer = multiprocessing.Process(
                target=write, args=(path := Path(folder, name), *sizes)
            )
            writer.start()
            writer.join()
            report, peak = measured(path, budget := int(size / 4))
            print(
                f"| {name}, {report['shape'][0]:,} × {report['shape'][1]:,} "
                f"| {path.stat().st_size / 1e9:.1f} GB | {budget / 1e6:,.0f} MB "
                f"| {peak / 1e6:,.0f} MB | {report['iterations']} | `{report['digest'][:12]}` |",
                flush=True,
            )


if __name__ == "__main__":
    main()
