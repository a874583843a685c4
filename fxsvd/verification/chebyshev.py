"""A randomized test of ‖D‖₂ ≤ t by a Chebyshev polynomial (specs/verification.md, section 7)."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import narrow, wide_product
from fxsvd.exact.types import Cells, Ints
from fxsvd.verification.deflated import Deflated
from fxsvd.verification.dyadic import Dyadic, by_columns, peak
from fxsvd.verification.rational import ceil_root, floor_log2, power_of_two, root_above
from fxsvd.verification.sums import column_squares

SECURITY_BITS = 100
# Eight probes fill a vector register, and more would each shorten the recurrence very little.
BITS_PER_PROBE = 13
# An entry this large has outgrown every honest one, and the next step could not hold it.
CEILING = 1 << 60


@dataclass(frozen=True)
class Plan:
    """The test's parameters. Its polynomial is small up to t = 2^(63 + exponent) / factor."""

    exponent: int
    factor: int
    probes: int
    probe_bits: int
    degree: int
    longest: int
    """The norm that a filtered probe may have."""
    bound: Fraction
    """What a pass shows of ‖D‖₂."""

    @staticmethod
    def of(shape: tuple[int, int], threshold: Fraction, width: Fraction) -> "Plan":
        """The plan for a relative margin below `width`, doubled until int64 is wide enough."""
        exponent = floor_log2(threshold * (1 + width / 16)) - 1
        factor = math.floor(power_of_two(63 + exponent) / (threshold * (1 + width / 16)))
        gap = width * 7 / 8
        bound = power_of_two(63 + exponent) / factor * (1 + gap)
        root, allowance = ceil_root(max(shape)), ceil_root(math.ceil(32 / width))
        for bits in range(BITS_PER_PROBE, 0, -1):
            # Rounding and the polynomial's finite growth each get half of a probe's 2^-bits.
            probe_bits = math.ceil(2 ** (bits + 1) * 5 * root * (4 / gap + 1)).bit_length()
            longest = allowance * root << (probe_bits - 1)
            if 4 * longest <= CEILING:
                degree = _degree(gap, 5 * allowance * root << bits)
                probes = -(-SECURITY_BITS // bits)
                return Plan(exponent, factor, probes, probe_bits, degree, longest, bound)
        return Plan.of(shape, threshold, 2 * width)


def _degree(gap: Fraction, growth: int) -> int:
    """A d with T_d(1 + gap) ≥ growth, from T_d(1 + gap) ≥ (1 + √(2·gap))^d / 2."""
    rate = int((1 + root_above(2 * gap)) * 2**64) - 1
    degree, power = 0, 1 << 64
    while power < 2 * growth << 64:
        degree, power = degree + 1, power * rate >> 64
    return degree


def draw_probes(seed: bytes, rows: int, plan: Plan) -> Ints:
    """Independent integers, uniform on [−2^(b−1), 2^(b−1)) for b = `plan.probe_bits`."""
    stream = hashlib.shake_256(b"fxsvd probes\0" + seed).digest(8 * rows * plan.probes)
    words = np.frombuffer(stream, "<i8").astype(np.int64).reshape(rows, plan.probes)
    return words >> (64 - plan.probe_bits)


def probe(
    deflated: Deflated, threshold: Fraction, plan: Plan, seed: bytes
) -> Literal["probable", "refuted", "undecided"]:
    """Filter the probes. If one grows, look for an exact proof that ‖D‖₂ > threshold."""
    sides = (deflated, deflated.T)
    rows, columns = deflated.shape
    blocks = [draw_probes(seed, columns, plan), np.zeros((rows, plan.probes), np.int64)]
    for step in range(plan.degree):
        current, older = step % 2, 1 - step % 2
        image = sides[current].times(blocks[current], plan.exponent).floor(plan.exponent)
        _recur(image.T, plan.factor, 62 if step else 63, by_columns(blocks[older]))
        if peak(image) >= CEILING:
            break
        blocks[older] = image
    else:
        if max(column_squares(Dyadic.of(image))) <= plan.longest**2:
            return "probable"
    found = any(side.stretches(block, threshold) for side, block in zip(sides, blocks, strict=True))
    return "refuted" if found else "undecided"


@kernel
def _recur(image: Cells, factor: int, shift: int, older: Cells) -> None:
    # The image and the factor are at most 2^62 and the older entry is below 2^60.
    for j in range(image.shape[0]):
        for i in range(image.shape[1]):
            image[j, i] = narrow(wide_product(image[j, i], factor) >> shift) - older[j, i]
