"""Time reading, saving and `verify` through the command line, at a usual size and ten times that.

Each figure is a whole process, start-up included. `svd -k 0` reads a file and solves nothing. A
save is the row with `-o` less the row without.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from timing import best_time

import fxsvd

# The entries of the dense matrix, and the edges of the graph.
SIZES = (100_000, 1_000_000)
COMMANDS = (
    "--version",
    "svd dense.npy -k 0",
    "svd dense.csv -k 0",
    "svd dense.fx -k 0",
    "svd dense.json -k 0",
    "svd graph.npz -k 0",
    "svd graph.mtx -k 0",
    "svd graph.edges -k 0",
    "svd graph.npz -k 16",
    "svd graph.npz -k 16 -o graph-result.fx",
    "svd graph.npz -k 16 -o graph-result.json",
    "verify graph.npz graph-result.fx --no-leading",
    "verify graph.npz graph-result.json --no-leading",
    "svd dense.npy -k 16 -o dense-result.fx",
    "verify dense.npy dense-result.fx",
)


def write_inputs(folder: Path, size: int) -> None:
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(int(size**0.5),) * 2)
    np.save(folder / "dense.npy", dense)
    np.savetxt(folder / "dense.csv", dense, "%.17g", ",")
    fxsvd.save(folder / "dense.fx", dense)
    fxsvd.save(folder / "dense.json", dense)
    nodes = size // 10
    edges = (nodes * rng.random((size, 2)) ** 3).astype(np.int64)  # a few nodes are hubs
    graph = scipy.sparse.csr_array((np.ones(size), tuple(edges.T)), (nodes, nodes))
    scipy.sparse.save_npz(folder / "graph.npz", graph)
    scipy.io.mmwrite(folder / "graph.mtx", graph)
    np.savetxt(folder / "graph.edges", edges, "%d")


def run(command: str, folder: Path) -> None:
    arguments = [sys.executable, "-m", "fxsvd", *command.split()]
    ended = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(f"fxsvd {command}: {ended.stderr}")


def main() -> None:
    print("| command |", " | ".join(f"{size:,} entries, s" for size in SIZES), "|")
    print("|---" * (1 + len(SIZES)) + "|")
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            folder.mkdir()
            write_inputs(folder, size)
        for command in COMMANDS:
            times = (best_time(partial(run, command, folder)) for folder in folders)
            print(f"| `{command}` |", " | ".join(f"{time:.2f}" for time in times), "|", flush=True)


if __name__ == "__main__":
    main()
