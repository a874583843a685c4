"""Integer matrices as 16-bit limbs, and steps that define one by others (specs/witness.md, 1-2)."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import P
from fxsvd.verification.dyadic import peak

LIMB_BITS = 16
BASE = 1 << LIMB_BITS
# With three limbs of carry, columns up to this size keep every equation's sides within p.
MAX_COLUMN = 1 << 62
ROUNDS = 2
# A step's degree is at most one more than its columns, and the chance of a forgery grows with it.
MAX_COLUMNS = 254


@dataclass(frozen=True)
class Value:
    """A named matrix of integers, as it is stored, and the way in which a term reads it."""

    name: str
    shape: tuple[int, ...]
    limbs: int
    signed: bool
    top_bits: int = LIMB_BITS
    """The bits that the top limb is range-checked to."""
    form: Literal["full", "lower", "symmetric"] = "full"
    """Unless full, the lower triangle is stored, by rows. The rest is zero or mirrors it."""
    transposed: bool = False
    dropped: int = 0
    """Low limbs left out, which divides by a power of 2^16 and rounds down."""

    @property
    def T(self) -> "Value":
        return replace(self, transposed=not self.transposed)

    @property
    def seen_shape(self) -> tuple[int, ...]:
        return self.shape[::-1] if self.transposed else self.shape

    @property
    def seen_limbs(self) -> int:
        return self.limbs - self.dropped

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.shape if self.form == "full" else (math.comb(self.shape[0] + 1, 2),)

    @property
    def size(self) -> int:
        return self.limbs * math.prod(self.stored_shape)

    @property
    def offset(self) -> int:
        """What is added to the top limb of a hidden value, so that it is not negative."""
        return self.signed << (self.top_bits - 1)

    def digits(self, section: NDArray[Any]) -> Ints:
        """A whole matrix for each limb that is read, from this value's part of a witness."""
        digits = section[self.dropped :].astype(np.int64)
        digits[-1] -= self.offset
        if self.form == "full":
            return digits
        whole = np.zeros((len(digits), *self.shape), np.int64)
        rows, columns = np.tril_indices(self.shape[0])
        if self.form == "symmetric":
            whole[:, columns, rows] = digits
        whole[:, rows, columns] = digits
        return whole


@dataclass(frozen=True)
class Term:
    """sign·2^(16·shift) times X·Y, the 1×1 X times Y, their columns' dots, or X ⊙ Y entrywise."""

    kind: Literal["product", "scale", "dots", "entrywise"]
    x: Value
    y: Value
    sign: int = 1
    shift: int = 0

    def __neg__(self) -> "Term":
        return replace(self, sign=-self.sign)

    @property
    def shape(self) -> tuple[int, int]:
        rows = (self.x if self.kind == "product" else self.y).seen_shape[0]
        return 1 if self.kind == "dots" else rows, self.y.seen_shape[1]

    @property
    def inner(self) -> int:
        """The products that one entry adds up."""
        return 1 if self.kind in ("scale", "entrywise") else self.y.seen_shape[0]

    @property
    def columns(self) -> int:
        """The powers of 2^16 that its long multiplication reaches."""
        return self.shift + self.x.seen_limbs + self.y.seen_limbs - 1


@dataclass(frozen=True)
class Step:
    """result = Σ terms, shown by long addition. `carries` has one matrix between two columns.

    A narrow step has none: its sums are too small to wrap, so they are taken in the field as whole.
    """

    result: Value
    terms: tuple[Term, ...]
    carries: Value | None


@dataclass(frozen=True)
class Public:
    """The limbs of a value that the statement fixes, lowest first, the top one signed."""

    digits: Ints
    pattern: tuple[Ints, Ints] | None
    """The row and column of each stored entry, if the matrix is sparse."""


