"""Running cases, and comparing what they give with what is recorded."""

import hashlib
import json
import warnings
from typing import Any, NamedTuple

from fxsvd import errors
from fxsvd.golden.operations import OPERATIONS, WITH_PROFILE, Outputs
from fxsvd.golden.suites import Suite
from fxsvd.golden.values import Json, decoded, differences, encoded
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.profiles.registry import PROFILES

# The first class that fits names the outcome.
ERRORS: dict[type[errors.FxError], str] = {
    errors.FxOverflowError: "overflow",
    errors.FxZeroDivisionError: "zero divisor",
    errors.FxPrecisionError: "precision",
    errors.FxValueError: "value",
    errors.FxTypeError: "type",
    errors.ConvergenceError: "not converged",
}


class Replay(NamedTuple):
    name: str
    found: Json
    difference: str | None
    """The first value that is not as expected."""


def inputs_of(name: str, case: Json) -> dict[str, Any]:
    """A case's inputs, as the profile at the start of its full name takes them."""
    profile, inputs = PROFILES[name.partition("/")[0]], decoded(case["input"])
    if not profile.as_given:
        inputs = {
            key: forms.rounded(value) if isinstance(value, Operator) else value
            for key, value in inputs.items()
        }
    return {"profile": profile.name, **inputs} if case["operation"] in WITH_PROFILE else inputs


def run_case(name: str, case: Json) -> Outputs:
    """The operation's outputs, or the kind of error that it raises."""
    try:
        with warnings.catch_warnings(action="ignore", category=errors.ConvergenceWarning):
            return OPERATIONS[case["operation"]](**inputs_of(name, case))
    except tuple(ERRORS) as error:
        return {"error": next(kind for cls, kind in ERRORS.items() if isinstance(error, cls))}
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise errors.FxFormatError(
            f"{name} cannot be run ({error!r}); hold it to vectors/schema.json"
        ) from error


def replay(name: str, case: Json) -> Replay:
    found = encoded(run_case(name, case), case.get("expected"))
    if not case.get("expected"):
        return Replay(name, found, "expected: nothing is recorded yet; run `fxsvd vectors regen`")
    return Replay(name, found, next(differences(case["expected"], found), None))


def replay_suite(suite: Suite, only: str = "") -> list[Replay]:
    return [replay(name, case) for name, case in suite.cases(only)]


def digest_of(replays: list[Replay]) -> str:
    """One SHA-256 of everything that was computed, for comparing two machines at a glance."""
    return hashlib.sha256(json.dumps([each[:2] for each in replays]).encode()).hexdigest()
