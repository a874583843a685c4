"""Time, passes and peak memory of `fxsvd svd --memory` on matrices of four times the budget.

    python -m benchmarks.out_of_core [--gigabytes 4 | --quick] [--compare] [CASE ...]

Each file is written, solved under each profile in a fresh process, and deleted. `--compare` also
solves it in memory, which takes several times its size, and checks the digest. Linux only.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

K, RANK = 5, 12
PROFILES = "fx1", "fx2"
QUICK_GIGABYTES = 0.2

# The command, which also reports the bytes that it has read from its mapping.
COUNTING = """
import atexit, sys
from fxsvd.cli import main
from fxsvd.operators.mapped import Pages

sizes, release = [], Pages._release
Pages._release = lambda pages, view: (sizes.append(view.nbytes), release(pages, view))
atexit.register(lambda: print(sum(sizes)))
main(sys.argv[1:])
"""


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


def measured(path, profile, budget):
    """The command's report, the bytes that it read, its seconds and its peak resident bytes.

    With no budget the file comes on standard input, which is never streamed.
    """
    source = [path, f"--memory={budget}"] if budget else ["-"]
    arguments = ["svd", *source, f"-k{K}", f"--profile={profile}", "--json"]
    start = time.perf_counter()
    with (
        path.open("rb") as stream,
        subprocess.Popen(
            [sys.executable, "-c", COUNTING, *arguments], stdin=stream, stdout=subprocess.PIPE
        ) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"the solve failed with status {os.waitstatus_to_exitcode(status)}")
    report, read = output.rsplit(maxsplit=1)
    return json.loads(report), int(read), seconds, 1024 * usage.ru_maxrss


def print_row(name, path, profile, budget, compare):
    report, read, seconds, peak = measured(path, profile, budget)
    if compare and measured(path, profile, None)[0]["digest"] != report["digest"]:
        sys.exit(f"{name} has another digest in memory under {profile}")
    (m, n), size = report["shape"], path.stat().st_size
    print(
        f"| {name}, {m:,} × {n:,} | {size / 1e9:.1f} GB | {budget / 1e6:,.0f} MB | {profile} "
        f"| {seconds:.1f} | {read / size:.0f} | {peak / 1e6:,.0f} MB "
        f"| `{report['digest'][:12]}`{', as in memory' * compare} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", default=list(cases(0)))
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--quick", dest="gigabytes", action="store_const", const=QUICK_GIGABYTES)
    parser.add_argument("--profile", choices=PROFILES)
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--folder")
    options = parser.parse_args()
    size = options.gigabytes * 1e9
    print("| matrix | file | budget | profile | seconds | passes | peak resident | digest |")
    print("|---" * 8 + "|")
    for name in options.names:
        write, *sizes = cases(size)[name]
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            # A child inherits its parent's peak, so the writing is kept out of this process.
            writer = multiprocessing.Process(
                target=write, args=(path := Path(folder, name), *sizes)
            )
            writer.start()
            writer.join()
            for profile in [options.profile] if options.profile else PROFILES:
                print_row(name, path, profile, int(size / 4), options.compare)


if __name__ == "__main__":
    main()