@dataclass
class Relation:
    """Public values, steps, and the hidden values in the order in which a witness lists them."""

    public: dict[str, Public] = field(default_factory=dict)
    hidden: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def size(self) -> int:
        """The elements in a witness, which is also the number of range checks."""
        return sum(value.size for value in self.hidden)

    def given(
        self, name: str, entries: Any, shape: tuple[int, int] | None = None, pattern: Any = None
    ) -> Value:
        """Add a public number or matrix, in as few signed limbs as hold it."""
        array = np.array([[entries]], object) if isinstance(entries, int) else entries
        limbs = limbs_for(peak(array))
        self.public[name] = Public(split(array, limbs), pattern)
        return Value(name, shape or array.shape, limbs, signed=True)

    def advice(self, name: str, shape: tuple[int, ...], limbs: int, signed: bool = True) -> Value:
        """Add a hidden value."""
        self.hidden.append(Value(name, shape, limbs, signed))
        return self.hidden[-1]

    def define(self, name: str, terms: list[Term], limbs: int, signed: bool = True) -> Value:
        """Add the hidden value Σ terms. Unless `signed`, that proves the sum is not negative."""
        shape = terms[0].shape
        column = BASE**2 * sum(t.inner * min(t.x.seen_limbs, t.y.seen_limbs) for t in terms)
        if column > MAX_COLUMN:
            raise FxValueError(f"the sums behind {name!r} are too long for the field")
        columns = max(limbs, *(term.columns for term in terms))
        if columns > MAX_COLUMNS:
            raise FxValueError(f"the integers behind {name!r} are too wide for a witness")
        result = self.advice(name, shape, limbs, signed)
        carry_limbs = limbs_for((column + BASE) // (BASE - 1))
        carries = self.advice(f"{name} carries", (columns - 1, *shape), carry_limbs)
        self.steps.append(Step(result, tuple(terms), carries))
        return result

    def triangle(
        self, name: str, order: int, bits: int, form: Literal["lower", "symmetric"], signed: bool
    ) -> Value:
        """Add a hidden square matrix of which one triangle is stored, in `bits` for each entry."""
        limbs = -(-bits // LIMB_BITS)
        top_bits = bits - LIMB_BITS * (limbs - 1)
        self.hidden.append(Value(name, (order, order), limbs, signed, top_bits, form))
        return self.hidden[-1]

    def equate(self, result: Value, terms: list[Term], bound: int) -> None:
        """Add the narrow step result = Σ terms, whose two sides differ by at most `bound`."""
        if bound >= P:
            raise FxValueError(f"the sums behind {result.name!r} are too large for the field")
        self.steps.append(Step(result, tuple(terms), None))

    def sections(self, elements: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Each hidden value's part of `elements`, indexed by limb and then by entry."""
        parts = np.split(elements, np.cumsum([value.size for value in self.hidden])[:-1])
        pairs = zip(self.hidden, parts, strict=False)
        return {value.name: part.reshape(value.limbs, *value.stored_shape) for value, part in pairs}

    @property
    def multiplications(self) -> int:
        """The checker's products of two elements that are not constants (specs/witness.md, 5)."""
        long = [(step, step.carries) for step in self.steps if step.carries is not None]
        read = {replace(v, transposed=False) for s, _ in long for t in s.terms for v in (t.x, t.y)}
        read |= {step.result for step, _ in long}
        total = sum(self._entries(value) * (value.seen_limbs - 1) for value in read)
        total += sum(self._entries(step.result) for step in self.steps)
        total += sum(self._entries(s.result) * (carries.shape[0] + 1) for s, carries in long)
        for term in (term for step in self.steps for term in step.terms):
            outer = term.shape[1] if term.kind == "dots" else self._entries(term.x)
            total += self._entries(term.y) + outer + term.shape[0]
        return ROUNDS * total

    def _entries(self, value: Value) -> int:
        public = self.public.get(value.name)
        return int(public.digits[0].size) if public else math.prod(value.shape)


def limbs_for(bound: int) -> int:
    """The signed limbs that hold every integer of magnitude up to `bound`."""
    return bound.bit_length() // LIMB_BITS + 1


def split(array: NDArray[Any], limbs: int) -> Ints:
    """The limbs of integers that fit, lowest first, the top one signed."""
    lower = [(array >> (LIMB_BITS * place)) & (BASE - 1) for place in range(limbs - 1)]
    return np.array([*lower, array >> (LIMB_BITS * (limbs - 1))], np.int64)
