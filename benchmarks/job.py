"""Time each result around the SVD beside numpy, SciPy or scikit-learn, on small and large input."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import decomposition
from timing import best_time

import fxsvd
from fxsvd import estimators, tru

SECONDS = 0.03
Race = tuple[str, Callable[[], object], Callable[[], object]]
RNG = np.random.default_rng(0)


def arrays(size: int, folder: Path) -> Iterator[Race]:
    x = RNG.uniform(0.5, 2, size)
    a, near = fxsvd.asarray(x), x * (1 + 1e-7)
    b = fxsvd.asarray(near)
    yield "norm", lambda: fxsvd.norm(a), lambda: np.linalg.norm(x)
    yield "mean", lambda: fxsvd.mean(a), x.mean
    yield "var", lambda: fxsvd.var(a), x.var
    yield "ldexp", lambda: np.ldexp(a, -3), lambda: np.ldexp(x, -3)
    yield "cube", lambda: a**3, lambda: x**3
    yield "allclose", lambda: np.allclose(a, b), lambda: np.allclose(x, near)
    yield "tru.exp", lambda: tru.exp(a), lambda: np.exp(x)
    yield "tru.ln", lambda: tru.ln(a), lambda: np.log(x)
    yield "digest", a.digest, lambda: sha256(x.data).hexdigest()
    yield (
        "saturated export",
        lambda: a.to_fixed(np.int16, 14, saturate=True),
        lambda: np.rint(x * 2**14).clip(-(2**15), 2**15 - 1).astype(np.int16),
    )
    yield (
        "save a dict",
        lambda: fxsvd.save(folder / "all.fx", {"a": a, "b": b}),
        lambda: np.savez(folder / "all.npz", a=x, b=near),
    )
    stakes, divisor = RNG.integers(1, 10**9, size).astype(object) * 10**18, 10**27
    places, shape = tuple(RNG.integers(size // 10, size=(2, size))), (size // 10,) * 2
    yield (
        "stakes",
        lambda: fxsvd.sparse(stakes, *places, shape, divisor=divisor).digest(),
        lambda: sp.csr_array(((stakes / divisor).astype(float), places), shape),
    )


def solvers(m: int, n: int) -> Iterator[Race]:
    A, b = RNG.normal(size=(m, n)), RNG.normal(size=m)
    yield "lstsq", lambda: fxsvd.lstsq(A, b), lambda: np.linalg.lstsq(A, b)
    yield "svd, every triple", lambda: fxsvd.svd(A), lambda: np.linalg.svd(A, False)


def fits(X: object, k: int) -> Iterator[Race]:
    for name, arpack in (("TruncatedSVD", "algorithm"), ("PCA", "svd_solver")):
        ours = getattr(estimators, name)(k)
        theirs = getattr(decomposition, name)(k, random_state=0, **{arpack: "arpack"})
        yield f"{name}.fit", partial(ours.fit, X), partial(theirs.fit, X)
        yield f"{name}.transform", partial(ours.transform, X), partial(theirs.transform, X)


def table(m: int, n: int) -> np.ndarray:
    return RNG.normal(size=(m, n)) / np.sqrt(np.arange(1, n + 1)) + 1


def main() -> None:
    terms = sp.random_array((20_000, 5000), density=0.002, format="csr", rng=RNG)
    print("| result | input | fxsvd, ms | floats, ms | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for size, races in {
            "100": arrays(100, Path(folder)),
            "200,000": arrays(200_000, Path(folder)),
            "100×5": solvers(100, 5),
            "10,000×50": solvers(10_000, 50),
            "200×20, k = 3": fits(table(200, 20), 3),
            "10,000×400, k = 10": fits(table(10_000, 400), 10),
            "sparse 20,000×5,000, k = 20": fits(terms, 20),
        }.items():
            for name, *calls in races:
                ours, theirs = (1000 * best_time(call, SECONDS) for call in calls)
                print(f"| {name} | {size} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2g} |")


if __name__ == "__main__":
    main()
