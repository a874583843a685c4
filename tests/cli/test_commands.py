import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import fxsvd
from fxsvd.cli import main

MATRIX = [[2, 1, 0], [1, 2, 0], [0, 0, 5]]
TEXT = "2,1,0\n1,2,0\n0,0,5\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds m.csv, and give (exit code, output, errors)."""
    monkeypatch.chdir(tmp_path)
    Path("m.csv").write_text(TEXT)

    def run(command):
        with pytest.raises(SystemExit) as ended:
            main(command.split())
        return ended.value.code, *capsys.readouterr()

    return run


def test_svd_prints_and_stores_the_librarys_result(run):
    expected = fxsvd.svd(MATRIX, 2)
    code, out, err = run("svd m.csv -k 2 -o r.fx")
    assert (code, err) == (0, "")
    assert "5.0000000000" in out and "3.0000000000" in out and expected.digest() in out
    stored = fxsvd.load("r.fx")
    assert (stored.digest(), stored.profile) == (expected.digest(), "fx2")
    assert stored.origin.parameters == expected.origin.parameters
    assert stored.origin.input_digest == fxsvd.operator(MATRIX).digest()


def test_json_from_standard_input_keeps_notes_apart(run, monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(f"a,b,c\n{TEXT}".encode()))
    monkeypatch.setattr(sys, "stdin", stdin)
    code, out, err = run("svd - -k 2 --json")
    report = json.loads(out)
    assert (code, report["sigma"], report["sigma_raw"][0]) == (0, [5, 3], "0000000500000000")
    assert err.startswith("note: skipped line 1")


def labelled_rows():
    with Path("l.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def test_labels_go_with_the_rows_of_the_vectors(run):
    Path("t.csv").write_text('name,a,"b, é"\nx,0,2\ny,3,0\n', "utf-8")
    assert run("svd t.csv -k 2 --labels l.csv")[0] == 0
    assert labelled_rows() == [
        ["array", "row", "label", "1", "2"],
        ["u", "0", "x", "0.0", "1.0"],
        ["u", "1", "y", "1.0", "0.0"],
        ["v", "0", "a", "1.0", "0.0"],
        ["v", "1", "b, é", "0.0", "1.0"],
    ]
    Path("g.edges").write_text("30 30 2\n-7 -7 1\n")
    assert run("eig g.edges -k 1 --labels l.csv")[0] == 0
    assert labelled_rows()[1:] == [["vectors", "0", "-7", "1.0"], ["vectors", "1", "30", "0.0"]]
    assert run("eig m.csv --labels l.csv")[0] == 0
    assert [row[2] for row in labelled_rows()[1:]] == [""] * 3


def test_a_label_is_no_formula_to_a_spreadsheet(run):
    labels = ["=A1+1", "+x", "-x", "@x", "'x"]
    Path("t.csv").write_text("".join(f'"\t{label}",1.5\n' for label in labels))
    assert run("svd t.csv -k 1 --labels l.csv")[0] == 0
    assert [row[2] for row in labelled_rows()[1:-1]] == [f"'{label}" for label in labels]


def test_columns_takes_names_with_commas_in_quotes(run):
    Path("t.csv").write_text('name,"a,b",c,kind\nx,3,0,p\ny,0,2,q\n')
    report = json.loads(run('svd t.csv -k 2 --json --columns c,"a,b"')[1])
    assert report["input_digest"] == fxsvd.operator([[0, 3], [2, 0]]).digest()


def test_trace_gives_each_iterations_digest(run):
    digests = []
    fxsvd.svd(MATRIX, 1, 60, profile="tru-0.1", progress=lambda step: digests.append(step.digest()))
    command = "svd m.csv -k 1 --profile tru-0.1 --iters 60 --trace"
    assert re.findall(r"iteration \d+ +(\w+)", run(command)[1]) == digests and len(digests) == 60
    assert [step["digest"] for step in json.loads(run(f"{command} --json")[1])["trace"]] == digests


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    command = "svd m.csv -k 1 --profile tru-0.1 --iters 60"
    assert run(command)[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "60/60" in run(command)[2]


@pytest.mark.parametrize("options", ["", "--method jacobi --sign first", "-k 3 --precond jacobi"])
def test_eig_of_dense_and_sparse_files(run, options):
    Path("m.edges").write_text("0 0 2\n0 1 1\n1 1 2\n2 2 5\n")
    dense = json.loads(run(f"eig m.csv --json {options}")[1])
    assert dense["values"] == [1, 3, 5]
    assert dense["input_digest"] == fxsvd.eigh(MATRIX).origin.input_digest
    assert json.loads(run(f"eig m.edges --undirected --json {options}")[1]) == dense


@pytest.mark.parametrize("which", ["LM", "la", "SA"])
def test_eig_finds_either_end_and_verify_accepts_it(run, which):
    report = json.loads(run(f"eig m.csv -k 1 --which {which} --json -o r.fx")[1])
    assert report["digest"] == fxsvd.eigsh(MATRIX, 1, which.upper()).digest()
    assert run("verify m.csv r.fx")[0] == 0


@pytest.mark.parametrize("command", ["svd big.txt -k 1", "eig big.txt"])
@pytest.mark.parametrize("entry", [1e12, 2e9, 1e-13])
def test_the_scale_that_an_error_names_works_and_is_recorded(run, command, entry):
    np.savetxt("big.txt", np.full((2, 2), entry))
    code, _, err = run(command)
    scale = int(re.search(r"--scale=(-?\d+)", err)[1])
    assert code == 2
    code, out, _ = run(f"{command} --scale {scale} -o r.json")
    assert code == 0 and fxsvd.load("r.json").origin.scale == scale
    assert float(out.split("\n\n")[0].splitlines()[-1].split()[2]) == pytest.approx(
        2 * entry, abs=0, rel=1e-9
    )


def test_a_result_that_has_not_converged_is_kept_and_flagged(run):
    code, out, err = run("svd m.csv -k 2 --profile tru-0.1 --iters 1 -o r.fx")
    assert code == 3 and re.search("converged +no", out) and "not converged" in err
    assert fxsvd.load("r.fx").converged is False


@pytest.mark.parametrize("command", ["svd m.csv -k 2", "svd m.csv -k 0", "eig m.edges"])
def test_plot(run, command):
    pytest.importorskip("matplotlib")
    Path("m.edges").write_text("0 1\n1 0\n")
    assert run(f"{command} --plot p.png")[0] == 0
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, _, err = run("svd m.csv -k 1 --plot p.png")
    assert code == 1 and "fxsvd[plot]" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("svd none.csv -k 1", "none.csv"),
        ("svd m.csv -k", "-k"),
        ("svd m.csv -k -1", "-k"),
        ("svd m.csv -k 1.5", "-k"),
        ("svd m.csv -k 1 --scale 0.5", "exponent"),
        ("svd m.csv -k 1 --profile tru-0.1", "--iters"),
        ("svd m.csv -k 1 -o ./m.csv", "overwrite the input"),
        ("svd m.csv -k 1 --labels m.csv", "overwrite the input"),
        ("svd m.csv -k 1 -o no/r.fx", "does not exist"),
        ("svd m.csv -k 1 --plot p.doc", ".png"),
        ("eig m.csv --iters 3", "needs -k"),
        ("eig m.csv -k 1 --method qr", "--method"),
        ("eig m.csv --which LA", "needs -k"),
        ("eig m.csv -k 1 --which LA --tol 1", "leave out --which"),
        ("eig m.csv -k 1 --which LA --profile fx1", "needs --profile fx2"),
        ("eig m.csv --skip-rows 1", "square"),
        ("eigen m.csv", "eigen"),
    ],
)
def test_bad_input_is_one_line_and_code_2(run, command, message):
    code, out, err = run(command)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("error: ") and message in err
    assert Path("m.csv").read_text() == TEXT


