import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import fxsvd
from fxsvd.api.origin import Origin
from fxsvd.cli import main


@pytest.fixture
def run(make, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    a = make.with_values(8, 7, [6, 5, 4, 4, 4])
    np.save("a.npy", a)
    fxsvd.save("matrix.json", fxsvd.asarray(a))
    fxsvd.save("right.json", make.triples(a, 2))
    fxsvd.save("solved.json", fxsvd.svd(a, 2))
    fxsvd.save("missed.json", make.triples(a, [0, 2]))
    fxsvd.save("rough.json", make.triples(a + 1e-7, 2))
    fxsvd.save("scaled.json", replace(make.triples(8 * a, 2), origin=Origin("svd", {}, None, 3)))

    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, "".join(capsys.readouterr())

    return command


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("verify a.npy right.json", 0, "proved"),
        ("verify a.npy missed.json", 4, "a value is missed"),
        ("verify a.npy missed.json --no-leading", 0, "skipped"),
        ("verify a.npy rough.json", 4, "residual of column"),
        ("verify a.npy rough.json --tol 1e-6", 0, "proved"),
        ("verify a.npy right.json --tol much", 2, "much"),
        ("verify a.npy scaled.json", 0, "times 2^3"),
        ("verify a.npy scaled.json --scale 0", 4, "residual of column"),
        ("verify a.npy solved.json --recompute", 0, "the same digest"),
        ("verify a.npy right.json --recompute", 2, "records no call"),
        ("witness a.npy right.json -o w --relation w", 2, "overwrite"),
        ("verify a.npy matrix.json", 2, "holds a matrix"),
        ("verify a.npy absent.json", 2, "absent.json"),
        ("witness a.npy right.json", 2, "pass either"),
        ("witness a.npy right.json -o right.json", 2, "overwrite"),
        ("witness a.npy missed.json -o w", 4, "a value is missed"),
        ("witness a.npy right.json --check a.npy", 2, "not a whole fxsvd witness"),
    ],
)
def test_outcomes(run, line, code, words):
    found, text = run(line)
    assert found == code and words in text


def test_json_is_exact(run):
    report = json.loads(run("verify a.npy right.json --json")[1])
    expected = fxsvd.verify(np.load("a.npy"), fxsvd.load("right.json"))
    assert report["ok"] and Fraction(report["sigma_error"]) == expected.sigma_error


def test_a_witness_round_trips(run):
    code, text = run("witness a.npy right.json -o w --relation r.json")
    assert code == 0 and "gram" in text
    assert json.loads(Path("r.json").read_text("utf-8"))["proof"] == "gram"
    code, text = run("witness a.npy right.json --check w --max-margin 1e-4")
    assert code == 0 and text.startswith("accepted; proof of leading: gram\n")
    code, text = run("witness a.npy right.json --check w --max-margin 1e-12")
    assert code == 4 and "the margin is" in text
    assert run("witness a.npy missed.json --check w")[0] == 4


def test_a_witness_that_skips_leading_passes_only_on_request(run):
    assert run("witness a.npy missed.json -o w --no-leading")[0] == 0
    code, text = run("witness a.npy missed.json --check w")
    assert code == 4 and "--no-leading" in text
    assert run("witness a.npy missed.json --check w --no-leading")[0] == 0


def test_which_names_the_end_for_a_result_with_no_origin(run, make):
    np.save("l.npy", make.laplacian(8))
    fxsvd.save("top.json", make.pairs(make.laplacian(8), [6, 7]))
    assert run("verify l.npy top.json")[0] == 4
    assert json.loads(run("verify l.npy top.json --which LA --json")[1])["leading"] == "proved"
    assert run("witness l.npy top.json --which LA -o w --relation r.json")[0] == 0
    assert run("witness l.npy top.json --which LA --check w")[0] == 0
    assert run("witness l.npy top.json --check w")[0] == 4


@pytest.mark.parametrize("options", ["", "-k 2", "--profile fx1"])
def test_the_commands_check_eigenpairs_of_a_tiny_matrix(run, make, options):
    np.save("t.npy", 1e-7 * make.laplacian(8))
    assert run(f"eig t.npy {options} -o e.json")[0] == 0
    assert run("verify t.npy e.json --recompute")[0] == 0
    assert run("witness t.npy e.json -o w")[0] == run("witness t.npy e.json --check w")[0] == 0
