"""Every snippet and example runs, and every link between pages leads somewhere."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import fxsvd

ROOT = Path(__file__).resolve().parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("specs/*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in MANUAL if snippets(p, "python")], ids=lambda p: p.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for snippet in snippets(page, "python"):
        exec(compile(snippet, page.name, "exec"), names)
    assert "fxsvd" in names


def commands(page):
    """The page's `fxsvd` commands, less those that need a GPU or that tests/golden runs."""
    lines = "".join(snippets(page, "sh")).splitlines()
    found = (re.search(r"(?:^|/)fxsvd ([^#]*)", line) for line in lines if "cuda" not in line)
    return [match[1].split() for match in found if match and not match[1].startswith("vectors")]


@pytest.mark.parametrize("page", [p for p in MANUAL if commands(p)], ids=lambda p: p.name)
def test_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    path = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(30, 30)).tocsr()
    scipy.io.mmwrite("matrix.mtx", path)
    sp.save_npz("laplacian.npz", path)
    np.save("matrix.npy", path.toarray())
    np.savetxt("matrix.csv", path.toarray(), delimiter=",")
    fxsvd.save("result.json", fxsvd.svd(path, 3))
    for arguments in commands(page):
        done = subprocess.run([sys.executable, "-m", "fxsvd", *arguments], capture_output=True)
        assert done.returncode == 0, (arguments, done.stderr)


def test_the_pipeline_example_gives_one_digest(capsys, monkeypatch):
    outputs = set()
    for threads in ("1", "3"):
        monkeypatch.setenv("FXSVD_THREADS", threads)
        runpy.run_path(str(ROOT / "examples" / "pipeline.py"))
        outputs.add(capsys.readouterr().out)
    (output,) = outputs
    assert re.search(r"^[0-9a-f]{64}$", output, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_links_lead_somewhere(page):
    prose = re.sub(
        r"^```.*?^```|^    .*?$|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S
    )
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]+\.\w+|(?=#))#?([\w-]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_api_page_names_everything_public():
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "numbers.md"))
    assert [name for name in fxsvd.__all__ if f"`{name}" not in text] == []
