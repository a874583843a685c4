import contextlib
import gc
import os
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import fxsvd
from fxsvd.exact import threads
from fxsvd.exact.backend import current_backend
from fxsvd.exact.reference import ReferenceBackend
from fxsvd.exact.settings import backend_name, device_name, settings, thread_count


def held():
    return backend_name(), thread_count(), device_name()


def test_settings_nest_and_are_put_back(monkeypatch):
    monkeypatch.setenv("FXSVD_BACKEND", "native")
    monkeypatch.setenv("FXSVD_THREADS", "5")
    monkeypatch.delenv("FXSVD_DEVICE", raising=False)
    with settings(device="numpy"):
        with settings(threads=3):
            assert held() == ("native", 3, "numpy")
        with pytest.raises(ZeroDivisionError), settings(backend="reference"):
            assert held() == ("reference", 1, "numpy")
            assert isinstance(current_backend(), ReferenceBackend)
            _ = 1 / 0
        assert held() == ("native", 5, "numpy")
    assert held() == ("native", 5, "cpu")


def test_shared_tasks_have_the_callers_settings_and_one_thread(monkeypatch):
    monkeypatch.setenv("FXSVD_BACKEND", "reference")
    together = threading.Barrier(3, timeout=60)

    def task(_):
        together.wait()
        return held()

    with settings(backend="native", threads=3, device="numpy"):
        assert threads.map_threads(task, range(3)) == [("native", 1, "numpy")] * 3


def test_one_operator_serves_both_back_ends(on_both):
    matrix = fxsvd.diagonal([1, 2, 3]) @ fxsvd.operator(np.ones((3, 3)))
    assert on_both(lambda: (matrix @ [1, 1, 1]).to_float().tolist()) == [[3, 6, 9]] * 2


OUTLIVING = """
import threading
import numpy as np
import fxsvd

def solve():
    print(fxsvd.svd(np.arange(3200 * 64.0).reshape(-1, 8, 8) % 11, 2).digest())

def later():
    threading.main_thread().join()
    solve()

{first}
threading.Thread(target=later).start()
"""


@pytest.mark.parametrize("first", ["solve()", ""])
def test_svd_in_a_thread_that_outlives_the_main_thread(first):
    expected = fxsvd.svd(np.arange(3200 * 64.0).reshape(-1, 8, 8) % 11, 2).digest()
    ended = subprocess.run(
        [sys.executable, "-c", OUTLIVING.format(first=first)],
        env=os.environ | {"FXSVD_THREADS": "3", "FXSVD_BACKEND": "native"},
        capture_output=True,
        text=True,
    )
    assert ended.stderr == ""
    assert ended.stdout.split() == [expected] * (1 + (first == "solve()"))


def test_a_failed_task_leaves_nothing_for_the_collector():
    def fail_holding(array):
        with contextlib.suppress(ZeroDivisionError), settings(threads=2):
            threads.map_threads(lambda _: len(array) / 0, range(4))
        return weakref.ref(array)

    gc.disable()
    try:
        held = fail_holding(np.ones(3))
        # A thread that was late may still have its job.
        for _ in range(3000):
            if held() is not None:
                time.sleep(0.01)
        assert held() is None
    finally:
        gc.enable()
