"""Splitting integers into short signed limbs, and joining sums of their products into words."""

import numpy as np

from fxsvd.exact.types import Ints
from fxsvd.exact.wide import WORD_BITS

LIMB_BITS = 13
LIMB_MASK = (1 << LIMB_BITS) - 1
LIMBS_PER_WORD = WORD_BITS // LIMB_BITS


def limbs_for(width: int, limb_bits: int = LIMB_BITS) -> int:
    """The limbs that hold any integer of magnitude up to 2^width."""
    return width // limb_bits + 1


def limb(value: int, position: int, spare: int) -> np.int32:
    """The limb of `value` that starts at bit `position` and has 32 − `spare` bits.

    Each limb is read as signed, and the next one adds back the bit that was taken for a sign (Booth
    recoding). So no carry runs between limbs, a b-bit limb has magnitude at most 2^(b−1), and the
    limbs from any `position` upward sum to value / 2^position, rounded with ties upward. The top
    limb is read whole, with `spare` = 0.
    """
    body = np.int32(np.int32(value >> position) << np.int32(spare & 31)) >> np.int32(spare & 31)
    return np.int32(body + ((np.uint64(value << 1) >> np.uint64(position)) & np.uint64(1)))


def join_limbs(sums: Ints, dropped: int, words: int) -> None:
    """Turn Σ sums[s]·2^(13·s), less its `dropped` lowest limbs, into words at sums[dropped + 4·w].

    `sums` has a row for each limb position up to the top word's, and the top word fits an int64.
    """
    positions, size = sums.shape
    top = dropped + LIMBS_PER_WORD * (words - 1)
    for s in range(top):
        for i in range(size):
            sums[s + 1, i] += sums[s, i] >> LIMB_BITS
            sums[s, i] &= LIMB_MASK
    for s in range(positions - 1, dropped, -1):
        if s > top or (s - dropped) % LIMBS_PER_WORD:
            for i in range(size):
                sums[s - 1, i] += sums[s, i] << LIMB_BITS
