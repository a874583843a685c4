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
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.storage import Storage, Survey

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

    def _answers(self, questions: Iterable[Question]) -> list[Any]:
        workers, asked = self._matrix.workers, zip(self._matrix.stripes, questions, strict=True)
        return workers.fetch(workers.started(_answer, list(enumerate(asked))))

    def _all_answer(self, question: Question) -> list[Any]:
        return self._answers([question] * len(self._parts))

    @cached_property
    def survey(self) -> Survey:  # type: ignore[override]
        counts, rows, columns = zip(*self._all_answer(attrgetter("survey")), strict=True)
        return Survey(sum(counts), np.concatenate(rows), sum(columns[1:], columns[0]))

    def _transposed(self) -> Storage:
        return _Transpose(self)

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        images = self._all_answer(partial(_product, x, scaling, False))
        return np.concatenate(images, out=aligned_empty(padded(self.shape[0]), PANEL_LANES)), None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        return np.concatenate(self._all_answer(partial(_fine_product, x, shift, False)), axis=1)

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        return _total(self._all_answer(partial(_gram_product, x, first, second))), None

    def lower_gram(self, shift: int) -> Floats:
        return _total(self._all_answer(methodcaller("lower_gram", shift)))

    def leaves(self) -> list[bytes]:
        return [b"".join(leaves) for leaves in self._all_answer(methodcaller("leaves"))]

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

    def _terms(self, task: Callable[..., Any], x: Floats, scaling: Scaling | int) -> list[Any]:
        parts = self._original._parts
        return self._original._answers(partial(task, x[rows], scaling, True) for rows in parts)

    def product(self, x: Floats, scaling: Scaling) -> tuple[Floats, None]:
        return _total(self._terms(_product, x, scaling)), None

    def fine_product(self, x: Floats, shift: int) -> Ints:
        terms: list[Ints] = self._terms(_fine_product, x, shift)
        return sum(terms, np.zeros_like(terms[0]))

    def gram_product(self, x: Floats, first: Scaling, second: Scaling) -> tuple[Floats, None]:
        """Two rounds, since the first product is whole only when every stripe has added to it."""
        return self._original.product(self.product(x, first)[0], second)

    def restricted(self, rows: Ints, columns: Ints) -> Storage:
        return self._original.restricted(columns, rows).T


def keep_striped(matrix: StripedMatrix) -> KeptMatrix:
    """A striped matrix whose integers are kept already."""
    return KeptMatrix(StripedStorage(matrix), matrix.exponent)


def _total(terms: list[Floats]) -> Floats:
    total = aligned_zeros(*terms[0].shape)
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
