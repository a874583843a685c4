"""Families of matrices with a known character."""

import numpy as np
import scipy.sparse as sp
from numpy.random import Generator

DAMPING, PAGERANK_STEPS = 0.85, 50
TOPICS, WORDS_PER_DOCUMENT, TOPICAL_SHARE = 50, 60, 0.4


def with_spectrum(rng: Generator, m: int, n: int, sigma: np.ndarray) -> np.ndarray:
    """An m×n matrix with these singular values and random singular vectors."""
    u, v = (np.linalg.qr(rng.normal(size=(side, len(sigma)))).Q for side in (m, n))
    return (u * sigma) @ v.T


def ring(order: int) -> np.ndarray:
    """The adjacency matrix of a cycle, whose singular values come in twos or fours."""
    step = np.roll(np.eye(order), 1, axis=0)
    return step + step.T


def gaussian_kernel(points: np.ndarray, width: float) -> np.ndarray:
    """exp(−distance² / width) for each pair of rows. Its spectrum falls steeply."""
    return np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / width)


def power_law_graph(rng: Generator, nodes: int, degree: int) -> sp.csr_array:
    """A weighted directed graph in which a few nodes have most of the edges."""
    edges, popularity = nodes * degree, (np.arange(nodes) + 10.0) ** -0.7
    popularity /= popularity.sum()
    sources = rng.choice(nodes, edges, p=popularity)
    # The nodes that link most are not those that are linked to most.
    targets = rng.permutation(nodes)[rng.choice(nodes, edges, p=popularity)]
    return sp.csr_array((rng.uniform(0.1, 1, edges), (sources, targets)), shape=(nodes, nodes))


def pagerank(graph: sp.csr_array) -> np.ndarray:
    """Each node's rank. What is not passed along an edge is spread evenly."""
    nodes, outflow = graph.shape[0], graph.sum(axis=1)
    outflow[outflow == 0] = 1
    rank = np.full(nodes, 1 / nodes)
    for _ in range(PAGERANK_STEPS):
        passed = DAMPING * (graph.T @ (rank / outflow))
        rank = passed + (1 - passed.sum()) / nodes
    return rank


def normalized(graph: sp.csr_array) -> sp.csr_array:
    """D^-½·S·D^-½ for the undirected form S of a graph. Each component gives it a value of 1."""
    links = ((graph + graph.T) > 0).astype(float)
    weights = sp.diags_array(links.sum(axis=1) ** -0.5)
    return sp.csr_array(weights @ links @ weights)


def term_weights(rng: Generator, documents: int, terms: int) -> sp.csr_array:
    """tf-idf rows of length 1. Words follow Zipf's law, from an offset that each topic sets."""
    zipf = 1 / np.arange(2.0, terms + 2)
    document = np.repeat(np.arange(documents), WORDS_PER_DOCUMENT)
    rank = rng.choice(terms, len(document), p=zipf / zipf.sum())
    is_topical = rng.random(len(document)) < TOPICAL_SHARE
    offset = rng.integers(0, terms, TOPICS)[document % TOPICS]
    term = (rank + is_topical * offset) % terms
    counts = sp.csr_array((np.ones(len(term)), (document, term)), shape=(documents, terms))
    weighted = counts @ sp.diags_array(np.log(documents / (1 + (counts > 0).sum(axis=0))))
    lengths = np.sqrt((weighted**2).sum(axis=1))
    return sp.csr_array(sp.diags_array(1 / lengths) @ weighted)
