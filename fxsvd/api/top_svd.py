"""The truncated SVD of an operator given by two functions."""

from fxsvd.api.checks import function, profile_named, settle, whole_number
from fxsvd.api.origin import Origin
from fxsvd.api.svd import as_result, checked_arguments
from fxsvd.api.svd_result import Svd
from fxsvd.exact.settings import with_settings
from fxsvd.operators.callback import Callback, Callbacks
from fxsvd.operators.stored import check_shape
from fxsvd.profiles.registry import DEFAULT_PROFILE, ProfileName
from fxsvd.solvers.memory import check_result
from fxsvd.solvers.progress import Watcher


@with_settings
def top_svd(
    n: int | tuple[int, int],
    apply_m: Callback,
    apply_mt: Callback,
    k: int,
    iters: int | None = None,
    *,
    profile: ProfileName = DEFAULT_PROFILE,
    block: bool = False,
    seed: int = 0,
    progress: Watcher = None,
) -> Svd:
    """The k largest singular triples of a matrix M that is known only by its products.

    Parameters
    ----------
    n : int or (int, int)
        M's order, or its shape.
    apply_m, apply_mt : callable
        They give M·x and Mᵀ·y, taking and returning an `FxArray`. Both must be linear, and must
        raise `FxOverflowError` rather than wrap.
    k, iters, profile, progress
        As for `svd`.
    block : bool
        Whether the functions take a matrix of columns, in place of one vector at a time.
    seed : int
        Keys the start vectors. If M comes from an untrusted party, fix it after M.

    Returns
    -------
    Svd
        The triples, descending. It unpacks as ``u, s, vt``.

    Raises
    ------
    FxTypeError
        If a function returns anything but an `FxArray`.
    FxValueError
        If a function returns the wrong shape, or `apply_mt` is plainly not the transpose.
    FxError
        As `svd` does.

    Examples
    --------
    >>> import fxsvd
    >>> M = fxsvd.asarray([[3, 0], [0, 4], [0, 0]])
    >>> fxsvd.top_svd(M.shape, lambda x: M @ x, lambda y: M.T @ y, 2).sigma.to_float()
    array([4., 3.])
    """
    chosen = profile_named(profile)
    k, iters = checked_arguments(chosen, k, iters, progress)
    shape = check_shape(
        tuple(whole_number("n", side) for side in (n if isinstance(n, tuple) else (n, n)))
    )
    function("apply_m", apply_m)
    function("apply_mt", apply_mt)
    seed = whole_number("seed", seed)
    matrix = Callbacks(shape, {"apply_m": apply_m, "apply_mt": apply_mt}, bool(block), seed)
    if count := min(k, *shape):
        check_result(*shape, count)  # before either function is called
        chosen.rules.prepare_callbacks(matrix)
    solution = chosen.rules.solve(matrix, k, iters, progress)
    result = as_result(solution, chosen, Origin("top_svd", {"k": k, "iters": iters, "seed": seed}))
    return settle(result, iters)
