"""Time each public function, method and command that no other benchmark does, beside floats.

Each row has a small and a large input. A command's time is a whole process, start-up included.
The run stops at once if a name in `fxsvd.__all__` is timed nowhere.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from files import run
from scipy.sparse.linalg import LinearOperator, svds
from sklearn import decomposition
from timing import SETTLE_SECONDS, best_peer_time, best_time

import fxsvd
from fxsvd import Fx, FxArray, estimators, tru

SECONDS = 0.02
# Another benchmark times each of these.
ELSEWHERE = ("dense_svd", "eigh", "eigsh", "lobpcg", "lstsq", "read_matrix", "svd", "verify")
# These only hold what a timed call found.
RECORDS = ("Progress", "Report", "WitnessReport")


class Size(NamedTuple):
    """The matrices are m×n and give k triples. A square one has order n."""

    m: int
    n: int
    k: int


SIZES = (Size(14, 9, 3), Size(1300, 170, 12))


class Race(NamedTuple):
    name: str
    ours: Callable[[], object]
    peer: Callable[[], object] | None = None


Races = Iterator[Race]


def conversions(x: np.ndarray) -> Races:
    a, lists = fxsvd.asarray(x), x.tolist()
    raw, field = a.raw, a.to_field()
    yield Race("asarray, from lists", lambda: fxsvd.asarray(lists), lambda: np.array(lists))
    yield Race("FxArray.from_raw", lambda: FxArray.from_raw(raw), x.copy)
    yield Race("FxArray.from_scaled", lambda: FxArray.from_scaled(a.scaled), x.copy)
    yield Race("FxArray.from_field", lambda: FxArray.from_field(field))
    yield Race("FxArray.raw", lambda: a.raw, x.copy)
    yield Race("FxArray.to_float", a.to_float, x.copy)
    yield Race("FxArray.to_field", a.to_field)
    yield Race("FxArray.tolist", a.tolist, x.tolist)
    yield Race("repr", lambda: repr(a), lambda: repr(x))


def arithmetic(x: np.ndarray, y: np.ndarray) -> Races:
    """`y` is positive."""
    a, b = fxsvd.asarray(x), fxsvd.asarray(y)
    s, t, p, q = a[0, 0], b[0, 0], x.item(0), y.item(0)
    yield Race("Fx, from a float", lambda: Fx(p))
    yield Race("Fx, s * t + s / t", lambda: s * t + s / t, lambda: p * q + p / q)
    yield Race("Fx.exp", s.exp, lambda: np.exp(p))
    yield Race("FxArray.exp", a.exp, lambda: np.exp(x))
    yield Race("FxArray.ln", b.ln, lambda: np.log(y))
    for name, formula in {
        "a + b": lambda a, b: a + b,
        "a * 2.5": lambda a, _: a * 2.5,
        "a < b": lambda a, b: a < b,
        "a ** 5": lambda a, _: a**5,
        "b ** -2": lambda _, b: b**-2,
        "a.T @ b": lambda a, b: a.T @ b,
        "a @ a vector": lambda a, b: a @ b[0],
        "a stack of 3×3 products": lambda a, b: a[:, :9].reshape(-1, 3, 3) @ b[None, :3, :3],
        "FxArray.sum": lambda a, _: a.sum(),
        "FxArray.cumsum": lambda a, _: a.cumsum(1),
        "FxArray.max": lambda a, _: a.max(0),
        "np.sort": lambda a, _: np.sort(a),
        "np.isclose, of values far apart": np.isclose,
    }.items():
        yield Race(name, partial(formula, a, b), partial(formula, x, y))
    for name, peer in (("norm", np.linalg.norm), ("mean", np.mean), ("var", np.var)):
        ours = getattr(fxsvd, name)
        yield Race(f"{name}, of each row", partial(ours, a, axis=1), partial(peer, x, axis=1))


def wrapping(x: np.ndarray, y: np.ndarray, k: int) -> Races:
    a, b = fxsvd.asarray(x), fxsvd.asarray(y)
    for name, peer in (("add", np.add), ("sub", np.subtract), ("mul", np.multiply)):
        yield Race(f"tru.{name}", partial(getattr(tru, name), a, b), partial(peer, x, y))
    yield Race("tru.div", lambda: tru.div(a, b), lambda: x / y)
    yield Race("tru.neg", lambda: tru.neg(a), lambda: -x)
    yield Race("tru.sqrt", lambda: tru.sqrt(b), lambda: np.sqrt(y))
    yield Race("tru.dot", lambda: tru.dot(a.ravel(), b.ravel()), lambda: np.vdot(x, y))
    yield Race("tru.matvec", lambda: tru.matvec(a, b[0]), lambda: x @ y[0])
    yield Race(
        "tru.orthonormalize", lambda: tru.orthonormalize(a[:, :k]), lambda: np.linalg.qr(x[:, :k])
    )


def operators(x: np.ndarray, y: np.ndarray, k: int) -> Races:
    entries = sp.coo_array(x * (np.abs(x) > 1))
    rows, weights, block = entries.tocsr(), y[:, 0], y[:k].T
    a, matrix, on_grid = fxsvd.asarray(x), fxsvd.operator(rows), fxsvd.asarray(block)
    yield Race("operator, times a block", lambda: fxsvd.operator(x) @ on_grid, lambda: x @ block)
    yield Race("Operator, sparse, times a block", lambda: matrix @ on_grid, lambda: rows @ block)
    yield Race("FxArray @ sparse", lambda: on_grid.T @ rows.T, lambda: block.T @ rows.T)
    yield Race(
        "diagonal, in a product",
        lambda: fxsvd.diagonal(weights) @ matrix @ on_grid,
        lambda: weights[:, None] * (rows @ block),
    )
    yield Race(
        "sparse, times a block",
        lambda: fxsvd.sparse(entries.data, *entries.coords, x.shape) @ on_grid,
        lambda: sp.csr_array((entries.data, entries.coords), x.shape) @ block,
    )
    callbacks = LinearOperator(x.shape, x.__matmul__, x.T.__matmul__, dtype=float)
    yield Race(
        "top_svd",
        lambda: fxsvd.top_svd(x.shape, a.__matmul__, a.T.__matmul__, k, block=True),
        lambda: svds(callbacks, k, rng=0),
    )


def results(x: np.ndarray, k: int, folder: Path) -> Races:
    result, eig = fxsvd.svd(x, k), fxsvd.eigh(np.corrcoef(x.T).round(6))
    u, s, vt = (part.to_float() for part in result)
    shares, vectors = s / s.sum(), eig.vectors.to_float()
    fxsvd.save(folder / "result.fx", result)
    np.savez(folder / "result.npz", u=u, s=s, vt=vt)

    def unit_rows() -> np.ndarray:
        rows = u * np.sqrt(s)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    yield Race("Svd.reconstruct", result.reconstruct, lambda: u * s @ vt)
    yield Race("Svd.embedding", result.embedding, lambda: u * np.sqrt(s))
    yield Race("Svd.embedding, unit rows", lambda: result.embedding(unit_rows=True), unit_rows)
    yield Race("Svd.rank", result.rank, lambda: np.count_nonzero(s > 1e-9 * s[0]))
    yield Race(
        "Svd.effective_rank", result.effective_rank, lambda: np.exp(-shares @ np.log(shares))
    )
    yield Race("Svd.digest", result.digest, lambda: sha256(u.tobytes() + vt.tobytes()).digest())
    yield Race("Eig.digest", eig.digest, lambda: sha256(vectors.tobytes()).digest())
    yield Race("pinv", lambda: fxsvd.pinv(x), lambda: np.linalg.pinv(x))
    yield Race(
        "save",
        lambda: fxsvd.save(folder / "again.fx", result),
        lambda: np.savez(folder / "again.npz", u=u, s=s, vt=vt),
    )
    yield Race(
        "load",
        lambda: fxsvd.load(folder / "result.fx"),
        lambda: dict(np.load(folder / "result.npz")),
    )
    for name in ("TruncatedSVD", "PCA"):
        pair = (getattr(home, name)(k).fit(x) for home in (estimators, decomposition))
        yield Race(f"{name}.inverse_transform", *(partial(e.inverse_transform, u) for e in pair))


def witnesses(x: np.ndarray, k: int) -> Races:
    result = fxsvd.svd(x, k)
    made = fxsvd.witness(x, result)
    data = made.to_bytes()
    yield Race("witness", lambda: fxsvd.witness(x, result))
    yield Race("check_witness", lambda: fxsvd.check_witness(x, result, made))
    yield Race("witness_relation", lambda: fxsvd.witness_relation(x, result, "none"))
    yield Race("Witness.to_bytes", made.to_bytes)
    yield Race("Witness.from_bytes", lambda: fxsvd.Witness.from_bytes(data))


def commands(x: np.ndarray, k: int, folder: Path) -> Races:
    np.save(folder / "matrix.npy", x)
    np.save(folder / "symmetric.npy", np.corrcoef(x.T).round(6))
    fxsvd.save(folder / "triples.fx", fxsvd.svd(x, k))
    for name, command in {
        "eig": "eig symmetric.npy",
        "eig -k": f"eig symmetric.npy -k {k}",
        "witness -o": "witness matrix.npy triples.fx -o witness.bin",
        "witness --check": "witness matrix.npy triples.fx --check witness.bin",
    }.items():
        yield Race(f"`fxsvd {name}`", partial(run, command, folder))


def races(size: Size, seed: int, folder: Path) -> list[Race]:
    rng, (m, n, k) = np.random.default_rng(seed), size
    x, y = rng.normal(size=(m, n)), rng.uniform(0.1, 9, (m, n))
    groups = conversions(x), arithmetic(x, y), wrapping(x, y, k), operators(x, y, k)
    return list(chain(*groups, results(x, k, folder), witnesses(x, k), commands(x, k, folder)))


def untimed(rows: list[Race]) -> list[str]:
    """The public names that begin no row here, and that no other benchmark times."""
    others = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py"))
    timed = {re.split(r"\W", row.name)[0] for row in rows}
    timed |= {name for name in ELSEWHERE if re.search(rf"fxsvd\.{name}\b", others)}
    exempt = {name for name in fxsvd.__all__ if name.endswith(("Error", "Warning"))}
    return sorted(set(fxsvd.__all__) - timed - exempt - set(RECORDS))


def cells(rows: list[Race]) -> list[str]:
    """fxsvd goes first in every row, so that no BLAS thread is still spinning beside it."""
    time.sleep(SETTLE_SECONDS)
    times = [best_time(row.ours, SECONDS, settle=0) for row in rows]
    peers = [row.peer and best_peer_time(row.peer, SECONDS, settle=0) for row in rows]
    return [
        f"{1e3 * ours:.4g} | " + (f"{1e3 * peer:.4g} | {ours / peer:.1f}" if peer else "|")
        for ours, peer in zip(times, peers, strict=True)
    ]


def main(seed: int) -> None:
    columns = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            rows = races(size, seed, Path(folder))
            if missing := untimed(rows):
                sys.exit(f"no benchmark times {', '.join(missing)}; add a row, or see ELSEWHERE")
            columns.append(cells(rows))
    heads = (f"{m}×{n}, k = {k}: fxsvd, ms | floats, ms | ratio" for m, n, k in SIZES)
    print("| call |", " | ".join(heads), "|")
    print("|---" * (1 + 3 * len(SIZES)) + "|")
    for row, *timings in zip(rows, *columns, strict=True):
        print(f"| {row.name} |", " | ".join(timings), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    main(parser.parse_args().seed)
