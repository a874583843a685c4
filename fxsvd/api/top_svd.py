"""The truncated SVD of an operator given by two functions."""

from fxsvd.api.checks import function, settle, whole_number
from fxsvd.api.origin import Origin
from fxsvd.api.svd import as_result, checked_arguments, solve_one
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxValueError
from fxsvd.exact.block import FULL
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.settings import with_settings
from fxsvd.operators.callback import Callback, Callbacks
from fxsvd.operators.grid import log_norms
from fxsvd.operators.stored import check_shape
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.norm import norm_estimate
from fxsvd.solvers.progress import Watcher
from fxsvd.solvers.start import StartVectors

POWER_STEPS = 8


@with_settings
def top_svd(
    n: int | tuple[int, int],
    apply_m: Callback,
    apply_mt: Callback,
    k: int,
    iters: int | None = None,
    *,
    profile: str = "fx1",
    block: bool = False,
    seed: int = 0,
    progress: Watcher = None,
) -> Svd:
    """The k largest singular triples of the matrix M with apply_m(x) = M·x and apply_mt(y) = Mᵀ·y.

    `n` is M's order or its shape. Each function takes and returns an `FxArray`: one vector, or
    with `block` a matrix of columns. `seed` keys the start block of "fx1"; if M comes from an
    untrusted party, fix it after M. The other arguments are as for `svd`.
    """
    k, iters = checked_arguments(k, iters, profile, progress)
    shape = check_shape(
        tuple(whole_number("n", side) for side in (n if isinstance(n, tuple) else (n, n)))
    )
    function("apply_m", apply_m)
    function("apply_mt", apply_mt)
    seed = whole_number("seed", seed)
    matrix = Callbacks(shape, {"apply_m": apply_m, "apply_mt": apply_mt}, bool(block), seed)
    check_memory(min(k, *shape) * sum(shape), f"the result for k = {k}")  # before any probe
    if profile == "fx1" and min(k, *shape) > 0:
        _probe(matrix)
    solution = solve_one(matrix, k, iters, profile, progress)
    result = as_result(solution, profile, Origin("top_svd", {"k": k, "iters": iters, "seed": seed}))
    return settle(result, iters)


def _probe(matrix: Callbacks) -> None:
    """Find how far inputs can be scaled up, and refuse a pair that is plainly not a transpose."""
    (m, n), probes = matrix.shape, StartVectors(matrix.digest(), "fxsvd probe 1")
    norm = lg(*norm_estimate(matrix, matrix.T, probes.take(1, n), POWER_STEPS, 30))
    matrix.use_range(norm)
    x, y = probes.take(2, n), probes.take(2, m)
    forward, backward = matrix.times(x, FULL).inner(y), x.inner(matrix.T.times(y, FULL))
    gap = max(log_norms(forward.combined(1, (backward, -1), bits=FULL)))
    allowed = max(norm - 24 * BIT, matrix.scale - 48 * BIT) + max(log_norms(x)) + max(log_norms(y))
    if gap > allowed:
        raise FxValueError(
            "apply_mt is not the transpose of apply_m: y·apply_m(x) differs from x·apply_mt(y). "
            "Both must be linear, and must raise rather than wrap when a step overflows"
        )
