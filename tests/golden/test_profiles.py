from typing import get_args

import numpy as np
import pytest

import fxsvd
from fxsvd.golden.suites import own_folder
from fxsvd.profiles.fx1.rules import Fx1Rules, SubspaceIteration
from fxsvd.profiles.profile import Profile
from fxsvd.profiles.registry import DEFAULT_PROFILE, PROFILES, ProfileName


def test_the_registry_the_type_and_the_vectors_name_the_same_profiles():
    folders = {path.name for path in own_folder().iterdir() if path.is_dir()}
    assert set(PROFILES) == set(get_args(ProfileName)) == folders
    assert PROFILES[DEFAULT_PROFILE].accurate


class Keyed(SubspaceIteration):
    """It always iterates, from other start vectors, and notes the shapes that it is given."""

    def __init__(self):
        self.shapes = []

    def goes_direct(self, m, n, k):
        return False

    def start_key(self, matrix):
        return "00"

    def iterate(self, matrix, k, iters, start, watcher):
        self.shapes.append(matrix.shape)
        assert start.key == "00"
        return super().iterate(matrix, k, iters, start, watcher)


@pytest.mark.parametrize("stack", [(), (2,)])
def test_a_new_profile_needs_only_its_method_and_an_entry(monkeypatch, stack):
    rules = Fx1Rules()
    rules.method = Keyed()
    flags = {"fixed_iterations": False, "runs_on_cluster": True, "accurate": True}
    profile = Profile(name="trial", summary="", load_rules=lambda: rules, **flags)
    monkeypatch.setitem(PROFILES, "trial", profile)
    a = np.random.default_rng(0).normal(size=(*stack, 30, 50))
    a[..., 3, :] = a[..., 7] = 0
    found, direct = fxsvd.svd(a, 3, profile="trial"), fxsvd.svd(a, 3, profile="fx1")
    assert found.profile == "trial" and found.iterations > 0
    assert set(rules.method.shapes) == {(49, 29)}
    for own, expected in zip(found, direct, strict=True):
        assert np.allclose(own.to_float(), expected.to_float(), rtol=0, atol=1e-6)
