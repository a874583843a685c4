"""A second process helps to compile, only where it can, and never outlives the command."""

import subprocess

import pytest

from fxsvd.cli.warm_up import warming_up
from fxsvd.exact.compiling import announce_compile
from fxsvd.exact.settings import settings


@pytest.fixture
def children(monkeypatch):
    started, start = [], subprocess.Popen

    def recorded(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded)
    return started


@pytest.mark.parametrize(("kept", "threads", "count"), [(True, 2, 1), (False, 2, 0), (True, 1, 0)])
def test_it_needs_a_cache_and_a_core(children, kept, threads, count):
    with settings(threads=threads), warming_up():
        assert children == []
        announce_compile(kept)
    assert len(children) == count
    assert all(child.returncode is not None for child in children)


def test_its_program_runs(children):
    with settings(threads=2), warming_up():
        announce_compile(True)
        assert children[0].wait(120) == 0
