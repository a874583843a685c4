"""The labels or ids of a matrix's rows and columns, and the numbering of ids."""

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.types import Ints

_INTEGER = re.compile(r"[-+]?[0-9]+")
# Counting ids off in a table beats sorting them, while the table is no longer than a few lists.
_TABLE_PER_ID = 4


class Labels(NamedTuple):
    """What a file calls each row and each column of its matrix, or None where it does not say.

    An array holds int64 if its ids are all whole numbers below 2^53 in size, and `str` otherwise.
    """

    rows: NDArray[Any] | None = None
    columns: NDArray[Any] | None = None


def numbered(ids: Ints) -> tuple[Ints, Ints]:
    """The distinct ids in ascending order, and the place of each of `ids` among them."""
    if ids.min() < 0 or ids.max() > _TABLE_PER_ID * ids.size:
        distinct, places = np.unique(ids, return_inverse=True)
        return distinct, places.reshape(ids.shape)
    present = np.zeros(ids.max() + 1, bool)
    present[ids] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[ids]


def numbered_words(indices: Ints, words: list[str], loose: bool) -> tuple[NDArray[Any], Ints]:
    """`numbered` for the ids `words[indices]`, which go by code point unless all are integers.

    With `loose`, ids that look alike are one, under the spelling that sorts first.
    """
    used, places = numbered(indices)
    names = [words[index] for index in used.tolist()]
    keys = list(map(_folded, names)) if loose else names
    # Each sort is stable, so it breaks ties as the sorts before it did.
    order = sorted(range(len(names)), key=names.__getitem__)
    if loose:
        order.sort(key=keys.__getitem__)
    if all(map(_INTEGER.fullmatch, keys)):
        order.sort(key=lambda at: Decimal(keys[at]))  # `int` refuses very long numerals
    ranks = np.array(order)
    ranked = np.array(keys, object)[ranks]
    is_first = np.append(True, ranked[1:] != ranked[:-1])
    numbers = np.empty(len(names), np.int64)
    numbers[ranks] = np.cumsum(is_first) - 1
    return np.array(names, object)[ranks[is_first]], numbers[places]


def look_alikes(names: list[str]) -> tuple[int, int] | None:
    """The places of the first two names that a person might have typed for one thing."""
    seen: dict[str, int] = {}
    for place, name in enumerate(names):
        if (earlier := seen.setdefault(_folded(name), place)) != place:
            return earlier, place
    return None


def _folded(name: str) -> str:
    """A name without its letter case, the width of its letters, or a full stop at its end."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