def test_closed_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert run("eig -") == (2, "", "error: standard input is closed; name a file in place of -\n")


def test_a_write_that_the_system_cuts_short_keeps_the_old_result(run):
    resource = pytest.importorskip("resource")
    assert run("eig m.csv -o r.fx")[0] == 0
    before, limits = Path("r.fx").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        code, _, err = run("eig m.csv --scale 1 -o r.fx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and err.startswith("error: r.fx: ")
    assert Path("r.fx").read_bytes() == before and len(list(Path().iterdir())) == 2


def test_an_interrupt_ends_quietly(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "read_bytes", interrupt)
    assert run("svd m.csv -k 1") == (130, "", "\nerror: interrupted\n")


@pytest.mark.parametrize("arguments", ["--help", "--version", "svd --help", "eig -h"])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fxsvd", *arguments.split()]
    root = Path(fxsvd.__file__).parents[1]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=root, check=True)
    assert "fxsvd" in ended.stdout
    assert not re.search(r"\| +(numba|scipy|galois|matplotlib)$", ended.stderr, re.MULTILINE)


@pytest.mark.parametrize("profile", ["fx2", "fx1"])
@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.npz"])
def test_the_command_and_python_solve_and_check_the_same_matrix(run, profile, name):
    a = np.full((30, 20), 1 + 0.49 * 2.0**-32) + np.eye(30, 20)
    np.save("a.npy", a * 2.0**-70)
    np.savetxt("a.csv", a * 2.0**-70, delimiter=",")
    scipy.sparse.save_npz("a.npz", scipy.sparse.csr_array(a * 2.0**-70))
    expected = fxsvd.svd(a, 2, profile=profile)
    assert run(f"svd {name} -k 2 --scale 70 --profile {profile} -o r.fx")[0] == 0
    stored = fxsvd.load("r.fx")
    assert (stored, stored.origin.input_digest) == (expected, expected.origin.input_digest)
    matrix = fxsvd.read_matrix(name, scale=70, as_given=True)
    assert fxsvd.svd(matrix, 2, profile=profile) == expected
    for command in ("verify {} --recompute", "witness {} -o w", "witness {} --check w"):
        assert run(command.format(f"{name} r.fx"))[0] == 0
    assert isinstance(fxsvd.read_matrix(name, scale=70), fxsvd.FxArray) == (name != "a.npz")


@pytest.mark.parametrize("profile", ["fx2", "fx1"])
@pytest.mark.parametrize("size", [1e-300, 1e-11, 5e8, 1e300])
@pytest.mark.parametrize("scale", ["", "--scale 1"])
def test_the_advised_scale_gives_the_values(run, profile, size, scale):
    np.save("a.npy", np.multiply(MATRIX, size))
    code, _, err = run(f"svd a.npy -k 3 --profile {profile} {scale}")
    assert code == 2 and ("too small" if size < 1 else "outside the range") in err
    advised = int(re.search(r"--scale=(-?\d+)", err)[1])
    assert run(f"svd a.npy -k 3 --profile {profile} --scale={advised} -o r.fx")[0] == 0
    found = np.ldexp(fxsvd.load("r.fx").sigma.to_float(), -advised)
    assert np.allclose(found / size, [5, 3, 1], rtol=1e-13, atol=0)
