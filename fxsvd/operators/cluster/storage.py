"""Kept entries whose rows stay on the workers. Panels stay with the client, and travel in tasks.

Every term is rounded by itself, and any of a product's partial sums is an integer below 2^51. So
the stripes' products add exactly, in floats, and no bit depends on the stripes.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, Scaling, padded
from fxsvd.exact.types import Ints
from fxsvd.operators.cluster.matrix import StripedMatrix
from fxsvd.operators.cluster.stripe import Stripe
from fxsvd.operators.cluster.workers import Handle
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.storage import Storage, Survey

# A panel this long crosses the client's link once, and the workers copy it or add it up among
# themselves. For a shorter one, the further task would cost more than the bytes.
LEAST_RELAYED_ROWS = 1 << 14

Question = Callable[[Storage], Any]
"""What is asked of one stripe's storage, on its worker."""


class StripedStorage(Storage):
    """The integers of `matrix`. Each product, and each `gram_product`, is one round of tasks."""

    def __init__(self, matrix: StripedMatrix) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    @cached_property
    def _parts(self) -> list[slice]:
        """Each stripe's rows of a panel. They begin at leaves, so only the last has padding."""
        parts = self._matrix.workers.parts(self.shape[0])
        return [slice(part.start, padded(part.stop)) for part in parts]

    def _asked(self, questions: Iterable[Question | Handle]) -> list[Handle]:
        pairs = zip(self._matrix.stripes, questions, strict=True)
        return self._matrix.workers.started(_answer, list(enumerate(pairs)))

    def _all_asked(self, question: Question, panel_rows: int = 0) -> list[Handle]:
        """The same question, which may hold a panel of so many rows, put to every stripe."""
        if self._relays(panel_rows):
            question = self._matrix.workers.run(0, _relayed, question)
        return self._asked([question] * len(self._parts))

    def _relays(self, panel_rows: int) -> bool:
        return len(self._parts) > 1 and panel_rows >= LEAST_RELAYED_ROWS

    def _fetched(self, answers: list[Handle]) -> list[Any]:
        return self._matrix.workers.fetch(answers)

    def _summed(self, answers: list[Handle]) -> Any:
        """The sum of answers that each have a row for every column."""
        if self._relays(self.shape[1]):
            answers = [self._matrix.workers.run(0, _total, answers)]
        return _total(self._fetched(answers))

    @cached_property
    def survey(self) -> Survey:  # type: ignore[override]
        surveys = self._fetched(self._all_asked(attrgetter("survey")))
        counts, rows, columns = zip(*surveys, strict=True)
        return Survey(sum(counts), np.concatenate(rows), sum(columns[1:], columns[0]))

    def _transposed(self) -> Storage:
        return _Transpose(self)

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        images = self._fetched(self._all_asked(partial(_product, x, scaling, False), len(x)))
        return np.concatenate(images, out=aligned_empty(padded(self.shape[0]), PANEL_LANES)), None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        words = self._fetched(self._all_asked(partial(_fine_product, x, shift, False), len(x)))
        return np.concatenate(words, axis=1)

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        return self._summed(self._all_asked(partial(_gram_product, x, first, second), len(x))), None

    def lower_gram(self, shift: int) -> Floats:
        gram: Floats = self._summed(self._all_asked(methodcaller("lower_gram", shift)))
        return gram

    def leaves(self) -> list[bytes]:
        return [
            b"".join(leaves) for leaves in self._fetched(self._all_asked(methodcaller("leaves")))
        ]

    def restricted(self, rows: Ints, columns: Ints) -> Storage:
        part = StripedStorage(self._matrix.restricted(rows, columns))
        return part._with_survey_of(self, rows, columns)

    def exact(self, exponent: int) -> StripedMatrix:
        assert exponent == self._matrix.exponent
        return self._matrix


class _Transpose(StripedStorage):
    """Its products add up those of the original's stripes, so the matrix does not move.

    Only a digest or a formed Gram matrix, which need whole rows, make stripes of its own.
    """

    def __init__(self, original: StripedStorage) -> None:
        self._original, self.shape = original, original.shape[::-1]
        self.survey, self.T = original.survey.T, original

    @cached_property
    def _matrix(self) -> StripedMatrix:  # type: ignore[override]
        return self._original._matrix.T

    def _added(self, task: Callable[..., Any], x: Floats, scaling: Scaling | int) -> Any:
        original = self._original
        questions = (partial(task, x[rows], scaling, True) for rows in original._parts)
        return original._summed(original._asked(questions))

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        return self._added(_product, x, scaling), None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        words: Ints = self._added(_fine_product, x, shift)
        return words

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        """Two rounds, since the first product is whole only when every stripe has added to it."""
        return self._original.product(self.product(x, first)[0], second)

    def restricted(self, rows: Ints, columns: Ints) -> Storage:
        return self._original.restricted(columns, rows).T


def keep_striped(matrix: StripedMatrix) -> KeptMatrix:
    """A striped matrix whose integers are kept already."""
    return KeptMatrix(StripedStorage(matrix), matrix.exponent)


def _relayed(question: Question) -> Question:
    return question


def _total(terms: list[Any]) -> Any:
    """Of panels or of the words of fine products, in memory that kernels take."""
    total = aligned_zeros(*terms[0].shape).view(terms[0].dtype)
    for term in terms:
        total += term
    return total


def _answer(stripe: Stripe, question: Question) -> Any:
    return question(stripe.storage)


def _arrived(x: Floats) -> Floats:
    """A panel out of a message may be read-only and off its cache lines. Kernels take neither."""
    panel = aligned_empty(*x.shape)
    panel[:] = x
    return panel


def _product(x: Floats, scaling: Scaling, transposed: bool, rows: Storage) -> Floats:
    return (rows.T if transposed else rows).product(_arrived(x), scaling)[0]


def _fine_product(x: Floats, shift: int, transposed: bool, rows: Storage) -> Ints:
    return (rows.T if transposed else rows).fine_product(_arrived(x), shift)


def _gram_product(x: Floats, first: Scaling, second: Scaling, rows: Storage) -> Floats:
    return rows.gram_product(_arrived(x), first, second)[0]
