"""Inputs that are hard to get right. Each is a name, a dense matrix and k."""

from functools import partial

import numpy as np
import scipy.io
import scipy.sparse as sp
from numpy.random import Generator
from numpy.typing import ArrayLike

from .data import DATA
from .generators import gaussian_kernel, ring, with_spectrum

Cases = dict[str, tuple[np.ndarray, int]]

# Its entries are beyond the range.
TOO_LARGE = "bcsstk01"


def _square(rng: Generator, order: int, *runs: ArrayLike) -> np.ndarray:
    """A square matrix whose singular values are these runs, and then zeros."""
    return with_spectrum(rng, order, order, np.concatenate(runs))


def hard_cases(seed: int) -> Cases:
    """Small matrices with ties, clusters, spikes and extreme scales."""
    rng = np.random.default_rng(seed)
    square, bulk = partial(_square, rng), 0.5 * rng.random(60)
    return {
        "identity, k above 13": (np.eye(32), 20),
        "ascending diagonal": (np.diag(np.arange(1.0, 41)), 20),
        "zero": (np.zeros((12, 9)), 3),
        "all ones": (np.ones((30, 30)), 4),
        "one by one": (np.array([[-6.0]]), 1),
        "rank 3, k = 8": (square(32, [3, 2, 1]), 8),
        "integers to 1000": (rng.integers(0, 1000, (128, 128)).astype(float), 8),
        "entries near 1e-6": (1e-6 * rng.normal(size=(40, 40)), 4),
        "1e9 beside 1e-3": (square(30, [1e9, 3, 1, 0.5, 1e-3]), 6),
        "ten decades": (square(64, 10.0 ** -np.arange(0, 10, 0.5)), 16),
        "spike over noise": (1e6 + rng.normal(size=(100, 100)), 8),
        "spike 1e10 over a floor": (square(48, [1e4], 1e-6 * np.linspace(1, 0.9, 47)), 4),
        "spike 1e13 over a floor": (square(48, [2e9], 2e-4 * np.linspace(1, 0.9, 47)), 4),
        "large constant": (np.full((30, 30), 1e7), 4),
        "near tie across k": (1e6 * square(36, [1 + 1e-10], np.ones(35)), 1),
        "ring, paired values": (ring(120), 9),
        "40 values within 1e-4": (square(100, 1 + 1e-4 * rng.random(40), bulk), 5),
        "40 values within 1e-7": (square(100, 1 + 1e-7 * rng.random(40), bulk), 5),
        "40 equal values": (square(100, np.ones(40), bulk), 5),
        "wide": (rng.normal(size=(20, 150)), 6),
        "tall, full rank": (rng.normal(size=(150, 20)), 20),
        "flat 300": (rng.normal(size=(300, 300)), 23),
        "decaying 300": (square(300, 1 / np.arange(1, 301)), 23),
    }


def iterated_cases(seed: int) -> Cases:
    """Matrices too large for the direct solver, to be judged as given and not as rounded."""
    rng, n = np.random.default_rng(seed), 400
    square, bulk = partial(_square, rng, n), 0.5 * rng.random(300)
    index, points = np.arange(n), rng.normal(size=(n, 2))
    x = np.linspace(-4, 4, 1000)
    density = np.exp(-(x[:, None] ** 2 - x[:, None] * x + x**2) / 1.5)
    return {
        "identity 400": (np.eye(n), 20),
        "ones 400": (np.ones((n, n)), 4),
        "rank 3 of 400": (square([3, 2, 1]), 8),
        "1e9 beside 1e-3, 400": (square([1e9, 3, 1, 0.5, 1e-3]), 6),
        "spike over noise, 400": (1e6 + rng.normal(size=(n, n)), 8),
        "spike over a floor, 400": (square([1e4], 1e-6 * np.linspace(1, 0.9, n - 1)), 4),
        "cubic decay, large": (1e6 * square((index + 1.0) ** -3), 64),
        "kernel": (gaussian_kernel(points, 2), 60),
        "ring, fourfold values": (ring(n), 9),
        "eightfold values": (square(np.repeat(1 / np.arange(1, 51), 8)), 20),
        "30 equal, inside k": (square([3, 2], np.ones(30), bulk), 40),
        "40 within 1e-9, inside k": (square([2], 1 + 1e-9 * rng.random(40), bulk), 50),
        "40 within 1e-7, across k": (square(1 + 1e-7 * rng.random(40), bulk), 5),
        "float32 orthogonal": (square(np.ones(n)).astype(np.float32), 5),
        "sinc Toeplitz": (0.5 * np.sinc(0.5 * (index[:, None] - index)), 5),
        "entries near 1e-8": (1e-8 * rng.normal(size=(n, 300)), 10),
        "probability table": (density / density.sum(), 12),
    }


def real_cases() -> Cases:
    """The public Matrix Market files, or none where that data is absent."""
    cases = {}
    for path in sorted(DATA.glob("*.mtx")):
        if path.stem != TOO_LARGE:
            matrix = sp.csr_array(scipy.io.mmread(path)).toarray().astype(float)
            cases[path.stem] = matrix, min(16, *matrix.shape)
    return cases
