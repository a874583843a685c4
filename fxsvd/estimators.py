"""scikit-learn's `TruncatedSVD` and `PCA`, with the same floats on every machine.

Their parameters, tags and feature names are inherited, and their numerics are `api/samples.py`'s.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import accumulate
from numbers import Integral
from typing import Any, Self

import numpy as np

from fxsvd.api.samples import Axes, Samples, to_nearest
from fxsvd.errors import FxImportError, FxValueError
from fxsvd.solvers.moments import Floats, Moments

try:
    from sklearn import decomposition
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise FxImportError('this needs scikit-learn 1.6; pip install "fxsvd[sklearn]"') from error

__all__ = ["PCA", "TruncatedSVD"]

# Converting among sparse formats or types may add duplicates up in floats, in no fixed order.
_SPARSE_FORMATS = ("csr", "csc", "coo")


class TruncatedSVD(decomposition.TruncatedSVD):  # type: ignore[misc]
    """scikit-learn's `TruncatedSVD`, converged in full and with the same floats on every machine.

    Parameters
    ----------
    n_components : int
        At most the number of features. It is cut to the number of samples.
    algorithm, n_iter, n_oversamples, power_iteration_normalizer, random_state, tol
        Accepted so that existing code runs. They change nothing.

    Examples
    --------
    >>> TruncatedSVD(1).fit_transform([[3, 0], [0, -4]]).tolist()
    [[0.0], [-4.0]]
    """

    components_: Floats

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the components of `X`: an array, a DataFrame or a sparse matrix."""
        self._fit_scores(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """`fit(X).transform(X)`, bit for bit."""
        return self._fit_scores(X)

    @to_nearest
    def _fit_scores(self, X: Any) -> Floats:
        self._validate_params()
        samples, dtype = _validated(self, X, reset=True)
        m, n = samples.table.shape
        if self.n_components > n:
            raise FxValueError(f"n_components={self.n_components} must be at most n_features={n}")
        axes = samples.axes(min(self.n_components, m))
        self.components_ = axes.components.astype(dtype, copy=False)
        scores = samples.times(self.components_)
        _describe(self, axes, Moments.of_dense(scores).spreads(), samples, m)
        return scores.astype(dtype, copy=False)

    @to_nearest
    def transform(self, X: Any) -> Floats:
        """X @ components_.T, from exact sums."""
        check_is_fitted(self)
        samples, dtype = _validated(self, X, reset=False)
        return samples.times(self.components_).astype(dtype, copy=False)

    @to_nearest
    def inverse_transform(self, X: Any) -> Floats:
        """X @ components_, from exact sums."""
        scores = _scores(self, X)
        return Samples(scores).times(self.components_.T).astype(scores.dtype, copy=False)


class PCA(decomposition.PCA):  # type: ignore[misc]
    """scikit-learn's `PCA`, converged in full and with the same floats on every machine.

    Sparse input is centred lazily. `score`, `score_samples`, `get_covariance` and `get_precision`
    are scikit-learn's own, and compute in floats from the fitted attributes.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or the share of the variance to explain. By default, min(n_samples, n_features),
        and one fewer for sparse input. "mle" is refused.
    whiten : bool
        Whether `transform` scales each component to a variance of 1.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted so that existing code runs. They change nothing, and `X` is never modified.

    Examples
    --------
    >>> PCA(1).fit([[1e9, 5], [3e9, 5]]).explained_variance_.round(-9).tolist()
    [2e+18]
    """

    components_: Floats
    mean_: Floats

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the components of `X`: an array, a DataFrame or a sparse matrix."""
        self._fit_samples(X)
        return self

    @to_nearest
    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """`fit(X).transform(X)`, bit for bit."""
        return self._project(*self._fit_samples(X))

    @to_nearest
    def _fit_samples(self, X: Any) -> tuple[Samples, type]:
        self._validate_params()
        samples, dtype = _validated(self, X, reset=True, ensure_min_samples=2)
        m, n = samples.table.shape
        mean, total = samples.moments.means(), samples.moments.total_spread()
        axes = samples.axes(self._count_to_find(min(m, n), samples.is_sparse), mean)
        spreads = [value * value for value in axes.values]
        k = len(spreads)
        if not isinstance(self.n_components, Integral | None):
            wanted = Fraction(float(self.n_components)) * total
            k = min(sum(part <= wanted for part in accumulate(spreads)) + 1, k)
        self.mean_, self.n_components_, self.n_samples_ = mean.astype(dtype), k, m
        self.components_ = axes.components[:k].astype(dtype)
        _describe(self, axes._replace(values=axes.values[:k]), spreads[:k], samples, m - 1)
        rest, left_out = max(total - sum(spreads[:k]), Fraction(0)), min(m, n) - k
        self.noise_variance_ = dtype(_nearest(rest / (left_out * (m - 1))) if left_out else 0)
        return samples, dtype

    def _count_to_find(self, most: int, is_sparse: bool) -> int:
        if self.n_components == "mle":
            raise FxValueError('n_components="mle" is decided in floats; pass a count or a share')
        if self.n_components is None:
            return max(most - is_sparse, 1)
        if not isinstance(self.n_components, Integral):
            return most
        if (count := int(self.n_components)) > most:
            raise FxValueError(
                f"n_components={count} must be at most min(n_samples, n_features)={most}"
            )
        return count

    @to_nearest
    def transform(self, X: Any) -> Floats:
        """(X − mean_) @ components_.T, from exact sums, and whitened if that is asked for."""
        check_is_fitted(self)
        return self._project(*_validated(self, X, reset=False))

    def _project(self, samples: Samples, dtype: type) -> Floats:
        scores = samples.times(self.components_, self.mean_.astype(float))
        if self.whiten:
            scores /= self._deviations()
        return scores.astype(dtype, copy=False)

    @to_nearest
    def inverse_transform(self, X: Any) -> Floats:
        """X @ components_ + mean_, from exact sums, with any whitening undone first."""
        scores = _scores(self, X)
        samples = Samples(scores * self._deviations() if self.whiten else scores)
        restored: Floats = samples.times(self.components_.T) + self.mean_
        return restored.astype(scores.dtype, copy=False)

    def _deviations(self) -> Floats:
        """What whitening divides by. A component with no variance is left as it is."""
        deviations = self.singular_values_.astype(float) / math.sqrt(self.n_samples_ - 1)
        return np.where(deviations > 0, deviations, 1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags


def _validated(estimator: Any, X: Any, **options: Any) -> tuple[Samples, type]:
    """The samples, and the type of the results: float32 for float32, and otherwise float64."""
    dtypes = "numeric" if hasattr(X, "tocoo") else [np.float64, np.float32]
    table = validate_data(estimator, X, accept_sparse=_SPARSE_FORMATS, dtype=dtypes, **options)
    return Samples(table), np.float32 if table.dtype == np.float32 else np.float64


def _scores(estimator: Any, X: Any) -> Floats:
    check_is_fitted(estimator)
    scores: Floats = check_array(X, dtype=[np.float64, np.float32])
    if scores.shape[1] != (count := len(estimator.components_)):
        raise FxValueError(f"X has {scores.shape[1]} columns, and there are {count} components")
    return scores


def _describe(
    estimator: Any, axes: Axes, spreads: list[Fraction], samples: Samples, divisor: int
) -> None:
    """Set the attributes that have a number for each component, each rounded from a fraction."""

    def floats(values: Iterable[Fraction]) -> Floats:
        return np.array([*map(_nearest, values)], estimator.components_.dtype)

    total = samples.moments.total_spread()
    estimator.singular_values_ = floats(axes.values)
    estimator.explained_variance_ = floats(spread / divisor for spread in spreads)
    estimator.explained_variance_ratio_ = floats(total and spread / total for spread in spreads)


def _nearest(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        raise FxValueError("a variance is beyond the range of float64; scale X down") from None
