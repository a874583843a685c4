"""Arrays as text, laid out by numpy, each entry with the fewest places that identify it."""

import itertools
from typing import Any

import numpy as np

from fxsvd.exact.types import Ints
from fxsvd.numbers.field import ONE
from fxsvd.numbers.units import nearest


def shortest_text(scaled: int) -> str:
    """The decimal with the fewest places, at most 10, that rounds back to `scaled`."""
    for places in itertools.count():
        digits = nearest(abs(scaled) * 10**places, ONE)
        if nearest(digits * ONE, 10**places) == abs(scaled):
            break
    whole, part = divmod(digits, 10**places)
    return f"{'-' * (scaled < 0)}{whole}" + (f".{part:0{places}}" if places else "")


def array_repr(scaled: Ints) -> str:
    shape_shows = 0 < scaled.size <= np.get_printoptions()["threshold"]
    shape = "" if shape_shows else f", shape={scaled.shape}"
    return f"FxArray({array_text(scaled, ', ', 'FxArray(')}{shape})"


def array_text(scaled: Ints, separator: str, prefix: str) -> str:
    width = 0

    def entry(value: Any) -> str:
        nonlocal width
        text = shortest_text(int(value))
        width = max(width, len(text))
        return text.rjust(width)

    # The first pass finds the width of the entries that numpy chooses to show.
    for _ in range(2):
        text = np.array2string(scaled, separator=separator, prefix=prefix, formatter={"int": entry})
    return text
