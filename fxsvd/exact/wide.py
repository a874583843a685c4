"""Arrays of integers too wide for an int64: the exact results of products."""

from dataclasses import dataclass

import numpy as np

from fxsvd.exact.scalar import bit_length
from fxsvd.exact.types import BigInts, Cells, Ints

WORD_BITS = 52
WORD_MASK = (1 << WORD_BITS) - 1


def words_for(width: int) -> int:
    """The words that hold any integer of magnitude up to 2^width. The top word has 62 bits."""
    return 1 + max(0, -(-(width - 62) // WORD_BITS))


def carry(words: Ints) -> None:
    """Bring each lower word back into [0, 2^52), in place."""
    for w in range(len(words) - 1):
        words[w + 1] += words[w] >> WORD_BITS
        words[w] &= WORD_MASK


def vector_width(words: Cells, j: int) -> tuple[int, int]:
    """The bits of row j's widest entry, less its sign, and a flag that is 0 if all are zero."""
    top, width, nonzero = words[len(words) - 1, j], 0, 0
    for w in range(len(words)):
        word, mask = words[w, j], 0
        for i in range(len(word)):
            mask |= word[i] ^ (top[i] >> 63)
            nonzero |= word[i]
        mask &= WORD_MASK if w < len(words) - 1 else -1
        width = WORD_BITS * w + bit_length(mask) if mask else width
    return width, nonzero


@dataclass(frozen=True, slots=True)
class Wide:
    """The integers Σ words[w]·2^(52·w). The top word is signed and the others lie in [0, 2^52)."""

    words: Ints

    @classmethod
    def from_ints(cls, values: BigInts) -> "Wide":
        count = words_for(int(np.abs(values).max(initial=0)).bit_length())
        lower = [(values >> (WORD_BITS * w)) & WORD_MASK for w in range(count - 1)]
        return cls(np.array([*lower, values >> (WORD_BITS * (count - 1))], dtype=np.int64))

    def to_ints(self) -> BigInts:
        total: BigInts = self.words[-1].astype(object)
        for word in self.words[-2::-1]:
            total = (total << WORD_BITS) + word.astype(object)
        return total

    @property
    def T(self) -> "Wide":
        return Wide(np.ascontiguousarray(self.words.swapaxes(1, 2)))

    def __add__(self, other: "Wide") -> "Wide":
        return self._plus(other, 1)

    def __sub__(self, other: "Wide") -> "Wide":
        return self._plus(other, -1)

    def _plus(self, other: "Wide", sign: int) -> "Wide":
        # One word more than either has, so that no top word can overflow.
        count = max(len(self.words), len(other.words)) + 1
        total = np.zeros((count, *self.words.shape[1:]), dtype=np.int64)
        for words, factor in ((self.words, 1), (other.words, sign)):
            top = len(words) - 1
            total[:top] += factor * words[:top]
            total[top] += factor * (words[top] & WORD_MASK)
            total[top + 1] += factor * (words[top] >> WORD_BITS)
        carry(total)
        if np.abs(total[-1]).max(initial=0) >= 1 << (62 - WORD_BITS):
            return Wide(total)
        total[-2] += total[-1] << WORD_BITS
        return Wide(total[:-1])
