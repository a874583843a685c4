"""Exact dense products from limbs that float64 holds, in any library with the array API.

With limbs of magnitude at most 2^a and 2^b, and sums of at most 2^d terms, every product and every
partial sum is an integer of magnitude at most 2^(a+b+d). The limbs are cut so that a + b + d ≤ 53.
Each step is then exact in float64, in any order, with or without fused multiply-adds.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from fxsvd.exact.factor import Factor
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import WORD_BITS, Wide, carry, words_for

FLOAT_BITS = 53

Limbs = dict[int, Any]
"""float64 arrays on a device, each under the place of its lowest bit."""


class Device(NamedTuple):
    name: str
    xp: Any
    """The array API namespace."""
    to_host: Callable[[Any], Any]
    selected: Callable[[], AbstractContextManager[Any]]
    """Inside this, the namespace works on the device."""


class DeviceMultiplier:
    """Maps a row x to x·factor. The factor's limbs go to the device once, and stay there."""

    gain = 0

    def __init__(self, device: Device, factor: Factor) -> None:
        self._device, self._width, depth = device, factor.width, factor.shape[0]
        # The factor is the larger operand, so it gets the wider limbs and fewer of them.
        limb_bits = _even_cut(factor.width, 2 * _room(depth) // 3)
        self._vector_bits = _room(depth) - limb_bits
        with device.selected():
            self._limbs = _split(device.xp, factor, limb_bits)

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        assert dropped == 0
        with self._device.selected():
            limbs = _split(self._device.xp, Factor.of(vectors, width), self._vector_bits)
            return _multiplied(self._device, limbs, self._limbs, width + self._width)


def device_gram(device: Device, factor: Factor) -> Wide:
    """factorᵀ·factor, with zeros above the diagonal."""
    with device.selected():
        limbs = _split(device.xp, factor, _room(factor.shape[0]) // 2)
        transposes = {place: limb.T for place, limb in limbs.items()}
        return Wide(np.tril(_multiplied(device, transposes, limbs, 2 * factor.width).words))


def _room(depth: int) -> int:
    """The bits that two limbs may have between them, in sums of `depth` terms."""
    return FLOAT_BITS - max(depth - 1, 0).bit_length()


def _even_cut(width: int, most: int) -> int:
    """The narrowest limbs that cover `width` in as few as limbs of `most` bits do."""
    count = max(-(-width // most), 1)
    return max(-(-width // count), 1)


def _split(xp: Any, factor: Factor, bits: int) -> Limbs:
    """Lower limbs in [0, 2^bits), and a signed top one of magnitude at most 2^bits."""
    ints = xp.asarray(factor.values)
    if factor.shift:
        ints = ((ints >> factor.shift - 1) + 1) >> 1
    *lower, top = range(0, max(factor.width, 1), bits)
    limbs = {place: xp.astype(ints >> place & (1 << bits) - 1, xp.float64) for place in lower}
    limbs[top] = xp.astype(ints >> top, xp.float64)
    return {place: limb.T if factor.transposed else limb for place, limb in limbs.items()}


def _multiplied(device: Device, left: Limbs, right: Limbs, width: int) -> Wide:
    """The product of two split matrices whose widths add up to `width`."""
    xp, (height, depth), length = device.xp, left[0].shape, right[0].shape[1]
    # An entry's limbs add up to at most twice its bound in magnitude, hence the two more bits.
    count = words_for(width + depth.bit_length() + 2)
    words: Any = [xp.zeros((height, length), dtype=xp.int64) for _ in range(count)]
    for left_place, a in left.items():
        for right_place, b in right.items():
            # There are at most 7 × 7 such terms of 2^53, so no lower word overflows.
            _add_shifted(words, xp.astype(xp.matmul(a, b), xp.int64), left_place + right_place)
    carry(words)
    return Wide(np.require(device.to_host(xp.stack(words)), np.int64, ["C", "W"]))


def _add_shifted(words: list[Any], term: Any, place: int) -> None:
    """Add term·2^place to the words, with no carry."""
    word = min(place // WORD_BITS, len(words) - 1)
    up = place - WORD_BITS * word
    if word < len(words) - 1:
        words[word + 1] += term >> WORD_BITS - up
        term = term & (1 << WORD_BITS - up) - 1
    words[word] += term * (1 << up)
