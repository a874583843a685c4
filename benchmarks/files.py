"""Time reading, saving and `verify` through the command line, at a usual size and ten times that.

Each figure is a whole process, start-up included. `svd -k 0` reads a file and solves nothing. A
save is the row with `-o` less the row without.

With `--large`, time `read_matrix` on text files of ten million entries instead, in this process,
beside numpy and pandas. `read_matrix` also checks the entries and rounds them, and for a graph
every reader numbers the ids and builds a CSR matrix. pandas is asked for the nearest doubles.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from timing import best_time

import fxsvd

# The entries of the dense matrix, and the edges of the graph.
SIZES = (100_000, 1_000_000)
LARGE = 10_000_000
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


def adjacency(ends: np.ndarray, count: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), (count, count))


def large_readers(folder: Path, size: int) -> dict[Path, dict[str, Callable[[Path], object]]]:
    """Write the text files, and give the ways in which numpy and pandas read each."""
    import pandas as pd

    rng = np.random.default_rng(0)
    dense = pd.DataFrame(rng.normal(size=(size // 1000, 1000))).add_prefix("sample")
    dense.to_csv(folder / "dense.csv", header=False, index=False)
    dense.add_prefix("gene", axis="index").to_csv(folder / "labelled.csv")
    edges = pd.DataFrame((size // 10 * rng.random((size, 2)) ** 3).astype(np.int64))
    edges.to_csv(folder / "graph.edges", sep=" ", header=False, index=False)
    ("n" + edges.astype(str)).to_csv(folder / "names.edges", sep=" ", header=False, index=False)

    def numpy_graph(path: Path, dtype: type) -> object:
        ids, ends = np.unique(np.loadtxt(path, dtype), return_inverse=True)
        return adjacency(ends.reshape(-1, 2), len(ids))

    def pandas_graph(path: Path) -> object:
        pairs = pd.read_csv(path, sep=" ", header=None).to_numpy()
        ends, ids = pd.factorize(pairs.ravel(), sort=True)
        return adjacency(ends.reshape(-1, 2), len(ids))

    numpy_table = partial(np.loadtxt, delimiter=",")
    pandas_table = partial(pd.read_csv, float_precision="round_trip")
    return {
        folder / "dense.csv": {"numpy": numpy_table, "pandas": partial(pandas_table, header=None)},
        folder / "labelled.csv": {
            "numpy": partial(numpy_table, skiprows=1, usecols=range(1, 1001)),
            "pandas": partial(pandas_table, index_col=0),
        },
        folder / "graph.edges": {
            "numpy": partial(numpy_graph, dtype=np.int64),
            "pandas": pandas_graph,
        },
        folder / "names.edges": {"numpy": partial(numpy_graph, dtype=str), "pandas": pandas_graph},
    }


def time_large_files(size: int) -> None:
    warnings.simplefilter("ignore", UserWarning)  # the reader's notes
    print(f"| file of {size:,} entries | MB | fxsvd, s | numpy, s | pandas, s |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as root:
        for path, peers in large_readers(Path(root), size).items():
            readers = (fxsvd.read_matrix, peers["numpy"], peers["pandas"])
            times = " | ".join(f"{best_time(partial(read, path)):.2f}" for read in readers)
            print(f"| {path.name} | {path.stat().st_size / 1e6:.0f} | {times} |", flush=True)


def time_commands() -> None:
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", nargs="?", const=LARGE, type=int, metavar="ENTRIES")
    if entries := parser.parse_args().large:
        time_large_files(entries)
    else:
        time_commands()
