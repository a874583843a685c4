"""The table of distinct words, against a dict."""

import random

import pytest

from fxsvd.files import vocabulary
from fxsvd.files.marks import CELL_END


@pytest.mark.parametrize("few", [0, vocabulary.FEW_CHARACTERS])
def test_words_are_numbered_as_they_first_occur(few, backend, monkeypatch):
    monkeypatch.setattr(vocabulary, "FEW_CHARACTERS", few)
    rng = random.Random(0)
    # There are enough distinct words to make the table grow, and many begin with another.
    cells = ["".join(rng.choices("ab é\n合😀\ud800", k=rng.randrange(7))) for _ in range(9000)]
    numbers, words = vocabulary.numbered_cells(CELL_END.join([*cells, ""]))
    assert words == list(dict.fromkeys(cells))
    assert [words[number] for number in numbers] == cells
