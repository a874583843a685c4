"""The inner loops of products that round each term (specs/panels.md), and why they are exact.

Between 2^52 and 2^53 the floats are exactly the integers. A sum that starts at ORIGIN = 1.5·2^52
stays there while its terms add up to less than 2^51 in magnitude, which every caller's shift
ensures. So a fused multiply-add, which rounds once, adds the term rounded to an integer. No
ordinary term is a tie, so the rounding does not depend on the sum so far, nor on the order.

Dividing each term by 2^shift would cost a multiplication. The sum starts at ORIGIN·2^shift instead,
where floats are the multiples of that `unit`. Scaling by a power of two is exact.
"""

from fxsvd.exact.native.floats import (
    ROW_BYTES,
    Row,
    Tile,
    add_bits,
    fma,
    load_entries,
    load_row,
    row_of,
    store,
    subtract_bits,
    tile_of,
)
from fxsvd.exact.native.lines import prefetch
from fxsvd.exact.panel_interface import DIGIT_BITS, FINE_BITS, ORIGIN, PANEL_LANES
from fxsvd.exact.types import Ints

FINE_UNIT = 2.0**-FINE_BITS
DIGIT = 2.0**DIGIT_BITS
DIGIT_MASK = (1 << DIGIT_BITS) - 1
# Rows are squared this many at a time, while they are in cache. The digits of up to 2^11 squares
# add up inside an int64.
SQUARED_ROWS = 256
# Three digits, and two rows of work space.
DIGIT_ROWS = 5


def add_terms(
    total: Tile, entries: int, row_step: int, step: int, depth: int, x: int, half: Row, ahead: int
) -> Tile:
    """Add entries[r, t]·(x[t] + half) to row r of `total`, for each t below `depth`.

    `entries` and `x` are addresses, and the steps are the bytes that r and t each move an entry.
    x + half is exact, since it is an odd multiple of `half` of at most 53 bits. Memory is slow
    to answer, so each step also asks for a cache line from `ahead` on, which the caller needs next.
    That costs a fifth of the speed in cache, so it is left out if `ahead` is `entries`.
    """
    ahead_step = max(step, ROW_BYTES)
    for t in range(depth):
        if ahead != entries:
            prefetch(ahead + t * ahead_step)
        odd = tile_of(load_row(x + t * ROW_BYTES) + half)
        total = fma(load_entries(entries + t * step, row_step), odd, total)
    return total


def fine_term(entry: Tile, x: Tile, origin: Tile, both_origins: Tile) -> tuple[Tile, Tile]:
    """A term's whole units, on top of `origin`, and its next FINE_BITS bits, on a finer origin.

    The finer origin is origin·FINE_UNIT, and `both_origins` is the sum of the two. The first sum
    holds the term rounded to a unit. Taking that from `both_origins` leaves a whole number of units
    below 2^52, which is exact. The second sum then holds what remains, where floats are FINE_BITS
    finer, with ties to even. Floats of one exponent count up as their bits do, so callers add up
    the bits, and take off the origins' once at the end.
    """
    whole = fma(entry, x, origin)
    return whole, fma(entry, x, both_origins - whole)


def nearest(x: Row, weight: Row) -> Row:
    """x·weight, which is at most 2^51 in magnitude, rounded to an integer with ties to even."""
    return fma(x, weight, row_of(ORIGIN)) - row_of(ORIGIN)


def add_squares(rows: int, count: int, digits: Ints) -> None:
    """Add each lane's squares to its three digits. The two rows after the digits are work space.

    `rows` is the address of at most SQUARED_ROWS rows, with no entry above 2^51. A square is
    high·2^51 + low, where high is rounded. `low` is an integer within ±2^50, so it is exact.
    """
    origin, highs, lows = row_of(ORIGIN), row_of(0.0), row_of(0.0)
    for t in range(count):
        x = load_row(rows + t * ROW_BYTES)
        high = fma(x, x * row_of(1 / DIGIT), origin)
        low = fma(x, x, (origin - high) * row_of(DIGIT)) + origin
        highs = add_bits(highs, subtract_bits(high, origin))
        lows = add_bits(lows, subtract_bits(low, origin))
    store(digits.ctypes.data + 3 * ROW_BYTES, lows)
    store(digits.ctypes.data + 4 * ROW_BYTES, highs)
    for lane in range(PANEL_LANES):
        first = digits[0, lane] + digits[3, lane]
        second = digits[1, lane] + digits[4, lane] + (first >> DIGIT_BITS)
        digits[0, lane], digits[1, lane] = first & DIGIT_MASK, second & DIGIT_MASK
        digits[2, lane] += second >> DIGIT_BITS


def total_of(parts: list[Ints]) -> Ints:
    """What the threads have found, added up."""
    return sum(parts[1:], parts[0])


def keep_alive(array: object) -> None:
    """A last mention of an array that a kernel has made, and has reached only by address."""
