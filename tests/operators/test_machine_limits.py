"""Memory limits that the system sets, and mapped files that change."""

import mmap
import os
import sys

import numpy as np
import pytest

import fxsvd
from fxsvd.operators import budget

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has no control groups, and locks a mapped file"
)
NO_LIMIT_IN_V1 = 2**63 - 4096


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"memory.max": 1000}, 1000),
        ("0::/a/b", {"a/memory.max": 3000, "a/b/memory.max": 2000, "c/memory.max": 1}, 2000),
        ("0::/a/b:c", {"a/memory.max": 3000, "a/b:c/memory.max": "max"}, 3000),
        (
            "5:cpu:/b\n4:memory:/a\n0::/",
            {"memory/a/memory.limit_in_bytes": 4000, "memory/b/memory.limit_in_bytes": 1},
            4000,
        ),
        ("4:cpu,memory:/docker/abc", {"memory/memory.limit_in_bytes": 5000}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": NO_LIMIT_IN_V1}, None),
        ("0::/", {"memory.max": "max"}, None),
    ],
    ids=["v2", "v2 nested", "v2 parent", "v1", "v1 container", "v1 none", "v2 none"],
)
def test_a_control_groups_limit_is_heeded(tmp_path, monkeypatch, memberships, files, expected):
    monkeypatch.setattr(budget, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(budget, "_CGROUP_ROOT", tmp_path)
    without_groups = budget.most_bytes()
    (tmp_path / "cgroup").write_text(memberships + "\n")
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert budget.most_bytes() == (expected or without_groups)


@pytest.mark.parametrize("offset", [0, 8, 10 * mmap.ALLOCATIONGRANULARITY + 8])
def test_a_memmap_whose_file_is_cut_short_is_refused(tmp_path, offset):
    path, a = tmp_path / "a", np.arange(1600.0).reshape(40, 40)
    path.write_bytes(bytes(offset) + a.tobytes())
    mapped = np.memmap(path, float, "r", offset, a.shape)
    streamed = fxsvd.operator(mapped[1:].T, memory="1MB")
    assert streamed.digest() == fxsvd.operator(a[1:].T).digest()
    os.truncate(path, offset + 8)
    for job in (
        lambda: streamed @ np.ones(39),
        lambda: fxsvd.operator(mapped, memory="1MB"),
        lambda: fxsvd.svd(mapped, 2),
        lambda: fxsvd.eigh(mapped),
        lambda: fxsvd.asarray(np.asarray(mapped)[-1]),
    ):
        with pytest.raises(fxsvd.FxFormatError, match="cut short"):
            job()
