"""Hold `fxsvd.svd` to the accuracy contract on every hard, real and iterated case.

    python benchmarks/accuracy.py [SEED]

It prints a line for each case, and exits 1 if any falls short.
"""

import sys

import cases
import numpy as np

import fxsvd


def faults(matrix: np.ndarray, k: int, as_given: bool) -> list[str]:
    a = matrix.astype(float) if as_given else fxsvd.asarray(matrix).to_float()
    try:
        result = fxsvd.svd(a, k)
    except fxsvd.FxError as error:
        return [type(error).__name__]
    found = result.u.to_float(), result.sigma.to_float(), result.v.to_float()
    return cases.shortfalls(a, k, found, as_given=as_given)


def main(seed: int = 0) -> bool:
    """Whether every case meets the contract."""
    groups = (
        (cases.hard_cases(seed) | cases.real_cases(), False),
        (cases.iterated_cases(seed), True),
    )
    passed = []
    for group, as_given in groups:
        for name, (matrix, k) in group.items():
            found = faults(matrix, k, as_given)
            print(f"{name:26} {', '.join(found) or 'ok'}", flush=True)
            passed.append(not found)
    print(f"{sum(passed)} of {len(passed)} cases meet the contract")
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
