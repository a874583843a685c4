"""The integer rule by which values of any type are kept.

The values share the least exponent at which none rounds to more than 2^PANEL_BITS. Each is rounded
to nearest, with ties away from zero. Floats are taken apart as bits, so neither the rounding mode
nor flush-to-zero can change a result.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import PANEL_BITS
from fxsvd.exact.scalar import bit_length
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.gather import map_entries
from fxsvd.numbers.reals import binary_exponent, exact_ratio
from fxsvd.numbers.units import nearest

# Rough nanoseconds to look at one value, and to round one.
PEAK_COST, KEEP_COST = 0.15, 0.5


class Format(NamedTuple):
    """The fields of an IEEE 754 float. Plain integers have no bits of either."""

    fraction_bits: int
    exponent_bits: int

    @property
    def least_exponent(self) -> int:
        """The exponent of the last place of a subnormal."""
        return 2 - (1 << self.exponent_bits - 1) - self.fraction_bits if self.exponent_bits else 0


FLOAT64, FLOAT32, INTEGER = Format(52, 11), Format(23, 8), Format(0, 0)


class Words(NamedTuple):
    """Values as machine words that `keep_run` can read. Each stands for value·2^exponent."""

    array: NDArray[np.signedinteger[Any]]
    format: Format
    exponent: int
    is_kept: bool = False
    """Whether the values have been rounded by the rule already, so that their exponent stands."""

    def peak(self) -> int:
        """The word of the largest magnitude. An infinity or a NaN raises `NotFiniteError`."""
        flat = self.array.reshape(-1)
        peak = max(
            map_ranges(
                lambda a, b: peak_of(flat[a:b], *self.format), len(flat), PEAK_COST * len(flat)
            )
        )
        if not is_finite(peak, *self.format):
            raise NotFiniteError
        return peak

    def kept_exponent(self, peak: int | None = None) -> int:
        """The exponent for these words, or for more like them with this peak. For zeros it is 0."""
        peak = self.peak() if peak is None else peak
        if self.is_kept and peak:
            return self.exponent
        return places_to_keep(peak, *self.format) - self.places_to(0) if peak else 0

    def rounded(self, exponent: int, dtype: type) -> NDArray[Any]:
        """The values / 2^exponent, each rounded to an integer of this type."""
        out: NDArray[Any] = np.empty(self.array.shape, dtype)
        source, target, down = self.array.reshape(-1), out.reshape(-1), self.places_to(exponent)

        def task(start: int, stop: int) -> None:
            keep(source[start:stop], *self.format, down, target[start:stop])

        map_ranges(task, out.size, KEEP_COST * out.size)
        return out

    def places_to(self, exponent: int) -> int:
        """The `down` that `keep_run` takes to round these to multiples of 2^exponent."""
        return exponent - self.exponent - self.format.least_exponent


class NotFiniteError(ArithmeticError):
    """Some value is infinite or NaN. Whoever knows its position raises the caller's error."""


def times_power(value: int | Fraction, exponent: int) -> Fraction:
    """value·2^exponent."""
    return Fraction(value * (1 << exponent)) if exponent >= 0 else Fraction(value, 1 << -exponent)


def rounded_at(value: Fraction, exponent: int) -> int:
    """value / 2^exponent, to nearest with ties away from zero."""
    return nearest(value.numerator << max(-exponent, 0), value.denominator << max(exponent, 0))


def exponent_for(largest: Fraction) -> int:
    """The least exponent at which `largest` rounds to no more than 2^PANEL_BITS. For zero, 0."""
    if (bits := binary_exponent(largest)) is None:
        return 0
    exponent = bits - PANEL_BITS
    return exponent - (rounded_at(largest, exponent - 1) <= 1 << PANEL_BITS)


def kept_scalar(value: Fraction) -> tuple[int, int]:
    """(mantissa, exponent) of one number that is kept by itself."""
    exponent = exponent_for(abs(value))
    return rounded_at(value, exponent), exponent


