"""Recomputing the expected values from the inputs, on the reference back end."""

import copy
from typing import NamedTuple

from fxsvd.exact.settings import REFERENCE, settings
from fxsvd.files.atomic import atomic_write
from fxsvd.golden.oracle import shortfalls
from fxsvd.golden.replay import inputs_of, run_case
from fxsvd.golden.suites import Suite
from fxsvd.golden.values import differences, encoded


class Regenerated(NamedTuple):
    suite: Suite
    """With the new values. Nothing is on the disk until `write`."""
    added: list[str]
    changed: list[str]
    faults: list[str]
    """What the float oracle objects to."""

    def write(self) -> None:
        text = self.suite.text().encode()
        if text != self.suite.path.read_bytes():
            with atomic_write(self.suite.path) as stream:
                stream.write(text)


def regenerated(suite: Suite, only: str = "") -> Regenerated:
    new = Regenerated(copy.deepcopy(suite), [], [], [])
    for name, case in () if suite.frozen else new.suite.cases(only):
        with settings(backend=REFERENCE):
            outputs = run_case(name, case)
            if suite.profile.accurate and "error" not in outputs:
                broken = shortfalls(case["operation"], inputs_of(name, case), outputs)
                new.faults.extend(f"{name}: {clause}" for clause in broken)
        old, case["expected"] = case.get("expected"), encoded(outputs)
        if old is None:
            new.added.append(name)
        elif old != case["expected"]:
            first = next(differences(old, encoded(outputs, old)), "it has new outputs")
            new.changed.append(f"{name}: {first}")
    return new
