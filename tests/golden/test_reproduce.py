import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_script_fails_when_one_rounding_is_changed(tmp_path):
    shutil.copytree(
        ROOT / "fxsvd", tmp_path / "fxsvd", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "vectors/fx1").mkdir(parents=True)
    shutil.copy(ROOT / "vectors/fx1/operators.json", tmp_path / "vectors/fx1")

    def check():
        return subprocess.run(
            [sys.executable, ROOT / "scripts/reproduce.py", "reference"],
            env=os.environ | {"PYTHONPATH": str(tmp_path)},
            capture_output=True,
            text=True,
        )

    assert check().returncode == 0
    source = tmp_path / "fxsvd/exact/reference.py"
    source.write_bytes(source.read_bytes().replace(b"(values + (1 << (shift - 1)))", b"values"))
    done = check()
    assert done.returncode == 1 and "FAILED" in done.stdout and "fx1/operators/" in done.stdout
