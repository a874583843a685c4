"""Writes the files that `test_stored_by_releases.py` opens, with the release that is installed.

    python tests/release/write_fixtures.py

Run it once for each release that changes a stored form, with that release's own code. A folder that
exists is never written again: it stands for files that users hold.
"""

import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import fxsvd

LARGEST = 2**31 - 0.5


def stored_values():
    dense = (np.arange(20).reshape(5, 4) ** 2 % 11 - 5) / 3 + 7 * np.eye(5, 4)
    steep = np.diag([9.0, 4, 0.5, 0.25]) + 0.125
    path = 2 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1)
    u, s, vt = np.linalg.svd(dense, full_matrices=False)
    return {
        "dense": dense,
        "dense-steep": steep,
        "dense-extremes": [[LARGEST, -LARGEST], [2.0**-32, -(2.0**-32)]],
        "dense-scalar": 0.1,
        "dense-empty": np.zeros((0, 3)),
        "dense-stack": dense.reshape(2, 5, 2),
        "sparse": sp.csr_array(path),
        "sparse-empty-rows": sp.csr_array([[0, 0, 0, 0], [0.1, 0, -7, 0], [0, 0, 0, 0]]),
        "svd": fxsvd.svd(dense, 1),
        "svd-complete": fxsvd.svd(dense, 4),
        "svd-steep": fxsvd.svd(steep, 2),
        "svd-sparse": fxsvd.svd(sp.csr_array(path), 1),
        "svd-stack": fxsvd.svd(dense.reshape(2, 5, 2), 2),
        "svd-tru": fxsvd.svd(steep, 2, 30, profile="tru-0.1"),
        "svd-outside": fxsvd.Svd(u=u[:, :2], sigma=s[:2], v=vt[:2].T),
        "eig": fxsvd.eigh(path),
        "eig-stack": fxsvd.eigh(np.array([steep, -steep])),
        "eig-lobpcg": fxsvd.lobpcg(sp.csr_array(path), 2),
        "eig-largest": fxsvd.eigsh(sp.csr_array(path), 2, "LA"),
        "eig-magnitude": fxsvd.eigsh(sp.csr_array(path), 2, "LM"),
        "named": {"table": dense, "result": fxsvd.svd(dense, 1)},
    }


# Each witness's matrix and result, and whether it is asked to prove that no value is missed.
WITNESSES = {
    "complete": ("dense", "svd-complete", True),
    "mass": ("dense-steep", "svd-steep", True),
    "gram": ("dense", "svd", True),
    "none": ("dense", "svd", False),
    "gram-sparse": ("sparse", "svd-sparse", True),
    "cholesky-eig": ("sparse", "eig-lobpcg", True),
    "cholesky-largest": ("sparse", "eig-largest", True),
    "mass-magnitude": ("sparse", "eig-magnitude", True),
    "complete-eig": ("sparse", "eig", True),
}


def described(value):
    """All that a stored value holds, as plain JSON with its numbers as scaled integers."""
    if isinstance(value, dict):
        return {name: described(each) for name, each in value.items()}
    if not isinstance(value, fxsvd.Svd | fxsvd.Eig):
        identity = np.eye(value.shape[1]) if isinstance(value, fxsvd.Operator) else None
        entries = value if identity is None else value @ identity
        return {"shape": list(value.shape), "scaled": entries.scaled.tolist()}
    arrays = ("u", "sigma", "v") if isinstance(value, fxsvd.Svd) else ("values", "vectors")
    origin = ("solver", "parameters", "input_digest", "scale")
    return {name: getattr(value, name).scaled.tolist() for name in arrays} | {
        "residual": None if value.residual is None else np.asarray(value.residual.scaled).tolist(),
        "digest": value.digest(),
        "converged": value.converged,
        "iterations": value.iterations,
        "profile": value.profile,
        "origin": value.origin and {name: getattr(value.origin, name) for name in origin},
    }


def as_loaded(value):
    """What `load` should give for a value that was saved."""
    if isinstance(value, dict):
        return {name: as_loaded(each) for name, each in value.items()}
    if isinstance(value, fxsvd.Svd | fxsvd.Eig):
        return value
    return fxsvd.operator(value) if sp.issparse(value) else fxsvd.asarray(value)


def main():
    folder = Path(__file__).parent / fxsvd.__version__
    folder.mkdir()
    values, contents = stored_values(), {}
    for name, value in values.items():
        fxsvd.save(folder / f"{name}.json", value)
        fxsvd.save(folder / f"{name}.bin", value)
        contents[name] = described(as_loaded(value))
    witnesses = {}
    for name, (matrix, result, leading) in WITNESSES.items():
        witness = fxsvd.witness(values[matrix], values[result], leading=leading)
        assert witness.proof == name.split("-")[0], name
        (folder / f"{name}.witness").write_bytes(witness.to_bytes())
        witnesses[name] = {"matrix": matrix, "result": result, "proof": witness.proof}
    index = {"contents": contents, "witnesses": witnesses}
    (folder / "index.json").write_text(json.dumps(index) + "\n")


if __name__ == "__main__":
    main()
