"""The distinct words among a file's cells, numbered in the order in which they first occur."""

import secrets

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.types import Cells, Ints
from fxsvd.files.marks import CELL_END

# Up to this many characters, a dict does the work and numba is not loaded.
FEW_CHARACTERS = 1 << 20
_END = ord(CELL_END)
_PRIME = (1 << 31) - 1
_FIRST_SLOTS, _GROWTH = 1 << 12, 8


def numbered_cells(cells: str) -> tuple[Ints, list[str]]:
    """For a text with CELL_END after each cell: each cell's number, and the word of each number."""
    if len(cells) <= FEW_CHARACTERS:
        index_of: dict[str, int] = {}
        found = [index_of.setdefault(word, len(index_of)) for word in cells.split(CELL_END)[:-1]]
        return np.array(found, np.int64), list(index_of)
    # A dict of a million words misses the cache several times a cell, and needs an object for each.
    text = np.frombuffer(cells.encode(errors="surrogatepass"), np.uint8)
    numbers, kept = np.empty(cells.count(CELL_END), np.int64), np.empty_like(text)
    # No result depends on the hash. Its base is random so that no file can be made to collide.
    base, slots = secrets.randbelow(_PRIME), _FIRST_SLOTS
    while (used := _number(text, base, np.zeros((slots, 2), np.int64), numbers, kept)) < 0:
        slots *= _GROWTH
    return numbers, kept[:used].tobytes().decode(errors="surrogatepass").split(CELL_END)[:-1]


@kernel
def _number(text: Cells, base: int, table: Cells, numbers: Cells, kept: Cells) -> int:
    """Copy each new word to `kept`, and give the bytes used, or −1 if `table` gets half full.

    A slot of the table holds a word's number plus 1, and where the word is in `kept`.
    """
    start = used = distinct = 0
    for cell in range(len(numbers)):
        stop, code = start, 0
        while text[stop] != _END:
            code = _folded((code + text[stop]) * base)
            stop += 1
        slot = code & len(table) - 1
        while table[slot, 0] and not _same(text, start, kept, table[slot, 1]):
            slot = slot + 1 & len(table) - 1
        if table[slot, 0] == 0:
            distinct += 1
            if 2 * distinct > len(table):
                return -1
            table[slot, 0], table[slot, 1] = distinct, used
            for at in range(start, stop + 1):
                kept[used] = text[at]
                used += 1
        numbers[cell], start = table[slot, 0] - 1, stop + 1
    return used


def _folded(value: int) -> int:
    """A number up to 2^31 + 2 that is congruent mod _PRIME to a value below 2^63."""
    value = (value & _PRIME) + (value >> 31)
    return (value & _PRIME) + (value >> 31)


def _same(a: Cells, i: int, b: Cells, j: int) -> bool:
    """Whether the words that begin at a[i] and b[j] are equal."""
    while a[i] == b[j] and a[i] != _END:
        i, j = i + 1, j + 1
    return bool(a[i] == b[j])
