"""Time `FxArray` on a million entries, beside APyTypes doing the same work to the same bits."""

from collections.abc import Callable

import numpy as np
from apytypes import APyFixedArray, QuantizationMode
from timing import best_time

import fxsvd

ENTRIES = 1_000_000


def rounded(wide: APyFixedArray) -> APyFixedArray:
    """APyTypes widens every result, so the rounding to the grid is a step of its own."""
    return wide.cast(int_bits=32, frac_bits=32, quantization=QuantizationMode.TIES_AWAY)


def convert(floats: np.ndarray) -> APyFixedArray:
    return APyFixedArray.from_float(floats, int_bits=32, frac_bits=32)


def row(
    name: str, ours: Callable[[], fxsvd.FxArray], peer: Callable[[], APyFixedArray] | None
) -> str:
    time = best_time(ours)
    if peer is None:
        return f"| {name} | {1e3 * time:.2f} | has none | |"
    # The values are below 2^21, so float64 holds them exactly.
    if not np.array_equal(ours().to_float(), peer().to_numpy()):
        raise SystemExit(f"{name}: the two libraries disagree")
    peer_time = best_time(peer)
    return f"| {name} | {1e3 * time:.2f} | {1e3 * peer_time:.2f} | {peer_time / time:.1f}× |"


def main() -> None:
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-100, 100, ENTRIES), rng.uniform(0.01, 100, ENTRIES)
    a, b, peer_a, peer_b = fxsvd.asarray(x), fxsvd.asarray(y), convert(x), convert(y)
    print("| operation | fxsvd, ms | APyTypes, ms | speed-up |\n|---|---|---|---|")
    print(row("from float64", lambda: fxsvd.asarray(x), lambda: convert(x)))
    print(row("multiply", lambda: a * b, lambda: rounded(peer_a * peer_b)))
    print(row("divide", lambda: a / b, lambda: rounded(peer_a / peer_b)))
    print(row("square root", b.sqrt, None))


if __name__ == "__main__":
    main()
