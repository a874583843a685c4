"""The panel primitives on Python integers, as specs/panels.md words them.

Panels arrive as floats that hold integers. They are turned into Python's integers at once, and the
results back only after a check that they are small enough for a float to hold.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fxsvd.exact.panel_interface import (
    DIGIT_BITS,
    FINE_BITS,
    PANEL_BITS,
    Floats,
    Result,
    Scaling,
    SparseEntries,
    Squares,
)
from fxsvd.exact.types import BigInts, Ints


def as_integers(floats: Floats) -> BigInts:
    return floats.astype(np.int64).astype(object)


def as_floats(integers: BigInts) -> Floats:
    assert np.abs(integers).max(initial=0) <= 1 << PANEL_BITS
    return np.array(integers, np.float64, order="C")


def _to_even(values: Any, shift: int) -> Any:
    """values / 2^shift, to nearest with ties to even."""
    if shift <= 0:
        return values << -shift
    return (values + ((1 << shift - 1) - 1) + (values >> shift & 1)) >> shift


def rounded_terms(entries: Any, x: Any, scaling: Scaling) -> Any:
    """entries·(x + 2^-(lift + 1)) / 2^shift, each to nearest. None is a tie."""
    places = scaling.lift + 1
    halves = entries * ((x << places) + 1) >> scaling.shift + places - 1
    return (halves + 1) >> 1


def _fine_terms(entries: Any, x: BigInts, shift: int) -> Any:
    return _to_even(entries * x, shift - FINE_BITS)


def _in_two_words(sums: BigInts) -> Ints:
    return np.array([sums >> FINE_BITS, sums & (1 << FINE_BITS) - 1], np.int64)


def _by_rows(entries: BigInts, x: BigInts, terms: Any, *scaling: Any) -> BigInts:
    """Σ terms(entries[i, t], x[t]) over t, for each row i. Zeros add nothing, and are skipped."""
    sums = np.zeros((len(entries), x.shape[1]), object)
    for total, row in zip(sums, entries, strict=True):
        (nonzero,) = row.nonzero()
        total += terms(row[nonzero, None], x[nonzero], *scaling).sum(axis=0)
    return sums


def _by_runs(matrix: SparseEntries, x: Floats, terms: Any, scaling: Any) -> BigInts:
    each = terms(as_integers(matrix.values)[:, None], as_integers(x)[matrix.columns], scaling)
    running = np.cumsum(np.insert(each, 0, 0, axis=0), axis=0)
    sums: BigInts = running[matrix.starts[1:]] - running[matrix.starts[:-1]]
    return sums


def dense(entries: Floats, transposed: bool, x: Floats, scaling: Scaling) -> Floats:
    rows = as_integers(entries.T if transposed else entries)
    return as_floats(_by_rows(rows, as_integers(x), rounded_terms, scaling))


def dense_fine(entries: Floats, transposed: bool, x: Floats, shift: int) -> Ints:
    rows = as_integers(entries.T if transposed else entries)
    return _in_two_words(_by_rows(rows, as_integers(x), _fine_terms, shift))


def dense_gram(entries: Floats, x: Floats, first: Scaling, second: Scaling) -> Floats:
    return dense(entries, True, dense(entries, False, x, first), second)


def lower_gram(entries: Floats, shift: int) -> Floats:
    return np.tril(dense(entries, True, entries, Scaling(shift, 0)))


def sparse(matrix: SparseEntries, x: Floats, scaling: Scaling) -> tuple[Floats, Squares]:
    image = as_floats(_by_runs(matrix, x, rounded_terms, scaling))
    return image, squares(image)


def sparse_fine(matrix: SparseEntries, x: Floats, shift: int) -> Ints:
    return _in_two_words(_by_runs(matrix, x, _fine_terms, shift))


def side_by_side(panels: Floats) -> BigInts:
    return as_integers(np.hstack(list(panels)))


def inner(basis: Floats, panels: Floats, places: Ints) -> Ints:
    for lane, place in enumerate(places.tolist()):
        panels[0, :, lane] = as_floats(_to_even(as_integers(panels[0, :, lane]), -place))
    rows, scaling = side_by_side(basis).T, Scaling(PANEL_BITS, 0)
    sums = [as_floats(_by_rows(rows, as_integers(x), rounded_terms, scaling)) for x in panels]
    return np.array(sums, np.int64)


def combine(basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats) -> Squares:
    rows = side_by_side(basis)
    for q, weights in enumerate(coefficients.astype(object)):
        sums = rounded_terms(rows[:, :, None], weights, Scaling(PANEL_BITS, 0)).sum(axis=1)
        sums += as_integers(onto[q]) if len(onto) else 0
        out[q] = as_floats(sums << places.astype(object) if len(places) else sums)
    return np.array([squares(panel) for panel in out])


def weighted_sum(terms: Sequence[tuple[Floats, int, int]]) -> tuple[Floats, Squares]:
    parts = [_to_even(as_integers(x) * mantissa, -exponent) for x, mantissa, exponent in terms]
    total = as_floats(sum(parts[1:], parts[0]))
    return total, squares(total)


def as_one_call(function: Callable[..., Result], cost: float) -> Callable[..., Result]:
    return function


def squares(x: Floats) -> Squares:
    return in_digits((as_integers(x) ** 2).sum(axis=0))


def in_digits(totals: BigInts) -> Squares:
    mask = (1 << DIGIT_BITS) - 1
    return np.array(
        [totals & mask, totals >> DIGIT_BITS & mask, totals >> 2 * DIGIT_BITS], np.int64
    )
