"""From an edge list to a weighted operator, an embedding, per-head factors and one digest."""

import hashlib

import numpy as np

import fxsvd

NODES, HEADS = 500, 4

# An edge list: source, target, a whole weight, and the head that the edge belongs to.
edge = np.arange(6 * NODES)
sources, targets = edge % NODES, (edge * edge // 7 + 3 * edge) % NODES
weights, heads = 1 + edge % 5, edge // NODES % HEADS

A = fxsvd.sparse(weights, sources, targets, (NODES, NODES))
degrees = (A + A.T) @ np.ones(NODES, int)
D = fxsvd.diagonal(1 / degrees.sqrt())
graph = fxsvd.svd(D @ (A + 0.5 * A**2) @ D, k=16, profile="fx2")
E = graph.embedding()

links = [
    fxsvd.sparse(weights[own], sources[own], targets[own], A.shape)
    for own in (heads == head for head in range(HEADS))
]
factors = fxsvd.dense_svd(np.stack([E.T @ (link @ E) for link in links]), k=4, profile="fx2")
stored = factors.embedding().to_fixed(np.int16, 8)

print(f"effective rank {float(graph.effective_rank()):.3f}; factors of shape {stored.shape}")
print(hashlib.sha256((graph.digest() + factors.digest()).encode()).hexdigest())
