"""Public matrices and graphs. They are not part of the project, and live beside the checkout."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

SHARED = Path(__file__).resolve().parents[3] / "shared"
DATA = SHARED / "data"


class MissingDataError(FileNotFoundError):
    """A public data file is absent. Tests and benchmarks skip what needs it."""


def read_graph(name: str) -> sp.csr_array:
    """The adjacency matrix of an edge list, with its nodes numbered from 0 in order."""
    if not (DATA / name).is_file():
        raise MissingDataError(f"{DATA / name} is absent")
    nodes, ends = np.unique(np.loadtxt(DATA / name, dtype=np.int64), return_inverse=True)
    edges = ends.reshape(-1, 2)
    return sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(nodes), len(nodes)))
