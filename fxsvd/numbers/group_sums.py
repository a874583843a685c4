"""Sums of groups of a caller's values, each exact and rounded once: sparse duplicates."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError
from fxsvd.exact.types import Ints
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.loss import check_loss, finely_scaled, fitting_scale, safe_peak
from fxsvd.numbers.messages import located, overflow, range_error, shown
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.numbers.reals import exact_ratio, rounded
from fxsvd.numbers.reductions import joined, summed_halves

Locator = Callable[[int], Sequence[int]]


def scaled_sums(
    values: object,
    group_starts: Ints,
    *,
    refuse_loss: bool = False,
    index_of: Locator = lambda group: (group,),
) -> Ints:
    """The scaled integer nearest the exact sum of each group of consecutive `values`.

    `values` is one-dimensional, and `group_starts` rises strictly from 0. Only a sum must fit the
    range, not its terms. Errors place a group by `index_of`; `refuse_loss` is as in `scaled_from`.
    """
    if len(group_starts) == 0:
        return np.zeros(0, np.int64)
    if isinstance(values, OnGrid):
        return _sums_on_grid(values.scaled, group_starts, index_of)
    groups = _Groups(gathered(values), group_starts, index_of)
    sums, open_groups = _quick_sums(groups)
    for group in open_groups:
        sums[group] = groups.rounded_sum(group)
    if refuse_loss and groups.values.dtype.kind in "fO":
        _check_loss(groups, sums)
    return sums


class _Groups:
    def __init__(self, values: NDArray[Any], starts: Ints, index_of: Locator) -> None:
        self.values, self.starts, self.index_of = values, starts, index_of
        self.sizes = np.diff(starts, append=len(values))

    def exact_sum(self, group: int) -> Any:
        members = self.values[self.starts[group] :][: self.sizes[group]].tolist()
        if len(members) == 1:
            return members[0]
        try:
            return sum(Fraction(*exact_ratio(member)) for member in members)
        except FxError as error:
            raise located(error, self.index_of(group)) from None

    def rounded_sum(self, group: int) -> int:
        total = self.exact_sum(group)
        scaled = self._rounded(total, group)
        if abs(scaled) > LIMIT:
            raise located(overflow(shown(total), self.fitting_scale()), self.index_of(group))
        return scaled

    def fitting_scale(self) -> int:
        """A scale that fits the sums, judged by the terms."""
        if self.values.dtype.kind == "f" and not (finite := np.isfinite(self.values)).all():
            group = int(np.searchsorted(self.starts, finite.argmin(), "right")) - 1
            self._rounded(self.exact_sum(group), group)
        # Summing groups of g multiplies the norm by at most √g.
        return fitting_scale(self.values) - ((int(self.sizes.max()) - 1).bit_length() + 1) // 2

    def _rounded(self, total: object, group: int) -> int:
        try:
            return rounded(total)
        except FxError as error:
            raise located(error, self.index_of(group)) from None


def _sums_on_grid(scaled: Ints, starts: Ints, index_of: Locator) -> Ints:
    sums, unfit = joined(*summed_halves(scaled, partial(np.add.reduceat, indices=starts)))
    if unfit.any():
        raise located(range_error("the sum", "scale the input down"), index_of(int(unfit.argmax())))
    return sums


def _quick_sums(groups: _Groups) -> tuple[Ints, Sequence[int]]:
    """The sums that machine arithmetic can decide, and the groups that it leaves open."""
    if groups.values.dtype.kind == "O":
        return np.zeros(len(groups.starts), np.int64), range(len(groups.starts))
    # An integer that a float64 would round is far too large to be decided here anyway.
    floats = groups.values.astype(np.promote_types(groups.values.dtype, np.float64), copy=False)
    firsts = floats[groups.starts]
    undecided = ~(np.abs(firsts) < 2**31 - 1)
    firsts[undecided] = 0
    sums = scaled_from(firsts)
    several = groups.sizes > 1
    if several.any():
        members = floats[np.repeat(several, groups.sizes)]
        sums[several], undecided[several] = _float_sums(members, groups.sizes[several])
    return sums, np.flatnonzero(undecided).tolist()


def _float_sums(floats: NDArray[Any], sizes: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Sums from three 32-bit digits a term, and where those do not decide. Spoils `floats`."""
    add_up = partial(np.add.reduceat, indices=np.cumsum(sizes) - sizes)
    wild = ~(np.abs(floats) < 2**31)
    floats[wild] = 0
    digits = []
    for _ in range(3):
        # Each step is exact: truncation, a float less its whole part, and a power of two.
        digit = floats.astype(np.int64)
        floats -= digit
        floats *= ONE
        digits.append(add_up(digit))
    wholes, units, below = digits
    units += below >> FRACTION_BITS
    below &= ONE - 1
    negative = wholes + (units >> FRACTION_BITS) < 0
    sums, unfit = joined(wholes, units + (below - negative >= ONE // 2))
    # Each term with more digits moves `below` by less than 1, which matters only near a tie.
    near_tie = np.abs(below - ONE // 2) < add_up(floats != 0)
    return sums, unfit | near_tie | (add_up(wild) > 0)


def _check_loss(groups: _Groups, sums: Ints) -> None:
    if max(sums.max(), -sums.min()) >= safe_peak(len(sums)):
        return
    several = groups.sizes > 1
    alone = groups.values[groups.starts[~several]]
    totals = np.fromiter(map(groups.exact_sum, np.flatnonzero(several).tolist()), np.object_)
    fine = np.empty_like(sums)
    fine[~several], fine[several] = finely_scaled(alone), finely_scaled(totals)
    check_loss(sums, fine, groups.fitting_scale)
