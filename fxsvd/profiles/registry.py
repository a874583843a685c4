"""Every profile. A new one needs a folder with its `Rules`, and an entry here."""

from typing import TYPE_CHECKING, Literal

from fxsvd.profiles.profile import Profile

if TYPE_CHECKING:
    from fxsvd.profiles.rules import Rules


def _fx1_rules() -> "Rules":
    from fxsvd.profiles.fx1.rules import Fx1Rules

    return Fx1Rules()


def _fx2_rules() -> "Rules":
    from fxsvd.profiles.fx2.rules import Fx2Rules

    return Fx2Rules()


def _tru_rules() -> "Rules":
    from fxsvd.profiles.tru.rules import TruRules

    return TruRules()


FX2 = Profile(
    name="fx2",
    summary="is the fastest, and solves the matrix as given",
    fixed_iterations=False,
    runs_on_cluster=True,
    accurate=True,
    as_given=True,
    load_rules=_fx2_rules,
)
FX1 = Profile(
    name="fx1",
    summary="rounds the matrix to the grid first, and gives the bits of release 0.1.0",
    fixed_iterations=False,
    runs_on_cluster=True,
    accurate=True,
    load_rules=_fx1_rules,
)
TRU = Profile(
    name="tru-0.1",
    summary="gives the Rust crate's bits and needs --iters",
    fixed_iterations=True,
    runs_on_cluster=False,
    accurate=False,
    load_rules=_tru_rules,
)

PROFILES = {profile.name: profile for profile in (FX2, FX1, TRU)}
ProfileName = Literal["fx2", "fx1", "tru-0.1"]

DEFAULT_PROFILE: ProfileName = "fx2"
"""The profile of an SVD whose caller names none."""
