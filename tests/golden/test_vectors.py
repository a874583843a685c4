import json
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import fxsvd
from fxsvd.cli import main
from fxsvd.exact import reference, threads
from fxsvd.golden import operations, recipes
from fxsvd.golden.oracle import shortfalls
from fxsvd.golden.replay import inputs_of, replay_suite, run_case
from fxsvd.golden.suites import own_folder, read_suites
from fxsvd.golden.values import decoded
from fxsvd.profiles.fx1 import chebyshev

SUITES = read_suites()
CASES = {name: case for suite in SUITES for name, case in suite.cases()}
ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run `fxsvd vectors` on a copy in the current folder, and give (exit code, output, errors)."""
    monkeypatch.chdir(shutil.copytree(own_folder(), tmp_path / "vectors"))

    def run(command):
        with pytest.raises(SystemExit) as ended:
            main(["vectors", *command.split(), "--folder", "."])
        return ended.value.code, *capsys.readouterr()

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


def edit(name, change):
    path, case_id = name.rsplit("/", 1)
    document = json.loads((path := Path(f"{path}.json")).read_text())
    change(next(case for case in document["cases"] if case["id"] == case_id))
    path.write_text(json.dumps(document))


def failures():
    return [each for suite in SUITES for each in replay_suite(suite) if each.difference]


def test_the_vectors_hold():
    assert failures() == []


def test_they_hold_when_even_the_smallest_job_is_split(monkeypatch):
    monkeypatch.setenv("FXSVD_THREADS", "3")
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1)
    assert failures() == []


def test_the_files_fit_their_schema_and_size():
    schema = json.loads((own_folder() / "schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    for suite in SUITES:
        jsonschema.Draft202012Validator(schema).validate(suite.document)
        assert suite.document["profile"] == suite.path.parent.name
    assert len(CASES) == sum(len(suite.document["cases"]) for suite in SUITES)
    assert sum(map(len, contents(own_folder()).values())) < 2_000_000


def test_every_operation_has_a_case_and_is_specified():
    assert {case["operation"] for case in CASES.values()} == set(operations.OPERATIONS)
    spec = (ROOT / "specs/vectors.md").read_text("utf-8")
    assert [
        name for name in (*operations.OPERATIONS, *recipes.RECIPES) if f"`{name}`" not in spec
    ] == []


def test_the_generator_is_splitmix64():
    assert recipes.draws(0, 2).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_the_crates_outputs_are_kept_as_it_gave_them(shared):
    crate = json.loads((shared / "tru-0.1.json").read_text())
    (suite,) = read_suites(only="tru-0.1/crate/")
    assert suite.frozen and suite.document["source"] == crate["source"]
    kept = [decoded(case["expected"]) for _, case in suite.cases()]
    columns = np.array([[int(w, 16) for w in line.split()] for line in crate["arithmetic"]], object)
    assert [each["result"].raw.tolist() for each in kept[:5]] == columns.T[2:].tolist()
    for ours, theirs in zip(kept[5:], crate["svd"], strict=True):
        for name in ("u", "sigma", "v"):
            words = " ".join(np.ravel(theirs[name])).split()
            assert ours[name].T.raw.ravel().tolist() == [int(word, 16) for word in words]


@pytest.mark.parametrize("profile", ["fx1", "fx2"])
def test_every_branch_of_the_iterative_solvers_is_reached(profile):
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/branches.py", profile], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_regenerating_changes_nothing(run):
    code, out, _ = run("regen --accept")
    assert code == 0, out
    assert contents(Path()) == contents(own_folder())


def test_check_names_the_first_value_that_differs(run):
    def spoil(case):
        case["expected"]["u"]["residues"][2] = " ".join(["0" * 15 + "7"] * 3)

    edit("fx1/direct-svd/symmetric", spoil)
    code, _, err = run("check --only direct-svd/s")
    assert code == 4
    assert "fx1/direct-svd/symmetric, at u[2, 0]: expected 0000000000000007, found " in err


@pytest.mark.parametrize(
    ("name", "expected", "message"),
    [
        ("add-overflow", {"error": "value"}, "error: expected value, found overflow"),
        ("add-overflow", {"result": 0}, "error: expected nothing, found overflow"),
        ("add-edges", {"error": "overflow"}, "error: expected overflow, found nothing"),
        ("add-edges", {}, "nothing is recorded yet"),
    ],
)
def test_errors_are_outcomes_like_any_other(run, name, expected, message):
    edit(f"fx1/arithmetic/{name}", lambda case: case.update(expected=expected))
    code, _, err = run(f"check --only arithmetic/{name}")
    assert code == 4 and message in err


def test_one_changed_rounding_fails_the_check(run, monkeypatch):
    monkeypatch.setenv("FXSVD_BACKEND", "reference")
    assert run("check --only blocks/rounded")[0] == 0
    ties_up = reference.rounded_shift
    monkeypatch.setattr(reference, "rounded_shift", lambda values, shift: -ties_up(-values, shift))
    code, _, err = run("check --only blocks/rounded")
    assert code == 4 and "blocks/rounded-edges, at result.ints[1, 0]" in err


def test_the_trace_shows_where_a_solver_diverges(run, monkeypatch):
    scalars = chebyshev.scalars
    monkeypatch.setattr(
        chebyshev, "scalars", lambda values, exponent: scalars(values, exponent).rounded(12)
    )
    code, _, err = run("check --only subspace/decaying")
    assert code == 4 and "at trace[0]" in err


def test_regen_fills_new_cases_and_changes_old_ones_only_when_told(run):
    edit("fx1/recipes/cycle", lambda case: case.pop("expected"))
    assert run("regen --only recipes")[:2] == (0, f"{'fx1/recipes':<24} 1 new, 0 changed\n")
    edit("fx1/recipes/cycle", lambda case: case["expected"]["result"].update(shape=[4, 2]))
    spoiled = contents(Path())
    code, out, err = run("regen --only recipes")
    assert code == 4 and "changed: fx1/recipes/cycle: result.shape[0]" in out and "--accept" in err
    assert contents(Path()) == spoiled
    assert run("regen --only recipes --accept")[0] == 0
    assert contents(Path()) == contents(own_folder())


def test_regen_leaves_the_crates_values_even_if_they_differ(run):
    edit("tru-0.1/crate/add", lambda case: case.update(expected={"error": "value"}))
    spoiled = contents(Path())
    assert run("regen --only crate --accept")[0] == 0
    assert contents(Path()) == spoiled


def test_regen_will_not_record_a_wrong_result(run, monkeypatch):
    monkeypatch.setitem(operations.OPERATIONS, "sqrt", lambda a: {"result": a.sqrt() * 0.999})
    code, _, err = run("regen --only arithmetic/sqrt --accept")
    assert code == 4 and "oracle refuses fx1/arithmetic/sqrt-edges" in err
    assert contents(Path()) == contents(own_folder())


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("subspace/decaying", "sigma"),
        ("subspace/decaying", "u"),
        ("subspace/bound-1", "v"),
        ("direct-svd/stack", "sigma"),
        ("eigh/qr-stack", "values"),
        ("lobpcg/grid", "vectors"),
        ("derived/embedding-v", "result"),
    ],
)
def test_the_oracle_notices_a_small_error(name, output):
    case = CASES[f"fx1/{name}"]
    given, found = inputs_of(f"fx1/{name}", case), run_case(f"fx1/{name}", case)
    assert shortfalls(case["operation"], given, found) == []
    found[output] = found[output] + fxsvd.Fx.from_scaled(
        64 if output in ("u", "v", "vectors") else 3
    )
    assert shortfalls(case["operation"], given, found)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ('{"schema": "fxsvd-vectors-2", "cases": []}', "with the schema"),
        ('{"schema": "fxsvd-vectors-1", "cases": [3]}', "needs id, operation and input"),
        (
            '{"schema": "fxsvd-vectors-1", "cases": [{"id": "a", "operation": "b", "input": {}}]}',
            "fx1/extra/a cannot be run",
        ),
        ('{"schema": "fxsvd-vectors-1", "cases": []}', "no case has 'extra'"),
    ],
)
def test_bad_files_are_bad_input(run, text, message):
    Path("fx1/extra.json").write_text(text)
    code, _, err = run("check --only extra")
    assert code == 2 and message in err
