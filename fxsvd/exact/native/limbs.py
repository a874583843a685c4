"""Splitting integers into short signed limbs, and joining sums of their products into words."""

import numpy as np

from fxsvd.exact.native.lines import line_of, load, store
from fxsvd.exact.wide import WORD_BITS

LIMB_BITS = 13
LIMB_MASK = (1 << LIMB_BITS) - 1
LIMBS_PER_WORD = WORD_BITS // LIMB_BITS

Cut = tuple[int, int, int, int]


def limbs_for(width: int, limb_bits: int = LIMB_BITS) -> int:
    """The limbs that hold any integer of magnitude up to 2^width."""
    return width // limb_bits + 1


def cut_for(index: int, count: int, shift: int, bits: int) -> Cut:
    """How `limb` takes limb `index` of `count` from value / 2^shift, rounded with ties upward.

    Half a limb is added at each lower place and taken off again once the limb is cut out. So no
    carry runs between limbs, and each has magnitude at most 2^(bits − 1).
    """
    bias = 1 << shift >> 1
    for lower in range(1, count):
        bias += 1 << (shift + bits * lower - 1)
    top = index == count - 1
    return bias, shift + bits * index, -1 if top else (1 << bits) - 1, 0 if top else 1 << (bits - 1)


def limb(value: int, cut: Cut) -> np.int32:
    bias, position, mask, half = cut
    if position > 32 and mask < 0:
        # Only here does the limb reach the sign bit, where the plain sum could have wrapped.
        return np.int32(((value >> 1) + (bias >> 1) + (value & bias & 1)) >> (position - 1))
    field = np.int32(np.uint64(value + bias) >> np.uint64(position))
    return np.int32((field & np.int32(mask)) - np.int32(half))


def positions_for(reached: int, dropped: int, words: int) -> int:
    """The lines that `join_line` needs, for sums at positions up to `reached`."""
    return max(reached, dropped + LIMBS_PER_WORD * (words - 1)) + 1


def join_line(
    sums: int, step: int, positions: int, dropped: int, words: int, out: int, out_step: int
) -> None:
    """Store the words of ⌊Σ sums[s]·2^(13·s) / 2^(13·dropped)⌋, and clear the sums.

    `sums` and `out` are addresses of lines that lie `step` and `out_step` bytes apart. The top word
    must fit an int64.
    """
    word = line_of(0)
    for s in range(dropped):
        word = (word + load(sums + s * step)) >> LIMB_BITS
    for index in range(words - 1):
        carried, word = word, line_of(0)
        for place in range(LIMBS_PER_WORD):
            carried += load(sums + (dropped + LIMBS_PER_WORD * index + place) * step)
            word |= (carried & LIMB_MASK) << (LIMB_BITS * place)
            carried >>= LIMB_BITS
        store(out + index * out_step, word)
        word = carried
    top = line_of(0)
    for s in range(positions - 1, dropped + LIMBS_PER_WORD * (words - 1) - 1, -1):
        top = (top << LIMB_BITS) + load(sums + s * step)
    store(out + (words - 1) * out_step, top + word)
    for s in range(positions):
        store(sums + s * step, line_of(0))