def needs_fractions(values: NDArray[Any]) -> bool:
    """Whether no machine word holds every value's magnitude."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return max(int(values.max(initial=0)), -int(values.min(initial=0))) >= 1 << 63
    return values.dtype.kind == "O" or values.itemsize > 8


def as_words(values: NDArray[Any], exponent: int = 0) -> Words:
    """values·2^exponent, with no value changed, or else already rounded as the rule requires."""
    if needs_fractions(values):
        exact = as_fractions(values)
        own = exponent_for(max(map(abs, exact), default=Fraction(0)))
        rounded = np.array([rounded_at(value, own) for value in exact], np.int64)
        return Words(rounded.reshape(values.shape), INTEGER, own + exponent, is_kept=True)
    if values.dtype.kind != "f":
        return Words(_for_kernel(np.asarray(values, np.int64)), INTEGER, exponent)
    if values.itemsize == 8:
        return Words(_for_kernel(np.asarray(values, np.float64)).view(np.int64), FLOAT64, exponent)
    # Every float16 is a normal float32, so widening one is exact in any mode.
    return Words(_for_kernel(np.asarray(values, np.float32)).view(np.int32), FLOAT32, exponent)


def group_words(values: NDArray[Any], groups: Ints, exponent: int = 0) -> Words:
    """`as_words` of the exact sums of the runs of values that start at `groups`."""
    if needs_fractions(values):
        exact = np.fromiter(as_fractions(values), object)
        return as_words(np.add.reduceat(exact, groups), exponent)
    words, sizes = as_words(values, exponent), np.diff(groups, append=len(values))
    words.peak()  # It refuses what is not finite.
    alone = words._replace(array=words.array[groups[sizes == 1]])
    # Values that share a place are added as Python integers, in the format's lowest place.
    members, counts = words.array[np.repeat(sizes > 1, sizes)], sizes[sizes > 1]
    integers, places = np.empty((2, len(members)), np.int64)
    _take_apart(members, *words.format, integers, places)
    lowest = int(places.min())
    terms = integers.astype(object) << (places - lowest).astype(object)
    sums = np.add.reduceat(terms, np.cumsum(counts) - counts)
    base, peak = lowest - words.places_to(0), alone.peak()
    size, place = _parts(peak, *words.format)
    largest = times_power(size, place - words.places_to(0)), times_power(np.abs(sums).max(), base)
    unit = exponent_for(max(largest))
    out, singles = np.empty(len(groups), np.int64), np.empty(len(alone.array), np.int64)
    keep(alone.array, *alone.format, alone.places_to(unit), singles)
    halves = np.abs(sums) << max(base + 1 - unit, 0) >> max(unit - base - 1, 0)
    out[sizes == 1], out[sizes > 1] = singles, (halves + 1 >> 1) * np.where(sums < 0, -1, 1)
    return Words(out, INTEGER, unit, is_kept=True)


def as_fractions(values: NDArray[Any]) -> list[Fraction]:
    return map_entries(lambda value: Fraction(*exact_ratio(value)), values)


def _for_kernel(array: NDArray[Any]) -> NDArray[Any]:
    return for_kernel(array) if array.flags.aligned else array.copy()


def _parts(word: int, fraction_bits: int, exponent_bits: int) -> tuple[int, int]:
    """A word's magnitude, as an integer times 2^place times the format's lowest place."""
    if exponent_bits == 0:
        return abs(word), 0
    field = word >> fraction_bits & (1 << exponent_bits) - 1
    fraction = word & (1 << fraction_bits) - 1
    return fraction | min(field, 1) << fraction_bits, max(field - 1, 0)


def is_finite(peak: int, fraction_bits: int, exponent_bits: int) -> bool:
    return exponent_bits == 0 or peak >> fraction_bits < (1 << exponent_bits) - 1


def places_to_keep(peak: int, fraction_bits: int, exponent_bits: int) -> int:
    """`exponent_for` a peak, counted from the format's lowest place."""
    size, place = _parts(peak, fraction_bits, exponent_bits)
    bits = bit_length(size)
    # A power of two, or what rounds to one, fits with one place more.
    is_power = (size ^ 1 << max(bits - 1, 0)) >> max(bits - PANEL_BITS - 2, 0) == 0
    return bits + place - PANEL_BITS - (1 if is_power else 0)


def fits(peak: int, fraction_bits: int, exponent_bits: int, down: int) -> bool:
    """Whether a peak is finite, and at most 2^PANEL_BITS once it is rounded by `down` places."""
    needed = places_to_keep(peak, fraction_bits, exponent_bits) if peak else down
    return is_finite(peak, fraction_bits, exponent_bits) and needed <= down


@kernel
def _take_apart(
    words: Cells, fraction_bits: int, exponent_bits: int, integers: Cells, places: Cells
) -> None:
    for i in range(len(words)):
        size, places[i] = _parts(int(words[i]), fraction_bits, exponent_bits)
        integers[i] = -size if words[i] < 0 else size


def run_peak(words: Cells, fraction_bits: int, exponent_bits: int) -> int:
    """The word of the largest magnitude, without its sign. Floats are ordered as their bits are."""
    peak, unsigned = 0, (1 << fraction_bits + exponent_bits) - 1
    for i in range(len(words)):
        peak = max(peak, words[i] & unsigned if exponent_bits else abs(words[i]))
    return peak


def kept_size(word: int, fraction_bits: int, exponent_bits: int, down: int) -> int:
    """A word's magnitude rounded by `down` places, which must leave at most 2^PANEL_BITS."""
    size, place = _parts(word, fraction_bits, exponent_bits)
    # The size is first made long enough that no word of the format has to move up any further.
    up = max(PANEL_BITS + 1 - fraction_bits if exponent_bits else 0, 1 - down)
    # One place more than is wanted. The shifts are cut only where they meet or leave a zero.
    halves = size << min(up, 63) >> min(up + down - 1 - place, 63)
    return (halves >> 1) + (halves & 1)


def keep_run(words: Cells, fraction_bits: int, exponent_bits: int, down: int, out: Cells) -> None:
    """Round each word's value by `down` places, into the start of `out`."""
    for i in range(len(words)):
        size = kept_size(int(words[i]), fraction_bits, exponent_bits, down)
        out[i] = -size if words[i] < 0 else size


peak_of, keep = kernel(run_peak), kernel(keep_run)
