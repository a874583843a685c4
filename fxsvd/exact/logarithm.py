"""A cheap integer logarithm, for sizes that span too many bits to compare directly."""

BIT = 1 << 32
"""One bit, on the scale of `lg`."""

NOTHING = -(1 << 24) * BIT
"""`lg` of zero, far below that of any number that occurs."""


def lg(value: int, exponent: int = 0) -> int:
    """About BIT·log₂(value·2^exponent) for value ≥ 0. It never decreases as `value` grows."""
    if value == 0:
        return NOTHING
    whole = value.bit_length() - 1
    fraction = (value << 32 >> whole) - BIT
    # log₂(1 + f) is within 0.008 of f + (89/256)·f·(1 − f).
    return (whole + exponent) * BIT + fraction + (89 * fraction * (BIT - fraction) >> 40)


def whole_bits(logarithm: int) -> int:
    """`logarithm` rounded up to whole bits."""
    return -(-logarithm // BIT)
