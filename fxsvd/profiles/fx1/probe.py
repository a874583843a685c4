"""A first look at the caller's two functions (specs/operators.md). Sizes are `lg`."""

from fxsvd.errors import FxValueError
from fxsvd.exact.block import FULL
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.grid import log_norms
from fxsvd.profiles.fx1.norm import norm_estimate
from fxsvd.solvers.start import StartVectors

POWER_STEPS = 8
NORM_BITS = 30
# y·Mx and x·Mᵀy may differ by these parts of the norm, or of the functions' noise.
OF_NORM, OF_NOISE = -24 * BIT, -48 * BIT


def probe(matrix: Callbacks) -> None:
    """Find how far inputs can be scaled up, and refuse a pair that is plainly not a transpose."""
    (m, n), probes = matrix.shape, StartVectors(matrix.digest(), "fxsvd probe 1")
    norm = lg(*norm_estimate(matrix, matrix.T, probes.take(1, n), POWER_STEPS, NORM_BITS))
    matrix.use_range(norm)
    x, y = probes.take(2, n), probes.take(2, m)
    forward, backward = matrix.times(x, FULL).inner(y), x.inner(matrix.T.times(y, FULL))
    gap = max(log_norms(forward.combined(1, (backward, -1), bits=FULL)))
    allowed = max(norm + OF_NORM, matrix.noise + OF_NOISE) + max(log_norms(x)) + max(log_norms(y))
    if gap > allowed:
        raise FxValueError(
            "apply_mt is not the transpose of apply_m: y·apply_m(x) differs from x·apply_mt(y). "
            "Both must be linear, and must raise rather than wrap when a step overflows"
        )
