"""Time `fxsvd.verify` beside the solve that it checks, and give each witness's size.

python benchmarks/verify.py [WORKLOAD ...]
"""

import sys
from functools import partial
from typing import Any

import cases
from timing import best_time

import fxsvd
from fxsvd.api.claims import claim_of
from fxsvd.verification.witness.prover import candidates
from fxsvd.verification.witness.relation import Statement

COLUMNS = (
    "workload",
    "solve, ms",
    "residual checks, ms",
    "share of the solve",
    "leading, ms",
    "leading, in solves",
    "verdict",
    "sigma_error, units",
    "margin / σₖ",
    "witness without leading, elements",
    "with leading",
)


def witness_sizes(a: Any, result: fxsvd.Svd) -> tuple[str, str]:
    """The statement fixes the size, so no witness need be made."""
    claim = claim_of(a, result)
    bare = Statement(claim, claim.tolerance(None), "none")
    full = candidates(bare)[0]
    return f"{bare.relation.size:,}", f"{full.relation.size:,} ({full.proof})"


def measure(a: Any, k: int) -> list[str]:
    """Both the solve and the checks start from the float matrix."""
    result = fxsvd.svd(a, k)
    report = fxsvd.verify(a, result)
    if not report.ok or report.margin is None or report.sigma_error is None:
        raise SystemExit(report.reason)
    solve = 1e3 * best_time(partial(fxsvd.svd, a, k))
    residuals = 1e3 * best_time(partial(fxsvd.verify, a, result, leading=False))
    whole = 1e3 * best_time(partial(fxsvd.verify, a, result))
    return [
        f"{solve:.0f}",
        f"{residuals:.1f}",
        f"{residuals / solve:.2f}",
        f"{whole - residuals:.0f}",
        f"{(whole - residuals) / solve:.1f}",
        f"{report.leading} ({report.method})",
        f"{float(report.sigma_error * 2**32):.2f}",
        f"{report.margin / result.sigma.to_float()[-1]:.1e}",
        *witness_sizes(a, result),
    ]


def main(*chosen: str) -> None:
    print("|", " | ".join(COLUMNS), "|")
    print("|" + "---|" * len(COLUMNS))
    for name, a, k in cases.built(cases.workloads(0), chosen):
        print("|", " | ".join([name, *measure(a, k)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
