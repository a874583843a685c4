"""A small sample of scripts/stress.py, and the cases in which it has found a fault."""

from collections import Counter
from dataclasses import replace

import pytest

from scripts import stress


@pytest.mark.parametrize("job", stress.JOBS)
def test_a_sample_has_no_fault(job):
    counts = Counter()
    assert [stress.faults(job, seed, counts) for seed in range(1, 7)] == [[]] * 6
    assert counts["reference"] > 0


@pytest.mark.parametrize(
    ("job", "seed"),
    [
        ("stack", 437),
        ("callbacks", 37),
        ("composed", 650),
        ("lobpcg", 23),
        ("lobpcg", 433),
        ("lobpcg-jacobi", 34),
    ],
)
def test_past_faults(job, seed):
    assert stress.faults(job, seed, Counter()) == []


def test_each_check_notices_a_wrong_result(monkeypatch):
    solved = stress.solved

    def spoiled(case, backend):
        result = solved(case, backend)
        return replace(result, sigma=result.sigma / 2) if backend == "native" else result

    monkeypatch.setattr(stress, "solved", spoiled)
    found = " ".join(stress.faults("direct", 4, Counter()))
    assert all(word in found for word in ("values", "verify", "differ"))
