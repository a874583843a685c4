"""Matrix products: an exact sum of exact products, rounded once."""

import math
from typing import Any

import numpy as np

from fxsvd.errors import FxError, FxValueError
from fxsvd.exact.factor import for_kernel
from fxsvd.exact.products import exact_product, sparse_multiplier, width_of
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import WORD_BITS, WORD_MASK, Wide, carry
from fxsvd.numbers.elementwise import FEW_ENTRIES, worth_a_kernel
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE, out_of_range
from fxsvd.numbers.gather import map_entries
from fxsvd.numbers.messages import located, position, range_error
from fxsvd.numbers.small_products import are_small, small_products
from fxsvd.numbers.sparse_operand import is_sparse, scaled_entries, scaled_operand
from fxsvd.numbers.units import nearest

# Up to this many multiplications, Python's integers may do the work, so that numba is not loaded.
FEW_PRODUCTS = 1024
_UNFIT = LIMIT + 1
# `round_words` needs two spare bits in a word, and a word can be shifted up by ten without a carry.
_MOST_WORD_SHIFT, _CARRY_ROOM = 50, 10


def matmul(a: Any, b: Any) -> Ints:
    """`a @ b` on the grid, with numpy's rules for vectors and stacks. One may be sparse."""
    if is_sparse(b) and b.ndim == 2:
        return _times_sparse(scaled_operand(a), b)
    if is_sparse(a) and a.ndim == 2:
        right = scaled_operand(b)
        if right.ndim == 0 or right.shape[-2:][0] != a.shape[1]:
            raise _mismatch(a.shape, right.shape)
        return _times_sparse(right, a.T) if right.ndim == 1 else _times_sparse(right.mT, a.T).mT
    return _dense_matmul(scaled_operand(a), scaled_operand(b))


def _dense_matmul(a: Ints, b: Ints) -> Ints:
    left = a[None] if a.ndim == 1 else a
    right = b[:, None] if b.ndim == 1 else b
    try:
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        matched = left.shape[-1] == right.shape[-2]
    except (ValueError, IndexError):
        matched = False
    if not matched:
        raise _mismatch(a.shape, b.shape)
    shape = stack + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ())
    if a.size == 0 or b.size == 0:
        return np.zeros(shape, np.int64)
    if right.ndim == 2:
        left, stack = left.reshape(-1, left.shape[-1]), ()
    work = math.prod(shape) * left.shape[-1] * FEW_ENTRIES // FEW_PRODUCTS
    if worth_a_kernel(work) and are_small(left, right):
        product = small_products(left, right, stack)
    elif right.ndim == 2:
        product = _product(left, right)
    else:
        left, right = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (left, right))
        product = np.array([_product(left[at], right[at]) for at in np.ndindex(stack)])
    return checked(product.reshape(shape), "the product")


def _times_sparse(a: Ints, matrix: Any) -> Ints:
    """`a @ matrix`, at a cost that follows the matrix's stored entries."""
    depth, length = matrix.shape
    if a.shape[-1:] != (depth,):
        raise _mismatch(a.shape, matrix.shape)
    shape = (*a.shape[:-1], length)
    if a.size == 0 or length == 0:
        return np.zeros(shape, np.int64)
    # Each row of `a` goes through the compressed rows of the transpose.
    try:
        places, entries = scaled_entries(matrix.T)
    except FxError:
        scaled_entries(matrix)  # This names the position as the caller has it.
        raise
    starts = np.searchsorted(places, np.arange(length + 1) * depth)
    transpose = sparse_multiplier(starts, places % depth, entries, width_of(entries), 0)
    sums = transpose.product(for_kernel(a.reshape(-1, depth)), width_of(a))
    return checked(round_words(sums.words, FRACTION_BITS).reshape(shape), "the product")


def _mismatch(left: tuple[int, ...], right: tuple[int, ...]) -> FxValueError:
    return FxValueError(
        f"shapes {left} and {right} do not fit a matrix product; "
        "transpose or reshape an operand, or use * for a single number"
    )


def checked(scaled: Ints, what: str, remedy: str = "scale the input down") -> Ints:
    """`scaled`, if every entry is in range."""
    if scaled.size and (scaled.max() > LIMIT or scaled.min() < -LIMIT):
        raise located(
            range_error(what, remedy), position(out_of_range(scaled).argmax(), scaled.shape)
        )
    return scaled


def words_on_grid(exact: Wide, shift: int) -> Ints:
    """`round_words` for a shift of any size and sign."""
    if shift > 0 and 0 < shift % WORD_BITS <= _MOST_WORD_SHIFT:
        return round_words(exact.words, min(shift, WORD_BITS * (len(exact.words) + 1) + 1))
    # Multiply by a power of two first, so that the shift ends one place into a word.
    up = (1 - shift) % WORD_BITS if shift > 0 else min(1 - shift, _UNFIT.bit_length() + 1)
    words = np.concatenate([exact.words, np.zeros((3, *exact.words.shape[1:]), np.int64)])
    for step in (*[_CARRY_ROOM] * (up // _CARRY_ROOM), up % _CARRY_ROOM):
        carry(words)
        words <<= step
    carry(words)
    return words_on_grid(Wide(words), max(shift + up, 1))


def round_words(words: Ints, shift: int) -> Ints:
    """A `Wide`'s words over 2^shift, to nearest with ties away from zero.

    A result that is outside the range stays outside it, for `checked` to find.
    """
    dropped, bits = divmod(shift, WORD_BITS)
    assert 0 < bits <= _MOST_WORD_SHIFT
    while len(words) <= dropped:
        words = np.array([*words[:-1], words[-1] & WORD_MASK, words[-1] >> WORD_BITS])
    low, high = words[dropped] & WORD_MASK, words[-1] >> WORD_BITS
    for word in words[:dropped:-1]:
        # What is clipped comes to 2^61 or more, which is out of range and stays so.
        high = (np.clip(high, -1024, 1024) << WORD_BITS) + (word & WORD_MASK)
    low += (1 << bits - 1) - ((high < 0) & ~words[:dropped].any(axis=0))
    scaled: Ints = (high << WORD_BITS - bits) + (low >> bits)
    room = 1 << 63 - WORD_BITS + bits
    scaled[(high >= room) | (high < -room)] = _UNFIT
    return scaled


def _product(a: Ints, b: Ints) -> Ints:
    if a.size * b.shape[1] > FEW_PRODUCTS:
        return round_words(exact_product(a, b).words, FRACTION_BITS)
    sums = a.astype(object) @ b.astype(object)
    entries = map_entries(lambda total: max(-_UNFIT, min(nearest(total, ONE), _UNFIT)), sums)
    return np.array(entries, np.int64).reshape(sums.shape)
