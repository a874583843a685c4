"""From whole-number stakes to exported factors and one digest, with no float anywhere."""

import hashlib
from fractions import Fraction

import numpy as np

import fxsvd

# All who compare digests must name the same profile.
PROFILE = "fx2"
NODES, HEADS, WIDTH, HEAD_RANK = 500, 4, 16, 4
DAMPING, ROUNDS = Fraction(85, 100), 40
TOKEN = 10**18

# An edge list: source, target, a stake too large for any machine word, and the edge's head.
edge = np.arange(6 * NODES)
sources, targets = edge % NODES, (edge * edge // 7 + 3 * edge) % NODES
stakes, heads = (1 + edge % 11).astype(object) * 100 * TOKEN, edge // NODES % HEADS


def links(chosen: np.ndarray) -> fxsvd.Operator:
    """The chosen edges, each as a share of the largest stake."""
    return fxsvd.sparse(
        stakes[chosen], sources[chosen], targets[chosen], (NODES, NODES), divisor=stakes.max()
    )


# PageRank, scaled so that the weights have a mean of 1. Every node here has an edge out.
A = links(edge)
weights = fxsvd.asarray(np.ones(NODES, int))
outgoing = A @ weights
for _ in range(ROUNDS):
    weights = (1 - DAMPING) + DAMPING * (A.T @ (weights / outgoing))

# The operator is never formed. Its leading triples give each node a vector.
D = fxsvd.diagonal(weights.sqrt())
graph = fxsvd.svd(D @ (A + Fraction(1, 2) * A**2) @ D, WIDTH, profile=PROFILE)
E = graph.embedding()

# Each head's edges, seen through the embedding, are factored in one call.
projected = np.stack([E.T @ (links(heads == head) @ E) for head in range(HEADS)])
factors = fxsvd.svd(projected, HEAD_RANK, profile=PROFILE)
if not (report := fxsvd.verify(projected, factors)):
    raise SystemExit(report.reason)

# The linear map that best predicts, from a node's vector, the sum of its neighbours' vectors.
readout = fxsvd.lstsq(E, A @ E).x

# The export has 16 bits, 8 of them after the point, and the digest is of exactly those bytes.
tensors = {"embedding": E, "heads": factors.embedding(), "readout": readout}
digest = hashlib.sha256()
for name, tensor in tensors.items():
    stored = tensor.to_fixed("<i2", 8, saturate=True)
    digest.update(f"{name} {stored.shape}\n".encode() + stored.tobytes())
    print(f"{name}: shape {stored.shape}, norm {fxsvd.norm(tensor):.3f}")
print(digest.hexdigest())
