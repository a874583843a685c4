"""The inputs that tests and benchmarks share, and the check of the accuracy contract.

Many of these matrices pass through LAPACK, so their last bits can differ between machines. They
serve for accuracy and for timing, and never as golden vectors.
"""

from .accuracy import hard_cases, iterated_cases, real_cases
from .contract import shortfalls
from .data import SHARED, MissingDataError, read_graph
from .generators import (
    gaussian_kernel,
    normalized,
    pagerank,
    power_law_graph,
    term_weights,
    with_spectrum,
)
from .timed import Weighted, applied_workloads, built, other_workloads, workloads

__all__ = [
    "SHARED",
    "MissingDataError",
    "Weighted",
    "applied_workloads",
    "built",
    "gaussian_kernel",
    "hard_cases",
    "iterated_cases",
    "normalized",
    "other_workloads",
    "pagerank",
    "power_law_graph",
    "read_graph",
    "real_cases",
    "shortfalls",
    "term_weights",
    "with_spectrum",
    "workloads",
]
