"""Lanczos on a Chebyshev polynomial of G (specs/fx2.md, section 7).

Where a product costs far less than orthogonalizing, one step can as well take many. The polynomial
stays within ±1 for values up to an *edge*, and grows fast above it. Its degree is a power of two,
so a value and its image are a few squarings or square roots apart: T₂ₐ = 2·Tₐ² − 1.
"""

import math
from typing import NamedTuple

from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.panel import Panel, weighted_sum
from fxsvd.exact.panel_interface import PANEL_BITS
from fxsvd.exact.weights import scaled
from fxsvd.profiles.fx2.gram import Gram

# The polynomial's values are kept to this many fractional bits.
PLACES = 64
WHOLE = 1 << PLACES
LEAST_DEGREE, MOST_DEGREE = 4, 1024
# A filter lifts the last wanted value to at least the first of these. It lifts no value beyond the
# second, since the last one's accuracy is relative to the largest.
LEAST_LIFT, MOST_LIFT = 8 * WHOLE, WHOLE << 12
# A value that is lifted less than this is too near those below the edge to be locked.
RESOLVED = 2 * WHOLE


class Polynomial(NamedTuple):
    """T_degree(2θ / edge − 1). The edge is 2^exponent / mantissa, so dividing by it is exact."""

    degree: int
    mantissa: int
    exponent: int

    @staticmethod
    def with_edge(degree: int, edge: int, exponent: int) -> "Polynomial":
        """For an edge of about edge·2^exponent."""
        places = edge.bit_length() + PANEL_BITS - 1
        return Polynomial(degree, (1 << places) // edge, places + exponent)

    def image(self, value: int, exponent: int, most: int) -> int:
        """Its value at value·2^exponent, which is above the edge, or some number above `most`."""
        t = scaled(2 * value * self.mantissa, exponent - self.exponent + PLACES) - WHOLE
        for _ in range(self.degree.bit_length() - 1):
            t = t if t > most else (t * t >> PLACES - 1) - WHOLE
        return t

    def preimage(self, image: int, exponent: int) -> int:
        """The value with this image, in multiples of 2^exponent. Below the edge it is the edge."""
        t = max(image, WHOLE)
        for _ in range(self.degree.bit_length() - 1):
            t = math.isqrt(t + WHOLE << PLACES - 1)
        return scaled(t + WHOLE, self.exponent - exponent - PLACES - 1) // self.mantissa


def is_apart(edge: int, last: int, bits: int) -> bool:
    """Whether a singular value lies at least 2^-bits below `last`, and so can be an edge."""
    return 0 < edge <= last - (last >> bits)


def least_polynomial(top: int, last: int, edge: int, exponent: int, most: int) -> Polynomial | None:
    """The filter of least degree that lifts `last`, if it is worth taking and does not lift `top`
    too far. All three are eigenvalues of G, in multiples of 2^exponent."""
    polynomial = Polynomial.with_edge(1, edge, exponent)
    while polynomial.degree <= most and polynomial.image(last, exponent, MOST_LIFT) < LEAST_LIFT:
        polynomial = polynomial._replace(degree=2 * polynomial.degree)
    is_safe = polynomial.image(top, exponent, MOST_LIFT) <= MOST_LIFT
    return polynomial if is_safe and LEAST_DEGREE <= polynomial.degree <= most else None


def mild_polynomial(top: int, last: int, edge: int, exponent: int, most: int) -> Polynomial | None:
    """As `least_polynomial`, or if that goes too far, the greatest degree that resolves `last`."""
    found, polynomial = None, Polynomial.with_edge(LEAST_DEGREE, edge, exponent)
    while polynomial.degree <= most and polynomial.image(top, exponent, MOST_LIFT) <= MOST_LIFT:
        lift = polynomial.image(last, exponent, MOST_LIFT)
        found = polynomial if lift >= RESOLVED else None
        if lift >= LEAST_LIFT:
            break
        polynomial = polynomial._replace(degree=2 * polynomial.degree)
    return found


class Filtered:
    """The operator of a filtered run."""

    def __init__(
        self, gram: Gram, polynomial: Polynomial, centre: tuple[int, int] = (-1, 0)
    ) -> None:
        """The polynomial's argument is 2·gram / edge plus `centre`, a mantissa and an exponent."""
        self._gram, self._polynomial, self.degree = gram, polynomial, polynomial.degree
        self._centre, self._largest = centre, 0

    @property
    def noise(self) -> int:
        """Each product adds G's own, over the edge, and later steps magnify it with the rest."""
        degree, mantissa, exponent = self._polynomial
        return self._gram.noise + lg(degree * mantissa, -exponent) + self._largest

    def times(self, x: Panel) -> Panel:
        (_, mantissa, exponent), (centre, place) = self._polynomial, self._centre
        product = self._gram.times(x), mantissa, 1 - exponent
        older, current = x, weighted_sum([product, (x, centre, place)])
        for _ in range(self.degree - 1):
            product = self._gram.times(current), mantissa, 2 - exponent
            following = weighted_sum([product, (current, centre, place + 1), (older, -1, 0)])
            older, current = current, following
        self._largest = max(self._largest, current.size + BIT)
        return current
